"""The order with several objectives: by Pareto front, and within one by crowding distance."""

from dataclasses import dataclass

from evofuse.builder.control import when
from evofuse.builder.ops import F64, I32, I64
from evofuse.builder.scalar import Like, Scalar
from evofuse.builder.sorting import LAST, Key
from evofuse.lowering.core.carried_ranks import CarriedRanks, are_worth_carrying, surviving
from evofuse.lowering.core.dominance import pareto_ranks
from evofuse.lowering.core.neighbours import Neighbours, neighbours_in_fronts
from evofuse.lowering.core.parallel import Column, Reader
from evofuse.lowering.core.peeling import peel
from evofuse.lowering.core.points import Points
from evofuse.lowering.core.populations import PopulationColumns

INFINITY_BITS = 0x7FF << 52
SURVIVING = "surviving"  # Known of survivors: how to get their points and ranks from those of their source.
CARRIED = "carried"  # Known of a population of the loop's state: its `CarriedRanks`.


@dataclass(frozen=True)
class Fronts:
    """One int64 for each individual, so that it sorts quickly: its rank, and then its crowding distance, negated.

    The distance gives up as many of its last bits as the rank needs.
    """

    packed: Column

    @property
    def rank_bits(self) -> int:
        return self.packed.length.bit_length()

    def put(self, i: Scalar, rank: Scalar, crowding: Scalar) -> None:
        rounded = (INFINITY_BITS - crowding.bits_as(I64) + (1 << self.rank_bits - 1)) >> self.rank_bits
        self.packed[i] = (rank << 63 - self.rank_bits) | rounded

    def key(self, i: Like) -> Key:
        return [self.packed[i]]

    def rank(self, i: Like) -> Scalar:
        return self.packed[i] >> 63 - self.rank_bits

    def crowding(self, i: Like) -> Scalar:
        return (INFINITY_BITS - ((self.packed[i] << self.rank_bits) & LAST)).bits_as(F64)


@dataclass(frozen=True)
class Ranked:
    """The front of each point, and its neighbours there if ranking has found them on the way."""

    points: Points
    rank: Reader
    neighbours: Neighbours | None = None


def fronts_of(members: PopulationColumns) -> Fronts:
    return members.derive("fronts", lambda: _fronts(members))


def ranks_of(members: PopulationColumns) -> Reader:
    """The front of each individual, without the work of crowding distances."""
    ranked, ranks = ranked_points(members), members.parallel.column(I32, members.count)
    with members.parallel.each(members.count) as point:
        ranks[ranked.points.individual(point)] = ranked.rank(point)
    return ranks.indices(members.count)


def ranked_points(members: PopulationColumns) -> Ranked:
    return members.derive("ranks", lambda: _rank(members))


def note_survivors(survivors: PopulationColumns, source: PopulationColumns, chosen: Reader) -> None:
    """`survivors` are the best of `source`, the best first."""
    if are_worth_carrying(survivors):
        ranked = ranked_points(source)
        survivors.derive(SURVIVING, lambda: lambda: surviving(ranked.points, ranked.rank, chosen, survivors.count))


def carry_ranks(members: PopulationColumns, carried: CarriedRanks) -> None:
    """Leaves the ranks for the next generation, if it needs them and these are survivors."""
    if carried.is_used and (known := members.recall(SURVIVING)):
        carried.put(members, *known())


def _rank(members: PopulationColumns) -> Ranked:
    if known := members.recall(SURVIVING):
        individual, rank = known()
    elif carried := members.recall(CARRIED):
        carried.is_used = True
        with when(carried.are_stale(members)):
            afresh = _rank_afresh(members)
            carried.put(members, afresh.points.individual, afresh.rank)
        individual, rank = carried.individuals.__getitem__, carried.ranks.__getitem__
    else:
        return _rank_afresh(members)
    last = members.count - 1
    points = Points(members, lambda point: individual(point).to(I64).within(0, last))
    return Ranked(points, lambda point: rank(point).to(I64).within(0, last))


def _rank_afresh(members: PopulationColumns) -> Ranked:
    points = Points(members)
    if points.parallel.has_blocks and points.objectives == 2:
        return Ranked(points, *peel(points))
    return Ranked(points, pareto_ranks(points))


def _fronts(members: PopulationColumns) -> Fronts:
    ranked, fronts = ranked_points(members), Fronts(members.parallel.column(I64, members.count))
    neighbours = ranked.neighbours or neighbours_in_fronts(ranked.points, ranked.rank)
    with members.parallel.each(members.count) as point:
        rank = ranked.rank(point)
        fronts.put(ranked.points.individual(point), rank, neighbours.crowding(point, rank))
    return fronts
