"""The one order that serves every operator, and the first few in it."""

from collections.abc import Callable

from evofuse.builder.scalar import Like, lift
from evofuse.builder.sorting import Key
from evofuse.lowering.core.parallel import Parallel, Reader
from evofuse.lowering.core.pareto import fronts_of, note_survivors
from evofuse.lowering.core.populations import PopulationColumns
from evofuse.lowering.core.survivors import INCUMBENTS, merged_places

Order = Callable[[Like], Key]

FEW = 16  # Up to this many are found one by one, which is cheaper than sorting unless they are over a quarter.


def order_of(members: PopulationColumns) -> Order:
    """Less is better. Among equal keys, the lower index is."""
    return fronts_of(members).key if len(members.type.directions) > 1 else members.key


def _are_few(wanted: int, count: int) -> bool:
    return wanted == 1 or wanted <= min(FEW, count // 4)


def first_places(parallel: Parallel, count: int, key: Order, wanted: int) -> Reader:
    """The indices of the `wanted` least keys, the least first."""
    return parallel.top_k(count, key, wanted) if _are_few(wanted, count) else parallel.argsort(count, key)


def last_places(parallel: Parallel, count: int, key: Order, wanted: int) -> Reader:
    """The indices of the `wanted` greatest keys, from the very end of the order."""
    from_end = first_places(parallel, count, lambda i: [~part for part in key(count - 1 - lift(i))], wanted)
    return lambda place: count - 1 - from_end(place)


def ranking(members: PopulationColumns, wanted: int) -> Reader:
    """The indices of the best `wanted`, the best first."""
    if (whole := members.recall(("ranking", members.count))) is not None:
        return whole
    wanted = wanted if _are_few(wanted, members.count) else members.count
    return members.derive(
        ("ranking", wanted), lambda: first_places(members.parallel, members.count, order_of(members), wanted)
    )


def best(members: PopulationColumns, count: int) -> PopulationColumns:
    """The best first."""
    incumbents = members.recall(INCUMBENTS)
    if incumbents and FEW < count <= incumbents.count and len(members.type.directions) == 1:
        chosen = members.at(merged_places(members, count))
    else:
        chosen = members.take(count, ranking(members, count))
    if len(members.type.directions) == 1:  # Crowding, in contrast, depends on who else is there.
        chosen.derive(("ranking", count), lambda: lift)
    else:
        note_survivors(chosen, members, chosen.origins[members])
    return chosen
