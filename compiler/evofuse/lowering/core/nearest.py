"""Which of some fixed points is nearest: by a k-d tree, or by trying all where they are too few for their axes."""

import functools
import math
import sys
from collections.abc import Sequence

from evofuse.builder.control import Var, check, loop, loop_while, when
from evofuse.builder.memory import Buffer, Combine
from evofuse.builder.ops import F64, I32, I64
from evofuse.builder.scalar import Scalar, clip, lift, maximum, minimum, select
from evofuse.builder.sorting import order_key
from evofuse.lowering.core.parallel import Parallel

LEAF_POINTS = 4  # At least.
FARTHEST = 2.0**16  # Times the points' largest coordinate. Much further out, all distances would round alike.
POINTS_PER_ORTHANT = 128  # A search visits about 2 ** axes leaves, and its reads cost more than those of a plain loop.


class NearestPoint:
    """The tree is complete: node n has the children 2n and 2n + 1, and copies of the last point fill up its leaves."""

    def __init__(self, name: str, count: int, axes: int) -> None:
        self.name, self.count, self.axes = name, count, axes
        self.depth = (count // LEAF_POINTS).bit_length() - 1 if count >= POINTS_PER_ORTHANT << axes else 0
        self.leaves = 1 << self.depth
        self.leaf_size = -(-count // self.leaves)

    def _tables(self) -> tuple[Buffer, Buffer, Buffer]:
        """The points' numbers, leaf after leaf, and each inner node's axis and the least value on its right."""
        return (
            Buffer.named(f"{self.name}.order", I32, self.leaves * self.leaf_size),
            Buffer.named(f"{self.name}.axis", I32, self.leaves),
            Buffer.named(f"{self.name}.split", F64, self.leaves),
        )

    def _largest(self) -> Buffer:
        return Buffer.named(f"{self.name}.largest", F64, 1)

    def _pulled_in(self, target: Sequence[Scalar]) -> list[Scalar]:
        """A target that is infinite, or far from all points, moves nearer in its own direction."""
        largest, sizes = self._largest()[0], [minimum(abs(value), sys.float_info.max) for value in target]
        shrinking = FARTHEST * largest / functools.reduce(maximum, sizes, FARTHEST * largest)
        limits = (maximum(size * shrinking, largest) for size in sizes)
        return [clip(value, -limit, limit) for value, limit in zip(target, limits, strict=True)]

    def build(self, parallel: Parallel, points: Buffer) -> None:
        self._largest()[0] = largest = parallel.reduce(Combine.MAX, len(points), F64, lambda i: abs(points[i]))()
        check(largest < math.inf, "`centroids` must be finite, but they hold {}", largest)
        if not self.depth:
            return
        order, axes, splits = self._tables()
        with parallel.each(slots := len(order)) as i:
            order[i] = minimum(i, self.count - 1)
        with loop(self.depth) as level:
            span, axis = (lift(slots) >> level).within(1, slots), level % self.axes

            def value(slot: Scalar) -> Scalar:
                return points[order[slot].to(I64) * self.axes + axis]

            places = parallel.argsort(slots, lambda i: [i // span, order_key(value(i))])
            moved = parallel.tabulate(I32, slots, lambda i: order[places(i)])
            with parallel.each(slots) as i:
                order[i] = moved[i]
            with parallel.each(self.leaves // 2) as i, when(i < (lift(1) << level)):
                axes[node := (lift(1) << level) + i] = axis
                splits[node] = value(i * span + span // 2)

    def find(self, points: Buffer, target: Sequence[Scalar]) -> Scalar:
        """Of equally near points, the first."""
        target, nearest, least = self._pulled_in(target), Var(Scalar(0, I64)), Var(Scalar(math.inf, F64))

        def try_point(number: Scalar) -> None:
            gaps = [value - points[number * self.axes + axis] for axis, value in enumerate(target)]
            distance = sum((gap * gap for gap in gaps[1:]), gaps[0] * gaps[0])
            is_nearer = distance < least.get()
            if self.depth:
                is_nearer |= (distance == least.get()) & (number < nearest.get())
            nearest.set(select(is_nearer, number, nearest.get()))
            least.set(select(is_nearer, distance, least.get()))

        if not self.depth:
            with loop(self.count) as number:
                try_point(number)
            return nearest.get()
        order, axes, splits = self._tables()

        def side(node: Scalar) -> tuple[Scalar, Scalar]:
            """The child on the target's side, and how far the other is at least."""
            axis, value = axes[node], target[0]
            for number in range(1, self.axes):
                value = select(axis == number, target[number], value)
            return 2 * node + (value >= splits[node]).to(I64), value - splits[node]

        node = Var(Scalar(1, I64))
        with loop_while(lambda: node.get() != 0, trips=self.leaves):
            with loop_while(lambda: node.get() < self.leaves, trips=self.depth):
                node.set(side(node.get())[0])
            with loop(self.leaf_size) as place:
                try_point(order[(node.get() - self.leaves) * self.leaf_size + place].to(I64))
            # Up to the lowest node whose far side is still unseen, and may hold a nearer point.
            following = Var(Scalar(0, I64))
            with loop_while(lambda: (node.get() > 1) & (following.get() == 0), trips=self.depth):
                near, gap = side(node.get() >> 1)
                following.set(select((node.get() == near) & (gap * gap <= least.get()), near ^ 1, 0))
                node.set(node.get() >> 1)
            node.set(following.get())
        return nearest.get()
