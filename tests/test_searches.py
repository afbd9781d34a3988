"""The shortcuts that searches and games get, against Python."""

import numpy as np
import pytest

from support import assert_agrees_with_python, build, run, thorough

SEARCHES = """
def improved(x, reach):
    y, moves = x.copy(), 0
    for i in range(40):
        for j in range(i, 40):
            if y[i] + y[(j + reach) % 40] > y[j] + 3:
                for k in range(40):
                    y[k] = (y[k] + y[j] + k) & 3
                moves += j
    return moves

def walk(x, size):
    place, total = 0, 0
    for step in range(40):
        total += x[place - 1] + 4 * x[(place + 1) % size] + [5, 3, 8, 1, 9][x[place] + step % 2]
        place = (place + [-1, 1, -3, 2][x[step]]) % size
    return total

def each(x):
    return [improved(x, 1), improved(x, 2), walk(x, 8), walk(x, 7), (x[0] - 9) % 4, (x[0] - 9) % 5]
"""


def test_searches_and_walks_that_wrap_round():
    assert_agrees_with_python(SEARCHES, 40)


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
