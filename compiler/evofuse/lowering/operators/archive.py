"""Filling an archive, and drawing from it."""

import math

from evofuse.builder.control import Var, loop, loop_while, when
from evofuse.builder.locations import routine
from evofuse.builder.memory import Buffer, Combine
from evofuse.builder.ops import BOOL, F64, I32, I64
from evofuse.builder.random import Draws, below
from evofuse.builder.scalar import Like, Scalar, clip, is_nan, lift, maximum, minimum, select
from evofuse.builder.sorting import order_key
from evofuse.lowering.core.archive import (
    BEST,
    CENTRE,
    COUNT,
    FIGURES,
    FILLED,
    LEADER,
    NO_CELL,
    PEAK,
    SQUARES,
    SUM,
    SUMMARY,
    THRESHOLD,
    ArchiveState,
)
from evofuse.lowering.core.graph import Lowering
from evofuse.lowering.core.parallel import Column, Parallel
from evofuse.lowering.core.populations import PopulationColumns
from evofuse.lowering.core.rules import population_rule
from evofuse_dialects.declare import users
from evofuse_dialects.ga import archive as ops
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.types import Population
from evofuse_runtime.abi.archive import behaviour
from evofuse_runtime.abi.manifest import ROW, VIOLATION

CANCELLATION = 2.0**-30  # Running sums that have shrunk to this share of their peak are taken anew.


def _grid_cell(archive: ArchiveState, point: list[Scalar]) -> Scalar:
    bounds, cell = archive.space(), lift(0)
    for axis, (value, count) in enumerate(zip(point, archive.type.cells, strict=True)):
        low, high = bounds[axis], bounds[len(point) + axis]
        place = (value - low) * count / (high - low)
        cell = cell * count + select(place > 0, minimum(place, count - 1.0), 0.0).to(I32).to(I64)
    return cell


def _cells(archive: ArchiveState, members: PopulationColumns) -> Column:
    """The cell of each individual, or `NO_CELL` if it may enter none."""

    @routine("find_cell")
    def find(i: Scalar) -> Scalar:
        point = [members.read(behaviour(axis), i) for axis in range(members.type.behaviours)]
        may_enter = (abs(members.cost(i)) < math.inf) & (members.read(VIOLATION, i) == 0)
        for value in point:
            may_enter &= ~is_nan(value)
        cell = archive.nearest.find(archive.space(), point) if archive.has_centroids else _grid_cell(archive, point)
        return select(may_enter, cell, NO_CELL)

    return members.derive("cells", lambda: members.parallel.tabulate(I32, members.count, find))


def _chains(parallel: Parallel, cells: Column, cell_count: int) -> tuple[Column, Column]:
    """Whether each individual is the first in its cell, and the next one there, which is their count for the last."""
    count = cells.length
    is_first, following = parallel.column(BOOL, count), parallel.column(I32, count)
    if parallel.has_blocks:
        order = parallel.argsort(count, lambda i: [cells[i]])
        with parallel.each(count) as rank:
            i, before, after = (order(clip(rank + step, 0, count - 1)) for step in (0, -1, 1))
            is_first[i] = (cells[i] != NO_CELL) & ((rank == 0) | (cells[before] != cells[i]))
            following[i] = select((rank < count - 1) & (cells[after] == cells[i]), after, count)
        return is_first, following
    latest = parallel.column(I32, cell_count)  # Never cleared: an entry counts only if it leads back to its cell.
    with parallel.once(), loop(count) as step:
        cell = cells[i := count - 1 - step]
        is_first[i] = cell != NO_CELL
        with when(cell != NO_CELL):
            other = clip(latest[cell].to(I64), 0, count - 1)
            following[i] = select(shares := (other > i) & (cells[other] == cell), other, count)
            is_first[other] = is_first[other] & ~shares
            latest[cell] = i
    return is_first, following


def _contest(
    archive: ArchiveState, members: PopulationColumns, first: Scalar, cell: Scalar, following: Column
) -> Scalar:
    """The best of those in one cell. Its threshold moves towards the mean of those who pass it."""
    rival, winner = Var(first.to(I64)), Var(first.to(I64))
    passed, total, kept = (Var(Scalar(value, F64)) for value in (0, 0, 1))
    threshold = archive.column(THRESHOLD)[cell] if archive.has_thresholds else None
    with loop_while(lambda: rival.get() < members.count, trips=members.count):
        cost = members.cost(i := rival.get().within(0, members.count - 1))
        winner.set(select(cost < members.cost(winner.get().within(0, members.count - 1)), i, winner.get()))
        if threshold is not None:
            passed.set(passed.get() + (passes := cost < threshold).to(F64))
            total.set(total.get() + select(passes, cost, 0.0))
            kept.set(kept.get() * select(passes, 1 - archive.learning_rate()[0], 1.0))
        rival.set(following[i])
    if threshold is not None:
        moved = kept.get() * threshold + (1 - kept.get()) * (total.get() / passed.get())
        archive.column(THRESHOLD)[cell] = select(passed.get() > 0, moved, threshold)
    return winner.get().within(0, members.count - 1)


def _deviation(archive: ArchiveState, cost: Scalar) -> Scalar:
    return select(is_nan(cost), 0.0, cost - archive.figure(CENTRE))


def _add_sums(archive: ArchiveState, count: int, new: Column, old: Column) -> None:
    """Takes in that the costs `new` have replaced `old`. NaN stands for no one."""
    parallel, summary = archive.parallel, archive.column(SUMMARY)

    def total(power: int, length: int, element: Column | None = None) -> Scalar:
        def term(cost: Scalar) -> Scalar:
            deviation = _deviation(archive, cost)
            return deviation if power == 1 else deviation * deviation

        def change(i: Like) -> Scalar:
            return term(archive.cost(lift(i))) if element is None else term(element[i]) - term(old[i])

        return parallel.reduce(Combine.SUM, length, F64, change)()

    sums = {SUM: total(1, count, new), SQUARES: total(2, count, new)}
    for figure, change in sums.items():
        summary[figure] = summary[figure] + change
    summary[PEAK] = maximum(summary[PEAK], summary[SQUARES])
    scatter = summary[SQUARES] - summary[SUM] * (summary[SUM] / maximum(summary[COUNT], 1.0))
    with when(~(scatter >= CANCELLATION * summary[PEAK])):
        summary[CENTRE] = summary[BEST]
        summary[SUM], summary[SQUARES] = total(1, archive.count), total(2, archive.count)
        summary[PEAK] = summary[SQUARES]


@routine("offer")
def _offer(archive: ArchiveState, members: PopulationColumns, contested: Column) -> PopulationColumns:
    parallel, count, cells, summary = archive.parallel, members.count, _cells(archive, members), archive.column(SUMMARY)
    new, old, fills = parallel.column(F64, count), parallel.column(F64, count), parallel.column(I32, count)
    with parallel.each(count) as i:
        cell, cost = archive.cell(maximum(cells[i], 0)), members.cost(i)
        matters = ~(cost >= archive.cost(cell))
        if archive.has_thresholds:
            matters |= cost < archive.column(THRESHOLD)[cell]
        contested[i] = select(matters, cells[i], NO_CELL)
        new[i], old[i], fills[i] = math.nan, math.nan, 0
    is_first, following = _chains(parallel, contested, archive.count)
    with parallel.each(count) as i, when(is_first[i]):
        cell = archive.cell(contested[i])
        winner, held = _contest(archive, members, i, cell, following), archive.cost(cell)
        with when(~(members.cost(winner) >= held)):
            new[winner], old[winner], fills[winner] = members.cost(winner), held, is_nan(held)
            for name, column in archive.columns().items():
                column[cell] = members.read(name, winner)
    filled = parallel.scan(fills)
    with parallel.each(count) as i, when(fills[i] != 0):
        for half in (0, 1):  # The current half does not count this entry yet.
            archive.column(FILLED, half)[summary[COUNT].to(I64) + filled[i] - 1] = contested[i]
    best = parallel.top_k(count, lambda i: [order_key(new[i])], 1)(0)
    summary[LEADER] = select(leads := new[best] < summary[BEST], contested[best].to(F64), summary[LEADER])
    summary[BEST] = select(leads, new[best], summary[BEST])
    summary[COUNT] = summary[COUNT] + filled[count - 1].to(F64)
    _add_sums(archive, count, new, old)
    return archive.members()


def _empty(archive: ArchiveState, first: PopulationColumns) -> None:
    for figure in FIGURES:
        archive.column(SUMMARY)[figure] = math.inf if figure == BEST else 0.0
    with archive.parallel.each(archive.count) as cell:
        for name, column in archive.columns().items():
            column[cell] = first.read(ROW, cell % first.count) if name == ROW else math.nan
        archive.column(FILLED)[cell] = cell
        if archive.has_thresholds:
            archive.column(THRESHOLD)[cell] = archive.floor()[0] * archive.sign


@population_rule(ops.Archive)
def _archive(op: ops.Archive, lowering: Lowering) -> PopulationColumns:
    archive, first = lowering.archive, lowering[op.population].raw()
    archive.space().fill(Buffer.of(op.space).__getitem__)
    if archive.has_centroids:
        archive.nearest.build(archive.parallel, archive.space())
    archive.offset()[0], archive.ready_for()[0] = Scalar.of(op.offset), -1
    if archive.has_thresholds:
        archive.learning_rate()[0], archive.floor()[0] = Scalar.of(op.learning_rate), Scalar.of(op.floor)
    _empty(archive, first)
    return _offer(archive, first, archive.cells_offered(op))


@population_rule(ops.Offer)
def _offer_rule(op: ops.Offer, lowering: Lowering) -> PopulationColumns:
    archive, members = lowering.archive, lowering[op.population].raw()
    if op.empties:
        _empty(archive, members)
    return _offer(archive, members, archive.cells_offered(op))


@population_rule(ops.Elites)
def _elites(op: ops.Elites, lowering: Lowering) -> PopulationColumns:
    archive = lowering.archive

    def pick(i: Like) -> Scalar:
        return archive.filled(below(Draws(Scalar.of(op.key), op.site, lift(i), 0).words(), archive.choices()))

    if all(isinstance(user, structure.Gather) for user in users(op.result)):  # Parents need no scores.
        rows = archive.parallel.tabulate(I32, op.count, lambda i: archive.column(ROW)[pick(i)])
        return PopulationColumns.stored(Population.of(op.result), archive.parallel, {ROW: rows})
    return archive.members().at(archive.parallel.tabulate(I32, op.count, pick))


@population_rule(ops.ReadArchive)
def _read(op: ops.ReadArchive, lowering: Lowering) -> None:
    archive, destination = lowering.archive, Buffer.of(op.destination)
    if op.population is None:
        destination[0] = archive.statistics()[op.what]
        return
    cells = _cells(archive, members := lowering[op.population].raw())
    with archive.parallel.each(members.count) as i:
        cell = archive.cell(maximum(cells[i], 0))
        if archive.has_thresholds:
            bar = archive.column(THRESHOLD)[cell]
        else:
            bar = select(is_nan(held := archive.cost(cell)), archive.offset()[0] * archive.sign, held)
        destination[i] = select(cells[i] == NO_CELL, -math.inf, bar - members.cost(i))
