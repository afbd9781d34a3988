"""Work on whole populations: parallel loops over individuals, and columns with an entry for each.

Everything here happens once on each island, so a rule is written as if there were one.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from evofuse.builder.control import Var, loop
from evofuse.builder.memory import ARGUMENT, Buffer, Combine, reduce_last_axis
from evofuse.builder.ops import I64, DType
from evofuse.builder.scalar import Like, Scalar, lift, minimum
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest

ROUNDS = "rounds"  # On a loop whose body is one parallel loop.
INDIVIDUALS = "individuals"  # On a loop whose pass i makes or scores individual i.

# This fixes the order of running sums, so it is the same on every target.
SCAN_BLOCK = 256

Reader = Callable[[Like], Scalar]


@dataclass(frozen=True, eq=False)
class Column:
    """`length` entries for each island, from `start` on in the global `name`."""

    grid: "Parallel"
    name: str
    buffer: Buffer
    length: int
    start: Like = 0

    def __getitem__(self, index: Like) -> Scalar:
        return self.buffer[self.grid.slot(index, self.length) + self.start]

    def __setitem__(self, index: Like, value: Like) -> None:
        self.buffer[self.grid.slot(index, self.length) + self.start] = value


class Parallel:
    def __init__(self, islands: int, grain: int, names: "itertools.count[int]", alone: bool = False) -> None:
        self.islands = islands
        self.grain = grain  # How many elements are worth giving to one thread of this target.
        self.names = names
        self.alone = alone  # Whether this is one island of several, and the others run elsewhere.
        self.island = lift(0)

    def number(self, index: Like, count: int) -> Scalar:
        """An individual's number over all islands, wherever they run. Its random draws depend on this."""
        island = Buffer.named(manifest.ISLAND, I64, 1, **{ARGUMENT: None})[0] if self.alone else self.island
        return island * count + index

    def slot(self, index: Like, count: int) -> Scalar:
        """An individual's place in memory that holds `count` for each island here."""
        return self.island * count + index

    def column(self, dtype: DType, length: int) -> Column:
        name = f"column.{next(self.names)}"
        return Column(self, name, Buffer.named(name, dtype, self.islands * length), length)

    @contextmanager
    def on_island(self, island: Scalar) -> Iterator[None]:
        outer, self.island = self.island, island
        yield
        self.island = outer

    @contextmanager
    def each(self, count: int, of_individuals: bool = False) -> Iterator[Scalar]:
        """A loop whose passes may all run at once. It sees everything that earlier loops wrote."""
        if count * self.islands == 1:
            yield lift(0)
            return
        with (
            loop(count * self.islands, parallel=True) as item,
            self.on_island(item // count if self.islands > 1 else lift(0)),
        ):
            if of_individuals:
                item.ir.owner.owner.attributes[INDIVIDUALS] = ir.UnitAttr.get()
            # A constant, as with one island: the order of a sum depends on whether its length is known.
            yield lift(0) if count == 1 else item % count if self.islands > 1 else item

    def once(self) -> AbstractContextManager[Scalar]:
        return self.each(1)

    @contextmanager
    def rounds(self, rounds: int, count: int) -> Iterator[tuple[Scalar, Scalar]]:
        """`each`, several times in a row."""
        with loop(rounds) as number:
            number.ir.owner.owner.attributes[ROUNDS] = ir.UnitAttr.get()
            with self.each(count) as item:
                yield number, item

    def tabulate(self, dtype: DType, count: int, element: Callable[[Scalar], Like]) -> Column:
        column = self.column(dtype, count)
        with self.each(count) as i:
            column[i] = element(i)
        return column

    def reduce(self, combine: Combine, count: int, dtype: DType, element: Reader) -> Callable[[], Scalar]:
        total = self.column(dtype, 1)

        def of_island(index: Sequence[Scalar]) -> Scalar:
            with self.on_island(index[0] if self.islands > 1 else lift(0)):
                return element(index[-1])

        reduce_last_axis(combine, [self.islands, count] if self.islands > 1 else [count], total.buffer, of_island)
        return lambda: total[0]

    def scan(self, count: int, dtype: DType, element: Reader) -> Reader:
        """Entry i is the sum of the elements up to and including i. It never falls if no element is negative."""
        blocks = -(-count // SCAN_BLOCK)
        within = self.column(dtype, count)
        with self.each(blocks) as block:
            first, total = block * SCAN_BLOCK, Var(Scalar(0, dtype))
            with loop(minimum(count - first, SCAN_BLOCK)) as j:
                total.set(total.get() + element(first + j))
                within[first + j] = total.get()
        if blocks == 1:
            return within.__getitem__
        before = self.column(dtype, blocks)
        with self.once():
            total = Var(Scalar(0, dtype))
            with loop(blocks) as block:
                before[block] = total.get()
                total.set(total.get() + within[minimum((block + 1) * SCAN_BLOCK, count) - 1])
        return lambda i: before[lift(i).to(I64) >> SCAN_BLOCK.bit_length() - 1] + within[i]
