"""Reals without bounds, the ways to keep bounds, and genomes with several axes."""

import numpy as np
import pytest
from scipy import stats

import evofuse
from evofuse import ga
from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.errors import UserError
from support import build, run, thorough

SCORED = "pop = ga.init(2, ga.binary(2)) |> ga.evaluate_population(minimize=sum)\n"


def test_first_genes_are_normal_where_a_bound_is_missing():
    text = """
genome = ga.real(4, low=[-inf, 2, -inf, 0], high=[inf, inf, -3, 8])
output open = ga.genomes(ga.init(2000, genome))
output given = ga.genomes(ga.init(2000, ga.real(mean=100, std=5, dtype=float32)))
output scale = genome.scale
"""
    outputs = run(SCORED + text).outputs
    free, above, below, between = outputs["open"].T
    pairs = (free, stats.norm()), (above - 2, stats.halfnorm()), (-3 - below, stats.halfnorm())
    for sample, expected in (*pairs, (between, stats.uniform(0, 8)), (outputs["given"], stats.norm(100, 5))):
        assert stats.kstest(sample, expected.cdf).pvalue > 0.001
    assert outputs["scale"].tolist() == [1, 1, 1, 8]


def test_the_default_operators_reach_a_far_optimum_without_bounds():
    result = run("""
        def cost(x):
            return abs(x[0] + 1e6) / 1e6 + abs(x[1] - 3)

        pop = ga.init(40, ga.real(2, low=[-inf, 0])) |> ga.evaluate_population(minimize=cost)
        evolve pop for 300:
            children = ga.crossover(ga.tournament_select(pop), ga.tournament_select(pop)) |> ga.mutate()
            pop = ga.generational_replacement(pop, ga.evaluate_population(children, minimize=cost), elitism=2)
    """)
    assert result.best.fitness < 0.01


def test_each_way_to_keep_bounds():
    text = """
from algorithms.bounds import reflect
x = array([-4.5, -0.25, 0, 0.3, 2, 2.5, 5.5])
def kept(**settings):
    return ga.genomes(ga.map(ga.init(1, ga.real(7, low=0, **settings)), lambda _: x))[0]
output kept = [kept(high=2), kept(high=2, bounds="reflect"), kept(high=2, bounds="wrap"), kept(bounds="reflect")]
output mirrored = [reflect(x, 0, 2), reflect(x, 0, inf)]
"""
    outputs = run(SCORED + text).outputs
    assert outputs["kept"].tolist() == [
        [0, 0, 0, 0.3, 2, 2, 2],
        [0.5, 0.25, 0, 0.3, 2, 1.5, 1.5],
        [1.5, 1.75, 0, 0.3, 2, 0.5, 1.5],
        [4.5, 0.25, 0, 0.3, 2, 2.5, 5.5],
    ]
    np.testing.assert_array_equal(outputs["mirrored"], outputs["kept"][[1, 3]])


@thorough
def test_functions_results_and_resumed_runs_see_the_shape(tmp_path):
    (tmp_path / "shaped.ga").write_text("""
param generations = 4
reals = ga.real((2, 3), low=[0, 10, 20], high=[[30], [40]])
genome = ga.record(m=reals, k=ga.integer([3, 2], 0, 5), b=ga.binary((2, 2)))
def cost(r):
    return (r.m @ r.k)[0, 1] + r.b[1, 0]
first = ga.record(m=full((2, 3), 25), k=arange(6).reshape(3, 2), b=eye(2))
pop = ga.init(8, genome, start=first) |> ga.evaluate_population(minimize=cost)
output first = ga.genomes(pop).k[0]
evolve pop for generations:
    pop = ga.mutate(pop) |> ga.map(lambda r: r.replace(b=r.b.T)) |> ga.evaluate_population(minimize=cost)
""")
    experiment = evofuse.compile(tmp_path / "shaped.ga")
    result = experiment.run(seed=1, threads=1, out=tmp_path / "run")
    assert result.outputs["first"].tolist() == [[0, 1], [2, 3], [4, 5]]
    for one in result.population.individuals():
        m, k, b = one.genome.values()
        assert one.fitness == pytest.approx((m @ k)[0, 1] + b[1, 0])
        assert (m >= [0, 10, 20]).all() and (m <= [[30], [40]]).all()
    resumed = evofuse.resume(tmp_path / "run", generations=6)
    assert resumed.digest == experiment.run(seed=1, threads=1, generations=6).digest


def test_python_functions_take_and_give_the_shape(tmp_path):
    (tmp_path / "f.py").write_text("def cost(m):\n    return m[1, 2]\ndef flip(m):\n    return m[::-1]\n")
    text = f"""
        pop = ga.init(1, {ga.real((2, 3), bounds="reflect", std=2).text}, start=arange(6))
        pop = ga.map(pop, python("f.py:flip")) |> ga.evaluate_population(minimize=python("f.py:cost"))
    """
    best = build(text, file=tmp_path / "test.ga").run(threads=1).best
    assert best.fitness == 2 and best.genome.tolist() == [[3, 4, 5], [0, 1, 2]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ga.real(2, low=inf)", "`low` must be finite"),
        ("ga.real(2, high=nan)", "`high` must be finite"),
        ("ga.real(2, low=0, mean=-1)", "`mean` must be"),
        ("ga.real(2, std=0)", "`std` must be"),
        ("ga.real(2, std=1e300, dtype=float32)", "too large for float32"),
        ('ga.real(2, low=0, bounds="wrap")', "need both"),
        ('ga.real(2, bounds="bounce")', "`bounds` must be one of"),
        ("ga.integer(2, low=0, high=inf)", "whole numbers"),
        ("ga.real((2, 3), low=[0, 0])", "broadcasts to"),
        ("ga.binary((2, 0))", "each length"),
        ("ga.map(ga.init(2, ga.real((2, 3))), lambda m: m.T)", r"must have the shape \(2, 3\)"),
        ("ga.uniform_mutate(ga.init(2, ga.real(2)), rate=1, low=0)", "no bound on the other side"),
    ],
)
def test_refusals(line, message):
    with pytest.raises(UserError, match=message):
        pipeline.check(Source("test.ga", f"{SCORED}wrong = {line}\n"), {})
