"""The memory of a pipeline's one archive, which is changed in place so that a generation costs what its batch does.

It has two halves, like all state. A generation first brings the next half up to date, by copying the cells that the
last one may have changed, and then works on that half alone.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from evofuse.builder.control import LOOPS, when
from evofuse.builder.locations import routine
from evofuse.builder.memory import ARGUMENT, Buffer
from evofuse.builder.ops import F64, I32, I64, DType, ancestors
from evofuse.builder.scalar import Like, Scalar, lift, maximum, select, sqrt
from evofuse.lowering.core.nearest import NearestPoint
from evofuse.lowering.core.parallel import Column, Parallel, Reader
from evofuse.lowering.core.pool import Pool
from evofuse.lowering.core.populations import PopulationColumns, column_types, concatenate
from evofuse_dialects.ga.archive import Archive, Offer
from evofuse_dialects.ga.types import MAXIMIZE, Population
from evofuse_runtime.abi import archive as abi
from evofuse_runtime.abi import manifest

THRESHOLD, FILLED, SUMMARY = "threshold", "filled", "summary"  # `FILLED` lists the cells in the order of their filling.
# The summary. The sums are of each elite's cost less the centre, and `PEAK` is the most that `SQUARES` has been.
COUNT, LEADER, BEST, CENTRE, SUM, SQUARES, PEAK = FIGURES = range(7)
NO_CELL = -1
CELLS_PER_CHILD = 4  # Read in finding free rows. With fewer, children go to rows that have left the cache.


class _Cells(PopulationColumns):
    def take(self, count: int, place: Reader) -> PopulationColumns:
        """At once, since an offer changes the cells."""
        taken = super().take(count, place)
        return concatenate(taken.type, [taken])


class ArchiveState:
    """An empty cell has a NaN fitness and the row of some first individual. Thresholds and sums are of costs."""

    def __init__(self, op: Archive, offers: Sequence[Offer], parallel: Parallel) -> None:
        """`offers` are those of the generation loop."""
        self.type, self.parallel, self.half = Population.of(op.result), parallel, lift(0)
        self.count, self.has_centroids, self.has_thresholds = self.type.count, op.has_centroids, op.floor is not None
        self.nearest = NearestPoint("archive.tree", self.count, self.type.behaviours)
        self.sign = -1.0 if self.type.directions == (MAXIMIZE,) else 1.0
        self.dtypes: dict[str, DType] = column_types(self.type) | ({THRESHOLD: F64} if self.has_thresholds else {})
        self.offered = {offer.result: parallel.column(I32, Population.of(offer.population).count) for offer in offers}
        self.offers_repeat = any(outer.name in LOOPS for offer in offers for outer in ancestors(offer))

    def column(self, name: str, half: Like | None = None) -> Column:
        dtype = (self.dtypes | {FILLED: I32, SUMMARY: F64})[name]
        length = len(FIGURES) if name == SUMMARY else self.count
        buffer = Buffer.named(f"archive.{name}", dtype, 2 * length)
        return Column(self.parallel, f"archive.{name}", buffer, length, (self.half if half is None else half) * length)

    def carried(self) -> dict[str, str]:
        """The state that is no column of a population."""
        return {f"archive {name}": f"archive.{name}" for name in (FILLED, SUMMARY, *[THRESHOLD] * self.has_thresholds)}

    def columns(self) -> dict[str, Column]:
        return {name: self.column(name) for name in column_types(self.type)}

    def members(self) -> PopulationColumns:
        members = _Cells(self.type, self.parallel, {name: own.__getitem__ for name, own in self.columns().items()})
        members.derive(("ranking", 1), lambda: lambda _: self.cell(self.figure(LEADER)))
        return members

    def cell(self, number: Scalar) -> Scalar:
        return number.to(I64).within(0, self.count - 1)

    def figure(self, which: int) -> Scalar:
        return self.column(SUMMARY)[which]

    def cost(self, cell: Scalar) -> Scalar:
        return self.column(manifest.objective(0))[cell] * self.sign

    def space(self) -> Buffer:
        rows = self.count if self.has_centroids else 2
        return Buffer.named(abi.CENTROIDS if self.has_centroids else abi.BOUNDS, F64, rows * self.type.behaviours)

    def offset(self) -> Buffer:
        return Buffer.named(abi.OFFSET, F64, 1)

    def learning_rate(self) -> Buffer:
        return Buffer.named("archive.learning_rate", F64, 1)

    def floor(self) -> Buffer:
        return Buffer.named("archive.floor", F64, 1)

    def ready_for(self) -> Buffer:
        """The generation for which the halves differ only in the cells last offered. A restored state has none."""
        return Buffer.named(abi.READY_FOR, I64, 1)

    def cells_offered(self, offer: Offer | Archive) -> Column:
        """Room for the cell that each individual may change, or `NO_CELL`."""
        if offer.result in self.offered:
            return _here(self.offered[offer.result])
        return self.parallel.column(I32, Population.of(offer.population).count)

    def choices(self) -> Scalar:
        """How many entries of `FILLED` there are to draw from. In an empty archive, they are all the cells."""
        count = self.figure(COUNT).to(I64)
        return select(count > 0, count, self.count).within(1, self.count)

    def filled(self, place: Like) -> Scalar:
        return self.cell(self.column(FILLED)[place])

    def sample(self, count: int) -> PopulationColumns:
        """Elites from evenly spaced times of filling."""
        return PopulationColumns.take(self.members(), count, lambda i: self.filled(lift(i) * self.choices() // count))

    def statistics(self) -> dict[str, Scalar]:
        count, centre, total = (self.figure(which) for which in (COUNT, CENTRE, SUM))
        return {
            "best": select(count > 0, self.figure(BEST) * self.sign, math.nan),
            "mean": (centre + total / count) * self.sign,
            "spread": sqrt(maximum(self.figure(SQUARES) - total * (total / count), 0.0) / count),
            "nans": lift(0.0),
            abi.COVERAGE: count / self.count,
            abi.QD_SCORE: count * (self.offset()[0] * self.sign - centre) - total,
        }

    def generations_per_collection(self, bred: int) -> int:
        """Finding the free rows reads every cell, so the more cells there are, the more seldom it is done."""
        return max(self.count // (CELLS_PER_CHILD * bred), 1)

    @routine("catch_up_archive")
    def begin_generation(self, pool: Pool, bred: int, survivors: Sequence[PopulationColumns]) -> None:
        """Goes over to the next half, and gives the pool rows for `bred` children."""
        generation, parallel = Buffer.named(manifest.GENERATION, I64, 1, **{ARGUMENT: None})[0], self.parallel
        is_restored = self.ready_for()[0] != generation
        self.ready_for()[0] = generation + 1
        current, self.half = self.half, self.half ^ 1

        def copy(names: Sequence[str], index: Like) -> None:
            for name in names:
                self.column(name)[index] = self.column(name, current)[index]

        for figure in FIGURES:
            copy([SUMMARY], figure)
        with when(is_restored | self.offers_repeat), parallel.each(self.count) as cell:
            copy([*self.dtypes, FILLED], cell)
        for cells in map(_here, self.offered.values()):
            with parallel.each(cells.length) as i, when(~is_restored & (cells[i] != NO_CELL)):
                copy(list(self.dtypes), self.cell(cells[i]))
        if bred:
            turn = generation.within(0, 2**62) % self.generations_per_collection(bred)
            with when(is_restored | (turn == 0)):
                free = pool.collect(parallel, survivors)
            rows = _here(free)
            pool.free = lambda i: rows[turn * bred + i]


def _here(column: Column) -> Column:
    """A column that was made in another phase or branch."""
    return replace(column, buffer=Buffer.named(column.name, column.buffer.dtype, column.length))
