"""Scans of integers, and compaction. Each block of threads scans a tile, and itself adds up what precedes it."""

from collections.abc import Callable

from evofuse.builder.control import Var, loop, when
from evofuse.builder.memory import Buffer, Combine, reduce
from evofuse.builder.ops import I32, I64, DType
from evofuse.builder.scalar import Scalar, lift, maximum, minimum, select
from evofuse.lowering.core.parallel import Column
from evofuse.passes.collectives.workers import Workers

THREADS = 512
PER_THREAD = 4
LOADS = 16  # A thread loads this many numbers side by side, so that they wait together.
RECOUNTED_BYTES = 256 << 10  # Up to this size, each tile reads all elements before it, which saves a launch.

Element = Callable[[Scalar], Scalar]


def scan(workers: Workers, source: Column, destination: Column) -> None:
    def put(i: Scalar, before: Scalar, own: Scalar) -> None:
        destination[i] = before + own

    _scan(workers, source, source.buffer.dtype, source.__getitem__, put)


def compact(workers: Workers, flags: Column, destination: Column, counts: Column) -> None:
    def put(i: Scalar, before: Scalar, own: Scalar) -> None:
        with when(own != 0):
            destination[before.to(I64)] = i

    _scan(workers, flags, I32, lambda i: (flags[i] != 0).to(I32), put, counts)


def _scan(
    workers: Workers,
    source: Column,
    dtype: DType,
    element: Element,
    put: Callable[[Scalar, Scalar, Scalar], None],
    total: Column | None = None,
) -> None:
    """Calls `put(index, sum of the elements before it, element)`."""
    count = source.length
    threads = min(THREADS, max(1 << ((count - 1) // PER_THREAD).bit_length(), 32))
    tile = threads * PER_THREAD
    tiles, totals = -(-count // tile), None
    if count * source.buffer.dtype.itemsize > RECOUNTED_BYTES:
        totals = workers.column(dtype, tiles)
        with workers.tiles(tiles, threads) as number:
            extent = minimum(workers.length(count) - number * tile, tile)
            totals[number] = _sum(dtype, extent, threads, PER_THREAD, lambda j: element(number * tile + j))
    with workers.tiles(tiles, threads) as number:
        first, length, before = number * tile, workers.length(count), Scalar(0, dtype)
        if totals:
            before = _sum(dtype, number, threads, 1, totals.__getitem__)
        elif tiles > 1:
            before = _sum(dtype, minimum(first, length), threads, LOADS, element)

        def of_thread(thread: Scalar) -> list[tuple[Scalar, Scalar]]:
            indices = [first + thread * PER_THREAD + k for k in range(PER_THREAD)]
            return [(i, _or_zero(element, i, length)) for i in indices]

        # Each round goes from one half of this to the other.
        sums, rounds = Buffer.local(dtype, 2 * threads), threads.bit_length() - 1
        with loop(threads, parallel=True) as thread:
            sums[thread] = sum((own for _, own in of_thread(thread)), Scalar(0, dtype))
        with loop(rounds) as bit, loop(threads, parallel=True) as thread:
            half = (bit & 1) * threads
            earlier = _or_zero(lambda k: sums[half + k], thread - (lift(1) << bit), threads)
            sums[threads - half + thread] = sums[half + thread] + earlier
        scanned = sums.view((rounds & 1) * threads, threads)
        with loop(threads, parallel=True) as thread:
            so_far = before + _or_zero(scanned.__getitem__, thread - 1, threads)
            for i, own in of_thread(thread):
                with when(i < length):
                    put(i, so_far, own)
                so_far += own
        if total:
            with when(number == tiles - 1):
                total[0] = before + scanned[threads - 1]


def _or_zero(element: Element, i: Scalar, length: Scalar | int) -> Scalar:
    return select((i >= 0) & (i < length), element(maximum(minimum(i, length - 1), 0)), 0)


def _sum(dtype: DType, length: Scalar, threads: int, loads: int, element: Element) -> Scalar:
    partial = Buffer.local(dtype, threads)
    with loop(threads, parallel=True) as thread:
        total = Var(Scalar(0, dtype))
        with loop(length, thread, threads * loads) as j:
            total.set(sum((_or_zero(element, j + k * threads, length) for k in range(loads)), total.get()))
        partial[thread] = total.get()
    return reduce(Combine.SUM, threads, dtype, partial.__getitem__)
