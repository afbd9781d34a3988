"""`portfolio`, and the searches that share its parts: `polish` and `lq_cma_es`."""

import functools

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import evofuse
from evofuse.frontend import program as frontend
from ptx.compare import assert_same, run_on_gpu
from support import build, thorough

ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
BOX = "ga.real(5, low=-5, high=5)"


@functools.cache
def program(algorithm, genome, settings):
    return evofuse.compile(f"""
from algorithms import {algorithm}
param f = python(batch=True)
param budget = 1000
pop = {algorithm}({genome}, minimize=f, {settings})
""")


def search(algorithm, f, seed=0, genome=BOX, budget=None, **options):
    compiled = program(algorithm, genome, "" if budget is None else "max_evaluations=budget")
    return compiled.run(seed=seed, threads=1, f=f, budget=budget or 0, **options)


def ellipsoid(x):
    return ((x - 1) @ ROTATION) ** 2 @ np.logspace(0, 6, 5)


def rosenbrock(x):
    return np.sum(100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2, axis=1)


def rastrigin(x):
    return np.sum((x - 1.3) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 1.3)), axis=1)


def ackley(x):
    y = x - 1.3
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(y**2, 1))) - np.exp(np.mean(np.cos(2 * np.pi * y), 1))


def corner(x):
    assert (abs(x) < 5).all()
    return np.sum(5 - x[:, :2], axis=1) + (x[:, 2] + 5) * 3 + (x[:, 3] - x[:, 4]) ** 2 + (x[:, 4] - x[:, 0] / 5) ** 2


def holes(x):
    return np.where(x[:, 0] > 1.5, np.nan, ellipsoid(x))


@pytest.mark.parametrize("f", [ellipsoid, rosenbrock, rastrigin, ackley, corner, holes])
def test_the_portfolio_finds_the_optimum_and_stops(f):
    result = search("portfolio", f)
    assert result.best.fitness < 1e-8
    assert result.stopped_by == "converged"


def test_the_portfolio_ends_on_a_flat_function():
    assert search("portfolio", lambda x: 0 * x[:, 0]).stopped_by == "converged"


@thorough
def test_the_portfolio_ends_on_noise():
    rng = np.random.default_rng(0)
    assert search("portfolio", lambda x: rng.random(len(x))).stopped_by == "converged"


def test_the_portfolio_spends_more_where_its_runs_disagree():
    rugged = search("portfolio", lambda x: rastrigin(x @ ROTATION))
    assert rugged.evaluations > 3 * search("portfolio", ellipsoid).evaluations


@thorough
@pytest.mark.parametrize("algorithm", ["polish", "lq_cma_es", "portfolio"])
@pytest.mark.filterwarnings("ignore:`f` is a callable")
def test_each_resumes_exactly(algorithm, tmp_path):
    whole = search(algorithm, ackley, budget=1500)
    search(algorithm, ackley, budget=1500, out=tmp_path / "run", callback=lambda run: run.generation == 50)
    assert_same(evofuse.resume(tmp_path / "run", threads=1, f=ackley), whole)


@pytest.mark.parametrize("f", [ellipsoid, corner, holes])
def test_polish_descends_in_few_evaluations(f):
    assert search("polish", f, budget=600).best.fitness < 1e-8


@pytest.mark.parametrize("budget", [3, 11, 2000])
def test_polish_spends_its_budget_exactly(budget):
    result = search("polish", rosenbrock, budget=budget)
    assert (result.evaluations, result.stopped_by) == (budget, "evaluations")


@thorough
def test_polish_leaves_an_infeasible_start_and_keeps_to_its_basin():
    result = evofuse.compile("""
from algorithms import polish
def height(x):
    ga.require(x[0] >= 2.8)
    return sum(cos(2 * pi * x) - x**2 / 1000)
pop = polish(ga.real(2, low=-50, high=50, dtype=float32), maximize=height, start=[2.7, -4.1])
""").run(threads=1)
    assert result.best.feasible
    assert result.best.genome == pytest.approx(np.round(result.best.genome), abs=0.01)
    assert result.stopped_by == "converged"


@thorough
def test_the_surrogate_solves_a_quadratic_soon_after_it_has_the_data():
    """Hansen (2019): the full model of 5 genes needs 31 points, where CMA-ES alone takes some 1,500."""
    assert np.median([search("lq_cma_es", ellipsoid, seed, budget=120).best.fitness for seed in range(5)]) < 1e-8
    assert np.median([search("lq_cma_es", rosenbrock, seed, budget=1000).best.fitness for seed in range(5)]) < 1e-8


@thorough
def test_the_portfolio_fits_an_ode_in_few_evaluations():
    def solution(rate, limit):
        return solve_ivp(lambda _, y: rate * y * (1 - y / limit), (0, 9), [0.5], t_eval=range(10), rtol=1e-6).y[0]

    measured = solution(0.8, 12) + np.random.default_rng(0).normal(0, 0.1, 10)

    def misfit(rows):
        return [np.sum((solution(*row) - measured) ** 2) for row in rows]

    result = search("portfolio", misfit, genome="ga.real(2, low=[0, 1], high=[5, 100])")
    assert result.best.genome == pytest.approx([0.8, 12], rel=0.03)
    assert result.evaluations < 2000


@thorough
@pytest.mark.parametrize("f", [lambda x: np.sum(np.log(x / 1e-9) ** 2, 1), lambda x: np.sum((x / 1e-9 - 1) ** 2, 1)])
def test_the_portfolio_finds_an_optimum_fifteen_decades_below_its_bound(f):
    for seed in range(3):
        assert search("portfolio", f, seed, "ga.real(2, low=0, high=1e6)").best.genome == pytest.approx(1e-9, 1e-4, 0)


@thorough
@pytest.mark.parametrize("mixing", [np.eye(3), np.array([[2, 1, 0], [1, 3, 1], [0, 1, 2]])])
def test_the_portfolio_is_exact_on_wide_integers(mixing):
    def misses(x):
        return np.abs((x - [123456, 654321, 500000]) @ mixing).sum(axis=1)

    for seed in range(5):
        assert search("portfolio", misses, seed, "ga.integer(3, low=0, high=10**6)").best.fitness == 0


@thorough
@pytest.mark.parametrize("genes", [1, 1000])
def test_the_portfolio_takes_few_genes_and_many(genes):
    def chain(x):
        return np.sum((x - 1) ** 2, axis=1) + np.sum(np.diff(x) ** 2, axis=1)

    result = search("portfolio", chain, genome=f"ga.real({genes}, low=-5, high=5)", budget=50 * genes + 100)
    assert result.best.fitness < 1e-8
    assert result.evaluations == 50 * genes + 100


@thorough
@pytest.mark.parametrize("algorithm", ["polish", "lq_cma_es", "portfolio"])
def test_cuda_gives_the_same_bits(algorithm):
    text = f"""
from algorithms import {algorithm}
pop = {algorithm}(ga.real(2, low=-5, high=5), generations=25, minimize=lambda x: floor(x[0] * x[1]) + (x[0] > x[1]))
"""
    assert_same(run_on_gpu(build(text, target="cuda"), seed=1), build(text).run(seed=1, threads=1))


def test_the_portfolio_is_traced_once(monkeypatch):
    """A second trace would add a fifth to the first call of `minimize`."""
    traces, trace = [], frontend._Program.trace
    monkeypatch.setattr(frontend._Program, "trace", lambda *given: traces.append(trace(*given)))
    evofuse.check(f"from algorithms import portfolio\npop = portfolio({BOX}, minimize=sum)\n")
    assert len(traces) == 1
