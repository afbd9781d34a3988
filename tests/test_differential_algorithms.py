"""Differential evolution, L-SHADE and the particle swarm."""

import functools

import numpy as np
import pytest

import evofuse
from evofuse import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build, thorough

NAMES = ("differential_evolution", "l_shade", "particle_swarm")
each_algorithm = pytest.mark.parametrize("name", NAMES)
l_shade_unless_thorough = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "l_shade" else thorough) for name in NAMES]
)

SPHERE, RASTRIGIN, FLAT, UNDEFINED, ROUGH, TINY, ON_A_PLANE = range(7)
PROBLEMS = """
param problem = 0
param budget = 1000
def f(x):
    if problem == 0:
        return sum((x - 0.25) ** 2)
    if problem == 1:
        return sum(x**2 - 10 * cos(2 * pi * x) + 10)
    if problem == 2:
        return 1.0
    if problem == 3:
        return nan
    if problem == 4:
        return sum(x**2) + sin(1e15 * sum(x))
    if problem == 5:
        return sum((x / 5e-15 - 1) ** 2)
    ga.require(sum(x) == 1, tolerance=1e-4)
    ga.require(x >= 0)
    return sum((x - [0.1, 0.2, 0.3, 0.9]) ** 2)
"""


def source(name, arguments, genome="ga.real(4, low=-5, high=5)", goal="minimize=f", definitions=PROBLEMS):
    return f"from algorithms import {name}\n{definitions}\npop = {name}({genome}, {goal}, {arguments})\n"


@functools.cache
def compiled(name, arguments):
    return evofuse.compile(source(name, arguments))


def unlimited(name, problem, seed=0):
    return compiled(name, "").run(problem=problem, seed=seed, threads=1)


def limited(name, budget, problem=SPHERE, **options):
    program = compiled(name, "max_evaluations=budget, start=[1, 1, 1, 1]")
    return program.run(problem=problem, budget=budget, seed=0, threads=1, **options)


@each_algorithm
@pytest.mark.parametrize("problem", [FLAT, ROUGH])
def test_search_ends_where_there_is_nothing_to_find(name, problem):
    result = unlimited(name, problem)
    assert result.stopped_by == "converged"
    assert result.evaluations < (500_000 if problem == ROUGH else 10_000)


@each_algorithm
def test_search_ends_if_everything_is_nan(name):
    with pytest.raises(UserError, match="no individual ever had a number"):
        unlimited(name, UNDEFINED)


@each_algorithm
def test_optimum_fifteen_decades_below_the_bound_is_found(name):
    np.testing.assert_allclose(unlimited(name, TINY).best.genome, 5e-15, rtol=1e-6)


@each_algorithm
def test_rastrigin_is_solved(name):
    assert unlimited(name, RASTRIGIN).best.fitness < 1e-8


@pytest.mark.parametrize("seed", range(5))
def test_l_shade_follows_an_equality(seed):
    """The nearest point has a first gene of 0, and the others each lowered by a third of their excess."""
    best = unlimited("l_shade", ON_A_PLANE, seed).best
    assert best.violation == 0
    assert best.fitness == pytest.approx(0.1**2 + (0.4 - 1e-4) ** 2 / 3, abs=1e-7)


@l_shade_unless_thorough
class TestBudget:
    @pytest.mark.parametrize("budget", [1, 7, 101, 60_003])
    def test_it_is_spent_exactly_and_the_start_counts(self, name, budget):
        result = limited(name, budget)
        assert (result.evaluations, result.stopped_by) == (budget, "evaluations")
        assert result.best.fitness <= 4 * 0.75**2

    def test_population_holds_true_scores(self, name):
        population = limited(name, 333).population
        np.testing.assert_allclose(population.fitness, np.sum((population.table() - 0.25) ** 2, axis=1))

    @thorough
    def test_resumed_run_is_the_unbroken_one(self, name, tmp_path):
        limited(name, 60_000, out=tmp_path / "run", callback=lambda session: session.generation == 37)
        resumed, whole = evofuse.resume(tmp_path / "run", threads=1), limited(name, 60_000)
        assert (resumed.digest, resumed.generations) == (whole.digest, whole.generations)


def test_l_shade_shrinks_in_a_line():
    sizes = limited("l_shade", 8000, RASTRIGIN).history["size"][1:]
    np.testing.assert_allclose(sizes, 72 - 68 * (np.cumsum(sizes) - sizes) / (8000 - 72), atol=1)


def test_marked_genes_are_whole_in_every_generation():
    text = source("differential_evolution", "generations=150").replace(
        "ga.real(4,", "ga.real(4, integrality=[1, 0, 1, 0],"
    )
    result = evofuse.compile(text).run(seed=0, threads=1)
    assert result.evaluations == 50 * 151
    assert (result.population.table()[:, ::2] % 1 == 0).all()
    np.testing.assert_allclose(result.best.genome, [0, 0.25, 0, 0.25], atol=1e-6)


@thorough
def test_unknown_topology_is_refused():
    with pytest.raises(UserError, match='must be "ring" or "random"'):
        evofuse.compile(source("particle_swarm", 'topology="star"')).run()


@thorough
@each_algorithm
def test_integers_are_exact_in_a_record_that_is_maximised(name):
    genome = "ga.record(n=ga.integer(3, low=0, high=10**6), x=ga.real(low=0, high=1), fixed=ga.real(low=2, high=2))"
    goal = "maximize=lambda r: -sum(abs(r.n - [123456, 654321, 10**6])) - (r.x - 0.3) ** 2"
    program = evofuse.compile(source(name, "", genome, goal))
    for seed in range(5):
        assert program.run(seed=seed, threads=1).best.fitness > -1e-12


@thorough
@pytest.mark.parametrize("function", ["ellipsoid", "rosenbrock", "rastrigin"])
def test_l_shade_matches_its_paper(function):
    """Tanabe and Fukunaga report errors below 1e-8 on these kinds of function, at 10 genes and 100,000 evaluations."""
    definitions = """
turn = eigh(cos(outer(arange(10), arange(10))))[1]
def ellipsoid(x):
    return sum(1e6 ** (arange(10) / 9) * (turn @ (x - 30)) ** 2)
def rosenbrock(x):
    z = 0.02048 * (x - 30) + 1
    return sum(100 * (z[:-1] ** 2 - z[1:]) ** 2 + (z[:-1] - 1) ** 2)
def rastrigin(x):
    z = 0.0512 * (x - 30)
    return sum(z**2 - 10 * cos(2 * pi * z) + 10)
"""
    genome = "ga.real(10, low=-100, high=100)"
    program = evofuse.compile(source("l_shade", "max_evaluations=100_000", genome, f"minimize={function}", definitions))
    assert max(program.run(seed=seed, threads=1).best.fitness for seed in range(5)) < 1e-8


@thorough
@pytest.mark.parametrize("topology", ["ring", "random"])
def test_swarm_matches_its_paper(topology):
    """Bratton and Kennedy (2007) report 0 on the sphere, at 30 genes with 50 particles and 300,000 evaluations."""
    arguments = f'population=50, max_evaluations=300_000, topology="{topology}"'
    genome, goal = "ga.real(30, low=-100, high=100)", "minimize=lambda x: sum((x - 20) ** 2)"
    program = evofuse.compile(source("particle_swarm", arguments, genome, goal, ""))
    assert program.run(seed=0, threads=1).best.fitness < 1e-15


@thorough
@each_algorithm
@pytest.mark.parametrize("problem", [FLAT, ON_A_PLANE])
def test_cuda_gives_the_cpus_bits(name, problem):
    text = source(name, "population=8, generations=24, max_evaluations=170")
    expected = build(text, problem=problem).run(seed=5, threads=1)
    assert_same(run_on_gpu(build(text, target="cuda", problem=problem), seed=5), expected)


@l_shade_unless_thorough
def test_other_kinds_of_problem_are_refused(name):
    with pytest.raises(UserError, match=f"`{name}` needs a genome of reals or integers"):
        evofuse.check(source(name, "", genome="ga.permutation(4)"))
    with pytest.raises(UserError, match=f"`{name}` takes one objective"):
        evofuse.check(source(name, "", goal="minimize=lambda x: (x[0], x[1])"))
