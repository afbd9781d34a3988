"""Every example runs, and does what its first comment says."""

from pathlib import Path

import numpy as np
import pytest

from reference import optima
from support import run, thorough

EXAMPLES = Path(__file__).parents[1] / "examples"
SHORT = {"population": 32, "generations": 15, "steps": 300}


def improves(sign):
    return lambda result: sign * (result.history["mean"][-1] - result.history["mean"][0]) > 0


def best_packing():
    return optima.best_packing(*np.loadtxt(EXAMPLES / "data" / "items.csv", int, delimiter=",", skiprows=1).T, 995)


def residual_of_the_true_curve():
    day, size = np.loadtxt(EXAMPLES / "data" / "growth.csv", delimiter=",", skiprows=1).T
    return ((700 / (1 + np.exp(5 - 0.55 * day)) - size) ** 2).sum()


def rate_follows_spread(result):
    expected = np.interp(result.history["spread"][:-1], [0, 2], [0.01, 0.001])
    return result.best.fitness == 50 and np.allclose(result.history["mutation_rate"][1:], expected)


CASES = {
    "adaptive": ({"generations": 2000}, rate_follows_spread),
    "cartpole": ({"generations": 10}, improves(1)),
    "circuits": (SHORT, improves(1)),
    "coins": ({}, lambda result: result.outputs["purse"].tolist() == [1, 2, 5, 10, 20, 50, 100, 200]),
    "curve_fit": ({}, lambda result: result.best.fitness < residual_of_the_true_curve()),
    "double_pole": ({"steps": 2000}, lambda result: result.outputs["solved"]),
    "five_peaks": ({}, lambda result: min(result.outputs["on_each_peak"]) >= 4),
    "hawk_dove": ({}, lambda result: abs(result.history["fighting"][100:].mean() - 0.3) < 0.01),
    "islands": ({}, lambda result: result.best.fitness < 1),
    "knapsack": ({}, lambda result: 0.99 * best_packing() <= result.best.fitness <= best_packing()),
    "phrase": ({}, lambda result: result.best.genome == "EVOLUTION"),
    "racing": (SHORT, improves(1)),
    "racing_neat": (SHORT, improves(1)),
    "rastrigin": ({"population": 64, "genes": 20}, improves(-1)),
    "strategy": ({}, lambda result: np.allclose(result.best.genome, 1, atol=1e-5)),
    "swarm": ({}, lambda result: result.best.fitness < 1e-6),
    "tour": ({"generations": 10}, improves(-1)),
    "vessel": ({}, lambda result: result.best.violation == 0 and 6059.71 <= result.best.fitness < 7400),
    "zdt1": ({"population": 51}, lambda result: all(b < 1.1 - a**0.5 for a, b in (x.fitness for x in result.front))),
}


SOLVED_IN_TEST_PROGRAMS = ("racing", "racing_neat", "rastrigin")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=thorough if name in SOLVED_IN_TEST_PROGRAMS else ()) for name in CASES]
)
def test_example(name):
    params, succeeded = CASES[name]
    file = EXAMPLES / f"{name}.ga"
    assert succeeded(run(file.read_text(), file=file, cached=True, **params))


def test_the_readme_lists_every_example():
    readme = (EXAMPLES / "README.md").read_text()
    assert [file.name for file in EXAMPLES.glob("*.ga") if f"({file.name})" not in readme] == []
