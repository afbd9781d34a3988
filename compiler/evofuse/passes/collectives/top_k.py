"""The few least keys, found one by one. Each block finds its own few, and those then compete."""

import functools
import operator
from collections.abc import Callable

from evofuse.builder.control import loop, when
from evofuse.builder.memory import Buffer, Combine, reduce
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Scalar, lift, maximum, minimum, select
from evofuse.builder.sorting import LAST, Key
from evofuse.lowering.core.parallel import Column, Reader
from evofuse.passes.collectives.workers import Workers

BLOCK = 1024


def select_least(
    workers: Workers,
    count: int,
    width: int,
    key: Callable[[Scalar], Key],
    destination: Column,
    candidate: Reader = lift,
) -> None:
    """A key has `width` parts. A candidate of -1 is no one."""
    wanted, size = destination.length, min(count, max(BLOCK, 2 * destination.length))
    blocks = -(-count // size)
    found = workers.column(I32, blocks * wanted) if blocks > 1 else destination
    with workers.each(blocks) as block:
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
        select_least(workers, blocks * wanted, width, key, destination, lambda i: found[i].to(I64))
