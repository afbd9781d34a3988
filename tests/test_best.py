"""`best` is never a stale score."""

import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import evofuse
from evofuse.driver import pipeline
from evofuse.frontend.program import build_graph
from evofuse.frontend.syntax.nodes import Source
from evofuse.tools.report import run as report
from evofuse_runtime.cluster.trial import run_trial
from evofuse_runtime.errors import UserError
from support import build, run

PENALTY = """
    def f(x):
        return -sum(x) + generation * max(0, sum(x) - 1) ** 2
    pop = ga.init(50, ga.real(4, low=0, high=1)) |> ga.evaluate_population(minimize=f)
    evolve pop for 300:
        c = ga.tournament_select(pop, size=2) |> ga.gaussian_mutate(rate=0.5, std=0.05)
        pop = ga.generational_replacement(pop, ga.evaluate_population(c, minimize=f))
    output record = ga.best_ever(pop).fitness
"""


def program(before="", first="f", inside="pass", later="f", after="", elitism=1, islands=1):
    lines = [
        "param goal = 0.5",
        "param rate = 0.5",
        "param generations = 12",
        "f = lambda x: sum((x - goal) ** 2)",
        *before.split("; "),
        f"pop = ga.init(12, ga.real(3, -2, 2), islands={islands}) |> ga.evaluate_population(minimize={first})",
        "evolve pop for generations:",
        *(f"    {line}" for line in inside.split("; ")),
        "    c = ga.tournament_select(pop) |> ga.gaussian_mutate(rate=rate, std=1)",
        f"    pop = ga.generational_replacement(pop, ga.evaluate_population(c, minimize={later}), elitism={elitism})",
        *after.split("; "),
    ]
    return "\n".join(lines) + "\n"


def graph_of(text):
    with pipeline.compiling():
        graph = build_graph(Source("test.ga", textwrap.dedent(text)), {})
        graph.module.operation.verify()
        return graph.fitness_changes, set(graph.score_params)


def both(function, **parts):
    return {"first": function, "later": function, **parts}


@pytest.mark.parametrize(
    ("changes", "parts"),
    [
        (False, {}),
        (False, both("lambda x: f(x) + 1")),
        (False, both("lambda x: f(x - w)", before="w = rng.uniform(size=3)")),
        (False, both("lambda x: f(x - w)", before="w = zeros(3); for i in range(3):;     w[i] = goal * i")),
        (False, both("lambda x: f(x - ga.genomes(rivals)[0])", before="rivals = ga.init(2, ga.real(3, 0, 1))")),
        (
            False,
            both(
                "g",
                before="def g(x):;     for i in range(90):;         x = x / 2 + sum(x);     return x[0]",
            ),
        ),
        (False, {"before": "n = 0", "inside": "n = n + generation; log n = n"}),
        (True, both("lambda x: f(x) * generation")),
        (True, both("lambda x: f(x) + rng.normal()")),
        (True, both("lambda x: f(x) + rng.normal(common=True)")),
        (True, both("lambda x: f(x) * w", before="w = 1.0", inside="w = w * 2")),
        (True, both("lambda x: f(x - w)", before="w = zeros(3)", inside="w[0] += 1")),
        (True, both("lambda x: f(x - w)", before="w = zeros(3)", inside="w = rng.uniform(size=3)")),
        (True, both("lambda x: f(x) * w", before="w = 1.0", inside="w = 2.0")),
        (True, both("lambda x: f(x) * w", before="w = 1.0", inside="w = 1.0; if generation > 3:;     w = 2.0")),
        (True, {"later": "lambda x: f(x - ga.best(pop).genome)"}),
        (True, {"later": "lambda x: f(x) + 1"}),
        (True, {"first": "lambda x: f(x * 2)", "later": "lambda x: f(x * 3)"}),
        (False, both("g", before="g = python()")),
        (True, {"before": "g = python()", "later": "g"}),
    ],
)
def test_whether_the_fitness_changes(changes, parts):
    assert graph_of(program(**parts))[0] == changes


@pytest.mark.parametrize(
    ("params", "parts"),
    [
        ({"goal"}, {}),
        (set(), both("sum")),
        ({"goal", "a"}, both("lambda x: f(x - w)", before="param a = 1.0; w = zeros(3); w[1] = a * 2")),
        (
            {"goal", "n"},
            both("lambda x: f(x[:2]) + len(zeros(n) + ones(n))", before="param n = 3; g = ga.real(n, 0, 1)"),
        ),
        ({"goal", "generations"}, {"inside": "w = generation / generations", "later": "lambda x: f(x) * w"}),
        ({"goal"}, {"later": "lambda x: f(x - ga.genomes(c)[0])"}),
        ({"g"}, both("g", before="param g = python(); param h = python()")),
    ],
)
def test_the_params_that_scores_depend_on(params, parts):
    assert graph_of(program(**parts))[1] == params


@pytest.fixture(scope="module")
def penalty():
    return build(PENALTY)


def test_a_growing_penalty_gives_the_best_of_the_last_population(penalty, tmp_path):
    seen = []
    result = penalty.run(seed=1, callback=lambda session: seen.append(session.best.fitness), out=tmp_path / "run")
    total = result.best.genome.sum()
    assert result.best.fitness == pytest.approx(-total + 300 * max(0, total - 1) ** 2) == pytest.approx(-1, abs=0.01)
    assert result.outputs["record"] == result.history["best"][0] < -3
    assert result.evaluations == 50 * 301
    assert_array_equal(seen, result.history["best"][1:])
    assert_array_equal(np.load(tmp_path / "run" / "best.npy"), result.best.genome)


def test_a_sweep_keeps_no_stale_score(penalty):
    trial, history = run_trial([penalty.artifact], 1, None), penalty.run(seed=1).history
    assert trial["scores"]["best"] == history["best"][-1]
    assert_array_equal(trial["curves"]["best"], history["best"])


def test_noise_does_not_give_the_luckiest_draw():
    result = run(program(**both("lambda x: rng.uniform()")).replace("= 12\n", "= 2000\n"))
    assert result.best.fitness == result.population.fitness.min() > 10 * result.history["best"].min()


def test_a_fixed_fitness_keeps_the_best_ever():
    result = run(program(elitism=0))
    assert result.best.fitness == result.history["best"].min() < result.population.fitness.min()


def distance(genes, goal=0.5):
    return ((genes - goal) ** 2).sum(axis=-1)


@pytest.mark.parametrize(
    ("parts", "final"),
    [
        (both("lambda x: f(x) + generation", islands=3), lambda x: distance(x) + 12),
        (both("lambda x: f(x) + w[0]", before="w = zeros(2)", inside="w[0] += 2"), lambda x: distance(x) + 24),
        ({"inside": "a = generation * 2; b = a + 1", "later": "lambda x: f(x) + b"}, lambda x: distance(x) + 25),
        (
            {
                "inside": "if generation > 5:;     g = 7.0; else:;     g = 0.0; def h(x):;     return f(x) + g",
                "later": "h",
            },
            lambda x: distance(x) + 7,
        ),
        (
            {"before": "raised = lambda w: lambda x: f(x) + w", "later": "raised(generation * 3)"},
            lambda x: distance(x) + 36,
        ),
        ({"inside": "w = 4.0 * generation", "later": "lambda x, w=w: f(x) + w"}, lambda x: distance(x) + 48),
        (
            {"before": "n = 0", "inside": "w, n = generation, n + 1; log n = n", "later": "lambda x: f(x) + w"},
            lambda x: distance(x) + 12,
        ),
        (
            {
                "before": "calls = [0]; def weight():;     calls[0] += 1;     return 2 * generation",
                "inside": "w = 0; for i in range(3):;     w += weight()",
                "later": "lambda x: f(x) + w",
            },
            lambda x: distance(x) + 72,
        ),
        ({"later": "lambda x: f(x) + 50"}, lambda x: distance(x) + 50),
    ],
)
def test_an_elite_is_scored_again(parts, final):
    result = run(program(**parts, after="output now = ga.best(pop).fitness"))
    assert_allclose(result.population.fitness, final(result.population.table()))
    assert result.best.fitness == result.outputs["now"] == result.population.fitness.min() > result.history["best"][-1]


def test_the_last_stage_scores_the_result():
    staged = build("""
        param generations = 4
        pop = ga.init(8, ga.real(2, 0, 1)) |> ga.evaluate_population(minimize=sum)
        evolve pop for generations:
            c = ga.mutate(pop)
            if generation < 3:
                c = ga.evaluate_population(c, minimize=lambda x: sum(x) + 10)
            else:
                c = ga.evaluate_population(c, minimize=lambda x: sum(x) + 20)
            pop = ga.pairwise_replacement(pop, c)
    """)
    for generations, added in ((2, 10), (4, 20)):
        best = staged.run(generations=generations).best
        assert best.fitness == pytest.approx(best.genome.sum() + added)


def test_a_fitness_function_that_helpers_make():
    best = run("""
        def scored(population, f, extra):
            twice = 2 * extra
            return ga.evaluate_population(population, minimize=lambda x: f(x) + twice)
        step = lambda parents, extra: scored(ga.mutate(parents), sum, extra=extra + 1)
        pop = step(ga.init(8, ga.real(2, 0, 1)), 0)
        evolve pop for 5:
            w = generation * 10
            pop = ga.pairwise_replacement(pop, step(pop, w))
            w = -1
    """).best
    assert best.fitness == pytest.approx(best.genome.sum() + 102)


@pytest.mark.parametrize(("added", "last"), [("w", 50), ("w + attempt", 51)])
def test_a_fitness_function_from_an_inner_loop(added, last):
    best = run(f"""
        pop = ga.init(8, ga.real(2, 0, 1)) |> ga.evaluate_population(minimize=sum)
        evolve pop for 5:
            for attempt in range(2):
                w = generation * 10
                c = ga.mutate(pop) |> ga.evaluate_population(minimize=lambda x: sum(x) + {added})
                pop = ga.pairwise_replacement(pop, c)
    """).best
    assert best.fitness == pytest.approx(best.genome.sum() + last)


def test_a_helper_that_chooses_the_fitness_function():
    staged = build("""
        param generations = 4
        def scored(population):
            if generation < 3:
                return ga.evaluate_population(population, minimize=lambda x: sum(x) + generation)
            return ga.evaluate_population(population, minimize=lambda x: sum(x) + 20)
        pop = scored(ga.init(8, ga.real(2, 0, 1)))
        evolve pop for generations:
            pop = ga.pairwise_replacement(pop, scored(ga.mutate(pop)))
    """)
    for generations, added in ((2, 2), (4, 20)):
        best = staged.run(generations=generations).best
        assert best.fitness == pytest.approx(best.genome.sum() + added)


def test_old_scores_that_cannot_be_renewed_are_refused():
    text = """
        low = lambda p: ga.evaluate_population(p, minimize=min)
        high = lambda p: ga.evaluate_population(p, minimize=max)
        pop = low(ga.init(4, ga.real(2, 0, 1)))
        evolve pop for 3:
            for scored in (low, high):
                pop = ga.pairwise_replacement(pop, scored(ga.mutate(pop)))
    """
    with pytest.raises(UserError, match="ends with old scores"):
        graph_of(text)
    graph_of(text + "    pop = high(pop)")


def test_code_after_the_loop_counts():
    other = "other = ga.init(20, ga.real(3, -2, 2)) |> ga.evaluate_population(minimize=lambda x: 100 + f(x))"
    after = (
        "output other = ga.best_ever(other).fitness; param to = 0.5; if generation > 0:; "
        "    pop = ga.map(pop, lambda x: x * 0 + to) |> ga.evaluate_population(minimize=f)"
    )
    experiment = build(program(before=other, after=after, elitism=0))
    polished, spoilt = experiment.run(), experiment.run(to=-2.0)
    assert polished.best.fitness == 0 and polished.outputs["other"] >= 100
    assert spoilt.best.fitness == spoilt.history["best"].min() < spoilt.population.fitness.min()


def test_another_function_after_the_loop_is_not_compared_with_the_first():
    best = run(program(after="pop = ga.evaluate_population(pop, minimize=lambda x: f(x) + 9)")).best
    assert best.fitness == pytest.approx(distance(best.genome) + 9)


def test_no_record_is_kept_of_another_carried_population():
    other = "other = ga.init(4, ga.real(3, -2, 2)) |> ga.evaluate_population(minimize=f)"
    inside = "other = ga.mutate(other) |> ga.evaluate_population(minimize=f)"
    with pytest.raises(UserError, match="only the population that the loop evolves"):
        graph_of(program(before=other, inside=inside, after="output o = ga.best_ever(other).fitness"))


def test_a_report_repeats_a_run_that_ends_with_new_scores(tmp_path):
    (source := tmp_path / "late.ga").write_text(program(**both("lambda x: f(x) + generation")))
    result = evofuse.compile(source).run(out=tmp_path / "run")
    assert report.content(result.folder, [], 600)["verified"]
