"""Lexicase selection against the exact distribution, from every order of the cases."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from evofuse_runtime.errors import UserError
from support import build, run, thorough
from test_selection import assert_drawn_from

ERRORS = """[
    [0, 5, 3, 1], [0, 4, 9, 1], [2, 0, 3.5, 7], [0, 4, 9, 1],
    [1, 1, 4, 2], [nan, 0, 3, inf], [9, 9, 9, 9], [3, 2, 4, 1.5],
]"""
PICKS = f"""
errors = array({ERRORS})
pop = ga.init(None, ga.integer(low=0, high=7), start=arange(8))
output plain = ga.genomes(ga.lexicase_select(pop, errors, count=20000))
output near = ga.genomes(ga.lexicase_select(pop, errors, epsilon=1, count=20000))
output adapted = ga.genomes(ga.lexicase_select(pop, lambda i: errors[i], epsilon="mad", count=20000))
output others = ga.genomes(ga.lexicase_select(pop, errors, unlike=pop[full(20000, 0)], count=20000))
scored = ga.evaluate_population(pop, minimize=lambda i: i)
"""
ISLANDS = """
pop = ga.init(24, ga.real(5, low=-1, high=1), islands=2) |> ga.evaluate_population(minimize=norm)
evolve pop for 30:
    children = ga.lexicase_select(pop, abs, epsilon="mad") |> ga.gaussian_mutate(rate=0.3, std=0.05)
    pop = ga.evaluate_population(children, minimize=norm)
output genomes = ga.genomes(pop)
"""


def chances(errors, epsilon, allowed):
    found = np.zeros(len(errors))
    for order in itertools.permutations(range(errors.shape[1])):
        left = list(allowed)
        for case in order:
            least = min(errors[i, case] for i in left)
            left = [i for i in left if errors[i, case] <= least + epsilon[case]]
        found[left] += 1 / len(left)
    return found


def test_picks_follow_the_exact_distribution():
    errors = np.array(eval(ERRORS, {"nan": np.inf, "inf": np.inf}))
    deviations = np.median(abs(errors - np.median(errors, axis=0)), axis=0)
    outputs = run(PICKS).outputs
    assert_drawn_from(outputs["plain"], chances(errors, [0] * 4, range(8)))
    assert_drawn_from(outputs["near"], chances(errors, [1] * 4, range(8)))
    assert_drawn_from(outputs["adapted"], chances(errors, deviations, range(8)))
    assert_drawn_from(outputs["others"], chances(errors, [0] * 4, range(1, 8)))


@thorough
def test_islands_converge_alike_however_they_are_compiled():
    genomes = run(ISLANDS).outputs["genomes"]
    assert np.mean(abs(genomes)) < 0.1
    assert_array_equal(run(ISLANDS, threads=2).outputs["genomes"], genomes)
    assert_array_equal(run(ISLANDS, fuse=False).outputs["genomes"], genomes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("zeros(4)", "a row for each of the 4 individuals"),
        ("zeros((3, 2))", "a row for each of the 4 individuals"),
        ("lambda x: sum(x)", "an error for each case"),
        ("lambda x: x[x > 0]", "known when compiling"),
        ("abs, epsilon=-1", "at least 0"),
        ("abs, epsilon='auto'", "mad"),
    ],
)
def test_wrong_arguments_are_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        build(f"picks = ga.lexicase_select(ga.init(4, ga.real(3)), {arguments})")
