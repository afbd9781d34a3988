"""Pareto ranks with two objectives, for threads that share a barrier: all of them peel off one front after another.

A point joins the front unless an earlier one that is still unranked has a lesser key. So each front takes one running
minimum over the chunks of points, and then a step for each of its members.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from evofuse.builder.bits import single_bit, trailing_zeros
from evofuse.builder.control import Var, loop, loop_while, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I32, I64, U8, U64
from evofuse.builder.scalar import Scalar, lift, maximum, minimum, select
from evofuse.builder.search import bisect
from evofuse.builder.sorting import Key, precedes
from evofuse.lowering.core.neighbours import NO_ONE, Neighbours
from evofuse.lowering.core.parallel import Column, Reader
from evofuse.lowering.core.points import Points

CHUNK = 64  # The bits of a word. A chunk's sets of points have their bits in the order of the keys.
MOST_THREADS = 1024
RADIX = 4  # Each pass of the running minimum reaches this many times as far.


def peel(points: Points) -> tuple[Reader, Neighbours]:
    """The front of each point, and its neighbours there."""
    parallel, peeling = points.parallel, _Peeling(points)
    with parallel.tiles(1, min(max(1 << (peeling.chunks - 1).bit_length(), 32), MOST_THREADS)):
        peeling.run()
        if not points.constrained:
            with loop(points.count, parallel=True) as point:
                peeling.neighbours.note_ends(point, peeling.depths[point].to(I64))
    ranks = _across_levels(points, peeling.depths, peeling.neighbours) if points.constrained else peeling.depths
    return ranks.indices(points.count), peeling.neighbours


def _across_levels(points: Points, depths: Column, neighbours: Neighbours) -> Column:
    """Each level of violation was peeled by itself, and comes after all fronts of the lower ones."""
    parallel, count = points.parallel, points.count
    begun = parallel.scan(parallel.tabulate(I32, count, lambda point: neighbours.before[point] == NO_ONE))
    ranks = parallel.column(I32, count)
    with parallel.each(count) as point:
        start = bisect(0, point, lambda other: points.level(other) < points.level(point))
        ranks[point] = rank = depths[point] + select(start > 0, begun[maximum(start - 1, 0)], 0)
        neighbours.note_ends(point, rank.to(I64))
    return ranks


class _Peeling:
    def __init__(self, points: Points) -> None:
        parallel, count = points.parallel, points.count
        self.points, self.chunks = points, -(-count // CHUNK)
        self.depths, self.neighbours = parallel.column(I32, count), Neighbours(points, chains=1)
        self.bit_of, self.point_of = parallel.column(U8, count), parallel.column(I32, count)
        self.earlier = parallel.column(U64, count)
        with parallel.each(count) as point:
            own, bit = self.key(point), Var(0)
            with self.members(point // CHUNK) as other:
                bit.set(bit.get() + precedes(self.key(other), own, tie=other > point))
            self.bit_of[point], self.point_of[point // CHUNK * CHUNK + bit.get()] = bit.get(), point
            self.neighbours.after[point] = NO_ONE

    def key(self, point: Scalar) -> Key:
        """Only copies have equal keys. A higher level's are less, so that lower levels hold none of it back."""
        points = self.points
        return [*([~points.level(point)] if points.constrained else []), points.cost(1, point), points.cost(0, point)]

    @contextmanager
    def members(self, chunk: Scalar) -> Iterator[Scalar]:
        with loop(minimum(self.points.count - chunk * CHUNK, CHUNK)) as number:
            yield chunk * CHUNK + number

    def least(self, chunk: Scalar, bits: Scalar) -> Scalar:
        return select(
            bits == 0, NO_ONE, self.point_of[chunk * CHUNK + select(bits == 0, 0, trailing_zeros(bits))].to(I64)
        )

    def passes(self, point: Scalar, earlier: Scalar) -> Scalar:
        """Whether there is such a point, and the earlier one, if any, does not hold it back."""
        own, other = (self.key(maximum(each, 0)) for each in (point, earlier))
        return (point != NO_ONE) & ((earlier == NO_ONE) | precedes(own, other, tie=True))

    def run(self) -> None:
        chunks = self.chunks
        unranked, minima = Buffer.local(U64, chunks), Buffer.local(I32, 2 * chunks)
        with loop(chunks, parallel=True) as chunk:
            bits = Var(lift(0).to(U64))
            with self.members(chunk) as point:
                self.earlier[point] = bits.get()
                bits.set(bits.get() | single_bit(self.bit_of[point]))
            unranked[chunk] = bits.get()
        depth, goes_on = Var(0), Var(True)
        with loop_while(goes_on.get, trips=self.points.count.bit_length()):
            with loop(chunks, parallel=True) as chunk:
                minima[chunk] = self.least(chunk, unranked[chunk])
            start, front = self.running_minimum(minima), depth.get()
            with loop(chunks, parallel=True) as chunk:
                ahead = select(chunk > 0, minima[start + maximum(chunk - 1, 0)].to(I64), NO_ONE)
                unranked[chunk] = self.join(chunk, unranked[chunk], ahead, front)
            goes_on.set(minima[start + chunks - 1] != NO_ONE)
            depth.set(front + 1)

    def running_minimum(self, minima: Buffer) -> int:
        """Goes from one half to the other and back, and gives the start of the half that holds the result."""
        source, target, reach = 0, self.chunks, 1
        while reach < self.chunks:
            with loop(self.chunks, parallel=True) as chunk:
                least, *others = (minima[source + maximum(chunk - n * reach, 0)].to(I64) for n in range(RADIX))
                for earlier in others:
                    least = select(self.passes(least, earlier), least, earlier)
                minima[target + chunk] = least
            source, target, reach = target, source, reach * RADIX
        return source

    def join(self, chunk: Scalar, unranked: Scalar, ahead: Scalar, depth: Scalar) -> Scalar:
        """Adds a chunk's part to the front, whose last member so far is `ahead`. Gives those that stay unranked."""
        left, point, follower = Var(unranked), Var(self.least(chunk, unranked)), Var(NO_ONE)

        def link(first: Scalar, second: Scalar) -> None:
            with when(second != NO_ONE):
                is_linked = (first != NO_ONE) & (self.points.level(maximum(first, 0)) == self.points.level(second))
                self.neighbours.before[second] = select(is_linked, first, NO_ONE)
                with when(is_linked):
                    self.neighbours.after[first] = second

        # The chunk's least key is its last member, and the least before that is the one before.
        with loop_while(lambda: self.passes(point.get(), ahead), trips=2):
            member = point.get()
            rest, earlier = left.get() & ~single_bit(self.bit_of[member]), self.earlier[member]
            point.set(self.least(chunk, rest & earlier))
            self.depths[member] = depth
            link(member, follower.get())
            left.set(rest)
            follower.set(member)
        link(ahead, follower.get())
        return left.get()
