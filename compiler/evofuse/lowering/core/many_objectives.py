"""Pareto ranks with many objectives, by blocks of points and sets of bits.

The points stand in an order in which no one dominates an earlier one. Each block in turn has its fronts peeled off, and
then raises the ranks of the later points that it dominates, which meet all of the block in a few operations on words.
"""

import functools
import operator
from collections.abc import Callable, Iterable

from evofuse.builder.bits import single_bit, trailing_zeros
from evofuse.builder.control import Var, alive, loop, loop_while, when
from evofuse.builder.memory import Combine, reduce
from evofuse.builder.ops import I32, I64, U32, U64
from evofuse.builder.scalar import Like, Scalar, clip, count_ones, lift, maximum, minimum, select
from evofuse.builder.search import bisect
from evofuse.lowering.core.parallel import Column, Parallel, Reader
from evofuse.lowering.core.points import FEW, Points

WORD, HALF_WORD = 64, 32
BLOCK = 8 * WORD
GROUP = 32  # So many neighbours share a bounding box.
CURVE_BITS = 24
RANKED = 2**31 - 1  # In place of the lower bound of a point that has its rank.


def ranks_by_blocks(points: Points) -> Reader:
    """The front of each point, from 0."""
    parallel, count = points.parallel, points.count
    first_copy = parallel.tabulate(I32, count, lambda point: _first_copy(points, point))
    if count <= FEW:
        return _single_block(points, first_copy)
    curve = ZOrder(points, first_copy)
    ranks = parallel.tabulate(I32, curve.length, lambda _: 0)  # Lower bounds, until their block is peeled.
    with loop(curve.length, step=BLOCK) as start:

        def dominator(other: Scalar, member: Scalar) -> Scalar:
            sides = range(points.objectives)
            return _all(curve.place(side, start + other) < curve.limit(side, start + member) for side in sides)

        _peel(parallel, BLOCK, dominator, lambda member: member, ranks, start)
        _raise_later_ranks(curve, ranks, start)
    return lambda point: ranks[curve.slots[point]].to(I64).within(0, count - 1)


def _all(conditions: Iterable[Scalar]) -> Scalar:
    return functools.reduce(operator.and_, conditions)


def _first_copy(points: Points, point: Scalar) -> Scalar:
    """The first point with the same scores. Such points are neighbours, and do not dominate each other."""

    def differs(other: Scalar) -> Scalar:
        return ~points.same(other, point)

    first = Var(point)
    with when(~differs(maximum(point - 1, 0))):
        first.set(bisect(0, point, differs))
    return first.get()


def _single_block(points: Points, first_copy: Column) -> Reader:
    def dominator(other: Scalar, point: Scalar) -> Scalar:
        return (points.level(other) < points.level(point)) | points.everywhere(operator.le, other, point, start=1)

    ranks = points.parallel.tabulate(I32, points.count, lambda _: 0)
    _peel(points.parallel, points.count, dominator, lambda point: first_copy[point].to(I64), ranks, 0)
    return ranks.indices(points.count)


def _peel(
    parallel: Parallel,
    size: int,
    dominator: Callable[[Scalar, Scalar], Scalar],
    rivals: Callable[[Scalar], Scalar],
    ranks: Column,
    start: Like,
) -> None:
    """Turns the lower bounds of a block into its ranks. Only the first `rivals(member)` can dominate a member."""
    words = -(-size // HALF_WORD)
    dominators = parallel.column(U32, words * size)
    with loop(words) as word, parallel.each(size) as member:
        bits = Var(lift(0).to(U32))
        with when(member >= word * HALF_WORD), loop(minimum(size - word * HALF_WORD, HALF_WORD)) as bit:
            bits.set(bits.get() | select(dominator(word * HALF_WORD + bit, member), single_bit(bit).to(U32), 0))
        dominators[word * size + member] = bits.get() & (
            single_bit(clip(rivals(member) - word * HALF_WORD, 0, HALF_WORD)) - 1
        ).to(U32)

    bounds = parallel.column(I32, words * HALF_WORD)
    with parallel.each(words * HALF_WORD) as member:
        bounds[member] = select(member < size, ranks[start + minimum(member, size - 1)], RANKED)
    unranked, front = parallel.column(U32, words), parallel.tabulate(I32, 1, lambda _: -1)
    goes_on = Var(True)
    with loop_while(lambda: goes_on.get() & alive(), trips=8):
        with parallel.each(words) as word:
            unranked[word] = reduce(
                Combine.SUM,
                HALF_WORD,
                U32,
                lambda bit: (bounds[word * HALF_WORD + bit] != RANKED).to(U32) << bit.to(U32),
            )
        least = parallel.reduce(Combine.MIN, size, I32, lambda member: bounds[member])
        with parallel.once():
            front[0] = maximum(front[0] + 1, least())
        with parallel.each(size) as member:
            blocked = Var(lift(0).to(U32))
            with loop(words) as word:
                blocked.set(blocked.get() | (dominators[word * size + member] & unranked[word]))
            joins = (blocked.get() == 0) & (bounds[member] <= front[0]) & (bounds[member] != RANKED)
            ranks[start + member] = select(joins, front[0], ranks[start + member])
            bounds[member] = select(joins, RANKED, bounds[member])
        goes_on.set(False)
        with loop(parallel.islands) as island, parallel.on_island(island):
            goes_on.set(goes_on.get() | (least() != RANKED))


class ZOrder:
    """The points along a Z-order curve, which keeps neighbours together. A `slot` is a position on it.

    A point's coordinates are its places in the order of each objective. Those orders go by violation first and break
    ties alike, so a point dominates another exactly if all its places are less than the other's limits.
    """

    def __init__(self, points: Points, first_copy: Column) -> None:
        parallel, count, sides, along = points.parallel, points.count, points.objectives, points.along
        self.parallel, self.count, self.sides, self.length = parallel, count, sides, -(-count // BLOCK) * BLOCK
        places = parallel.column(I32, sides * count)
        with parallel.each(sides * count) as i:
            places[i // count * count + along(i // count, i % count)] = i % count
        used = min(sides, CURVE_BITS)
        depth = max(min(CURVE_BITS, count.bit_length() + 2) // used, 1)

        def interleaved(point: Scalar) -> list[Scalar]:
            cells = [places[side * count + point].to(I64) * (1 << depth) // count for side in range(used)]
            bits = [(cell >> level) & 1 for level in reversed(range(depth)) for cell in cells]
            return [functools.reduce(lambda code, bit: code * 2 + bit, bits)]

        point_in = parallel.argsort(count, interleaved)
        self.slots, self.first_copies = parallel.column(I32, count), parallel.column(I32, self.length)
        self.places = parallel.column(I32, sides * self.length)
        with parallel.each(self.length) as slot:
            point = point_in(minimum(slot, count - 1))  # Copies of the last point fill the last block.
            self.first_copies[slot] = first_copy[point]
            for side in range(sides):
                self.places[side * self.length + slot] = places[side * count + point]
        with parallel.each(count) as slot:
            self.slots[point_in(slot)] = slot
        self.groups = self.length // GROUP
        self.upper_corners = parallel.tabulate(
            I32, sides * self.groups, lambda i: reduce(Combine.MAX, GROUP, I32, lambda j: self.places[i * GROUP + j])
        )

    def place(self, side: Like, slot: Scalar) -> Scalar:
        return self.places[lift(side) * self.length + slot]

    def limit(self, side: int, slot: Scalar) -> Scalar:
        return self.place(side, slot) if side else self.first_copies[slot]


def _counter(curve: ZOrder, start: Scalar) -> Callable[[Like, Scalar], Scalar]:
    """Gives, for an objective and a place, how many of the block stand before that place."""
    parallel, cells = curve.parallel, curve.count // WORD + 1
    taken = parallel.tabulate(U64, curve.sides * cells, lambda _: 0)
    with parallel.each(curve.sides) as side, loop(BLOCK) as member:
        place = curve.place(side, start + member).to(I64)
        cell = side * cells + (place >> 6)
        taken[cell] = taken[cell] | single_bit(place & 63)
    totals = parallel.scan(parallel.tabulate(I32, curve.sides * cells, lambda cell: count_ones(taken[cell])))

    def before(side: Like, place: Scalar) -> Scalar:
        cell = lift(side) * cells + (place.to(I64) >> 6)
        return totals[cell].to(I64) - count_ones(taken[cell] >> (place & 63).to(U64)).to(I64) - lift(side) * BLOCK

    return before


def _raise_later_ranks(curve: ZOrder, ranks: Column, start: Scalar) -> None:
    """The block's worst ranks get the lowest bits, so the lowest bit among a point's dominators gives its bound."""
    parallel, sides, words = curve.parallel, curve.sides, BLOCK // WORD
    with when(start + BLOCK < curve.length):
        before = _counter(curve, start)
        bounds, bits = parallel.column(I32, BLOCK + 1), parallel.column(I32, sides * BLOCK)
        with parallel.each(BLOCK) as member:
            own = ranks[start + member]

            def is_worse(other: Scalar) -> Scalar:
                return ranks[start + other] > select(other.to(I32) < member.to(I32), own - 1, own)

            bit = reduce(Combine.SUM, BLOCK, I32, is_worse)
            bounds[bit] = own + 1
            with loop(sides) as side:
                bits[side * BLOCK + before(side, curve.place(side, start + member))] = bit

        # Set n of an objective holds the block's first n in that objective.
        sets, lower_corner = parallel.column(U64, sides * (BLOCK + 1) * words), parallel.column(I32, sides)
        with parallel.each(sides) as side:
            lower_corner[side] = reduce(Combine.MIN, BLOCK, I32, lambda member: curve.place(side, start + member))
        with parallel.each(sides) as side, loop(words, parallel=True) as word:
            held = Var(lift(0).to(U64))
            sets[side * (BLOCK + 1) * words + word] = 0
            with loop(BLOCK) as n:
                bit = bits[side * BLOCK + n].to(I64)
                held.set(held.get() | select(bit >> 6 == word, single_bit(bit & 63), 0))
                sets[(side * (BLOCK + 1) + n + 1) * words + word] = held.get()
        with parallel.once():
            bounds[BLOCK] = 0

        with parallel.each(curve.groups) as group:
            corner = [curve.upper_corners[side * curve.groups + group] for side in range(sides)]
            reached = _all(place > lower_corner[side] for side, place in enumerate(corner))
            with when(reached & (group * GROUP >= start + BLOCK)), loop(GROUP) as number:
                slot = group * GROUP + number
                rows = [(side * (BLOCK + 1) + before(side, curve.limit(side, slot))) * words for side in range(sides)]

                def lowest_bit(word: Scalar) -> Scalar:
                    found = _all(sets[row + word] for row in rows)
                    return select(found == 0, BLOCK, word * WORD + trailing_zeros(found))

                ranks[slot] = maximum(ranks[slot], bounds[reduce(Combine.MIN, words, I64, lowest_bit)])
