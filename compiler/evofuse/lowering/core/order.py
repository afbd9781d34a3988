"""The one order that serves every operator, and the first few in it."""

import functools
import operator
from collections.abc import Callable

from evofuse.builder.control import loop, when
from evofuse.builder.memory import Buffer, Combine, reduce
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Like, Scalar, lift, maximum, minimum, select
from evofuse.builder.sorting import LAST, Key, argsort, key_width
from evofuse.builder.summation import BLOCK
from evofuse.lowering.core.parallel import Parallel, Reader
from evofuse.lowering.core.populations import PopulationColumns
from evofuse.lowering.operators.pareto import fronts_of
from evofuse.lowering.operators.survivors import INCUMBENTS, merged_places

Order = Callable[[Like], Key]

FEW = 16  # Up to this many are found one by one, which is cheaper than sorting.


def order_of(members: PopulationColumns) -> Order:
    """Less is better. Among equal keys, the lower index is."""
    return fronts_of(members).key if len(members.type.directions) > 1 else members.key


def first_places(grid: Parallel, count: int, key: Order, wanted: int) -> Reader:
    """The indices of the `wanted` least keys, the least first."""
    return argsort(grid, count, key) if wanted > FEW else _few(grid, count, key, wanted, lift)


def _few(grid: Parallel, count: int, key: Order, wanted: int, candidate: Reader) -> Reader:
    """Each block finds its own few, and those then compete. A candidate of -1 is no one."""
    size, blocks, width = min(count, BLOCK), -(-count // BLOCK), key_width(key)
    found = grid.column(I32, blocks * wanted)
    with grid.each(blocks) as block:
        keys, places = [Buffer.local(I64, size) for _ in range(width)], Buffer.local(I32, size)
        with loop(size, parallel=True) as j:
            index = candidate(minimum(block * size + j, count - 1))
            present = (block * size + j < count) & (index >= 0)
            for column, part in zip(keys, key(maximum(index, 0)), strict=True):
                column[j] = select(present, part, LAST)
            places[j] = select(present, j, size)
        with loop(wanted) as rank:
            least: list[Scalar] = []

            def tied(j: Scalar) -> Scalar:
                return functools.reduce(
                    operator.and_, (a[j] == b for a, b in zip(keys, least, strict=False)), lift(True)
                )

            for column in keys:
                least.append(reduce(Combine.MIN, size, I64, lambda j: select(tied(j), column[j], LAST)))
            place = reduce(Combine.MIN, size, I32, lambda j: select(tied(j), places[j], size))
            found[block * wanted + rank] = select(
                place < size, candidate(minimum(block * size + place.to(I64), count - 1)), -1
            )
            with when((place < size) & (wanted > 1)):
                places[place] = size
                for column in keys:
                    column[place] = LAST
    if blocks > 1:
        return _few(grid, blocks * wanted, key, wanted, lambda i: found[i].to(I64))
    return lambda rank: found[rank].to(I64).within(0, 2**31 - 1)


def ranking(members: PopulationColumns, wanted: int) -> Reader:
    """The indices of the best `wanted`, the best first."""
    if (whole := members.recall(("ranking", members.count))) is not None:
        return whole
    wanted = members.count if wanted > FEW else wanted
    return members.derive(
        ("ranking", wanted), lambda: first_places(members.grid, members.count, order_of(members), wanted)
    )


def best(members: PopulationColumns, count: int) -> PopulationColumns:
    """The best first."""
    if FEW < count <= (members.recall(INCUMBENTS) or 0) and len(members.type.directions) == 1:
        chosen = members.at(merged_places(members.grid, members.count, order_of(members), count))
    else:
        chosen = members.take(count, ranking(members, count))
    if len(members.type.directions) == 1:  # Crowding, in contrast, depends on who else is there.
        chosen.derive(("ranking", count), lambda: lift)
    return chosen
