"""Work on whole populations: parallel loops over individuals, and columns with an entry for each.

Everything here happens once on each island, so a rule is written as if there were one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from evofuse.builder.control import ROUNDS, THREADS, loop, when
from evofuse.builder.memory import ARGUMENT, Buffer, Combine, reduce_last_axis
from evofuse.builder.ops import I32, I64, DType, add_block, mark, type_of
from evofuse.builder.scalar import Like, Scalar, lift
from evofuse.builder.sorting import Key
from evofuse_dialects import collectives
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest

INDIVIDUALS = "individuals"  # On a loop whose iteration i makes or scores individual i.
INDIVIDUAL = "individual"  # On the op that gives the number of the individual whom its branch is about.

Reader = Callable[[Like], Scalar]


@dataclass(frozen=True, eq=False)
class Column:
    """`length` entries for each island, from `start` on in the global `name`."""

    parallel: "Parallel"
    name: str
    buffer: Buffer
    length: int
    start: Like = 0

    def __getitem__(self, index: Like) -> Scalar:
        return self.buffer[self.parallel.slot(index, self.length) + self.start]

    def __setitem__(self, index: Like, value: Like) -> None:
        self.buffer[self.parallel.slot(index, self.length) + self.start] = value

    def indices(self, count: int) -> Reader:
        """Reads entries that are known to be from 0 to below `count`."""
        return lambda place: self[place].to(I64).within(0, count - 1)


class Parallel:
    def __init__(
        self, islands: int, names: Iterator[int], is_single_island: bool = False, has_blocks: bool = False
    ) -> None:
        self.islands = islands
        self.names = names
        self.is_single_island = is_single_island  # Whether this is one island of several, and the others run elsewhere.
        self.has_blocks = has_blocks  # Whether threads are many and slow, and can share `tiles`.
        self.island = lift(0)

    def number(self, index: Like, count: int) -> Scalar:
        """An individual's number over all islands, wherever they run. Its random draws depend on this."""
        island = Buffer.named(manifest.ISLAND, I64, 1, **{ARGUMENT: None})[0] if self.is_single_island else self.island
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
        """A loop whose iterations may all run at once. It sees everything that earlier loops wrote."""
        if count * self.islands == 1:
            yield lift(0)
            return
        with self._on_each_island(count, {INDIVIDUALS: None} if of_individuals else {}) as index:
            # A constant, as with one island: the order of a sum depends on whether its length is known.
            yield lift(0) if count == 1 else index

    @contextmanager
    def _on_each_island(self, count: int, marks: dict[str, object]) -> Iterator[Scalar]:
        with (
            loop(count * self.islands, parallel=True, marks=marks) as item,
            self.on_island(item // count if self.islands > 1 else lift(0)),
        ):
            yield item % count if self.islands > 1 else item

    @contextmanager
    def each_chosen(self, flags: Column) -> Iterator[Scalar]:
        """`each` individual whose flag is set. They are taken side by side, so that no lane idles for the others."""
        chosen, counts = self.compact(flags)
        with self.each(flags.length) as place, when(place < counts[0]):
            index = chosen[place].to(I64)
            mark(self.slot(index, flags.length).ir.owner, INDIVIDUAL)
            yield index.within(0, flags.length - 1)

    def once(self) -> AbstractContextManager[Scalar]:
        return self.each(1)

    def tiles(self, count: int, threads: int) -> AbstractContextManager[Scalar]:
        """A parallel loop of which a block of threads takes each iteration, and shares the parallel loops in it."""
        return self._on_each_island(count, {THREADS: threads})

    @contextmanager
    def rounds(self, rounds: int, count: int) -> Iterator[tuple[Scalar, Scalar]]:
        """`each`, several times in a row."""
        with loop(rounds, marks={ROUNDS: None}) as number, self.each(count) as item:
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

    def scan(self, source: Column) -> Column:
        """Entry i is the sum of the elements up to and including i."""
        sums = self.column(source.buffer.dtype, source.length)
        collectives.Scan.build(source=source.buffer.memref, destination=sums.buffer.memref, lines=self.islands)
        return sums

    def compact(self, flags: Column) -> tuple[Column, Column]:
        """The indices of the flags that are set, and how many those are."""
        indices, counts = self.column(I32, flags.length), self.column(I32, 1)
        collectives.Compact.build(
            flags=flags.buffer.memref,
            destination=indices.buffer.memref,
            counts=counts.buffer.memref,
            lines=self.islands,
        )
        return indices, counts

    def argsort(self, count: int, key: Callable[[Scalar], Key], used: Column | None = None, lines: int = 1) -> Reader:
        """The index of the element in each place. Equal keys keep their order. With `used`, only that many count.

        Several `lines` of `count` elements stand one after another, and are sorted apart.
        """
        keys: list[Column] = []
        with self.each(lines * count) as i, when(True if used is None else i < used[0]):
            for part in key(i):
                keys.append(self.column(I64, lines * count))
                keys[-1][i] = part
        order = self.column(I32, lines * count)
        collectives.Argsort.build(
            keys=[Buffer.named(column.name, I64, self.islands * column.length).memref for column in keys],
            destination=order.buffer.memref,
            lengths=used and used.buffer.memref,
            lines=self.islands * lines,
        )
        return order.indices(count)

    def top_k(self, count: int, key: Callable[[Scalar], Key], wanted: int) -> Reader:
        """The first `wanted` places of `argsort`. The time grows with `wanted`."""
        found = self.column(I32, wanted)
        op = collectives.TopK.build(destination=found.buffer.memref, count=count, lines=self.islands)
        body = add_block(op, [type_of(I64)] * 2)
        island, index = (Scalar(argument, I64, weak=True) for argument in body.arguments)
        with (
            ir.InsertionPoint(body),
            self.on_island(island.within(0, self.islands - 1) if self.islands > 1 else lift(0)),
        ):
            collectives.Key.build(yielded=[part.to(I64).ir for part in key(index.within(0, count - 1))])
        return found.indices(count)
