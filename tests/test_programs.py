"""Whole pipelines on public problems reach what plain NumPy statements of the same operators reach."""

from pathlib import Path

import numpy as np
import pytest

from reference.order import igd
from support import build


@pytest.fixture
def program(public_data):
    def compiled(name, changes=(), **params):
        file = public_data.parent / "programs" / f"{name}.ga"
        text = file.read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        return build(text, file=file, **params)

    return compiled


def runs(experiment, seeds):
    return [experiment.run(seed=seed, threads=1) for seed in range(seeds)]


def test_phrase(program):
    results = runs(program("phrase"), 100)
    assert {result.best.genome for result in results} == {"EVOLUTION"}
    assert 240 <= np.median([result.generations for result in results]) <= 602


def test_cartpole(program):
    means = [result.history["mean"][-1] for result in runs(program("cartpole"), 3)]
    assert 195 <= np.mean(means) <= 245, means  # Without selection it is under 55.


@pytest.mark.parametrize(
    ("cities", "generations", "shortest", "longest"),
    [("berlin52", 100, 7542, 7542), ("att48", 100, 10628, 10628), ("a280", 30, 2579, 2650)],
)
def test_tour(program, public_data, cities, generations, shortest, longest):
    experiment = program("tour", cities=str(public_data / "tsplib" / f"{cities}.tsp"), generations=generations)
    assert shortest <= runs(experiment, 1)[0].best.fitness <= longest


def test_curve_fit(program):
    for result in runs(program("curve_fit"), 5):
        assert result.best.fitness == pytest.approx(8786.404908, abs=1e-6)


def test_knapsack(program):
    assert {(result.best.fitness, result.best.violation) for result in runs(program("knapsack"), 10)} == {(9147, 0)}


def test_vessel(program):
    results = runs(program("vessel"), 20)
    costs = [result.best.fitness for result in results]
    assert not any(result.best.violation for result in results)
    assert 6059.71 <= min(costs) <= 6100 and np.median(costs) <= 6500, costs


def test_rastrigin_gives_one_digest_however_it_runs(program):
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


# The last two figures are medians of five seeds of pymoo 0.6.2's NSGA-II, with the same settings.
@pytest.mark.parametrize(
    ("front", "changes", "reached"), [("ZDT1", (), 0.0049), ("ZDT3", ZDT3, 0.00536), ("DTLZ2.3D", DTLZ2, 0.07098)]
)
def test_fronts(program, public_data, front, changes, reached):
    true_front = np.loadtxt(public_data / "fronts" / f"{front}.pf")
    results = runs(program("zdt1", changes), 9)
    distances = [igd([member.fitness for member in result.front], true_front) for result in results]
    assert np.median(distances) <= 1.05 * reached, distances


def test_xor(program):
    results = runs(program("xor"), 100)
    assert all(result.outputs["solved"] for result in results)
    assert np.mean([result.evaluations for result in results]) < 5500


def test_the_neat_driver_laps_norisring(public_data):
    file = Path(__file__).parents[1] / "examples" / "racing_neat.ga"
    driver = build(file.read_text(), file=file, circuit=public_data / "tracks" / "Norisring.csv", generations=20)
    assert driver.run(seed=0, threads=1).outputs["laps"] > 1
