import functools

import numpy as np
import pytest

import evofuse
from ptx.compare import assert_same, run_on_gpu
from support import build, thorough

ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))[0]
SPHERE, ELLIPSOID, ROSENBROCK, RASTRIGIN, CORNER, CONSTRAINED, HOLES = range(7)
WIDE, MIXED, LOGARITHM, TINY, FLAT, ERRATIC, UNDEFINED, ENDLESS = range(8)

WITH_A_BUDGET = f"""
from algorithms import cma_es
param problem = 0
param budget = 1000

def loss(x):
    y = x - 1
    if problem == {ELLIPSOID}:
        return sum(1e6 ** linspace(0, 1, 10) * (array({ROTATION.tolist()}) @ y) ** 2)
    if problem == {ROSENBROCK}:
        return sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + y[:-1] ** 2)
    if problem == {RASTRIGIN}:
        return sum(y**2 + 10 - 10 * cos(2 * pi * y))
    if problem == {CORNER}:
        return sum(5 - x[:4]) + sum(x[4:8] + 5) + sum(y[8:] ** 2)
    ga.require(sum(x) >= (20 if problem == {CONSTRAINED} else -inf))
    return nan if problem == {HOLES} and x[0] > 1.5 else sum(y**2)

pop = cma_es(ga.real(10, low=-5, high=5), minimize=loss, max_evaluations=budget)
"""

WITHOUT_A_BUDGET = f"""
from algorithms import cma_es
param problem = 0

def loss(g):
    misses = sum(abs(g.whole - array([123456, 654321, 10**6])))
    if problem == {WIDE}:
        return misses
    if problem == {MIXED}:
        return misses + sum((g.part - g.whole[:2] / 7) ** 2)
    if problem == {LOGARITHM}:
        return sum(log(g.part / 1e-9) ** 2)
    if problem == {TINY}:
        return sum((g.part / 1e-9 - 1) ** 2)
    if problem == {ERRATIC}:
        return sin(1e15 * g.part[0])
    return 1 if problem == {FLAT} else nan if problem == {UNDEFINED} else g.free

genome = ga.record(
    whole=ga.integer(3, low=0, high=10**6),
    part=ga.real(2, low=0, high=1e6),
    fixed=ga.real(low=2, high=2),
    free=ga.real(),
)
pop = cma_es(genome, maximize=lambda g: -loss(g))
"""


@functools.cache
def program(text):
    return evofuse.compile(text)


def search(text, seed=0, **params):
    return program(text).with_params(params).run(seed=seed, threads=1)


def evaluations_to_target(problem, seed):
    reached = np.flatnonzero(search(WITH_A_BUDGET, seed, problem=problem, budget=10_000).history["best"] < 1e-10)
    return 10 * (reached[0] + 1) if len(reached) else np.inf


@pytest.mark.parametrize(("problem", "pycma"), [(SPHERE, 1770), (ELLIPSOID, 4340), (ROSENBROCK, 5710)])
def test_it_takes_as_many_evaluations_as_pycma(problem, pycma):
    """pycma's are medians of seven runs with a first deviation of 2."""
    assert np.median([evaluations_to_target(problem, seed) for seed in range(15)]) < 1.1 * pycma


def test_growing_populations_solve_rastrigin():
    result = search(WITH_A_BUDGET, problem=RASTRIGIN, budget=400_000)
    assert result.best.fitness < 1e-10
    assert np.unique(result.history["samples"][1:])[:4].tolist() == [10, 20, 40, 80]


@pytest.mark.parametrize(("problem", "least"), [(CORNER, 0), (CONSTRAINED, 10), (HOLES, 0)])
def test_it_finds_an_optimum_beside_what_is_not_allowed(problem, least):
    assert search(WITH_A_BUDGET, problem=problem, budget=30_000).best.fitness == pytest.approx(least, abs=1e-8)


@pytest.mark.parametrize("budget", [10, 11, 95])
def test_it_spends_the_budget_exactly_and_shows_only_scored_individuals(budget):
    result = search(WITH_A_BUDGET, problem=SPHERE, budget=budget)
    assert (result.evaluations, result.stopped_by) == (budget, "evaluations")
    assert not result.history["nans"].any()


@pytest.mark.parametrize(("problem", "error"), [(WIDE, 0), (MIXED, 1e-10), (LOGARITHM, 1e-12), (TINY, 1e-12)])
def test_it_is_exact_on_wide_integers_and_far_below_the_upper_bound(problem, error):
    for seed in range(5):
        assert -search(WITHOUT_A_BUDGET, seed, problem=problem).best.fitness <= error


@pytest.mark.parametrize("problem", [FLAT, ERRATIC, ENDLESS])
def test_it_ends_without_a_budget(problem):
    assert search(WITHOUT_A_BUDGET, problem=problem).stopped_by == "converged"


def test_it_ends_when_every_score_is_nan():
    with pytest.raises(evofuse.UserError, match="no individual ever had a number"):
        search(WITHOUT_A_BUDGET, problem=UNDEFINED)


def test_it_resumes_exactly_between_two_batches_of_one_population(tmp_path):
    params = {"problem": RASTRIGIN, "budget": 15_000}
    whole = search(WITH_A_BUDGET, **params)
    pause = np.argmax(whole.history["samples"] == 20) + 2
    program(WITH_A_BUDGET).with_params(params).run(
        0, 1, out=tmp_path / "run", callback=lambda run: run.generation == pause
    )
    assert_same(evofuse.resume(tmp_path / "run", threads=1), whole)


@thorough
def test_many_genes_are_adapted_separately_from_a_start():
    result = search("""
from algorithms import cma_es
def loss(x):
    return sum(1e4 ** linspace(0, 1, 400) * (x - 1) ** 2)
pop = cma_es(ga.real(400, low=-5, high=5, dtype=float32), minimize=loss, start=zeros(400), max_evaluations=300_000)
""")
    assert result.best.fitness < 1e-6


@thorough
def test_cuda_gives_the_same_bits():
    text = """
from algorithms import cma_es
pop = cma_es(ga.real(2, low=-5, high=5), generations=50, minimize=lambda x: floor(abs(x[0]) / 2))
"""
    expected = build(text).run(seed=1, threads=1)
    assert expected.history["samples"][-1] > 6
    assert_same(run_on_gpu(build(text, target="cuda"), seed=1), expected)
