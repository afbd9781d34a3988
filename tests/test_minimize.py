"""`minimize` and `maximize`."""

import functools
import math

import numpy as np
import pytest
from numpy import cos

import evofuse
from evofuse import UserError, ga
from evofuse.common_case.lifting import Lifted

CENTRE = np.linspace(-2, 2, 6)


def shifted(x, centre=CENTRE):
    return x - centre


def test_numpy_closures_and_helpers_are_compiled():
    height = 10

    def rastrigin(x: np.ndarray) -> float:
        """Its least value is 1, at the centre."""
        sum = np.sum(np.square(shifted(x)) - height * cos(2 * math.pi * shifted(x)))
        return sum + height * len(x) + math.exp(0)

    result = evofuse.minimize(rastrigin, [(-5, 5)] * 6)
    assert (result.compiled, result.reason) == (True, None)
    np.testing.assert_allclose(result.best.genome, CENTRE, atol=1e-6)
    assert result.best.fitness == pytest.approx(1)


def test_a_function_with_side_effects_is_called_as_python():
    seen = []

    def ones(x):
        seen.append(x)
        return x.sum()

    result = evofuse.maximize(ones, ga.binary(20), generations=40)
    assert not result.compiled and result.reason
    assert result.best.fitness == 20 and len(seen) == result.evaluations
    with pytest.raises(UserError, match="cannot be compiled"):
        evofuse.maximize(ones, ga.binary(20), compile=True)


def test_a_function_that_would_change_its_meaning_is_called_as_python():
    big = 2**62
    result = evofuse.maximize(lambda x: int(x.sum()) * big / big, ga.binary(20), generations=40)
    assert result.reason == "compiled, it gives other values than in Python"
    assert result.best.fitness == 20


def test_a_record_with_two_objectives():
    genome = ga.record(x=ga.real(low=-3, high=3), n=ga.integer(low=0, high=5))
    result = evofuse.minimize(lambda r: (r["x"] ** 2 + r["n"], (r["x"] - 1) ** 2 + r["n"]), genome, objectives=2)
    assert result.compiled and len(result.front) > 20
    assert all(winner.genome["n"] == 0 and -0.05 < winner.genome["x"] < 1.05 for winner in result.front)


def test_each_lambda_on_a_line_is_told_apart():
    first, second = (lambda x: x + 1), (lambda x: x + 2)
    assert "x + 1" in Lifted(first).lines[0] and "x + 2" in Lifted(second).lines[0]


@pytest.mark.parametrize("f", [eval("lambda x: x"), functools.cache(shifted), lambda x: np.random.rand(), print])
def test_what_cannot_be_lifted(f):
    with pytest.raises(UserError):
        Lifted(f)
