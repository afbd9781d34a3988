"""Ranking survivors without comparing them again. Whoever dominates one of the best has survived too."""

from evofuse.builder.control import Var, loop, when
from evofuse.builder.memory import Combine
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Like, Scalar, lift, maximum, minimum, select
from evofuse.builder.search import bisect
from evofuse.builder.sorting import precedes
from evofuse.lowering.core.parallel import Reader
from evofuse.lowering.core.points import Points, scores_key
from evofuse.lowering.core.populations import PopulationColumns

LEAST_COUNT = 2048  # Fewer are quickly ranked again, and the shorter code compiles sooner.


def are_worth_carrying(members: PopulationColumns) -> bool:
    """Peeling is quick, and crowding needs the neighbours that it finds."""
    objectives = len(members.type.directions)
    return members.count >= LEAST_COUNT and objectives > (2 if members.parallel.has_blocks else 1)


def surviving(points: Points, rank: Reader, chosen: Reader, count: int) -> tuple[Reader, Reader]:
    """The individual and the rank of each point of the survivors, who are the best `count`, in the order `chosen`."""
    parallel = points.parallel
    new_index = parallel.tabulate(I32, points.count, lambda _: -1)
    with parallel.each(count) as i:
        new_index[chosen(i)] = i
    kept, _ = parallel.compact(parallel.tabulate(I32, points.count, lambda old: new_index[points.individual(old)] >= 0))

    def old(point: Like) -> Scalar:
        return kept[point].to(I64).within(0, points.count - 1)

    def individual(point: Like) -> Scalar:
        return new_index[points.individual(old(point))]

    individuals, ranks = parallel.column(I32, count), parallel.column(I32, count)
    with parallel.each(count) as point:
        own, place = individual(point), Var(point)

        def is_copy(other: Scalar) -> Scalar:
            return points.same(old(other), old(point))

        # Copies stand in the order of their indices. Only the last can have overtaken others, by its crowding distance.
        neighbours = maximum(point - 1, 0), minimum(point + 1, count - 1)
        with when(is_copy(neighbours[0]) | is_copy(neighbours[1])):
            last = bisect(point + 1, count, is_copy) - 1
            overtaking = bisect(0, point, lambda other: ~is_copy(other) | (individual(other) < own))
            place.set(select(point == last, overtaking, point + (individual(last) < own)))
        individuals[place.get()], ranks[point] = own, rank(old(point))
    return individuals.__getitem__, ranks.__getitem__


class CarriedRanks:
    """The points and ranks of a population, from one generation to the next.

    They are no part of the loop's state, which a resumed run may replace, and so come with the scores they hold for.
    """

    def __init__(self, members: PopulationColumns) -> None:
        parallel, count = members.parallel, members.count
        self.is_used = False
        self.is_whole = parallel.column(I32, 1)
        self.individuals, self.ranks = parallel.column(I32, count), parallel.column(I32, count)
        self.keys = [
            parallel.column(I64, count) for _ in range(members.type.constrained + len(members.type.directions))
        ]

    def put(self, members: PopulationColumns, individual: Reader, rank: Reader) -> None:
        with members.parallel.once():
            self.is_whole[0] = False
        with members.parallel.each(members.count) as i:
            self.individuals[i], self.ranks[i] = individual(i), rank(i)
            for column, part in zip(self.keys, scores_key(members, i), strict=True):
                column[i] = part
        with members.parallel.once():
            self.is_whole[0] = True

    def are_stale(self, members: PopulationColumns) -> Scalar:
        """On any island."""

        def differs(i: Like) -> Scalar:
            held, found = [column[i] for column in self.keys], scores_key(members, i)
            return precedes(held, found) | precedes(found, held)

        parallel, stale = members.parallel, Var(lift(False))
        any_differs = parallel.reduce(Combine.MAX, members.count, I32, differs)
        with loop(parallel.islands) as island, parallel.on_island(island):
            stale.set(stale.get() | (any_differs() != 0) | (self.is_whole[0] == 0))
        return stale.get()
