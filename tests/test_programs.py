"""The examples solve their problems: on their own data always, and on public data where that is at hand."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import distance_matrix

from reference import optima, racing
from reference.order import igd
from support import build

EXAMPLES = Path(__file__).parents[1] / "examples"
DATA = EXAMPLES / "data"


def program(name, changes=(), **params):
    file = EXAMPLES / f"{name}.ga"
    text = file.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return build(text, file=file, cached=True, **params)


def runs(experiment, seeds):
    return [experiment.run(seed=seed, threads=1) for seed in range(seeds)]


def test_phrase():
    results = runs(program("phrase"), 100)
    assert {result.best.genome for result in results} == {"EVOLUTION"}
    assert 240 <= np.median([result.generations for result in results]) <= 602


def test_cartpole():
    means = [result.history["mean"][-1] for result in runs(program("cartpole"), 3)]
    assert 195 <= np.mean(means) <= 245, means  # Without selection it is under 55.


def test_tour():
    points = np.loadtxt(DATA / "cities.tsp", skiprows=5, max_rows=60)[:, 1:]
    distances = np.floor(distance_matrix(points, points) + 0.5)
    best = runs(program("tour"), 1)[0].best
    assert sorted(best.genome) == list(range(60))
    assert best.fitness == distances[best.genome, np.roll(best.genome, 1)].sum() == optima.shortest_tour(distances)


@pytest.mark.parametrize(
    ("cities", "generations", "shortest", "longest"),
    [("berlin52", 100, 7542, 7542), ("att48", 100, 10628, 10628), ("a280", 30, 2579, 2650)],
)
def test_tour_on_public_cities(public_data, cities, generations, shortest, longest):
    experiment = program("tour", cities=str(public_data / "tsplib" / f"{cities}.tsp"), generations=generations)
    assert shortest <= runs(experiment, 1)[0].best.fitness <= longest


def test_curve_fit():
    least = optima.least_residual(*np.loadtxt(DATA / "growth.csv", delimiter=",", skiprows=1).T)
    for result in runs(program("curve_fit"), 5):
        assert result.best.fitness == pytest.approx(least, abs=1e-6)


def test_curve_fit_reaches_the_certified_value_of_rat43(public_data):
    for result in runs(program("curve_fit", measurements=public_data / "nist" / "rat43.csv"), 5):
        assert result.best.fitness == pytest.approx(8786.404908, abs=1e-6)


def test_knapsack():
    values, weights = np.loadtxt(DATA / "items.csv", int, delimiter=",", skiprows=1).T
    most, results = optima.best_packing(values, weights, 995), runs(program("knapsack"), 10)
    for result in results:
        assert result.best.genome @ weights <= 995
        assert 0.99 * most <= result.best.genome @ values == result.best.fitness
    assert max(result.best.fitness for result in results) == most


def test_knapsack_on_public_items(public_data):
    results = runs(program("knapsack", items=public_data / "knapsack" / "items100.csv"), 10)
    assert {(result.best.fitness, result.best.violation) for result in results} == {(9147, 0)}


def test_vessel():
    results = runs(program("vessel"), 20)
    costs = [result.best.fitness for result in results]
    assert not any(result.best.violation for result in results)
    assert 6059.71 <= min(costs) <= 6100 and np.median(costs) <= 6500, costs


def test_rastrigin_gives_one_digest_however_it_runs():
    small = {"population": 300, "genes": 70, "generations": 60}
    result = program("rastrigin", **small).run(seed=1, threads=2)
    assert result.best.fitness < result.history["best"][0] / 3
    assert program("rastrigin", fuse=False, cpu="x86-64-v3", **small).run(seed=1, threads=1).digest == result.digest


ZDT1 = "return x[0], g * (1 - sqrt(x[0] / g))"
ZDT3 = [(ZDT1, "return x[0], g * (1 - sqrt(x[0] / g) - x[0] / g * sin(10 * pi * x[0]))")]
DTLZ2 = [
    ("g = 1 + 9 * mean(x[1:])", "radius, a, b = 1 + sum((x[2:] - 0.5) ** 2), x[0] * pi / 2, x[1] * pi / 2"),
    (ZDT1, "return radius * cos(a) * cos(b), radius * cos(a) * sin(b), radius * sin(a)"),
    ("real(30", "real(12"),
    ("1 / 30", "1 / 12"),
]


# The figures are medians of five seeds of pymoo 0.6.2's NSGA-II, with the same settings.
@pytest.fixture(scope="module", params=["ZDT1", "ZDT3", "DTLZ2"])
def fronts(request):
    results = runs(program("zdt1", {"ZDT1": (), "ZDT3": ZDT3, "DTLZ2": DTLZ2}[request.param]), 9)
    return request.param, [[member.fitness for member in result.front] for result in results]


def test_fronts(fronts):
    problem, found = fronts
    distances = [igd(front, optima.true_front(problem)) for front in found]
    assert np.median(distances) <= 1.05 * {"ZDT1": 0.00475, "ZDT3": 0.00525, "DTLZ2": 0.07025}[problem], distances


def test_fronts_against_the_published_ones(public_data, fronts):
    problem, found = fronts
    name, reached = {"ZDT1": ("ZDT1", 0.0049), "ZDT3": ("ZDT3", 0.00536), "DTLZ2": ("DTLZ2.3D", 0.07098)}[problem]
    published = np.loadtxt(public_data / "fronts" / f"{name}.pf")
    distances = [igd(front, published) for front in found]
    assert np.median(distances) <= 1.05 * reached, distances


def test_xor():
    results = runs(program("xor"), 100)
    assert all(result.outputs["solved"] for result in results)
    assert np.mean([result.evaluations for result in results]) < 5500


def test_the_driver_laps_the_harbour_in_the_reference_simulator_too():
    result = program("racing", generations=40, steps=2000).run(seed=0, threads=1)
    track = racing.Track.read(DATA / "harbour.csv")
    progress = racing.race(result.best.genome, track, steps=2000).progress
    assert progress > track.length
    assert result.best.fitness == pytest.approx(progress, rel=0.02)


def test_the_neat_driver_laps_the_harbour():
    assert program("racing_neat", generations=20).run(seed=0, threads=1).outputs["laps"] > 1


def test_the_neat_driver_laps_norisring(public_data):
    driver = program("racing_neat", circuit=public_data / "tracks" / "Norisring.csv", generations=20)
    assert driver.run(seed=0, threads=1).outputs["laps"] > 1
