"""`minimize` and `maximize`."""

import math

import numpy as np
import pytest
from numpy import cos

import evofuse
from evofuse import UserError, ga
from evofuse.tools.minimize.lifting import Lifted

CENTRE = np.linspace(-2, 2, 6)


def shifted(x, centre=CENTRE):
    return x - centre


def test_numpy_closures_and_helpers_are_compiled():
    height = 10

    def rastrigin(x: np.ndarray) -> float:
        """Its least value is 1, at the centre."""
        sum = np.sum(np.square(shifted(x)) - height * cos(2 * math.pi * shifted(x)))
        return sum + height * len(x) + math.exp(0)

    result = evofuse.minimize(rastrigin, [(-5, 5)] * 6, generations=1000)
    assert (result.compiled, result.reason) == (True, None)
    np.testing.assert_allclose(result.best.genome, CENTRE, atol=1e-6)
    assert result.best.fitness == pytest.approx(1)


def test_a_function_with_side_effects_is_called_as_python():
    seen = []

    def ones(x):
        seen.append(x)
        return x.sum()

    with pytest.warns(UserWarning, match=r"test_minimize.py:\d+: it changes `seen`") as said:
        result = evofuse.maximize(ones, ga.binary(20), generations=40)
    assert not result.compiled and [warning.filename for warning in said] == [__file__]
    assert result.best.fitness == 20 and len(seen) == result.evaluations + 1  # The winner is scored twice.
    with pytest.raises(UserError, match="cannot be compiled"):
        evofuse.maximize(ones, ga.binary(20), compile=True)


def test_a_function_that_would_change_its_meaning_is_called_as_python():
    big = 2**62
    result = evofuse.maximize(lambda x: int(x.sum()) * big / big, ga.binary(20), generations=40)
    assert not result.compiled and result.reason
    assert result.best.fitness == 20


def test_a_record_with_two_objectives():
    genome = ga.record(x=ga.real(low=-3, high=3), n=ga.integer(low=0, high=5))
    result = evofuse.minimize(lambda r: (r["x"] ** 2 + r["n"], (r["x"] - 1) ** 2 + r["n"]), genome, objectives=2)
    assert result.compiled and len(result.front) > 20
    assert all(winner.genome["n"] == 0 and -0.05 < winner.genome["x"] < 1.05 for winner in result.front)


def test_each_lambda_on_a_line_is_told_apart():
    first, second = (lambda x: x + 1), (lambda x: x + 2)
    assert "x + 1" in "".join(Lifted(first).lines) and "x + 2" in "".join(Lifted(second).lines)


@pytest.mark.parametrize("f", [eval("lambda x: x"), lambda x: np.random.rand(), print])
def test_what_cannot_be_lifted(f):
    with pytest.raises(UserError):
        Lifted(f)


def off_centre(x):
    return np.sum((x - 1) ** 2)


def test_the_search_does_not_collapse_onto_a_bound():
    assert all(evofuse.minimize(off_centre, [(0, 1e4)] * 3, seed=seed).best.fitness < 1e-12 for seed in range(5))


def test_an_equality_does_not_end_in_a_corner():
    aim = np.array([0.1, 0.2, 0.3, 0.9])

    def f(w):
        return np.sum((w - aim) ** 2, axis=1), abs(w.sum(axis=1) - 1) - 1e-4

    for seed in range(3):
        best = evofuse.minimize(f, [(0, 1)] * 4, constraints=1, batch=True, seed=seed).best
        assert best.feasible and best.fitness == pytest.approx(0.0633, abs=1e-3)  # By Lagrange's multipliers.


def test_identical_starts_move():
    assert evofuse.minimize(off_centre, [(-5, 5)] * 3, start=np.zeros((60, 3)), algorithm="de").fun < 1e-12


@pytest.mark.parametrize(
    ("genome", "objectives"),
    [
        (ga.real(2, [1, 1], 2), 1),
        (ga.real(2, 1, 2, np.float32), 1),
        (ga.real(2, 1, [2, 2], np.float32), 2),
        (ga.record(x=ga.real(2, 1, 2), y=ga.real(low=1, high=2, dtype=np.float32), z=ga.choice(["a", "b"])), 1),
    ],
)
def test_an_optimum_on_a_bound_is_approached_and_never_called(genome, objectives):
    seen = []

    def f(x):
        seen.append(genes := np.column_stack([x["x"], x["y"]]) if isinstance(x, dict) else x.astype(float))
        return np.column_stack([genes[:, 0] - genes[:, 1:].sum(axis=1)] * objectives)

    evofuse.minimize(f, genome, batch=True, objectives=objectives, generations=400)
    genes = np.concatenate(seen)
    assert 1 < genes.min() < 1 + 1e-5 and 2 - 1e-5 < genes.max() < 2


def test_a_front_has_no_copies():
    result = evofuse.minimize(
        lambda x: (x[0] ** 2 + x[1], (x[0] - 4) ** 2 + x[1]), ga.integer(2, low=0, high=9), objectives=2
    )
    assert sorted(one.genome.tolist() for one in result.front) == [[n, 0] for n in range(5)]


@pytest.mark.parametrize("size", [3, 30_000])
def test_the_pipeline_runs_again_to_the_same_result(size):
    weights = np.linspace(1, 2, size)
    result = evofuse.minimize(lambda x: np.sum(np.cos(np.pi * x) + weights[:3] * x), [(-1, 1)] * 3, generations=30)
    assert result.compiled and bool(result.params) == (size > 3)
    assert evofuse.compile(result.pipeline, params=result.params).run().digest == result.digest
