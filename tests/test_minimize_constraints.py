"""Constraints of `minimize`, and the habits of SciPy's users."""

import numpy as np
import pytest
from scipy import optimize

import evofuse
from evofuse import UserError, ga
from ptx.compare import assert_same, gpu_for

BOX = [(-2, 2)] * 2


def distance(x, centre=0.0):
    return np.sum((x - centre) ** 2)


def returned(x):
    return distance(x), np.array([1, 0.5]) - x


def at_least(x, least):
    ga.require(x >= least)


def required(x):
    at_least(x[0], 1)
    ga.require(0.75 <= x[1] <= 1.5, tolerance=0.25, scale=2)
    return distance(x)


SCIPY = [
    optimize.NonlinearConstraint(lambda x: [x[0] ** 3, x[1]], [1, -1], np.inf),
    optimize.LinearConstraint([[0, 2]], 1, 3),
    {"type": "ineq", "fun": lambda x, most: most - x[0], "args": (1.5,)},
    lambda x: x[0] + x[1] - 2,
]


@pytest.mark.parametrize(("f", "constraints"), [(returned, 2), (required, 0), (distance, SCIPY)])
def test_constraints_mean_the_same_compiled_and_in_python(f, constraints):
    compiled, python = (
        evofuse.minimize(f, BOX, constraints=constraints, compile=compile, population=20, generations=90, threads=1)
        for compile in (True, False)
    )
    for result in (compiled, python):
        assert result.success and result.x == pytest.approx([1, 0.5], abs=0.01) and result.fun >= 1.25
    assert compiled.history["mean"][:10] == pytest.approx(python.history["mean"][:10])


def test_the_shortfall_in_python_and_in_workers():
    result = evofuse.minimize(required, BOX, compile=False, population=20, generations=0, workers=-1)
    for one in result.population.individuals():
        a, b = one.genome
        assert one.violation == pytest.approx(max(1 - a, 0) + max(0.5 - b, b - 1.75, 0) / 2)
    assert required(np.zeros(2)) == 0


def test_an_equality_in_a_batch(tmp_path):
    line = optimize.LinearConstraint([1, 1], 1, 1)
    result = evofuse.minimize(lambda x: (x**2).sum(axis=1), BOX, constraints=line, batch=True, out=tmp_path / "run")
    assert result.success and result.x == pytest.approx([0.5, 0.5], abs=1e-3)


def test_the_referee_compares_violations():
    def f(x):
        return distance(x), 1.0 if (2**53 + int(x[0] > -3)) > 2.0**53 else 0.0

    result = evofuse.minimize(f, BOX, constraints=1, population=20, generations=2)
    assert not result.success and result.best.violation == 1 and "constraints" in result.message


def test_a_constrained_search_goes_on_in_python_when_a_limit_changes():
    limit = np.array([-3.0])

    def f(x):
        ga.require(x[0] >= limit[0])
        return distance(x)

    def callback(session):
        limit[0] = -3 if session.generation < 2 else -2.5

    result = evofuse.minimize(f, BOX, callback=callback, population=20, generations=5)
    assert not result.compiled and "changed" in result.reason and result.success and result.nit == 5


def test_a_gpu_makes_the_same_search():
    options = {"population": 20, "generations": 1, "compile": True}
    expected = evofuse.minimize(required, BOX, **options)
    with gpu_for(evofuse.compile(expected.pipeline, target="cuda")) as driver:
        assert_same(evofuse.minimize(required, BOX, target="cuda", **options), expected)
    assert driver.calls["cuMemAlloc"]


def test_objectives_in_an_array():
    result = evofuse.minimize(lambda x: np.array([x[0], x[1] - x[0]]), BOX, objectives=2, generations=5, compile=True)
    assert result.fun.tolist() == [[a, b - a] for a, b in result.x]


def test_a_call_as_for_scipy():
    seen = []

    def callback(intermediate_result):
        seen.append(intermediate_result.fun)
        if len(seen) == 80:
            raise StopIteration

    options = {"args": (np.array([0.3, 1.4, 9]),), "integrality": [False, True, True], "x0": [0, 0, 0], "threads": 1}
    box = optimize.Bounds(-2.5, 2.5)
    result = evofuse.minimize(distance, box, seed=None, callback=callback, generations=1000, **options)
    assert result.compiled and (result.nit, result.nfev, result.success) == (80, 81 * 50, False)
    again = evofuse.minimize(distance, box, seed=result.seed, generations=80, **options)
    assert again.digest == result.digest
    fixed = evofuse.minimize(distance, box, generations=80, **options)
    assert fixed.success and fixed.x[1:].tolist() == [1, 2] and fixed.fun == pytest.approx(49.16)


def test_starts_that_are_records_or_large():
    kind = ga.record(n=ga.integer(low=0, high=9), r=ga.real(600, 0, 1), c=ga.choice(["a", "b"]))
    rows = np.random.default_rng(0).random((4, 600))
    start = [{"n": n, "r": row, "c": "ab"[n % 2]} for n, row in enumerate(rows)]
    result = evofuse.minimize(lambda d: d["n"], kind, start=start, population=4, generations=0, compile=False)
    np.testing.assert_equal([one.genome for one in result.population.individuals()], start)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"maxiter": 5}, "did you mean `generations`"),
        ({"popsize": 5}, "did you mean `population`"),
        ({"constraint": 1}, "did you mean `constraints`"),
        ({"constraints": [3]}, "3 is not a constraint"),
        ({"constraints": {"fun": distance}}, "'ineq' as `type`"),
        ({"integrality": [1, 0, 1]}, "each of the 2 genes"),
        ({"x0": [0, 0], "start": [0, 0]}, "only one of"),
    ],
)
def test_wrong_keywords(options, words):
    with pytest.raises(UserError, match=words):
        evofuse.minimize(distance, BOX, **options)


def test_genomes_that_cannot_be():
    with pytest.raises(UserError, match="all numbers or all strings"):
        ga.choice([None, 3])
    with pytest.raises(UserError, match="records cannot be nested"):
        evofuse.check("pop = ga.init(8, ga.record(layer=ga.record(a=ga.real(low=0, high=1))))")
