"""NSGA-II, NSGA-III and MOEA/D of the library."""

import itertools

import moocore
import numpy as np
import pytest

import evofuse
from evofuse import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build, run, thorough

ALGORITHMS = ["nsga2", "nsga3", "moead"]

DTLZ = """
from algorithms import {algorithm}
param is_linear = 1

def dtlz(x):
    # DTLZ1, doubled so that its front reaches 1, has five genes of distance, and DTLZ2 ten.
    z = x[4:] - 0.5
    g = 100 * (5 + sum(z[:5] ** 2 - cos(20 * pi * z[:5]))) if is_linear else sum(z**2)
    a = x[:4] if is_linear else cos(x[:4] * pi / 2)
    b = 1 - x[:4] if is_linear else sin(x[:4] * pi / 2)
    f = (1 + g) * array([prod(a), prod(a[:3]) * b[3], prod(a[:2]) * b[2], a[0] * b[1], b[0]])
    return f[0], f[1], f[2], f[3], f[4]

pop = {algorithm}(ga.real(14, low=0, high=1), minimize=dtlz)
"""

ZDT4 = """
from algorithms import {algorithm}

def zdt4(x):
    assert all((0 < x) & (x < 1))
    z = 10 * x[1:] - 5
    g = 91 + sum(z * z - 10 * cos(4 * pi * z))
    return x[0], g * (1 - sqrt(x[0] / g))

pop = {algorithm}(ga.real(10, low=0, high=1), population=100, minimize=zdt4)
"""

# Its front is at count 2 to 7, in order, with `x` at 0.5: each step costs 1,000 and gains 0.001.
MIXED = """
from algorithms import {algorithm}
param budget = 9001

def cost(r):
    ga.require(r.count >= 2)
    return nan if r.count == 9 else inf if r.count == 8 else 1000 * (r.count + sum(r.order != arange(3)))

genome = ga.record(count=ga.integer(low=0, high=9), order=ga.permutation(3), x=ga.choice([0.1, 0.5, 0.9]))
pop = {algorithm}(
    genome, population=31, max_evaluations=budget, minimize=cost, maximize=lambda r: (r.count - abs(r.x - 0.5)) / 1000
)
"""

WHOLE = """
from algorithms import {algorithm}
param generations = 6

def f(x):
    ga.require(x[1] <= 0.9)
    return x[0] + x[1], 3 - x[0] + x[1], (x[2] - 0.5) ** 2

genome = ga.real(3, low=0, high=[3.5, 1, 1], dtype="float32", integrality=[True, False, False])
pop = {algorithm}(genome, 7, generations, minimize=f)
"""


def usually_only(chosen):
    return [pytest.param(name, marks=() if name == chosen else thorough) for name in ALGORITHMS]


def front_of(result):
    return np.array([one.fitness for one in result.front])


def median_hypervolume(results):
    fronts = map(front_of, results)
    return np.median([moocore.hypervolume(front, ref=[1.1] * front.shape[1]) for front in fronts])


@pytest.mark.parametrize(("algorithm", "share"), [("nsga3", 1), pytest.param("moead", 0.998, marks=thorough)])
def test_five_objectives_reach_the_hypervolume_of_pymoo(algorithm, share):
    """The medians of pymoo's NSGA-III, with 212 individuals and 350 generations."""
    program = build(DTLZ.format(algorithm=algorithm))
    for is_linear, pymoo in [(1, 1.5772), (0, 1.3047)]:
        results = [program.run(seed=seed, threads=1, params={"is_linear": is_linear}) for seed in range(3)]
        assert {result.stopped_by for result in results} == {"converged"}
        assert median_hypervolume(results) >= share * pymoo


@pytest.mark.parametrize("algorithm", ["nsga2", pytest.param("moead", marks=thorough)])
def test_it_passes_the_local_fronts_of_zdt4_before_it_stops(algorithm):
    """The true front has a hypervolume of 0.8767, and the nearest local one below 0.72."""
    program = build(ZDT4.format(algorithm=algorithm))
    for seed in range(5):
        result = program.run(seed=seed, threads=1)
        assert result.stopped_by == "converged"
        assert median_hypervolume([result]) > 0.865


@pytest.mark.parametrize("algorithm", usually_only("moead"))
def test_a_record_with_constraints_nan_and_both_directions_within_a_budget(algorithm):
    program = build(MIXED.format(algorithm=algorithm))
    result = program.run(seed=0, threads=1)
    assert (result.evaluations, result.stopped_by) == (9001, "evaluations")
    assert sorted(front_of(result).tolist())[:6] == [[1000 * count, count / 1000] for count in range(2, 8)]
    assert program.run(seed=0, threads=1, params={"budget": 5}).evaluations == 5


@pytest.mark.parametrize("algorithm", usually_only("nsga3"))
def test_whole_genes_and_resuming(algorithm, tmp_path):
    program = evofuse.compile(WHOLE.format(algorithm=algorithm))
    whole = program.run(seed=1, params={"generations": 30})
    assert set(whole.population.table()[:, 0]) <= {0, 1, 2, 3}
    assert len({one.genome[0] for one in whole.front}) > 1
    program.run(seed=1, out=tmp_path / "run")
    assert evofuse.resume(tmp_path / "run", generations=30).digest == whole.digest


@thorough
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_cuda_gives_the_same_bits(algorithm):
    text = WHOLE.format(algorithm=algorithm)
    assert_same(run_on_gpu(build(text, target="cuda"), seed=0), run(text))


@thorough
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_ends_on_flat_noisy_nan_and_ever_improving_functions(algorithm):
    program = build(f"""
        from algorithms import {algorithm}
        param kind = 0
        def f(x):
            value = [1.0, rng.normal(), -1.01**generation, nan][kind]
            return value, value * x
        pop = {algorithm}(ga.real(low=0, high=1), population=20, minimize=f)
    """)
    reasons = [program.run(seed=0, threads=1, params={"kind": kind}).stopped_by for kind in range(3)]
    assert reasons == ["converged", "converged", "generations"]
    with pytest.raises(UserError, match="gave NaN"):
        program.run(seed=0, threads=1, params={"kind": 3})


def test_directions_are_a_lattice_and_then_an_inner_one():
    def lattice(steps, objectives):
        shares = itertools.combinations_with_replacement(range(objectives), steps)
        return np.array([np.bincount(share, minlength=objectives) for share in shares]) / steps

    outputs = run("""
        from algorithms.reference_directions import reference_directions
        pop = ga.init(1, ga.binary()) |> ga.evaluate_population(minimize=lambda x: 0)
        output three = reference_directions(92, 3)
        output eight = reference_directions(156, 8)
    """).outputs
    layers = np.vstack([lattice(3, 8), (lattice(2, 8) + 1 / 8) / 2])
    for found, expected in [(outputs["three"][:91], lattice(12, 3)), (outputs["eight"], layers)]:
        distances = np.linalg.norm(found[:, None] / found.sum(axis=1)[:, None, None] - expected, axis=2)
        assert distances.min(axis=0).max() < 1e-12


def test_one_objective_is_refused():
    with pytest.raises(UserError, match="several objectives"):
        run("from algorithms import nsga3\npop = nsga3(ga.real(low=0, high=1), minimize=lambda x: x)")


@thorough
def test_genes_come_near_the_bounds_and_never_onto_them():
    result = run("""
        from algorithms import nsga2
        def f(x):
            assert all((1 < x) & (x < 2))
            return x[0] - x[1], 2 * (x[0] - x[1])
        pop = nsga2(ga.real(2, low=1, high=2, dtype="float32"), 20, 500, minimize=f)
    """)
    assert front_of(result)[0, 0] < -1 + 1e-6
