"""The elites of a run that evolves an archive."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evofuse_runtime.abi.archive import BOUNDS, CELL, CENTROIDS, COVERAGE, OFFSET, QD_SCORE, behaviour
from evofuse_runtime.abi.manifest import Manifest
from evofuse_runtime.devices.device import Device
from evofuse_runtime.results.display import Shown
from evofuse_runtime.results.indicators import signs_of
from evofuse_runtime.results.populations import Population


@dataclass(frozen=True, eq=False, repr=False)
class Archive(Shown):
    """An entry for each filled cell. `cells` counts through the grid of this `shape` row by row, or the `centroids`.

    `bounds` are the lowest and the highest corner of a grid.
    """

    elites: Population
    shape: tuple[int, ...]
    offset: float
    bounds: np.ndarray | None
    centroids: np.ndarray | None

    def __len__(self) -> int:
        return len(self.elites)

    @property
    def cells(self) -> np.ndarray:
        return self.elites.columns[CELL]

    @property
    def behaviours(self) -> np.ndarray:
        return self.elites.behaviours

    @property
    def fitness(self) -> np.ndarray:
        return self.elites.fitness

    @cached_property
    def genomes(self) -> list[Any]:
        return [self.elites.genome(index) for index in range(len(self))]

    @property
    def coverage(self) -> float:
        return len(self) / math.prod(self.shape)

    @property
    def qd_score(self) -> float:
        return float(np.sum((self.offset - self.fitness) * signs_of(self.elites.directions)))

    def facts(self) -> dict[str, Any]:
        return {"elites": len(self), "cells": math.prod(self.shape), COVERAGE: self.coverage, QD_SCORE: self.qd_score}

    def to_pandas(self) -> Any:
        """A row for each filled cell, which is its index: the genes, the fitness and the behaviour."""
        axes = {behaviour(axis): values for axis, values in enumerate(self.behaviours.T)}
        return self.elites.to_pandas().drop(columns="violation").assign(**axes, **{CELL: self.cells}).set_index(CELL)

    def arrays(self) -> dict[str, np.ndarray]:
        """What a run's folder keeps. `genomes` has rows as `start=` takes them."""
        space = {"bounds": self.bounds, "centroids": self.centroids}
        own = {"cells": self.cells, "behaviours": self.behaviours, "fitness": self.fitness}
        own |= {"genomes": self.elites.table(), "shape": np.array(self.shape)}
        return own | {name: values for name, values in space.items() if values is not None}


def read_archive(device: Device, described: Manifest, last: Population | None) -> Archive | None:
    """The archive whose elites are the `last` population, if they are those of one."""
    if not (last and described.last and described.last.cells):
        return None
    bounds, centroids = (
        device.read(name).reshape(-1, last.behaviours.shape[1]).copy() if name in described.buffers else None
        for name in (BOUNDS, CENTROIDS)
    )
    return Archive(last, described.last.cells, float(device.read(OFFSET)[0]), bounds, centroids)
