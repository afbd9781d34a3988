"""Pipelines unlike the examples: their sizes, and the made-up data that both sides read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Problem(NamedTuple):
    population: int
    generations: int
    table: Callable[[np.random.Generator], NDArray[Any]]


def _shop(rng: np.random.Generator) -> NDArray[Any]:
    return np.stack([rng.permuted(np.tile(np.arange(10), (15, 1)), axis=1), rng.integers(1, 100, (15, 10))], axis=2)


def _counts(rng: np.random.Generator) -> NDArray[Any]:
    turn = 0.2 * np.arange(100)
    return 1 + 0.4 * np.column_stack([np.cos(turn), np.sin(turn)]) + rng.normal(0, 0.02, (100, 2))


def _wave(rng: np.random.Generator) -> NDArray[Any]:
    t = np.linspace(0, 10, 100_000)
    return np.stack([t, 2 * np.exp(-0.3 * t) * np.sin(3 * t + 1) + rng.normal(0, 0.1, len(t))])


PROBLEMS = {
    "job_shop": Problem(200, 100, _shop),
    "ode_fit": Problem(250, 50, _counts),
    "portfolio": Problem(300, 50, lambda rng: rng.normal(0.0005, 0.02, (500, 60))),
    "grid_world": Problem(500, 30, lambda rng: (rng.random((16, 16)) < 0.4).astype(float)),
    "long_fit": Problem(60, 5, _wave),
    "wide_network": Problem(50, 10, lambda rng: rng.random((16, 784), np.float32)),
}


def table(name: str) -> NDArray[Any]:
    return PROBLEMS[name].table(np.random.default_rng(0))
