"""One stable sort, for the array of one individual and for a whole population."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from evofuse.builder.control import Var, loop, probe, when
from evofuse.builder.folding import limits
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I32, I64, DType
from evofuse.builder.scalar import Like, Scalar, is_nan, lift, maximum, minimum, select

Key = Sequence[Scalar]  # int64, compared from left to right.

LAST = limits(I64)[1]
RUN = 64  # Runs of this length are sorted by counting, which has no branch, and then merged.
SINGLE_RUN = 256
NEIGHBOURS = 16


class Cells(Protocol):
    def __getitem__(self, index: Like) -> Scalar: ...
    def __setitem__(self, index: Like, value: Like) -> None: ...


class Workers(Protocol):
    """Who does the work. `grain` is how many elements are worth giving to one of them."""

    grain: int

    def column(self, dtype: DType, length: int) -> Cells: ...
    def each(self, count: int) -> AbstractContextManager[Scalar]: ...
    def rounds(self, rounds: int, count: int) -> AbstractContextManager[tuple[Scalar, Scalar]]: ...


class Alone:
    """Plain loops and local arrays."""

    grain = 2 * RUN

    def column(self, dtype: DType, length: int) -> Buffer:
        return Buffer.local(dtype, length)

    def each(self, count: int) -> AbstractContextManager[Scalar]:
        return loop(count, parallel=True)

    @contextmanager
    def rounds(self, rounds: int, count: int) -> Iterator[tuple[Scalar, Scalar]]:
        with loop(rounds) as number, loop(count) as item:
            yield number, item


def order_key(value: Scalar) -> Scalar:
    """An int64 that sorts as the number does, with NaN last and -0 as 0."""
    if not value.is_float:
        return value.to(I64)
    bits = (value.to(F64) + 0.0).bits_as(I64)
    return select(is_nan(value), LAST, select(bits < 0, bits ^ LAST, bits))


def precedes(first: Key, second: Key, tie: Like = False) -> Scalar:
    result = lift(tie)
    for a, b in reversed(list(zip(first, second, strict=True))):
        result = a <= b if result.constant is True else (a < b) | ((a == b) & result)
    return result


def key_width(key: Callable[[Scalar], Key]) -> int:
    with probe() as nowhere:
        return len(key(nowhere))


def argsort(
    workers: Workers, count: int, key: Callable[[Scalar], Key], used: Callable[[], Scalar] | None = None
) -> Callable[[Like], Scalar]:
    """The index of the element in each place. Equal keys keep their order. With `used`, only that many are sorted."""
    length = used or (lambda: lift(count))
    run = count if count <= SINGLE_RUN else RUN
    merges = math.ceil(math.log2(count / run))
    width = key_width(key)
    keys = [workers.column(I64, count) for _ in range(width)]
    with workers.each(count) as i, when(i < length()):
        for column, part in zip(keys, key(i), strict=True):
            column[i] = part
    # Each merge goes from one half of these to the other.
    merged = [workers.column(I64, 2 * count) for _ in range(width if merges else 0)]
    order = workers.column(I32, count * (1 + bool(merges)))
    with workers.each(count) as i, when(i < length()):
        start = (i >> RUN.bit_length() - 1) * RUN if merges else lift(0)
        own, place = [column[i] for column in keys], Var(start.to(I32))
        # Only among neighbours does a tie need the indices compared, and lanes are neighbours.
        end, near = minimum(length(), start + run), (i >> NEIGHBOURS.bit_length() - 1) * NEIGHBOURS
        far = minimum(near + NEIGHBOURS, end)
        for first, last, tie in ((start, near, True), (near, far, None), (far, end, False))[count <= NEIGHBOURS :]:
            with loop(last, first) as j:
                before = precedes([column[j] for column in keys], own, j < i if tie is None else tie)
                place.set(place.get() + before.to(I32))
        for column, part in zip((order, *merged), (i, *own), strict=False):
            column[place.get()] = part
    if merges:
        chunk = min(workers.grain, 2 * RUN)
        with workers.rounds(merges, -(-count // chunk)) as (number, item), when(item * chunk < length()):
            _merge_chunk(order, merged, count, length(), number, item * chunk, chunk)
    return lambda place: order[lift(place) + merges % 2 * count].to(I64).within(0, count - 1)


def _merge_chunk(
    order: Cells, keys: Sequence[Cells], half: int, count: Scalar, number: Scalar, first: Scalar, chunk: int
) -> None:
    """Writes `chunk` places from `first` on, of the merge of the two runs that hold them."""
    source, target = (number & 1) * half, (~number & 1) * half
    run = lift(RUN) << number
    left = first & -(2 * run)
    middle = minimum(left + run, count)
    end = minimum(middle + run, count)

    def key(place: Scalar) -> Key:
        return [column[source + minimum(place, count - 1)] for column in keys]

    # Bisect for how many of the places before `first` went to the left run.
    before = first - left
    low, high = Var(maximum(before - (end - middle), 0)), Var(minimum(before, middle - left))
    with loop(number + RUN.bit_length()), when(low.get() < high.get()):
        guess = (low.get() + high.get()) >> 1
        too_few = precedes(key(left + guess), key(middle + before - guess - 1), tie=True)
        low.set(select(too_few, guess + 1, low.get()))
        high.set(select(too_few, high.get(), guess))
    a, b = Var(left + low.get()), Var(middle + before - low.get())
    with loop(minimum(count - first, chunk)) as step:
        i, j = a.get(), b.get()
        ours, theirs = key(i), key(j)
        from_left = (j >= end) | ((i < middle) & precedes(ours, theirs, tie=True))
        order[target + first + step] = order[source + select(from_left, i, j)]
        for column, x, y in zip(keys, ours, theirs, strict=True):
            column[target + first + step] = select(from_left, x, y)
        a.set(i + from_left)
        b.set(j + ~from_left)
