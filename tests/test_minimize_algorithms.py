"""The choice of an algorithm in `minimize`, and its budgets."""

import numpy as np
import pytest

import evofuse
from evofuse import UserError, ga
from evofuse.tools.minimize.algorithms import Plan
from evofuse.tools.minimize.budget import Budget
from evofuse.tools.minimize.problem import Problem
from evofuse.tools.minimize.space import Space

BOX = [(0, 1e6)] * 2
REALS = ga.real(3, 0, 1)


@pytest.mark.parametrize(
    ("genome", "objectives", "is_constrained", "generations", "expected"),
    [
        (REALS, 1, False, None, "portfolio"),
        (REALS, 1, True, None, "l-shade"),
        (REALS, 1, True, 10, "de"),
        (ga.record(x=REALS, n=ga.integer(low=0, high=3)), 1, False, None, "portfolio"),
        (ga.integer(3, 0, 1000), 1, False, None, "portfolio"),
        (ga.integer(3, 0, 7), 1, False, None, "ga"),
        (ga.record(x=REALS, on=ga.binary()), 1, False, None, "ga"),
        (ga.permutation(9), 1, False, None, "memetic"),
        (ga.permutation(9), 1, False, 10, "ga"),
        (REALS, 2, False, None, "nsga2"),
        (ga.binary(9), 3, False, None, "nsga3"),
    ],
)
def test_the_default(genome, objectives, is_constrained, generations, expected):
    problem = Problem("minimize", Space.of(genome, None, None), objectives)
    assert Plan(problem, Budget(None, generations, None), None, {}).algorithm(is_constrained) == expected


@pytest.mark.parametrize(
    ("genome", "options", "message"),
    [
        (REALS, {"algorithm": "cmaez"}, "did you mean `cma-es`"),
        (REALS, {"algorithm": "NSGA-III"}, "'nsga3' is for several objectives"),
        (REALS, {"algorithm": "CMA_ES", "objectives": 2}, "'cma-es' is for one objective"),
        (ga.binary(3), {"algorithm": "pso"}, "needs real or integer genes"),
        (REALS, {"max_evaluations": 0}, "`max_evaluations`"),
        (REALS, {"options": [1]}, "`options` must be a dict"),
        (REALS, {"options": {"max_evaluations": 9}}, "keyword of its own"),
        (REALS, {"maxfev": 10}, "did you mean `max_evaluations`"),
    ],
)
def test_what_is_refused(genome, options, message):
    with pytest.raises(UserError, match=message):
        evofuse.minimize(sum, genome, **options)


def counted(function, **options):
    calls = []

    def f(x):
        calls.append(1)
        return function(x)

    return evofuse.minimize(f, BOX, compile=False, threads=1, **options), len(calls)


@pytest.mark.parametrize("budget", [1, 2, 5, 333, 1e4])
@pytest.mark.parametrize("noise", [0, 1e5])
def test_a_budget_is_spent_and_never_passed(budget, noise):
    draws = np.random.default_rng(0)
    result, calls = counted(lambda x: x.sum() + noise * draws.normal(), max_evaluations=budget)
    assert (calls, result.nfev, result.stopped_by) == (budget, budget, "evaluations")


def test_a_decay_is_fitted_with_few_calls_and_the_search_ends_by_itself():
    times = np.linspace(0, 4e-5, 20)

    def error(x):
        return np.sum((x[0] * np.exp(-x[1] * times) - 3e5 * np.exp(-7e4 * times)) ** 2)

    result, calls = counted(error)
    assert (result.algorithm, result.stopped_by, result.success) == ("portfolio", "converged", True)
    assert calls < 2000 and result.x == pytest.approx([3e5, 7e4])


def test_an_optimum_fifteen_decades_below_its_bound():
    result, _ = counted(lambda x: np.sum((x / 1e-9 - 1) ** 2))
    assert result.x == pytest.approx([1e-9, 1e-9], rel=1e-4)


def test_wide_integers_are_exact():
    aim = np.array([123456, 654321, 500000])
    for seed in range(5):
        assert evofuse.minimize(lambda x: np.sum(np.abs(x - aim)), ga.integer(3, 0, 10**6), seed=seed).fun == 0


def test_a_timed_search_with_constraints_begins_with_few_calls():
    options = {"constraints": 1, "compile": False, "time_limit": 600, "callback": lambda _: True}
    assert evofuse.minimize(lambda x: (x.sum(), x[0]), [(-1, 1)] * 40, **options).nfev <= 101


def test_a_start_needs_no_bounds():
    result = evofuse.minimize(lambda x: np.sum((x + 70) ** 2), x0=[100.0, 3], generations=500)
    assert result.x == pytest.approx([-70, -70])


def test_a_budget_below_the_population_still_compiles():
    def sphere(x):
        return np.sum(x * x)

    result = evofuse.minimize(sphere, BOX, algorithm="de", max_evaluations=20, compile=True, threads=1)
    assert (result.nfev, result.fun) == (20, sphere(result.x))


@pytest.mark.parametrize(("batch", "first"), [(False, 1), (False, 120), (True, 1), (True, 120)])
def test_the_calls_before_a_first_constraint_count_towards_the_budget(batch, first):
    seen = []

    def f(x):
        seen.extend(np.atleast_2d(x))
        if len(seen) >= first:
            ga.require(x[..., 0] <= 5e5)
        return x.sum(axis=-1)

    evofuse.minimize(f, BOX, algorithm="de", max_evaluations=300, batch=batch, compile=False, threads=1)
    assert len(seen) == 300


def test_a_noisy_search_ends_by_itself():
    draws = np.random.default_rng(0)
    result, calls = counted(lambda x: np.sum((x / 1e6 - 0.3) ** 2) + 1e-3 * draws.normal())
    assert result.stopped_by == "converged" and calls < 50_000
    assert result.x == pytest.approx([3e5, 3e5], abs=5e4)


def test_a_file_named_algorithms_in_the_working_folder_is_left_alone(tmp_path, monkeypatch):
    (tmp_path / "algorithms.ga").write_text("mine = 1\n")
    monkeypatch.chdir(tmp_path)
    assert counted(sum, algorithm="de", max_evaluations=9)[1] == 9
