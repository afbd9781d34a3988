"""The best of parents and children. Parents that were chosen so are still in order, and few children beat them."""

from collections.abc import Callable

from evofuse.builder.control import probe, when
from evofuse.builder.memory import Combine
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Like, Scalar, lift, minimum, select
from evofuse.builder.search import bisect
from evofuse.builder.sorting import Key, precedes
from evofuse.lowering.core.parallel import Column
from evofuse.lowering.core.populations import PopulationColumns

INCUMBENTS = "incumbents"  # Known of a joined population: its first part.
USUALLY_SORTED = "usually sorted"  # Known of a population that the generation before chose as its best.


def disorder_of(members: PopulationColumns, count: int) -> Callable[[], Scalar]:
    """Reads 0 if the first `count` are in order by their one objective."""
    first = members.recall(INCUMBENTS)
    if first and count == first.count and first.type.resized(members.count) == members.type:
        members = first

    def is_out_of_order(i: Like) -> Scalar:
        return precedes(members.key(lift(i) + 1), members.key(i))

    return members.derive(
        ("disorder", count), lambda: members.parallel.reduce(Combine.MAX, count - 1, I32, is_out_of_order)
    )


def merged_places(members: PopulationColumns, wanted: int) -> Column:
    """The indices of the best `wanted` by one objective, the best first.

    If the first `wanted` are in order, only those that beat the last of them are sorted. If not, all are.
    """
    parallel, count, key = members.parallel, members.count, members.key
    disorder = disorder_of(members, wanted)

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
