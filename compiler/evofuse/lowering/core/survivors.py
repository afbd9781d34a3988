"""The best of parents and children. Parents that were chosen so are still in order, and few children beat them."""

from collections.abc import Callable

from evofuse.builder.control import probe, when
from evofuse.builder.memory import Combine
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Like, Scalar, lift, minimum, select
from evofuse.builder.search import bisect
from evofuse.builder.sorting import Key, precedes
from evofuse.lowering.core.parallel import Column, Parallel

INCUMBENTS = "incumbents"  # Known of a joined population: the size of its first part.


def merged_places(parallel: Parallel, count: int, key: Callable[[Like], Key], wanted: int) -> Column:
    """The indices of the `wanted` least keys, the least first.

    If the first `wanted` keys are in order, only those that beat the last of them are sorted. If not, all are.
    """
    disorder = parallel.reduce(Combine.MAX, wanted - 1, I32, lambda i: precedes(key(lift(i) + 1), key(i)))

    def settled() -> Scalar:
        return select(disorder() == 0, wanted, 0)

    def challenges(i: Scalar) -> Scalar:
        return (disorder() != 0) | ((i >= wanted) & precedes(key(i), key(wanted - 1)))

    with probe() as anyone:
        parts = len(key(anyone))
    flags, keys = parallel.column(I32, count), [parallel.column(I64, count) for _ in range(parts)]
    with parallel.each(count) as i:
        flags[i] = challenges(i)
        for column, part in zip(keys, key(i), strict=True):  # Stored, since a bisection waits for each key in turn.
            column[i] = part
    challengers, total = parallel.compact(flags)

    def stored(i: Scalar) -> Key:
        return [column[i] for column in keys]

    def challenger_count() -> Scalar:
        return total[0].to(I64).within(0, count)

    ranked = parallel.argsort(count, lambda j: stored(challengers[j].to(I64)), total)
    places, winners = parallel.column(I32, wanted), parallel.column(I32, wanted)
    with parallel.each(wanted) as j, when(j < challenger_count()):
        own = stored(winner := challengers[ranked(j)].to(I64))
        places[j], winners[j] = j + bisect(0, settled(), lambda i: precedes(stored(i), own, tie=True)), winner

    def holder(place: Scalar) -> Scalar:
        entered = minimum(challenger_count(), wanted)
        ahead = bisect(0, entered, lambda j: places[j] < place)
        return select((ahead < entered) & (places[ahead] == place), winners[ahead], place - ahead)

    return parallel.tabulate(I32, wanted, holder)
