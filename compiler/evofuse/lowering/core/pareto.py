"""The order with several objectives: by Pareto front, and within one by crowding distance."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from evofuse.builder.control import Var, loop
from evofuse.builder.ops import F64, I32, I64
from evofuse.builder.scalar import Like, Scalar, lift, select
from evofuse.builder.sorting import LAST, Key, from_key
from evofuse.lowering.core.dominance import NO_ONE, pareto_ranks
from evofuse.lowering.core.parallel import Column, Reader
from evofuse.lowering.core.points import Points
from evofuse.lowering.core.populations import PopulationColumns

INFINITY_BITS = 0x7FF << 52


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


def fronts_of(members: PopulationColumns) -> Fronts:
    return members.derive("fronts", lambda: _fronts(members))


def ranks_of(members: PopulationColumns) -> Reader:
    """The front of each individual, without the work of crowding distances."""
    points, rank = _ranked_points(members)
    ranks = members.parallel.column(I32, members.count)
    with members.parallel.each(members.count) as point:
        ranks[points.individual(point)] = rank(point)
    return lambda i: ranks[i].to(I64).within(0, members.count - 1)


def _ranked_points(members: PopulationColumns) -> tuple[Points, Reader]:
    return members.derive("ranks", lambda: (points := Points(members), pareto_ranks(points)))


def _fronts(members: PopulationColumns) -> Fronts:
    (points, rank), fronts = _ranked_points(members), Fronts(members.parallel.column(I64, members.count))
    crowding = _crowding(points, rank)
    with members.parallel.each(members.count) as point:
        fronts.put(points.individual(point), rank(point), crowding(point))
    return fronts


def _crowding(points: Points, rank: Reader) -> Callable[[Scalar], Scalar]:
    """The sum, over the objectives, of the gap between a point's neighbours in its front, over the front's extent."""
    parallel, count = points.parallel, points.count
    # Along a front of two objectives, the second falls as the first rises, so they have the same neighbours.
    chains = points.objectives if points.objectives > 2 else 1
    along = points.along if chains > 1 else lambda _, place: lift(place)
    # Entry 0 of `after` belongs to no one, and takes what is written for the point before a front's first.
    before, after = parallel.column(I32, chains * count), parallel.column(I32, chains * (count + 1))
    firsts, lasts = parallel.column(I32, chains * count), parallel.tabulate(I32, chains * count, lambda _: NO_ONE)
    with parallel.each(chains) as chain, loop(count) as place:
        point = along(chain, place)
        front = chain * count + rank(point)
        last = before[chain * count + point] = lasts[front]
        after[chain * (count + 1) + last + 1] = lasts[front] = point
        firsts[front] = select(last == NO_ONE, point, firsts[front])

    def distance(point: Scalar) -> Scalar:
        total = Var(0.0)
        with loop(points.objectives) as number:
            chain = number if chains > 1 else lift(0)
            first, last = (column[chain * count + rank(point)].to(I64) for column in (firsts, lasts))
            at_end = (point == first) | (point == last)
            left = select(at_end, point, before[chain * count + point].to(I64))
            right = select(at_end, point, after[chain * (count + 1) + point + 1].to(I64))
            gap, extent = (
                _apart(*(points.cost(number, end) for end in ends)) for ends in ((left, right), (first, last))
            )
            share = select(at_end, math.inf, select(gap == extent, 1.0, gap / extent))
            total.set(total.get() + select((extent > 0) | (first == last), share, 0.0))
        return total.get()

    return distance


def _apart(a: Scalar, b: Scalar) -> Scalar:
    """Half the distance between the numbers that two keys stand for, which cannot overflow."""
    x, y = (from_key(key, F64) for key in (a, b))
    return select(a == b, 0.0, abs(0.5 * x - 0.5 * y))
