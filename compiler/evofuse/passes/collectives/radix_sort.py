"""A stable sort by digits, from the least significant. Each block of a line counts its digits, and then deals."""

from collections.abc import Callable, Sequence

from evofuse.builder.control import Var, loop
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Scalar, maximum, minimum
from evofuse.builder.sorting import narrow_key
from evofuse.lowering.core.parallel import Column
from evofuse.passes.collectives.workers import Workers

DIGIT_BITS = 11
DIGITS = 1 << DIGIT_BITS
BLOCK = 8 * DIGITS  # With fewer elements, a block would mostly add up counts.

Move = tuple[Callable[[Scalar], Scalar], Column]  # The value at an index, and where it is dealt to.


def _shifts(numbers: Column) -> range:
    return range(0, 8 * numbers.buffer.dtype.itemsize, DIGIT_BITS)


def _alternating(workers: Workers, last: Column, count: int) -> list[Column]:
    """The targets of `count` steps, each of which reads that of the step before."""
    spare = workers.column(last.buffer.dtype, last.length)
    return [spare if (count - step) % 2 == 0 else last for step in range(count)]


def sort(workers: Workers, source: Column, destination: Column) -> None:
    dealer, shifts = _Dealer(workers, source.length), _shifts(source)
    for shift, target in zip(shifts, _alternating(workers, destination, len(shifts)), strict=True):
        dealer.deal(source, shift, [(source.__getitem__, target)])
        source = target


def argsort(workers: Workers, keys: Column, destination: Column) -> None:
    dealer, shifts = _Dealer(workers, keys.length), _shifts(keys)
    orders = _alternating(workers, destination, len(shifts))
    sorted_keys = _alternating(workers, workers.column(keys.buffer.dtype, keys.length), len(shifts))
    index: Callable[[Scalar], Scalar] = Scalar.weakened
    for shift, order, target in zip(shifts, orders, sorted_keys, strict=True):
        dealer.deal(keys, shift, [(index, order), *[(keys.__getitem__, target)] * (shift != shifts[-1])])
        index, keys = order.__getitem__, target


class _Dealer:
    def __init__(self, workers: Workers, count: int) -> None:
        self.workers, self.count, self.blocks = workers, count, -(-count // BLOCK)
        self.counts, self.totals = workers.column(I32, self.blocks * DIGITS), workers.column(I32, DIGITS)

    def _digits(self, numbers: Column, shift: int, block: Scalar) -> tuple[Buffer, Scalar]:
        """A block's digits, found in lanes, and how many it has."""
        digits, extent = Buffer.local(I32, BLOCK), self.workers.length(self.count) - block * BLOCK
        extent = maximum(minimum(extent, BLOCK), 0)
        with loop(extent, parallel=True) as j:
            key = narrow_key(numbers[block * BLOCK + j])
            digit = (key >> shift).to(I32)
            # The top digit has the sign.
            digits[j] = digit + DIGITS // 2 if shift == _shifts(numbers)[-1] else digit & DIGITS - 1
        return digits, extent

    def deal(self, numbers: Column, shift: int, moves: Sequence[Move]) -> None:
        """Moves the elements into the order of one digit of `numbers`."""
        workers, counts, totals = self.workers, self.counts, self.totals
        with workers.each(self.blocks) as block:
            digits, extent = self._digits(numbers, shift, block)
            with loop(DIGITS, parallel=True) as digit:
                counts[block * DIGITS + digit] = 0
            with loop(extent) as j:
                counts[block * DIGITS + digits[j]] += 1
        with workers.each(DIGITS) as digit:
            total = Var(Scalar(0, I32))
            with loop(self.blocks) as block:
                own, counts[block * DIGITS + digit] = counts[block * DIGITS + digit], total.get()
                total.set(total.get() + own)
            totals[digit] = total.get()
        with workers.each(self.blocks) as block:
            digits, extent = self._digits(numbers, shift, block)
            places, total = Buffer.local(I32, DIGITS), Var(Scalar(0, I32))
            with loop(DIGITS) as digit:
                places[digit] = total.get() + counts[block * DIGITS + digit]
                total.set(total.get() + totals[digit])
            with loop(extent) as j:
                place = places[digit := digits[j]]
                places[digit] = place + 1
                for value, target in moves:
                    target[place.to(I64)] = value(block * BLOCK + j)
