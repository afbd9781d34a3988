"""The memetic algorithm for permutations, and its local search for tours."""

import itertools

import numpy as np
import pytest

import evofuse
from ptx.compare import assert_same, run_on_gpu
from support import build, thorough

TOUR = """
from algorithms import memetic
param budget = 1000
d = {distances}
def length(tour):
    return sum([d[tour[i - 1], tour[i]] for i in range(len(d))])
pop = memetic(ga.permutation(len(d)), minimize=length, {settings})
"""
ONE_WAY = np.random.default_rng(0).random((8, 8))


def length(distances, tour):
    return distances[np.roll(tour, 1), tour].sum()


def edges(tour):
    return frozenset(map(frozenset, zip(np.roll(tour, 1), tour, strict=True)))


@pytest.mark.parametrize("settings", ["", pytest.param("distances=d", marks=thorough)])
def test_berlin52(public_data, settings):
    distances = f"data.tsplib(path('{public_data}/tsplib/berlin52.tsp'))"
    experiment = build(TOUR.format(distances=distances, settings=settings))
    results = [experiment.run(seed=seed, threads=1) for seed in range(5)]
    assert [(result.best.fitness, result.stopped_by) for result in results] == [(7542, "converged")] * 5
    for result in results:
        assert len(set(map(edges, result.population.table()))) > len(result.population) // 2


def test_asymmetric_distances_and_the_budget():
    settings = "distances=d, population=6, max_evaluations=budget, start=arange(8)"
    experiment = build(TOUR.format(distances=f"array({ONE_WAY.tolist()})", settings=settings))
    optimum = min(length(ONE_WAY, [0, *rest]) for rest in itertools.permutations(range(1, 8)))
    for budget in (1, 12, 15, 1000):
        result = experiment.with_params({"budget": budget}).run(seed=budget, threads=1)
        assert (result.evaluations, result.stopped_by) == (budget, "evaluations")
        assert result.best.fitness <= length(ONE_WAY, np.arange(8)) + 1e-12
        assert budget < 6 or not np.isnan(result.population.fitness).any()
    assert result.best.fitness == pytest.approx(optimum) and result.history["restarts"][-1] > 0


@thorough
def test_the_local_search_never_lengthens_a_tour():
    experiment = build("""
        from algorithms.tours import nearest, shorten
        places = rng.uniform(size=(30, 2))
        d = norm(places[:, None] - places, axis=2) + rng.uniform(size=(30, 30)) * [0, 0.05, 5][rng.integer(3)]
        neighbours, is_symmetric = nearest(d), all(d == d.T)
        first = ga.init(20, ga.permutation(30))
        second = ga.map(first, lambda tour: shorten(tour, d, neighbours, is_symmetric))
        third = ga.map(second, lambda tour: shorten(tour, d, neighbours, is_symmetric))
        output distances = d
        output tours = ga.genomes(first), ga.genomes(second), ga.genomes(third)
    """)
    for seed in range(12):
        found = experiment.run(seed=seed, threads=1).outputs
        first, second, third = (np.array([length(found["distances"], tour) for tour in own]) for own in found["tours"])
        assert (second < 0.6 * first).all() and (third <= second + 1e-12).all()


@thorough
def test_an_own_local_search_with_a_constraint_and_nan():
    result = build("""
        from algorithms import memetic
        def bubble(x):
            for i in range(1, 11):
                if x[i] > x[i + 1]:
                    x[i], x[i + 1] = x[i + 1], x[i]
            return x
        def in_place(x):
            ga.require(x[0] == 11)
            return nan if x[1] == 5 else sum(x[1:] == arange(11))
        pop = memetic(ga.permutation(12), generations=60, maximize=in_place, local_search=bubble)
    """).run(seed=1, threads=1)
    assert result.best.genome.tolist() == [11, *range(11)] and result.evaluations == 32 * 61


@thorough
def test_it_resumes_exactly(tmp_path):
    text = TOUR.format(distances=f"array({ONE_WAY.tolist()})", settings="generations=budget")
    (file := tmp_path / "tour.ga").write_text(text)
    experiment = evofuse.compile(file)
    first = experiment.run(seed=1, out=tmp_path / "run", callback=lambda session: session.generation >= 100)
    assert first.generations < 1000
    assert evofuse.resume(tmp_path / "run").digest == experiment.run(seed=1).digest


@thorough
@pytest.mark.parametrize("settings", ["generations=40", "generations=3, distances=d"])
def test_cuda_gives_the_same(settings):
    text = TOUR.format(distances=f"array({ONE_WAY.tolist()})", settings=f"population=4, patience=0.5, {settings}")
    assert_same(run_on_gpu(build(text, target="cuda"), seed=1), build(text).run(seed=1, threads=2))
