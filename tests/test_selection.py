"""The random selections against their distributions."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.errors import UserError
from support import build, run

PICKS = 20_000
nan, inf = math.nan, math.inf


def assert_drawn_from(picks, weights):
    """Each count is within five standard deviations, and so is Pearson's statistic of all."""
    chances = np.array(weights, float) / np.sum(weights)
    counts, expected = np.bincount(picks, minlength=len(chances)), len(picks) * chances
    assert not counts[chances == 0].any()
    assert (abs(counts - expected) <= 5 * np.sqrt(expected * (1 - chances)) + 3).all()
    often = expected > 5
    assert ((counts - expected)[often] ** 2 / expected[often]).sum() < often.sum() + 5 * np.sqrt(2 * often.sum()) + 5


def assert_universal(picks, weights):
    shares = len(picks) * np.array(weights, float) / np.sum(weights)
    counts = np.bincount(picks, minlength=len(shares))
    assert (np.floor(shares + 1e-9) <= counts).all() and (counts <= np.ceil(shares - 1e-9)).all()


def tournament_weights(ranks, size):
    """The winner's rivals are a choice of `size - 1` among those behind it."""
    return [math.comb(len(ranks) - 1 - rank, size - 1) for rank in ranks]


def ranks_of(fitness):
    return np.argsort(np.argsort(-np.array(fitness), kind="stable"))


# A genome is the individual's index.
NUMBERED = """
def score(i):
    return fitness[i]
numbered = ga.init(count, ga.integer(low=0, high=count - 1), start=arange(count))
pop = ga.evaluate_population(numbered, maximize=score)
"""


@pytest.mark.parametrize("count", [2, 17, 257, 1025])
def test_distributions(count):
    selections = {
        "tournament": "tournament_select(pop, size=min(count, 3), ",
        "large_tournament": "tournament_select(pop, size=min(count, 12), ",
        "roulette": "roulette_select(pop, ",
        "rank": "rank_select(pop, pressure=5, ",
        "random": "random_select(numbered, ",
    }
    lines = [f"count = {count}", "fitness = floor(rng.uniform(size=count) * 50) + 1", NUMBERED]
    lines += ["output fitness = fitness", f"output sus = ga.genomes(ga.sus_select(pop, count={PICKS}))"]
    lines += [f"stars = ga.random_select(ga.best_select(pop, count=1), count={PICKS})"]
    for name, call in selections.items():
        lines += [f"output {name} = ga.genomes(ga.{call}count={PICKS}))"]
        lines += [f"output {name}_unlike = ga.genomes(ga.{call}count={PICKS}, unlike=stars))"]
    found = run("\n".join(lines)).outputs
    fitness = found["fitness"]
    ranks = ranks_of(fitness)
    weights = {"roulette": fitness, "rank": 5 - 4 * ranks / (count - 1), "random": np.ones(count)}
    for name, expected in weights.items():
        assert_drawn_from(found[name], expected)
        assert_drawn_from(found[f"{name}_unlike"], np.where(ranks == 0, 0, expected))
    for name, size in (("tournament", 3), ("large_tournament", 12)):
        assert_drawn_from(found[name], np.array(tournament_weights(ranks, min(count, size)), float))
        without_best = np.array(tournament_weights(ranks, min(count - 1, size)), float)
        assert_drawn_from(found[f"{name}_unlike"], np.where(ranks == 0, 0, without_best))
    assert_universal(found["sus"], fitness)
    neighbours_alike = np.mean(found["sus"][1:] == found["sus"][:-1])
    assert neighbours_alike == pytest.approx(((fitness / fitness.sum()) ** 2).sum(), abs=0.02)


# Fitness, violation, the weights when maximising, and those with `window=True` when minimising.
AWKWARD = [
    ([100, 100, 101], [0, 0, 0], [100, 100, 101], [1, 1, 0]),
    ([0, 0, 0], [0, 0, 0], [1, 1, 1], [1, 1, 1]),
    ([1.7e308, 1.7e308, 0.85e308], [0, 0, 0], [2, 2, 1], [0, 0, 1]),
    ([5e-324, 1e-323, 0], [0, 0, 0], [1, 2, 0], [1, 0, 2]),
    ([1, nan, 3], [0, 0, 0], [1, 0, 3], [1, 0, 0]),
    ([0, nan, 0], [0, 0, 0], [1, 0, 1], [1, 0, 1]),
    ([nan, nan, nan], [0, 0, 0], [1, 1, 1], [1, 1, 1]),
    ([inf, 5, inf], [0, 0, 0], [1, 0, 1], [0, 1, 0]),
    ([0, 7, 0], [0, 0, 0], [0, 1, 0], [1, 0, 1]),
    ([1, 3, 100], [0, 0, 2], [1, 3, 0], [1, 0, 0]),
    ([1, 3, nan], [1, 2, 1], [2, 1, 0], [2, 1, 0]),
]


def test_awkward_weights():
    experiment = build(f"""
        case = rng.integer({len(AWKWARD)})
        fitness = {[row[0] for row in AWKWARD]}[case]
        violation = {[row[1] for row in AWKWARD]}[case]
        def score(i):
            ga.require(violation[i] <= 0)
            return fitness[i]
        numbered = ga.init(3, ga.integer(low=0, high=2), start=arange(3))
        pop = ga.evaluate_population(numbered, maximize=score)
        mothers = ga.roulette_select(pop, count=3000)
        output case = case
        output mothers = ga.genomes(mothers)
        output fathers = ga.genomes(ga.roulette_select(pop, count=3000, unlike=mothers))
        output sus = ga.genomes(ga.sus_select(pop, count=100))
        output sus_fathers = ga.genomes(ga.sus_select(pop, count=3000, unlike=mothers))
        lowest = ga.evaluate_population(numbered, minimize=score)
        output window = ga.genomes(ga.roulette_select(lowest, window=True, count=3000))
        result = ga.evaluate_population(numbered, minimize=lambda i: i)  # The run fails if its result is all NaN.
    """)
    results = [experiment.run(seed=seed, threads=1).outputs for seed in range(60)]
    assert {found["case"] for found in results} == set(range(len(AWKWARD)))
    for found in results:
        _, _, weights, windowed = AWKWARD[found["case"]]
        assert_drawn_from(found["mothers"], weights)
        assert_universal(found["sus"], weights)
        assert_drawn_from(found["window"], windowed)
        assert (found["sus_fathers"] != found["mothers"]).all()
        if max(weights) < 0.45 * sum(weights):
            assert_universal(found["sus_fathers"], weights)
        for mother in np.unique(found["mothers"]):
            others = np.arange(3) != mother
            rest = weights * others
            assert_drawn_from(found["fathers"][found["mothers"] == mother], rest if rest.any() else others)


def test_a_window_spans_the_whole_range_of_floats():
    picks = run(f"count = 4\nfitness = [-1.7e308, 0, 1.7e308, -inf]\n{NUMBERED}\n"
                "output picks = ga.genomes(ga.sus_select(pop, window=True, count=30))").outputs["picks"]  # fmt: skip
    assert_array_equal(np.bincount(picks, minlength=4), [0, 10, 20, 0])


def test_unlike_knows_individuals_by_any_route_and_calls_draw_apart():
    found = run(f"""count = 5\nfitness = ones(5)\n{NUMBERED}
mothers = ga.concat(ga.random_select(pop, count=1000), ga.random_select(pop, count=1000))
output mothers = ga.genomes(mothers)
output fathers = ga.genomes(ga.rank_select(pop, pressure=1, count=2000, unlike=mothers))
output strangers = ga.genomes(ga.random_select(pop, count=2000, unlike=ga.init(2000, ga.integer(low=0, high=4))))
""").outputs
    assert_drawn_from(found["mothers"] * 5 + found["fathers"], 1 - np.eye(5).ravel())
    assert_drawn_from(found["mothers"][:1000] * 5 + found["mothers"][1000:], np.ones(25))
    assert_drawn_from(found["strangers"], np.ones(5))


HEAD = """def score(x):
    return x
def both(x):
    return x, -x
raw = ga.init(5, ga.real(low=-1, high=0))
pop = ga.evaluate_population(raw, maximize=score)
"""


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("roulette_select(ga.evaluate_population(raw, minimize=score))", ["minimised", "rank_select", "window=True"]),
        ("sus_select(ga.evaluate_population(raw, minimize=score))", ["minimised", "rank_select", "window=True"]),
        ("roulette_select(ga.evaluate_population(raw, maximize=both))", ["2 objectives"]),
        ("tournament_select(pop, size=6)", ["from 1 to 5"]),
        ("tournament_select(raw)", ["scored"]),
        ("rank_select(pop, pressure=0.5)", ["at least 1"]),
        ("best_select(pop, count=6)", ["from 1 to 5"]),
        ("nsga2_select(pop, count=0)", ["`count`"]),
        ("random_select(ga.best_select(pop, count=1), count=5, unlike=pop)", ["at least two"]),
        ("random_select(pop, count=3, unlike=pop)", ["count=5"]),
        ("generational_replacement(pop, pop, elitism=6)", ["from 0 to 5"]),
        ("generational_replacement(pop, ga.random_select(pop, count=2), elitism=1)", ["cannot fill 5"]),
        ("pairwise_replacement(pop, ga.random_select(pop, count=2))", ["5 and 2"]),
        ("steady_state_replacement(pop, raw)", ["scored"]),
        ("steady_state_replacement(pop, ga.evaluate_population(raw, minimize=score))", ["directions"]),
    ],
)
def test_refusals(call, words):
    with pytest.raises(UserError) as caught:
        pipeline.check(Source("test.ga", f"{HEAD}output picks = ga.genomes(ga.{call})"), {})
    assert caught.value.span.line == 7
    assert all(word in f"{caught.value.message} {caught.value.help}" for word in words)


def test_a_negative_fitness_is_an_error_at_the_selection():
    with pytest.raises(UserError, match="below 0") as caught:
        run(f"{HEAD}output picks = ga.genomes(ga.roulette_select(pop))")
    assert caught.value.span.line == 7
    assert "rank_select" in caught.value.help and "window=True" in caught.value.help


EVERYTHING = """
def score(x):
    return floor(100 * x[1])
def scores(x):
    return x[1], floor(9 * x[2]), x[3]
def twins(a, b):
    return sum(ga.genomes(a)[:, 0] == ga.genomes(b)[:, 0])
pop = ga.init(1100, ga.real(4, low=0, high=1), islands=3) |> ga.evaluate_population(maximize=score)
output homes = ga.genomes(pop)[:, 0]
mothers = ga.roulette_select(pop)
fathers = ga.sus_select(pop, unlike=mothers)
output twins = twins(mothers, fathers)
evolve pop for 2:
    picks = ga.concat(mothers, fathers) |> ga.evaluate_population(minimize=scores) |> ga.nsga2_select(count=900)
    pop = ga.concat(pop, ga.evaluate_population(picks, maximize=score)) |> ga.best_select(count=1100)
output last = ga.genomes(pop)[:, 0]
"""


def test_islands_keep_apart_and_any_threads_or_lanes_pick_alike():
    result = run(EVERYTHING, threads=2)
    assert result.outputs["twins"] == 0
    for last, home in zip(result.outputs["last"].reshape(3, -1), result.outputs["homes"].reshape(3, -1), strict=True):
        assert np.isin(last, home).all()
    assert run(EVERYTHING, cpu="x86-64-v3").digest == result.digest
