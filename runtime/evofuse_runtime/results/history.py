"""A run's statistics, one row for each generation.

A very long run keeps ever fewer rows, by a rule that depends on the generation alone: all up to `DENSE`, then every
tenth up to ten times that, then every hundredth, and so on. The latest row is always there.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evofuse_runtime.abi.manifest import GENERATION
from evofuse_runtime.results.extras import data_frame

DENSE = 100_000


def _is_kept(generations: np.ndarray) -> np.ndarray:
    kept, stride = np.ones(len(generations), bool), 1
    while (beyond := generations > DENSE * stride).any():
        stride *= 10
        kept &= ~beyond | (generations % stride == 0)
    return kept


class Columns(dict[str, np.ndarray]):
    """A history, as an array for each column."""

    def to_pandas(self) -> Any:
        return data_frame(dict(self))


class History:
    """A row is the generation and then the pipeline's columns."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = (GENERATION, *columns)
        self._rows = np.empty((64, len(self.columns)))
        self._count = 0
        self._latest_is_kept = True

    def extend(self, first: int, values: np.ndarray) -> None:
        """Adds the columns of the generations from `first` on."""
        self._add(np.arange(first, first + len(values)), values)

    def restore(self, rows: np.ndarray) -> None:
        self._count, self._latest_is_kept = 0, True
        self._add(rows[:, 0].astype(np.int64), rows[:, 1:])

    def _add(self, generations: np.ndarray, values: np.ndarray) -> None:
        if not len(values):
            return
        start = len(self.settled())
        if generations[-1] > DENSE:
            kept = _is_kept(generations)
            self._latest_is_kept, kept[-1] = bool(kept[-1]), True
            generations, values = generations[kept], values[kept]
        self._count = start + len(values)
        if self._count > len(self._rows):
            grown = np.empty((2 * self._count, len(self.columns)))
            grown[:start] = self._rows[:start]
            self._rows = grown
        self._rows[start : self._count, 0], self._rows[start : self._count, 1:] = generations, values

    def rows(self) -> np.ndarray:
        return self._rows[: self._count]

    def settled(self) -> np.ndarray:
        """The rows that stay however the run goes on."""
        return self._rows[: self._count - (not self._latest_is_kept)]

    def latest(self) -> dict[str, float]:
        return dict(zip(self.columns, self._rows[self._count - 1].tolist(), strict=True)) if self._count else {}

    def table(self) -> Columns:
        table = dict(zip(self.columns, self.rows().T.copy(), strict=True))
        return Columns(table | {GENERATION: table[GENERATION].astype(np.int64)})
