"""The history, the best individual, the front, and constraints."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.errors import UserError
from reference.order import keys, ordered, pareto_ranks
from support import build, run

# Each generation is new, so only the run's memory can keep the best. Gene 0 is the fitness, with many ties.
FORGETFUL = """
param count = 1
odd = [0.0, 0.3][rng.integer(2)]
limit = [1.0, 0.2, -1.0][rng.integer(3)]
def score(x):
    ga.require(x[1] <= limit)
    return nan if x[2] < odd else floor(x[0] * 30)
pop = ga.init(count, ga.real(3, low=0, high=1)) |> ga.evaluate_population({direction}=score)
seen = zeros((7, count, 3))
seen[0] = ga.genomes(pop)
evolve pop for 6:
    children = ga.init(count, ga.real(3, low=0, high=1)) |> ga.evaluate_population({direction}=score)
    pop = ga.generational_replacement(pop, children, elitism=0)
    seen[generation] = ga.genomes(pop)
    log record = ga.best_ever(pop).genome[0]
output seen = seen
output odd = odd
output limit = limit
output record = ga.best_ever(pop).genome
"""


@pytest.mark.parametrize(("count", "direction"), [(5, "maximize"), (1025, "minimize")])
def test_history_and_best_ever(count, direction):
    experiment = build(FORGETFUL.format(direction=direction), count=count)
    for seed in range(20):
        result = experiment.run(seed=seed, threads=1)
        history, seen = result.history, result.outputs["seen"].reshape(-1, 3)
        fitness = np.where(seen[:, 2] < result.outputs["odd"], np.nan, np.floor(seen[:, 0] * 30))
        violation = np.maximum(seen[:, 1] - result.outputs["limit"], 0)
        key = keys(fitness * (1 if direction == "minimize" else -1), violation)
        for generation in range(7):
            first, end = generation * count, (generation + 1) * count
            leader = min(range(first, end), key=key.__getitem__)
            numbers = fitness[first:end][~np.isnan(fitness[first:end])]
            assert_array_equal(history["best"][generation], fitness[leader])
            assert history["violation"][generation] == violation[leader]
            assert history["nans"][generation] == count - len(numbers)
            if len(numbers):
                found = history["mean"][generation], history["spread"][generation]
                assert_allclose(found, (numbers.mean(), numbers.std()))
            if generation:
                assert history["record"][generation] == seen[min(range(end), key=key.__getitem__), 0]
        champion = ordered(key)[0]
        assert (result.best.fitness, result.best.violation) == (fitness[champion], violation[champion])
        assert_array_equal(result.best.genome, seen[champion])
        assert_array_equal(result.outputs["record"], seen[champion])
        assert result.evaluations == 7 * count


def test_the_generation_that_stops_the_run_counts_and_infinity_is_a_number():
    result = run("""
        def score(x):
            return inf if x > 0.99 else x
        pop = ga.init(4, ga.real(low=0, high=1), start=zeros(4)) |> ga.evaluate_population(maximize=score)
        evolve pop:
            pop = ga.init(4, ga.real(low=0, high=1)) |> ga.evaluate_population(maximize=score)
            stop when ga.best(pop).fitness > 1
            log reached = 1
    """)
    assert result.stopped_by == "condition"
    assert result.best.fitness == np.inf and result.best.genome > 0.99
    assert [result.history[name][-1] for name in ("best", "mean", "spread", "nans")] == [np.inf, np.inf, np.inf, 0]
    assert len(result.history["best"]) == result.generations + 1
    assert np.isfinite(result.history["best"][:-1]).all()


def test_operators_under_an_if():
    result = run("""
        def score(x):
            return x
        pop = ga.init(300, ga.real(low=0, high=1)) |> ga.evaluate_population(minimize=score)
        evolve pop for 9:
            if generation % 3 == 0:
                pop = ga.init(300, ga.real(low=0, high=1)) |> ga.evaluate_population(minimize=score)
            elif generation % 3 == 1:
                pop = ga.best_select(pop, count=1) |> ga.random_select(count=300)
    """)
    best, spread = result.history["best"], result.history["spread"]
    assert_array_equal(spread > 0.2, np.arange(10) % 3 == 0)
    assert_array_equal(best[:9], best[:9:3].repeat(3))
    assert len(set(best)) == 4
    assert result.best.fitness == best.min()
    assert result.evaluations == 4 * 300


def test_the_front_is_the_last_first_one_over_all_islands():
    result = run("""
        def cost(x):
            ga.require(x[2] <= 0.5)
            return x[0]
        def gain(x):
            return nan if x[2] < 0.1 else x[1]
        pop = ga.init(30, ga.real(3, low=0, high=1), islands=3) |> ga.evaluate_population(minimize=cost, maximize=gain)
        evolve pop for 3:
            fresh = ga.init(30, ga.real(3, low=0, high=1), islands=3)
            fresh = ga.evaluate_population(fresh, minimize=cost, maximize=gain)
            pop = ga.nsga2_select(fresh)
        output genomes = ga.genomes(pop)
        output fitness = ga.fitness(pop)
    """)
    genomes, costs = result.outputs["genomes"], result.outputs["fitness"] * [1, -1]
    violation = np.maximum(genomes[:, 2] - 0.5, 0)
    first = pareto_ranks(costs, violation) == 0
    assert result.best is None
    assert sorted(member.fitness for member in result.front) == sorted(map(tuple, genomes[first, :2]))
    for number, values in enumerate(result.outputs["fitness"].T):
        found = [result.history[f"{name}{number}"][-1] for name in ("mean", "spread", "nans")]
        assert_allclose(found, [np.nanmean(values), np.nanstd(values), np.isnan(values).sum()])
    assert result.history["best0"][-1] == genomes[violation == 0, 0].min()
    assert result.history["best1"][-1] == np.nanmax(result.outputs["fitness"][violation == 0, 1])
    for island in np.arange(90).reshape(3, 30):
        assert (np.diff(pareto_ranks(costs[island], violation[island])) >= 0).all()


def test_shortfalls_add_up():
    found = run("""
        def needs(x):
            ga.require(x[0] <= 0.5)
            ga.require(x[1] >= 0.25, scale=4)
            ga.require(x[2] == 0.5, tolerance=0.1)
            ga.require(0.2 <= x[3:] <= [0.6, 0.7])
            if x[0] > 0.9:
                ga.require(sqrt(-x[0]) <= 1)
            return x[0]
        pop = ga.init(200, ga.real(5, low=0, high=1)) |> ga.evaluate_population(minimize=needs)
        output x = ga.genomes(pop)
        output violation = ga.violation(pop)
        output outside = needs(ones(5))
    """).outputs
    x = found["x"]
    gaps = [x[:, 0] - 0.5, (0.25 - x[:, 1]) / 4, abs(x[:, 2] - 0.5) - 0.1, 0.2 - x[:, 3:], x[:, 3:] - [0.6, 0.7]]
    expected = np.maximum(np.column_stack(gaps), 0).sum(axis=1)
    assert_allclose(found["violation"], np.where(x[:, 0] > 0.9, np.inf, expected))
    assert found["outside"] == 1


@pytest.mark.parametrize(
    ("statement", "last", "words"),
    [
        ("ga.require(x < 1)", "1", "`<=`"),
        ("ga.require(x <= 1, tolerence=1)", "1", "tolerance"),
        ("pass", "ga.best_ever(pop).fitness", "several objectives"),
    ],
)
def test_refusals(statement, last, words):
    text = f"def f(x):\n    {statement}\n    return x, x\n"
    text += f"pop = ga.init(3, ga.real(low=0, high=1)) |> ga.evaluate_population(minimize=f)\noutput y = {last}\n"
    with pytest.raises(UserError, match=words):
        pipeline.check(Source("test.ga", text), {})
