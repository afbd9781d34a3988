"""The shortcuts that searches and games get, against Python."""

import numpy as np
import pytest

from support import assert_agrees_with_python, build, run, thorough

TWO_OPT = """
def distance(a, b):
    return (a + 3) * (b + 3) * 37 & 63

def two_opt(tour, reach):
    for i in range(1, 49):
        for j in range(i + 1, 50):
            a, b, c, d = tour[i - 1], tour[i], tour[j], tour[(j + reach) % 50]
            if distance(a, c) + distance(b, d) < distance(a, b) + distance(c, d):
                tour[i : j + 1] = tour[i : j + 1][::-1]
    return tour

def improve(tour):
    return two_opt(two_opt(tour, 1), 2)
"""
WALK = """
def walk(x, size):
    place, total = 0, 0
    for step in range(40):
        total += x[place - 1] + 4 * x[(place + 1) % size] + [5, 3, 8, 1, 9][x[place] + step % 2]
        place = (place + [-1, 1, -3, 2][x[step]]) % size
    return total

def each(x):
    return [walk(x, 8), walk(x, 7), (x[0] - 9) % 4, (x[0] - 9) % 5]
"""


def test_a_search_makes_every_move_also_where_its_index_wraps_round():
    pipeline = """
pop = ga.init(6, ga.permutation(50)) |> ga.evaluate_population(minimize=lambda tour: 0)
output before = ga.genomes(pop)
output after = ga.genomes(ga.map(pop, improve))
"""
    outputs, python = run(TWO_OPT + pipeline).outputs, {}
    exec(TWO_OPT, python)
    assert outputs["after"].tolist() == [python["improve"](tour) for tour in outputs["before"].tolist()]


def test_a_walk_that_wraps_round():
    assert_agrees_with_python(WALK, 40)


def test_the_position_of_the_extreme_among_a_few_floats():
    outputs = run("""
        def floats(x):
            return array([nan, -0.0, 0.0, 1.0, -inf])[x]
        pop = ga.init(400, ga.integer(4, low=0, high=4)) |> ga.evaluate_population(minimize=lambda x: 0)
        output values = [floats(x) for x in ga.genomes(pop)]
        output places = [[argmax(floats(x)), argmin(floats(x)), argmax(floats(x)[:3])] for x in ga.genomes(pop)]
    """).outputs
    values = outputs["values"]
    np.testing.assert_array_equal(outputs["places"].T, [values.argmax(1), values.argmin(1), values[:, :3].argmax(1)])


@pytest.mark.parametrize(("count", "genes"), [(70, 37), *(pytest.param(count, 16, marks=thorough) for count in (4, 8))])
def test_rows_of_bytes_pass_through_lanes_unchanged(count, genes):
    program = build(f"""
        def worth(x):
            return sum(x * 2 ** arange({genes}))
        pop = ga.init({count}, ga.binary({genes})) |> ga.evaluate_population(maximize=worth)
        children = ga.bit_flip_mutate(pop, rate=1) |> ga.evaluate_population(maximize=worth)
        output before = ga.genomes(pop)
        output after = ga.genomes(children)
        output worths = ga.fitness(children)
    """)
    outputs = program.run(seed=0, threads=1).outputs
    np.testing.assert_array_equal(outputs["after"], outputs["before"] == 0)
    np.testing.assert_array_equal(outputs["worths"], outputs["after"] @ 2 ** np.arange(genes))
