"""The scores of a population with several objectives, in the orders that ranking needs."""

import functools
import operator
from collections.abc import Callable

from evofuse.builder.control import Var, loop, when
from evofuse.builder.memory import Combine, reduce
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Like, Scalar, lift, maximum, minimum
from evofuse.builder.search import bisect
from evofuse.builder.sorting import Key, precedes, ranking_key
from evofuse.lowering.core.parallel import Reader
from evofuse.lowering.core.populations import PopulationColumns
from evofuse_runtime.abi.manifest import VIOLATION

SORTED_PARTS = 4  # The code of a sort grows with its key, so any further parts only break ties.
FEW = 1024  # Among so few points, comparing all pairs is quicker than more sorting.


def scores_key(members: PopulationColumns, i: Like) -> Key:
    costs = [members.cost(i, number) for number in range(len(members.type.directions))]
    return ranking_key(costs, members.read(VIOLATION, i) if members.type.constrained else None)


class Points:
    """The individuals, sorted by violation and then objective by objective. A `point` is a place in that order.

    NaN in one objective makes all of an individual's keys the last.
    """

    def __init__(self, members: PopulationColumns, order: Reader | None = None) -> None:
        """Give the `order` if it is known."""
        self.parallel, self.count, self.objectives = members.parallel, members.count, len(members.type.directions)
        self.constrained = members.type.constrained
        self.has_many_objectives = self.objectives > (2 if self.parallel.has_blocks else 3)  # Too many for a sweep.
        sorted_parts = self.constrained + 1 if self.has_many_objectives and self.count <= FEW else SORTED_PARTS
        self.individual = order or self.parallel.argsort(self.count, lambda i: scores_key(members, i)[:sorted_parts])
        self.parts = self.constrained + self.objectives
        self.keys = self.parallel.column(I64, self.parts * self.count)
        with self.parallel.each(self.count) as point:
            for number, part in enumerate(scores_key(members, self.individual(point))):
                self.keys[number * self.count + point] = part
        if self.parts > sorted_parts and not order:
            self._break_ties(sorted_parts)

    def _break_ties(self, sorted_parts: int) -> None:
        """Each point counts those before it, among the few that the sort could not tell from it."""
        parallel, count, rough = self.parallel, self.count, self.keys
        self.keys, individuals = parallel.column(I64, self.parts * count), parallel.column(I32, count)

        def head(point: Scalar) -> Key:
            return [rough[number * count + point] for number in range(sorted_parts)]

        def tail(point: Scalar) -> Key:
            return [rough[number * count + point] for number in range(sorted_parts, self.parts)]

        with parallel.each(count) as point:
            own, place = head(point), Var(point)
            follows = (point == 0) | precedes(head(maximum(point - 1, 0)), own)
            leads = (point == count - 1) | precedes(own, head(minimum(point + 1, count - 1)))
            with when(~(follows & leads)):
                first = bisect(0, point, lambda other: precedes(head(other), own))
                end = bisect(point + 1, count, lambda other: precedes(head(other), own, tie=True))
                rest = tail(point)
                ahead = reduce(
                    Combine.SUM, end - first, I64, lambda i: precedes(tail(first + i), rest, first + i < point)
                )
                place.set(first + ahead)
            individuals[place.get()] = self.individual(point)
            with loop(self.parts) as number:
                self.keys[number * count + place.get()] = rough[number * count + point]
        self.individual = individuals.indices(count)

    def level(self, point: Like) -> Scalar:
        """The violation. Anyone with less dominates."""
        return self.keys[point] if self.constrained else lift(0)

    def cost(self, number: Like, point: Like) -> Scalar:
        return self.keys[(lift(number) + self.constrained) * self.count + point]

    def everywhere(self, relation: Callable[[Scalar, Scalar], Scalar], a: Like, b: Like, start: int = 0) -> Scalar:
        """Whether the relation holds in each objective from `start` on."""
        holds = (relation(self.cost(number, a), self.cost(number, b)) for number in range(start, self.objectives))
        return functools.reduce(operator.and_, holds, lift(True))

    def same(self, a: Like, b: Like) -> Scalar:
        """Whether two points are copies, with all scores equal."""
        return (self.level(a) == self.level(b)) & self.everywhere(operator.eq, a, b)

    @functools.cached_property
    def along(self) -> Callable[[Like, Like], Scalar]:
        """The point in each place of each objective's own order.

        With many objectives, less violation comes first. That changes no order within a front.
        """
        count, by_level = self.count, self.constrained and self.has_many_objectives

        def key(i: Scalar) -> Key:
            return [*([self.level(i % count)] if by_level else []), self.keys[self.constrained * count + i]]

        order = self.parallel.argsort(count, key, lines=self.objectives)
        return lambda number, place: order(lift(number) * count + place)
