"""Pareto ranks. Up to three objectives take one sweep in lexicographic order, where no one dominates an earlier one."""

from typing import Protocol

from evofuse.builder.control import Var, loop, loop_while, when
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Scalar, maximum, select
from evofuse.builder.search import bisect
from evofuse.lowering.core import wavefront
from evofuse.lowering.core.many_objectives import ranks_by_blocks
from evofuse.lowering.core.neighbours import NO_ONE
from evofuse.lowering.core.parallel import Column, Reader
from evofuse.lowering.core.points import Points


class SweptFronts(Protocol):
    """The points that the sweep has passed, front by front."""

    def first_open(self, point: Scalar, first: Scalar, end: Scalar) -> Scalar:
        """The first of these fronts in which no one is as good as the point in every objective, or else `end`."""

    def add(self, point: Scalar, front: Scalar, is_new: Scalar) -> None: ...


class Tails:
    """With two objectives, a front's latest point is its best in the last, and so speaks for all of it."""

    def __init__(self, points: Points) -> None:
        self.points, self.tails = points, points.parallel.column(I64, points.count)

    def first_open(self, point: Scalar, first: Scalar, end: Scalar) -> Scalar:
        cost = self.points.cost(self.points.objectives - 1, point)
        return bisect(first, end, lambda front: self.tails[front] <= cost)

    def add(self, point: Scalar, front: Scalar, is_new: Scalar) -> None:
        self.tails[front] = self.points.cost(self.points.objectives - 1, point)


class Trees:
    """With three objectives, a front is a priority search tree (McCreight, 1985), which has one node for each point.

    A node's two branches halve a range of places in the second objective. It holds that range's best in the third.
    """

    def __init__(self, points: Points) -> None:
        parallel, count, along = points.parallel, points.count, points.along
        self.depth = count.bit_length()
        self.roots, self.branches = parallel.column(I32, count), parallel.column(I32, 2 * count)
        self.places = parallel.column(I32, 2 * count)
        self.held = parallel.column(I32, 2 * count)
        # Ties keep the order of the sweep, so an earlier point is as good exactly if its place is less.
        with parallel.each(count) as place:
            for side in range(2):
                self.places[2 * along(side + 1, place) + side] = place
                self.branches[2 * place + side] = NO_ONE

    @staticmethod
    def _pair(column: Column, index: Scalar) -> tuple[Scalar, Scalar]:
        return column[2 * index].to(I64), column[2 * index + 1].to(I64)

    def _covers(self, front: Scalar, y: Scalar, z: Scalar) -> Scalar:
        node, bit, covered = Var(self.roots[front].to(I64)), Var(self.depth - 1), Var(False)
        with loop_while(lambda: node.get() != NO_ONE, trips=self.depth // 2 + 1):
            held_y, held_z = self._pair(self.held, node.get())
            left, right = self._pair(self.branches, node.get())
            turns_right = (y >> maximum(bit.get(), 0)) & 1 == 1
            on_left = turns_right & (left != NO_ONE) & (self.held[2 * maximum(left, 0) + 1] < z)
            covered.set((held_z < z) & ((held_y < y) | on_left))
            node.set(select(covered.get() | (held_z > z), NO_ONE, select(turns_right, right, left)))
            bit.set(bit.get() - 1)
        return covered.get()

    def first_open(self, point: Scalar, first: Scalar, end: Scalar) -> Scalar:
        y, z = self._pair(self.places, point)
        return bisect(first, end, lambda front: self._covers(front, y, z))

    def add(self, point: Scalar, front: Scalar, is_new: Scalar) -> None:
        with when(is_new):
            self.roots[front] = point
        y, z = map(Var, self._pair(self.places, point))
        node, bit = Var(select(is_new, NO_ONE, self.roots[front].to(I64))), Var(self.depth - 1)
        with loop_while(lambda: node.get() != NO_ONE, trips=self.depth // 2 + 1):
            here = node.get()
            held = self._pair(self.held, here)
            displaces = z.get() < held[1]
            for side, (sinking, staying) in enumerate(zip((y, z), held, strict=True)):
                self.held[2 * here + side] = select(displaces, sinking.get(), staying)
                sinking.set(select(displaces, staying, sinking.get()))
            branch = 2 * here + ((y.get() >> bit.get()) & 1)
            node.set(self.branches[branch])
            self.branches[branch] = select(node.get() == NO_ONE, point, node.get())
            bit.set(bit.get() - 1)
        self.held[2 * point], self.held[2 * point + 1] = y.get(), z.get()


def pareto_ranks(points: Points) -> Reader:
    """The front of each point, from 0."""
    if points.has_many_objectives:
        return ranks_by_blocks(points)
    parallel, count = points.parallel, points.count
    if points.objectives == 1:
        steps = parallel.scan(parallel.tabulate(I32, count, lambda point: ~points.same(point, maximum(point - 1, 0))))
        return steps.indices(count)
    if points.objectives == 2 and count >= wavefront.LEAST_COUNT:
        return wavefront.ranks_by_wavefront(points)
    swept: SweptFronts = (Tails if points.objectives == 2 else Trees)(points)
    ranks = parallel.column(I32, count)
    with parallel.once():
        first, end, front = (Var(0, (0, count)) for _ in range(3))
        with loop(count) as point:
            previous = maximum(point - 1, 0)
            same_level = points.level(point) == points.level(previous)
            first.set(select(same_level, first.get(), end.get()))
            repeats = points.same(point, previous)
            front.set(select(repeats, front.get(), swept.first_open(point, first.get(), end.get())))
            swept.add(point, front.get(), front.get() == end.get())
            end.set(maximum(end.get(), front.get() + 1))
            ranks[point] = front.get()
    return ranks.indices(count)
