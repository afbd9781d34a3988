"""What the runtime needs to know about a kind of genome. An output or an argument is read in the same way."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from evofuse_runtime.abi.manifest import ValueLayout
from evofuse_runtime.genomes.bits import counting


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Integer genes are stored narrow where they fit, which users never see."""
    return np.dtype(np.int64) if dtype.kind == "i" else dtype


class GenomeKind:
    """By itself, an array of numbers with a fixed shape."""

    def decode(self, layout: ValueLayout, values: np.ndarray) -> Any:
        """What a user sees of one genome, or of a batch of them."""
        return counting(values.astype(widened(values.dtype))) if values.ndim else values.item()

    def encode(self, layout: ValueLayout, value: Any) -> Any:
        """The numbers for what a user's function returned. Raises ValueError or TypeError if there are none."""
        return value

    def encode_all(self, layout: ValueLayout, values: Any) -> Any:
        """As `encode`, for a batch."""
        return self.encode(layout, values)

    def used(self, row: np.ndarray) -> np.ndarray:
        """The part of a row that makes the genome what it is."""
        return row

    def take(self, layout: ValueLayout, pool: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A copy of these rows of a pool, in which equal genomes have equal bytes."""
        return pool[rows, : math.prod(layout.shape)].reshape(len(rows), *layout.shape)


class VariableLengthKind(GenomeKind, ABC):
    """A row begins with its number of genes. It means the same whatever follows its used part, and so can grow."""

    @abstractmethod
    def used_length(self, genes: Any) -> Any:
        """The elements of a row that this many genes take up. It is an affine function."""

    @abstractmethod
    def is_valid(self, row: np.ndarray) -> bool:
        """Whether any array holds such a genome."""

    @abstractmethod
    def files(self, genome: Any) -> dict[str, np.ndarray]:
        """The tables, by name, in which a run's folder keeps a decoded genome for another pipeline to start from."""

    def used(self, row: np.ndarray) -> np.ndarray:
        return row[: self.used_length(int(row[0]))]

    def take(self, layout: ValueLayout, pool: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """It is as wide as the longest of them, with zeros where a row is unused."""
        lengths = self.used_length(pool[rows, :1])
        genomes = pool[rows, : lengths.max(initial=0)]
        return np.where(np.arange(genomes.shape[1]) < lengths, genomes, 0)

    def resized(self, genomes: np.ndarray, length: int) -> np.ndarray | None:
        """The same genomes in rows of this length, or None if one is too long."""
        if self.used_length(genomes[:, 0].max()) > length:
            return None
        return np.pad(genomes[:, :length], [(0, 0), (0, max(length - genomes.shape[1], 0))])
