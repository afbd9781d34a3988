"""Where a search looks and where it starts, as a pipeline writes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evofuse import ga
from evofuse_runtime.abi.manifest import fields
from evofuse_runtime.errors import UserError
from evofuse_runtime.results.populations import Individual, Population

WRITTEN_GENES = 2000  # More than these are data, and not text.

GenomeLike = ga.Genome | str | Sequence[tuple[float, float]] | np.ndarray | Any


@dataclass
class Space:
    """`params` hold the large arrays of `start`."""

    genome: str
    start: str = "None"
    params: dict[str, np.ndarray] = field(default_factory=dict)
    is_ragged: bool = False  # The genomes of `start` differ in length.

    @staticmethod
    def of(genome: GenomeLike, integrality: ArrayLike | None, start: Any) -> "Space":
        if not isinstance(genome, ga.Genome | str):
            space = _box(*_bounds(genome, start), integrality, start)
        elif integrality is None:
            space = Space(genome if isinstance(genome, str) else genome.text)
        else:
            advice = "give a (low, high) for each gene, or use `ga.integer`, which can be a field of `ga.record`"
            raise UserError("`integrality` goes with bounds", help=advice)
        space.start = space._written(start)
        return space

    def _written(self, start: Any) -> str:
        if isinstance(start, Population):
            sizes_vary = any(part.items or part.symbols for part in fields(start.layout))
            start = list(map(start.genome, range(len(start)))) if sizes_vary else start.table()
        if isinstance(start, Individual):
            start = start.genome
        if isinstance(start, list | tuple) and start:
            start = [one.genome if isinstance(one, Individual) else one for one in start]
            if all(isinstance(one, Mapping) and one.keys() == start[0].keys() for one in start):
                start = {name: [one[name] for one in start] for name in start[0]}
        if isinstance(start, Mapping):
            return f"ga.record({', '.join(f'{name}={self._written(genes)}' for name, genes in start.items())})"
        try:
            genes = np.array(start)
        except ValueError:
            genes, self.is_ragged = np.array(None), True
        if genes.dtype.kind == "O" and isinstance(start, list):
            return f"[{', '.join(map(self._written, start))}]"
        if genes.dtype.kind not in "biuf":
            return ga.literal(start)
        if genes.size <= WRITTEN_GENES:
            return ga.literal(genes)
        self.params[name := f"start{len(self.params)}"] = genes.astype(float)
        return f"data.array({name})"


def _bounds(bounds: Any, start: Any) -> tuple[np.ndarray, np.ndarray]:
    try:
        if bounds is None and start is not None:
            bounds = [(None, None)] * np.shape(start)[-1]
        if hasattr(bounds, "lb"):  # SciPy's `Bounds`, whose lone numbers hold for each gene of the start.
            low, high, _ = np.broadcast_arrays(bounds.lb, bounds.ub, np.zeros(np.shape(start)[-1:] or 1))
            bounds = np.column_stack([low, high])
        low, high = np.array([(-np.inf if a is None else a, np.inf if b is None else b) for a, b in bounds], float).T
        return low, high
    except (ValueError, TypeError, IndexError):
        advice = "use one of `evofuse.ga`, such as `ga.real(10, low=-5, high=5)`, or a (low, high) for each gene"
        raise UserError(f"{bounds!r} is not a genome", help=advice) from None


def _box(low: np.ndarray, high: np.ndarray, integrality: ArrayLike | None, start: Any) -> Space:
    marks = np.array(False if integrality is None else integrality, bool)
    if marks.shape not in ((), (1,), low.shape):
        raise UserError(f"`integrality` must have one entry for each of the {len(low)} genes, but has {marks.size}")
    whole = np.broadcast_to(marks, low.shape)
    for gene in np.flatnonzero(whole & (np.ceil(low) > high))[:1]:
        raise UserError(f"gene {gene} must be a whole number, but there is none from {low[gene]} to {high[gene]}")
    details: dict[str, Any] = {"integrality": whole} if whole.any() else {}
    is_open = np.isinf(low) | np.isinf(high)
    if is_open.any() and isinstance(start, list | tuple | np.ndarray) and np.shape(start) == low.shape:
        # With no bounds to go by, the start says where genes lie and how large they are.
        centre = np.clip(np.array(start, float), low, high)
        details |= {"mean": centre, "std": np.where(is_open, np.maximum(abs(centre) / 2, 1), (high - low) / 4 + 1e-300)}
    return Space(ga.real(len(low), *(side[0] if len(set(side)) == 1 else side for side in (low, high)), **details).text)
