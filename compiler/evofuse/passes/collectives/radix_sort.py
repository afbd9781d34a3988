"""A stable sort by digits, from the least significant. Each block of a line counts its digits, and then scatters.

The leading digits alone leave most lines all but sorted, so that each element can find its place among its neighbours.
The other digits get their passes only where that is not so.
"""

from collections.abc import Sequence

from evofuse.builder.control import Var, loop, when
from evofuse.builder.folding import limits
from evofuse.builder.memory import Buffer, Combine, reduce
from evofuse.builder.ops import I32, I64, U64
from evofuse.builder.scalar import Scalar, lift, maximum, minimum, select
from evofuse.builder.sorting import LAST, narrow_key
from evofuse.lowering.core.parallel import Column
from evofuse.passes.collectives.workers import Workers

DIGIT_BITS = 9
DIGITS = 1 << DIGIT_BITS
BLOCK = 32 * DIGITS  # So that a block writes whole cache lines.
LEADING = 4  # These digits tell apart millions of floats of one exponent.
NEAR = 6  # Where fewer than this many share their leading digits on each side of a descent, neighbours settle it.
REACH = 2 * NEAR - 2  # The furthest apart that two of those can be.


def sort(workers: Workers, source: Column, destination: Column) -> None:
    _Sorter(workers, source).sort([source], destination)


def argsort(workers: Workers, keys: Column, destination: Column) -> None:
    _Sorter(workers, keys).sort([keys, workers.tabulate(I32, keys.length, lift)], destination)


class _Sorter:
    """The digits are those of each key's distance from the least."""

    def __init__(self, workers: Workers, numbers: Column) -> None:
        self.workers, self.count, self.blocks = workers, numbers.length, -(-numbers.length // BLOCK)
        self.counts, self.totals = workers.column(I32, self.blocks * DIGITS), workers.column(I32, DIGITS)
        self.least, self.shift = workers.column(I64, 1), workers.column(I64, 1)
        self.trailing_bits = workers.column(I64, 1)
        lows, highs = workers.column(I64, self.blocks), workers.column(I64, self.blocks)
        with workers.each(self.blocks) as block:
            for combine, column in ((Combine.MIN, lows), (Combine.MAX, highs)):
                extent = self._extent(block)
                column[block] = reduce(combine, extent, I64, lambda j: narrow_key(numbers[block * BLOCK + j]))
        with workers.once():
            self.least[0] = least = reduce(Combine.MIN, self.blocks, I64, lows.__getitem__)
            span = (reduce(Combine.MAX, self.blocks, I64, highs.__getitem__) - least).to(U64)
            self.trailing_bits[0] = maximum(
                reduce(Combine.SUM, 64, I64, lambda bit: span >> bit != 0) - LEADING * DIGIT_BITS, 0
            )

    def sort(self, columns: Sequence[Column], destination: Column) -> None:
        """Sorts by the first of the columns, and leaves the last in the destination."""
        workers = self.workers
        ours, theirs = ([workers.column(column.buffer.dtype, self.count) for column in columns] for _ in range(2))
        for digit in range(LEADING):
            with workers.once():
                self.shift[0] = self.trailing_bits[0] + digit * DIGIT_BITS
            self._scatter(columns, ours)
            columns, ours, theirs = ours, theirs, ours
        keys = workers.column(I64, self.count + 2 * REACH)
        self._pad_keys(columns[0], keys)
        crowded = workers.column(I32, self.blocks)
        with workers.each(self.blocks) as block:
            extent = self._extent(block)
            crowded[block] = reduce(Combine.MAX, extent, I32, lambda j: self._is_crowded(keys, block * BLOCK + j))
        with when(reduce(Combine.MAX, len(crowded.buffer), I32, crowded.buffer.__getitem__) != 0):  # In any line.
            for shift in range(0, 64, 2 * DIGIT_BITS):
                for offset, source, target in ((0, columns, ours), (DIGIT_BITS, ours, columns)):
                    with workers.once():
                        self.shift[0] = shift + offset
                    self._scatter(source, target)
            self._pad_keys(columns[0], keys)
        with workers.elements(self.count) as i:
            own, place = keys[i + REACH], i
            for distance in range(1, REACH + 1):
                place += (keys[i + REACH + distance] < own).to(I64) - (keys[i + REACH - distance] > own)
            destination[place] = columns[-1][i]

    def _pad_keys(self, numbers: Column, keys: Column) -> None:
        with self.workers.each(keys.length) as i:
            keys[i] = select(i < REACH, limits(I64)[0], LAST)
            with when((i >= REACH) & (i - REACH < self.workers.length(self.count))):
                keys[i] = narrow_key(numbers[i - REACH])

    def _is_crowded(self, keys: Column, i: Scalar) -> Scalar:
        """Whether the key after i is less, among many with the same leading digits."""
        own, before, after = (self._above(keys[i + REACH + step], self.trailing_bits) for step in (0, -NEAR, NEAR))
        return (keys[i + REACH + 1] < keys[i + REACH]) & ((own == before) | (own == after))

    def _above(self, key: Scalar, shift: Column) -> Scalar:
        return (key.to(I64) - self.least[0]).to(U64) >> shift[0]

    def _extent(self, block: Scalar) -> Scalar:
        return maximum(minimum(self.workers.length(self.count) - block * BLOCK, BLOCK), 0)

    def _digits(self, numbers: Column, block: Scalar) -> Buffer:
        def digit(j: Scalar) -> Scalar:
            return self._above(narrow_key(numbers[block * BLOCK + j]), self.shift).to(I32) & DIGITS - 1

        return Buffer.local(I32, BLOCK).fill(digit, self._extent(block))

    def _scatter(self, sources: Sequence[Column], targets: Sequence[Column]) -> None:
        """Moves the elements into the order of one digit of the first source, that at `shift`."""
        workers, counts, totals = self.workers, self.counts, self.totals
        with workers.each(self.blocks) as block:
            digits = self._digits(sources[0], block)
            with loop(DIGITS, parallel=True) as digit:
                counts[block * DIGITS + digit] = 0
            with loop(self._extent(block)) as j:
                counts[block * DIGITS + digits[j]] += 1
        with workers.each(DIGITS) as digit:
            total = Var(Scalar(0, I32))
            with loop(self.blocks) as block:
                own, counts[block * DIGITS + digit] = counts[block * DIGITS + digit], total.get()
                total.set(total.get() + own)
            totals[digit] = total.get()
        with workers.each(self.blocks) as block:
            digits, places, total = self._digits(sources[0], block), Buffer.local(I32, DIGITS), Var(Scalar(0, I32))
            with loop(DIGITS) as digit:
                places[digit] = total.get() + counts[block * DIGITS + digit]
                total.set(total.get() + totals[digit])
            with loop(self._extent(block)) as j:
                place = places[digit := digits[j]]
                places[digit] = place + 1
                for source, target in zip(sources, targets, strict=True):
                    target[place.to(I64)] = source[block * BLOCK + j]
