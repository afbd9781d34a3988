"""The examples of symbolic regression, against SymPy's values of what they print."""

import numpy as np
import pytest
import sympy

from evofuse.tools import examples
from evofuse_runtime.errors import UserError
from support import run, thorough
from test_examples import EXAMPLES

THROWS = np.loadtxt(EXAMPLES / "data" / "throws.csv", delimiter=",", skiprows=1)


def regress(example="symbolic", **params):
    file = EXAMPLES / f"{example}.ga"
    return run(file.read_text(), file=file, **params)


def r2_of(formula, table, names="speed angle wind"):
    *inputs, target = table.T
    predicted = sympy.lambdify(sympy.symbols(names), sympy.sympify(str(formula)))(*inputs)
    return 1 - np.mean((predicted - target) ** 2) / np.var(target)


def saved(folder, text):
    (folder / "table.csv").write_text(text)
    return folder / "table.csv"


def test_the_formula_gives_the_r2():
    outputs = regress().outputs
    assert outputs["r2"] > 0.99
    assert r2_of(outputs["formula"], THROWS) == pytest.approx(outputs["r2"], abs=1e-9)


@thorough
def test_longer_formulas_of_the_front_fit_better():
    result = regress("symbolic_front")
    errors, sizes = np.transpose([one.fitness for one in result.front])
    expected = [1 - errors[sizes <= limit].min() for limit in (5, 10, 20, 50)]
    assert [r2_of(formula, THROWS) for formula in result.outputs["formulas"]] == pytest.approx(expected, abs=1e-9)
    assert expected[0] < 0.99 < expected[-1]


@thorough
@pytest.mark.parametrize(
    ("rows", "r2"), [([(5, 1, 3), (5, 2, 5), (5, 4, 9), (5, 7, 15)], 1), ([(5, 0, 3), (5, 0, 5), (5, 0, 9)], 0)]
)
def test_constant_columns_explain_nothing(rows, r2, tmp_path):
    table = saved(tmp_path, "E,wind speed,2\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows))
    outputs = regress(table=table, population=50, generations=20).outputs
    printed = r2_of(outputs["formula"], np.array(rows, float), "E_ wind_speed")
    assert (outputs["r2"], printed) == pytest.approx((r2, r2), abs=1e-9)


@pytest.mark.parametrize("header", ["", pytest.param("0,1,2\n", marks=thorough)])
def test_every_row_of_a_table_without_names_counts(header, tmp_path):
    rows = np.array([(-1.5, 2, 40), *THROWS[:9, 1:]])
    table = saved(tmp_path, header + "".join(f"{a},{b},{c}\n" for a, b, c in rows))
    outputs = regress(table=table, population=50, generations=5).outputs
    assert r2_of(outputs["formula"], rows, "x0 x1") == pytest.approx(outputs["r2"], abs=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("a,b\n1,2\n3,2\n", "the last column is constant", marks=thorough),
        ("a,b\nred,2\nblue,3\n", "red"),
        ("a\n1\n2\n", "a column of inputs"),
    ],
)
def test_unfit_tables_are_refused(text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        regress(table=saved(tmp_path, text))


def test_a_copy_of_the_front_brings_what_it_imports(tmp_path):
    copies = examples.write("symbolic_front", tmp_path)
    assert [file.name for file in copies] == ["symbolic_front.ga", "symbolic.ga", "throws.csv"]
