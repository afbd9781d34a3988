"""No value depends on whether the compiler could fold it, and Python's integers do not wrap."""

import math

import numpy as np
import pytest

from evofuse_runtime.errors import UserError
from support import build, run

ROUNDED = """
v = (sin(arange(500) * 1.0) + 0.3) * 1e3 ** cos(arange(500) * 7.0) * one
output sums = [sum(v[:n * one]) for n in (3, 16, 17, 96, 97, 500)]
output products = [prod(1 + v[:n * one] / 1e4) for n in (16, 50, 300)]
output dots = [v[:n * one] @ v[::-1][:n * one] for n in (9, 16, 17, 200)]
output matrix = v[:120].reshape(3, 40) @ v[:40]
output moments = [mean(v[:40 * one]), std(v[:130 * one]), norm(v[:20 * one])]
output powers = [abs(v[:9]) ** (p * one) for p in (0, 2, 3, 4, 5, -1, 0.5, 3.0)]
output by_element = 1.7 ** (arange(40) / 2 * one)
"""


def test_folding_changes_no_bit():
    folded, computed = (run(first + ROUNDED).outputs for first in ("one = 1", "param one = 1"))
    for name in folded:
        np.testing.assert_array_equal(folded[name], computed[name], name)


def test_a_nan_bound_gives_nan_and_halves_round_as_in_python():
    outputs = run(
        "param x = 2.675\noutput clipped = [clip(1.0, nan, 2.0), clip(x, 0, x * nan)]\n"
        "output rounded = [round(x, 2), round(0.285, 2), round(1.05, 1), round(0.125, 2), round(-0.45, 1)]"
    ).outputs
    assert np.isnan(outputs["clipped"]).all()
    assert outputs["rounded"].tolist() == [round(2.675, 2), round(0.285, 2), round(1.05, 1), 0.12, round(-0.45, 1)]


# Each is Python too. The second number of each pair takes it past 64 bits, unless it is None.
INTEGERS = [
    ("10 ** n", 18, 19),
    ("(-2) ** n", 63, 64),
    ("n + 2**62", 2**62 - 1, 2**62),
    ("-n - 2**62", 2**62, 2**62 + 1),
    ("-(n - 1)", 2 - 2**63, 1 - 2**63),
    ("abs(n - 1)", 2 - 2**63, 1 - 2**63),
    ("(n - 1) // -1", 2 - 2**63, 1 - 2**63),
    ("n * n", 3037000499, 3037000500),
    ("1 << n", 62, 63),
    ("[n, 3][0] * n", 5, 2**32),
    ("sum([n, n, 1])", 2**62 - 1, 2**62),
    ("prod([k + n for k in range(20)])", 1, 2),
    ("sum(k + n for k in range(n >> 59))", 2**60, 2**62),
    ("n * n % 1000", 2**31, 2**32),
    ("(n * n + (n << 40)) & 0xFFFFFFFF", 3**30, None),
    ("(n * 6364136223846793005 + 1) % 2**32", 3**30, None),
]


@pytest.fixture(scope="module")
def integers():
    cases = "".join(f"    if case == {number}: return {text}\n" for number, (text, *_) in enumerate(INTEGERS))
    return build(
        f"def f(n, case):\n{cases}    return 0\nparam n = 0\nparam case = 0\n"
        "output value = f(n + rng.integer(1), case + rng.integer(1))"
    )


@pytest.mark.parametrize(("case", "text", "fits", "overflows"), [(case, *row) for case, row in enumerate(INTEGERS)])
def test_python_integers_are_exact_or_an_error(integers, case, text, fits, overflows):
    expected = eval(text, {"n": fits, "prod": math.prod})
    assert integers.run(case=case, n=fits).outputs["value"] == expected
    if overflows:
        with pytest.raises(UserError, match="does not fit in 64 bits") as caught:
            integers.run(case=case, n=overflows)
        assert caught.value.span.line == case + 2


def test_numpy_integers_wrap():
    assert run("param n = 3\noutput value = int64(n) * 2**62").outputs["value"] == -(2**62)


def test_a_common_draw_is_the_same_through_different_functions():
    outputs = run("""
        def noisy(x):
            return rng.uniform(common=True)
        pop = ga.init(4, ga.real(1, 0, 1))
        output first = ga.fitness(ga.evaluate_population(pop, minimize=lambda x: noisy(x)))
        output both = ga.fitness(ga.evaluate_population(pop, minimize=lambda x: (noisy(x), noisy(x))))
    """).outputs
    assert len({*outputs["first"], *outputs["both"][:, 0]}) == 1
    assert outputs["both"][0, 0] != outputs["both"][0, 1]
