"""A noisy Python function's luckiest draw is not the result."""

import numpy as np
import pytest

import evofuse

SEARCH = """
param f = python({options})
pop = ga.init(12, ga.integer(2, low=0, high=999)) |> ga.evaluate_population(minimize=f)
evolve pop for 8:
    children = ga.tournament_select(pop) |> ga.mutate() |> ga.evaluate_population(minimize=f)
    pop = ga.generational_replacement(pop, children, elitism=1)
"""
LUCK = -1e6


def lucky_once():
    luck = iter([LUCK])
    return lambda x: x.sum(axis=-1) + next(luck, 0)


@pytest.mark.parametrize("options", ["", "batch=True"])
def test_the_last_population_is_scored_again(options):
    result = evofuse.compile(SEARCH.format(options=options), f=lucky_once()).run()
    sums = result.population.table().sum(axis=1)
    assert result.history["best"][-1] < 0
    assert result.population.fitness.tolist() == sums.tolist()
    assert result.best.fitness == result.best.genome.sum() == sums.min()


def test_a_lucky_constraint_does_not_count():
    luck = iter([0])
    result = evofuse.minimize(lambda x: (1.0, next(luck, 2), -1), [(0, 1)] * 2, constraints=2, generations=3)
    assert (result.best.fitness, result.best.violation) == (1, 2)


def test_a_front_is_taken_from_the_new_scores():
    luck = iter([LUCK])

    def f(x):
        return np.array([x[0], 3 - x[0]]) + x[1] + next(luck, 0)

    result = evofuse.minimize(f, evofuse.ga.integer(2, 0, 3), objectives=2, generations=10)
    assert sorted(one.fitness for one in result.front) == [(0, 3), (1, 2), (2, 1), (3, 0)]


def test_a_steady_function_is_called_once_more_and_may_then_fail():
    calls = []

    def on_a_budget(x):
        calls.append(x)
        if len(calls) > 12 * 9:
            raise RuntimeError("spent")
        return x.sum()

    result = evofuse.compile(SEARCH.format(options=""), f=on_a_budget).run()
    assert len(calls) == result.evaluations + 1
    assert np.array_equal(calls[-1], result.best.genome)
    assert result.best.fitness == min(x.sum() for x in calls)


def test_a_compiled_fitness_is_not_checked_against_a_python_one():
    text = SEARCH.format(options="").replace("minimize=f", "minimize=sum")
    text += "output other = ga.best(ga.evaluate_population(pop, minimize=f)).fitness"
    result = evofuse.compile(text, f=lambda _: 0.5).run()
    assert (result.best.fitness, result.outputs["other"]) == (result.best.genome.sum(), 0.5)
