"""Reading values and populations out of a device."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evofuse_runtime.abi.archive import BEHAVIOUR, CELL
from evofuse_runtime.abi.manifest import (
    FRONT,
    ROW,
    VIOLATION,
    Manifest,
    PopulationLayout,
    ValueLayout,
    fields,
    objective,
    stride_of,
)
from evofuse_runtime.devices.device import Device
from evofuse_runtime.genomes import kind_of
from evofuse_runtime.genomes.bits import counting
from evofuse_runtime.genomes.kind import widened
from evofuse_runtime.results.display import SHOWN_ITEMS, Shown, brief, html_table
from evofuse_runtime.results.extras import data_frame
from evofuse_runtime.results.indicators import Scores, compromise, signs_of

BLOCK_BYTES = 1 << 18


@dataclass(frozen=True, repr=False)
class Individual(Shown):
    """`fitness` is a number, or a tuple with several objectives."""

    fitness: Any
    violation: float
    genome: Any

    @property
    def feasible(self) -> bool:
        return self.violation == 0

    def facts(self) -> dict[str, Any]:
        return {"fitness": self.fitness, "violation": self.violation, "genome": self.genome}


class Front(list[Individual]):
    """Individuals with several objectives. Points are given as fitness is, whatever each objective's direction."""

    def __init__(self, individuals: Iterable[Individual], directions: Sequence[str]) -> None:
        super().__init__(individuals)
        self.directions = tuple(directions)

    @property
    def scores(self) -> Scores:
        return Scores.of([one.fitness for one in self if one.feasible], self.directions)

    def hypervolume(self, reference: Any = None, exact: bool | None = None) -> float:
        """The volume that the feasible individuals dominate, up to `reference`. More is better.

        By default that point lies a little beyond the worst values, and the volume is exact where that is quick.
        """
        scores = self.scores
        return scores.hypervolume(scores.reference() if reference is None else reference, exact)

    def igd(self, points: Any) -> float:
        """The mean distance from each of `points`, a known front, to the nearest feasible individual."""
        return self.scores.igd(points)

    def pick(self, weights: Any = 1.0) -> Individual:
        """The best compromise. Each objective is scaled to its range, and a greater weight asks for a better value."""
        return self[compromise(np.array([one.fitness for one in self]) * signs_of(self.directions), weights)]

    def __repr__(self) -> str:
        return f"Front({len(self):,} individuals, fitness={brief(np.array([one.fitness for one in self]))})"

    def _repr_html_(self) -> str:
        return _html(f"Front of {len(self):,}", self)

    def to_pandas(self) -> Any:
        return _frame(self)


def _html(caption: str, individuals: Sequence[Individual]) -> str:
    return html_table(caption, ["fitness", "violation", "genome"], (one.facts().values() for one in individuals))


def _frame(individuals: Sequence[Individual]) -> Any:
    """A column for each gene, under its field's name or else `x`, and then the scores."""
    genomes = [one.genome if isinstance(one.genome, dict) else {"x": one.genome} for one in individuals]
    columns: dict[str, Any] = {}
    for name in genomes[0] if genomes else ():
        label = f"genome.{name}" if name in ("fitness", "violation") else name
        columns |= _spread(label, [genome[name] for genome in genomes])
    columns |= _spread("fitness", [one.fitness for one in individuals])
    return data_frame(columns | {"violation": [one.violation for one in individuals]})


def _spread(name: str, values: list[Any]) -> dict[str, Any]:
    if values and all(isinstance(value, np.ndarray | tuple) and len(value) == len(values[0]) for value in values):
        table = np.array(values).reshape(len(values), -1)
        return {f"{name}[{number}]": column for number, column in enumerate(table.T)}
    return {name: values}


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """A copy of a population. `genes` has an array for each field, and each of `columns` an entry for everyone."""

    layout: ValueLayout
    directions: tuple[str, ...]
    genes: Sequence[np.ndarray]
    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())) if self.columns else self.genes[0])

    def __repr__(self) -> str:
        scores = f", fitness={brief(self.fitness)}" if self.directions else ""
        return f"Population({len(self):,} individuals{scores})"

    def _repr_html_(self) -> str | None:
        first = self.take(range(min(len(self), SHOWN_ITEMS + 1)))
        return _html(f"Population of {len(self):,}", first.individuals()) if self.directions else None

    def to_pandas(self) -> Any:
        return _frame(self.individuals())

    @property
    def fitness(self) -> np.ndarray:
        """One number for each individual, or one row with several objectives."""
        scores = [self.columns[objective(number)] for number in range(len(self.directions))]
        return np.stack(scores, axis=1) if len(scores) > 1 else scores[0]

    @property
    def behaviours(self) -> np.ndarray:
        """A row for each individual, with what it gave to `ga.behaviour`."""
        axes = [column for name, column in self.columns.items() if name.startswith(BEHAVIOUR)]
        return np.stack(axes, axis=1) if axes else np.empty((len(self), 0))

    def table(self) -> np.ndarray:
        """A row of genes for each individual, as `start=` takes them: a record's fields stand one after another."""
        rows = [genes.reshape(len(self), -1) for genes in self.genes]
        return counting(np.concatenate(rows, axis=1, dtype=widened(np.result_type(*rows))))

    def take(self, indices: Sequence[int]) -> "Population":
        chosen = np.array(indices, np.intp)
        columns = {name: column[chosen] for name, column in self.columns.items()}
        return replace(self, genes=[genes[chosen] for genes in self.genes], columns=columns)

    def distinct(self) -> "Population":
        """The first individual with each genome."""
        genes, firsts = [_canonical(rows) for rows in self.genes], dict[bytes, int]()
        for index in range(len(self)):
            firsts.setdefault(b"".join(rows[index].tobytes() for rows in genes), index)
        return self.take(list(firsts.values()))

    def genome(self, index: int) -> Any:
        parts = [decode(layout, genes[index]) for layout, genes in zip(fields(self.layout), self.genes, strict=True)]
        return dict(zip(self.layout.parts, parts, strict=True)) if self.layout.parts else parts[0]

    def individuals(self) -> list[Individual]:
        violations = self.columns[VIOLATION].tolist() if VIOLATION in self.columns else [0.0] * len(self)
        return [
            Individual(tuple(score) if isinstance(score, list) else score, violations[index], self.genome(index))
            for index, score in enumerate(self.fitness.astype(float).tolist())
        ]

    def digest(self) -> str:
        hashed = hashlib.sha256()
        for values in (*self.genes, *(self.columns[name] for name in sorted(self.columns))):
            for block in blocks(values):
                hashed.update(_canonical(block).data)
        return hashed.hexdigest()


def blocks(rows: np.ndarray) -> list[np.ndarray]:
    """Consecutive rows, so few at a time that a copy of them costs no memory to speak of."""
    count = max(BLOCK_BYTES // max(rows[:1].nbytes, 1), 1)
    return [rows[first : first + count] for first in range(0, len(rows), count)]


def _canonical(values: np.ndarray) -> np.ndarray:
    """Targets may differ in the sign of a zero or of a NaN."""
    if values.dtype.kind != "f":
        return np.ascontiguousarray(values)
    values = np.add(values, 0, order="C")
    values[np.isnan(values)] = np.nan
    return values


def decode(layout: ValueLayout, values: np.ndarray) -> Any:
    return kind_of(layout).decode(layout, values)


def read_value(device: Device, layout: ValueLayout) -> Any:
    if layout.kind in ("record", "tuple"):
        parts = {name: read_value(device, part) for name, part in layout.parts.items()}
        return parts if layout.kind == "record" else tuple(parts.values())
    if layout.kind == "records":
        columns = (read_value(device, part) for part in layout.parts.values())
        rows = zip(*(each.tolist() if getattr(each, "ndim", 0) == 1 else each for each in columns), strict=True)
        return [dict(zip(layout.parts, row, strict=True)) for row in rows]
    if layout.kind == "complex":
        pairs = np.stack([read_value(device, layout.parts[name]) for name in ("real", "imag")], axis=-1)
        return pairs.view(np.result_type(pairs, 1j))[..., 0][()]
    if layout.kind == "constant":
        return layout.constant
    lengths = (int(device.read(name)[0]) for name in layout.lengths)
    shape = [next(lengths) if dim < 0 else dim for dim in layout.shape]
    return decode(layout, device.read(layout.buffer, 0, math.prod(shape)).view(layout.dtype).reshape(shape))


def read_genes(device: Device, field: ValueLayout, stride: int, rows: np.ndarray) -> np.ndarray:
    """The genes of one field in each of these rows of its pool."""
    # One row is fetched alone, since a device may have to copy what is read.
    first, end = (int(rows[0]), int(rows[0]) + 1) if len(rows) == 1 else (0, None)
    pool = device.read(field.buffer, first * stride, end and end * stride).view(field.dtype).reshape(-1, stride)
    return kind_of(field).take(field, pool[:, field.offset :], rows - first if first else rows)


def read_columns(device: Device, layout: PopulationLayout, parity: int = 0) -> dict[str, np.ndarray]:
    start = parity * layout.count
    return {name: device.read(buffer, start, start + layout.count).copy() for name, buffer in layout.columns.items()}


def read_population(device: Device, described: Manifest, layout: PopulationLayout, parity: int = 0) -> Population:
    """Of an archive, only the elites. With the column `front`, only those on the first, and each genome once."""
    columns = read_columns(device, layout, parity)
    if layout.cells:
        columns[CELL] = np.arange(layout.count)
    if FRONT in columns or layout.cells:
        chosen = ~np.isnan(columns[objective(0)]) if layout.cells else columns[FRONT] == 1
        columns = {name: column[chosen] for name, column in columns.items()}
    rows = columns.pop(ROW)
    strides = [(field, stride_of(described, layout, field)) for field in fields(layout.genome)]
    size = len(rows) * sum(stride * np.dtype(field.dtype).itemsize for field, stride in strides)
    genes = device.read_later(size, lambda: [read_genes(device, field, stride, rows) for field, stride in strides])
    population = Population(layout.genome, layout.directions, genes, columns)
    return population.distinct() if FRONT in columns else population
