"""Calling a tree on a row and on a table."""

import numpy as np
import pytest

import evofuse
from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build, run, thorough

OWN = """
def blend(a, b, c):
    if a > 0:
        return b
    return c * 0.5

def half():
    return 0.5
"""
# These round as NumPy's do, so the values must be equal, infinities and NaN too.
EXACT = '"+", "-", "*", "/", "min", "max", "neg", "square", "sqrt", "abs", blend, half'
EVERY = f'{EXACT}, "**", exp, log, sin, cos, tan, tanh'


def pipeline(functions, rows, dtype="float64", limits="max_size=30"):
    return f"""{OWN}
table = {dtype}(rng.normal(size=({rows}, 3)))
genome = ga.tree([{functions}], variables=3, weighted=True, {limits})
pop = ga.init(40, genome) |> ga.evaluate_population(minimize=lambda tree: 0)
output table = table
output trees = ga.genomes(pop)
output by_table = [pop[i].genome(table) for i in range(40)]
output by_row = [[pop[i].genome(row) for row in table] for i in range(40)]
"""


def assert_matches_formulas(outputs):
    own = {}
    exec(OWN, own)
    expected = [tree(outputs["table"], blend=own["blend"], half=own["half"]) for tree in outputs["trees"]]
    np.testing.assert_array_equal(outputs["by_table"], expected)
    np.testing.assert_array_equal(outputs["by_row"], expected)


def test_a_table_of_several_blocks_and_its_rows_give_the_values_of_the_formulas():
    outputs = run(pipeline(EXACT, 301)).outputs
    assert_matches_formulas(outputs)
    assert np.isnan(outputs["by_table"]).any()


@thorough
@pytest.mark.parametrize(
    ("functions", "rows", "limits"),
    [(EXACT, 1, "max_size=1"), ("blend", 5, 'max_size=40, max_depth=4, init="full"'), ('"neg"', 33, "max_size=9")],
)
def test_small_tables_and_full_stacks(functions, rows, limits):
    assert_matches_formulas(run(pipeline(functions, rows, limits=limits)).outputs)


@thorough
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_function_gives_the_same_bits_on_a_row_and_on_a_table(dtype):
    outputs = run(pipeline(EVERY, 70, dtype)).outputs
    assert outputs["by_table"].dtype == outputs["by_row"].dtype == dtype
    np.testing.assert_array_equal(outputs["by_table"], outputs["by_row"])


@thorough
def test_each_elementary_function_is_the_one_that_it_names():
    outputs = run(pipeline('"**", exp, log, sin, cos, tan, tanh', 9, limits="max_size=3")).outputs
    np.testing.assert_allclose(outputs["by_table"], [tree(outputs["table"]) for tree in outputs["trees"]], rtol=1e-9)


def test_float32_angles_of_any_size_and_a_table_whose_length_is_known_late():
    outputs = run("""
        genome = ga.tree(["/", sin, cos], variables=["x", "y"])
        pop = ga.init(2, ga.real(1, low=0, high=1)) |> ga.evaluate_population(minimize=lambda x: 0)
        angles = float32(rng.normal(size=(600, 2)) * 2.0 ** rng.uniform(0, 125, size=(600, 2)))
        output kept = angles[angles[:, 0] > -1e30]
        output ratios = ga.formula(genome, "sin(x)/cos(y)")(angles[angles[:, 0] > -1e30])
        output pole = ga.formula(genome, "x/y")(rng.uniform(1, 2), 0)
    """).outputs
    x, y = outputs["kept"].astype(float).T
    assert outputs["ratios"].dtype == np.float32
    np.testing.assert_allclose(outputs["ratios"], np.sin(x) / np.cos(y), rtol=1e-6)
    assert outputs["pole"] == np.inf


SEARCH = f"""{OWN}
table = float32(rng.normal(std=300, size=(ROWS, 2)))

def error(tree):
    return ERROR

pop = ga.init(40, ga.tree(["+", "*", "/", sin, blend], 2, max_size=20)) |> ga.evaluate_population(minimize=error)
evolve pop for 3:
    pop = pop |> ga.tournament_select(size=2) |> ga.tree_mutate() |> ga.evaluate_population(minimize=error)
"""


@thorough
@pytest.mark.parametrize(
    ("rows", "error"),
    [
        (300, "mean(abs(tree(table) - table[:, 0]))"),
        (5, "mean(abs(tree(table) - table[:, 0]))"),
        (20, "sum(abs(tree(a, b) - a) for a, b in table)"),
    ],
)
def test_one_result_on_every_target(rows, error):
    text = SEARCH.replace("ROWS", str(rows)).replace("ERROR", error)
    experiment = build(text)
    expected = experiment.run(threads=1)
    assert_same(experiment.run(threads=2), expected)
    assert_same(run(text, fuse=False), expected)
    assert_same(run_on_gpu(build(text, target="cuda")), expected)


@pytest.mark.parametrize(
    ("body", "call", "message"),
    [
        ("return a", "tree(1)", "has 2 variables, but is given a"),
        ("return a", "tree(1, 2, 3)", "has 2 variables, but is given 3 arguments"),
        ("return a", "tree(ones((4, 3)))[0]", r"has 2 variables, but is given .*\(4, 3\)"),
        ("return a", "tree(ones(4), ones(4))[0]", "has 2 variables, but is given an array"),
        ("return [a, a]", "tree(1, 2)", "what `own` returns to a tree must be a number"),
        ("ga.require(a >= 0); return a", "tree(ones((4, 2)))[0]", "cannot change anything outside it"),
    ],
)
def test_wrong_calls_are_refused(tmp_path, body, call, message):
    (file := tmp_path / "wrong.ga").write_text(
        f"def own(a):\n    {body}\n"
        f"pop = ga.init(4, ga.tree([own], 2)) |> ga.evaluate_population(minimize=lambda tree: {call})\n"
    )
    with pytest.raises(UserError, match=message):
        evofuse.check(file)
