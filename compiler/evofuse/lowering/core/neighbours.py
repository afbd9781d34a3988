"""Who stands next to whom within a Pareto front, along each objective, and the crowding distance that follows."""

import math

from evofuse.builder.control import Var, loop, when
from evofuse.builder.ops import F64, I32, I64
from evofuse.builder.scalar import Like, Scalar, lift, maximum, minimum, select
from evofuse.builder.sorting import from_key
from evofuse.lowering.core.parallel import Reader
from evofuse.lowering.core.points import Points

NO_ONE = -1


class Neighbours:
    """Each chain lists every front in the order of one objective. `firsts` and `lasts` are by rank."""

    def __init__(self, points: Points, chains: int) -> None:
        self.points, self.chains = points, chains
        self.before, self.after, self.firsts, self.lasts = (
            points.parallel.column(I32, chains * points.count) for _ in range(4)
        )

    def note_ends(self, point: Scalar, rank: Scalar, start: Like = 0) -> None:
        """Enters a point as its front's first or last, if it has no neighbour on that side in the chain at `start`."""
        for side, ends in ((self.before, self.firsts), (self.after, self.lasts)):
            with when(side[start + point] == NO_ONE):
                ends[start + rank] = point

    def crowding(self, point: Scalar, rank: Scalar) -> Scalar:
        """The sum, over the objectives, of the gap between a point's neighbours, over the front's extent."""
        points, total = self.points, Var(0.0)
        with loop(points.objectives) as number:
            start = number * points.count if self.chains > 1 else lift(0)
            first, last = (column[start + rank].to(I64) for column in (self.firsts, self.lasts))
            at_end = (point == first) | (point == last)
            left, right = (select(at_end, point, side[start + point].to(I64)) for side in (self.before, self.after))
            gap, extent = (
                _apart(*(points.cost(number, end) for end in ends)) for ends in ((left, right), (first, last))
            )
            share = select(at_end, math.inf, select(gap == extent, 1.0, gap / extent))
            total.set(total.get() + select((extent > 0) | (first == last), share, 0.0))
        return total.get()


def neighbours_in_fronts(points: Points, rank: Reader) -> Neighbours:
    # Along a front of two objectives, the second falls as the first rises, so they have the same neighbours.
    neighbours = Neighbours(points, points.objectives if points.objectives > 2 else 1)
    (_link_by_sorting if points.parallel.has_blocks else _link_in_turn)(neighbours, rank)
    return neighbours


def _link_in_turn(neighbours: Neighbours, rank: Reader) -> None:
    points, chains, count = neighbours.points, neighbours.chains, neighbours.points.count
    along = points.along if chains > 1 else lambda _, place: lift(place)
    with points.parallel.each(chains * count) as i:
        neighbours.lasts[i] = NO_ONE
    with points.parallel.each(chains) as chain, loop(count) as place:
        point, start = along(chain, place), chain * count
        front = start + rank(point)
        last = neighbours.before[start + point] = neighbours.lasts[front]
        # A front's first writes to its own entry, which any follower then replaces.
        neighbours.after[start + select(last == NO_ONE, point, last.to(I64))] = neighbours.lasts[front] = point
        neighbours.firsts[front] = select(last == NO_ONE, point, neighbours.firsts[front])


def _link_by_sorting(neighbours: Neighbours, rank: Reader) -> None:
    points, chains, count = neighbours.points, neighbours.chains, neighbours.points.count
    order = points.parallel.argsort(
        count, lambda i: [rank(i % count), points.cost(i // count, i % count)], lines=chains
    )
    with points.parallel.each(chains * count) as i:
        point, start = order(i), i // count * count
        places = maximum(i - 1, start), minimum(i + 1, start + count - 1)
        for side, place in zip((neighbours.before, neighbours.after), places, strict=True):
            other = order(place)
            side[start + point] = select((place != i) & (rank(other) == rank(point)), other, NO_ONE)
        neighbours.note_ends(point, rank(point), start)


def _apart(a: Scalar, b: Scalar) -> Scalar:
    """Half the distance between the numbers that two keys stand for, which cannot overflow."""
    x, y = (from_key(key, F64) for key in (a, b))
    return select(a == b, 0.0, abs(0.5 * x - 0.5 * y))
