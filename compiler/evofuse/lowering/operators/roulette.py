"""Picking individuals by weight. Weights are whole numbers, so their sums are exact in any order."""

import math
from collections.abc import Callable

from evofuse.builder.control import check
from evofuse.builder.memory import Combine
from evofuse.builder.ops import F64, I32, I64
from evofuse.builder.random import Draws, below
from evofuse.builder.scalar import Like, Scalar, is_nan, lift, maximum, minimum, select
from evofuse.builder.search import bisect
from evofuse.lowering.core.order import ranking
from evofuse.lowering.core.parallel import Parallel, Reader
from evofuse.lowering.core.populations import PopulationColumns
from evofuse_dialects.ga.selection import WINDOW_ADVICE
from evofuse_runtime.abi.manifest import VIOLATION

TOTAL_BITS = 62


def anyone(draws: Draws, count: int, barred: Scalar) -> Scalar:
    """An index other than `barred`, with equal chance."""
    index = below(draws.words(), count - (barred < count))
    return index + (index >= barred)


class Wheel:
    """Each individual owns an arc. `share(i)` is from 0 to 1, and is 1 for someone."""

    def __init__(self, parallel: Parallel, count: int, share: Callable[[Scalar], Scalar]) -> None:
        self.count = count
        self.arcs = parallel.tabulate(
            I64, count, lambda i: (share(i) * 2.0 ** (TOTAL_BITS - count.bit_length())).to(I64)
        )
        self.ends = parallel.scan(self.arcs).__getitem__

    def total(self) -> Scalar:
        return self.ends(self.count - 1).within(0, 2**TOTAL_BITS)

    def owner(self, point: Scalar) -> Scalar:
        return bisect(0, self.count - 1, lambda i: self.ends(i) <= point)

    def spin(self, draws: Draws, barred: Scalar) -> Scalar:
        """One pick from the wheel with the arc of `barred` cut out."""
        if barred.constant == self.count:
            return self.owner(below(draws.words(), self.total()))
        outsider = minimum(barred, self.count - 1)
        cut = select(barred < self.count, self.arcs[outsider], 0)
        rest = (self.total() - cut).within(0, 2**TOTAL_BITS)
        point = below(draws.words(), rest)
        winner = self.owner(select(point >= self.ends(outsider) - cut, point + cut, point))
        return select(rest > 0, winner, anyone(draws, self.count, barred))


def _over_largest(parallel: Parallel, count: int, weight: Reader) -> Callable[[Scalar], Scalar]:
    """Each weight over the largest, which may be 0 or infinite. A negative one counts only if it is the largest."""
    weights = parallel.tabulate(F64, count, weight)
    largest = parallel.reduce(Combine.MAX, count, F64, weights.__getitem__)
    return lambda i: select(weights[i] == largest(), 1.0, select(weights[i] > 0, weights[i] / largest(), 0.0))


def _fitness_weights(members: PopulationColumns, window: bool) -> Reader:
    """Negative for those that are picked only if there is no one else."""
    parallel, count = members.parallel, members.count

    def counts(i: Like) -> Scalar:
        return (members.cost(i) < math.inf) & (members.read(VIOLATION, i) == 0)

    if window:
        worst = parallel.reduce(Combine.MAX, count, F64, lambda i: select(counts(i), members.cost(i), -math.inf))
    if members.type.constrained:
        anyone_counts = parallel.reduce(Combine.MAX, count, I32, counts)

    def weight(i: Like) -> Scalar:
        cost, violation = members.cost(i), members.read(VIOLATION, i)
        if window:
            scale = select(worst() > 1, 0.5, 1.0)  # So that the distance cannot overflow.
            own = select(cost == worst(), 0.0, scale * worst() - scale * cost)
        else:
            own, message = -cost, "selection in proportion to fitness needs no fitness below 0, but one is {}"
            check(~(own < 0) | (violation != 0), message, own, WINDOW_ADVICE)
        own = select(counts(i), own, -1.0)
        if members.type.constrained:
            own = select(anyone_counts() != 0, own, 1 / violation)
        return select(is_nan(cost), -2.0, own)

    return weight


def fitness_wheel(members: PopulationColumns, window: bool) -> Wheel:
    """While no one is feasible, the weight is one over the violation."""
    parallel, count = members.parallel, members.count
    return members.derive(
        ("fitness wheel", window),
        lambda: Wheel(parallel, count, _over_largest(parallel, count, _fitness_weights(members, window))),
    )


def rank_wheel(members: PopulationColumns, pressure: Scalar) -> Wheel:
    parallel, count = members.parallel, members.count

    def build() -> Wheel:
        ranked, places = ranking(members, count), parallel.column(I32, count)
        with parallel.each(count) as place:
            places[ranked(place)] = place
        step = (1 - 1 / pressure) / max(count - 1, 1)
        return Wheel(parallel, count, lambda i: maximum(lift(1.0) - places[i].to(F64) * step, 0.0))

    return members.derive(("rank wheel", pressure.constant if pressure.is_constant else pressure.value), build)
