"""A bitonic sorting network, for one thread. Its accesses do not depend on the data, so lanes can each sort a line.

Every comparison puts the lesser key at the lower index, so those that reach past the line's end can be left out.
"""

from collections.abc import Callable, Iterable, Sequence

from evofuse.builder.control import Var, loop, when
from evofuse.builder.folding import limits
from evofuse.builder.memory import Buffer, Combine, reduce
from evofuse.builder.ops import I32, DType
from evofuse.builder.scalar import Like, Scalar, is_nan, lift, maximum, minimum, select
from evofuse.builder.sorting import Key, from_key, key_type, narrow_key, precedes
from evofuse.lowering.core.parallel import Column
from evofuse.passes.collectives.workers import Workers

GROUP_BITS = 3
GROUP = 1 << GROUP_BITS  # This many keys go through several stages in registers.

Pairs = Iterable[tuple[int, int]]


def _halving(size: int) -> Pairs:
    """The stages that sort each bitonic run of `size` in a group."""
    return [
        (i, i | 1 << bit) for bit in reversed(range(size.bit_length() - 1)) for i in range(GROUP) if not i >> bit & 1
    ]


def _sorting() -> Pairs:
    for size in (2 << bit for bit in range(GROUP_BITS)):
        yield from ((i, i ^ size - 1) for i in range(GROUP) if i < i ^ size - 1)
        yield from _halving(size // 2)


def compare(parts: Sequence[Buffer], places: Sequence[Like], pairs: Pairs) -> None:
    keys = [[part[place] for part in parts] for place in places]
    for low, high in pairs:
        a, b = keys[low], keys[high]
        if len(parts) == 1:
            keys[low], keys[high] = [minimum(a[0], b[0])], [maximum(a[0], b[0])]
        else:
            swaps = precedes(b, a)
            keys[low] = [select(swaps, y, x) for x, y in zip(a, b, strict=True)]
            keys[high] = [select(swaps, x, y) for x, y in zip(a, b, strict=True)]
    for place, key in zip(places, keys, strict=True):
        for part, value in zip(parts, key, strict=True):
            part[place] = value


def _spread(number: Scalar, bit: Like, bits: int) -> Scalar:
    """The number with `bits` zeros put in at `bit`."""
    low = number & (lift(1) << bit) - 1
    return ((number - low) << bits) + low


def compared_pair(number: Scalar, level: Scalar, stage: Scalar) -> list[Scalar]:
    """In merging runs of `2 ** level`. The first stage reads the second run backwards, so both halves are bitonic."""
    bit = level - stage
    low = _spread(number, bit, 1)
    return [low, low ^ select(stage == 0, (lift(2) << bit) - 1, lift(1) << bit)]


def _sorted(workers: Workers, count: int, dtypes: Sequence[DType], key: Callable[[Scalar], Key]) -> list[Buffer]:
    levels = (count - 1).bit_length()
    size, groups = 1 << levels, -(-count // GROUP)
    parts = [Buffer.local(dtype, size) for dtype in dtypes]
    with loop(workers.length(count), parallel=True) as i:
        for part, value in zip(parts, key(i), strict=True):
            part[i] = value
    if count <= GROUP:
        size = count
    with loop(size, workers.length(count), parallel=True) as i:
        for part in parts:
            part[i] = limits(part.dtype)[1]
    with loop(groups) as group:
        own = min(count, GROUP)
        compare(parts, [group * GROUP + i for i in range(own)], (pair for pair in _sorting() if pair[1] < own))
    if levels <= GROUP_BITS:
        return parts
    with loop(levels, GROUP_BITS) as level:  # Merges runs of 2 ** level.
        grouped = level // GROUP_BITS
        with loop(level - grouped * GROUP_BITS + 1) as stage, loop(size // 2) as number:
            low, high = compared_pair(number, level, stage)
            with when((high < count) | (count == size)):
                compare(parts, [low, high], [(0, 1)])
        with loop(grouped) as stage, loop(size // GROUP) as number:
            bit = (grouped - 1 - stage) * GROUP_BITS
            low = _spread(number, bit, GROUP_BITS)
            with when((low < count) | (count == size)):
                compare(parts, [low + (lift(i) << bit) for i in range(GROUP)], _halving(GROUP))
    return parts


def argsort(workers: Workers, keys: Sequence[Column], destination: Column) -> None:
    count, dtypes = destination.length, [*(part.buffer.dtype for part in keys), I32]
    *_, order = _sorted(workers, count, dtypes, lambda i: [*(part[i] for part in keys), i])
    with loop(workers.length(count), parallel=True) as i:
        destination[i] = order[i]


def sort(workers: Workers, source: Column, destination: Column) -> None:
    count, dtype = source.length, source.buffer.dtype
    (keys,) = _sorted(workers, count, [key_type(dtype)], lambda i: [narrow_key(source[i])])
    with loop(workers.length(count), parallel=True) as i:
        destination[i] = from_key(keys[i], dtype)
    if dtype.kind == "f":
        _restore_ties(source, destination, workers.length(count))


def _restore_ties(source: Column, destination: Column, length: Scalar) -> None:
    """Zeros share a key but not a sign, and NaN not a payload. Where that matters, both are copied in their order."""
    bits = key_type(source.buffer.dtype)

    def is_lost(i: Scalar) -> Scalar:
        return is_nan(value := source[i]) | (value.bits_as(bits) == limits(bits)[0])

    with when(reduce(Combine.MAX, length, I32, is_lost) != 0):
        zeros, missing = Var(0), Var(length)
        with loop(length) as i:
            zeros.set(zeros.get() + (source[i] < 0))
            missing.set(missing.get() - is_nan(source[i]))
        with loop(length) as i, when(is_nan(value := source[i]) | (value == 0)):
            destination[select(value == 0, zeros.get(), missing.get())] = value
            zeros.set(zeros.get() + (value == 0))
            missing.set(missing.get() + is_nan(value))
