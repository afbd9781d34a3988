"""Scans and compaction, in three steps: each block by itself, a scan of the blocks' totals, and each block again."""

from evofuse.builder.control import Var, loop, when
from evofuse.builder.memory import Combine, reduce
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Scalar, maximum, minimum
from evofuse.lowering.core.parallel import Column
from evofuse.passes.collectives.workers import Workers
from evofuse_dialects.collectives import SCAN_BLOCK


def scan(workers: Workers, source: Column, destination: Column) -> None:
    _scan(workers, source, destination, SCAN_BLOCK if source.buffer.dtype.kind == "f" else workers.tuning.scan_block)


def _scan(workers: Workers, source: Column, destination: Column, size: int) -> None:
    count, dtype = source.length, source.buffer.dtype
    blocks = -(-count // size)
    totals = workers.column(dtype, blocks) if blocks > 1 else None
    with workers.each(blocks) as block:
        first, total = block * size, Var(Scalar(0, dtype))
        with loop(minimum(workers.length(count) - first, min(size, count))) as j:
            total.set(total.get() + source[first + j])
            destination[first + j] = total.get()
        if totals:
            totals[block] = total.get()
    if totals:
        sums = _running_totals(workers, totals)
        with workers.each(count - size) as i, when(i + size < workers.length(count)):
            destination[i + size] = sums[i >> size.bit_length() - 1] + destination[i + size]


def _running_totals(workers: Workers, totals: Column) -> Column:
    dtype, lengths = totals.buffer.dtype, workers.lengths
    sums, workers.lengths = workers.column(dtype, totals.length), None
    _scan(workers, totals, sums, totals.length if dtype.kind == "f" else workers.tuning.scan_block)
    workers.lengths = lengths
    return sums


def compact(workers: Workers, flags: Column, destination: Column, counts: Column) -> None:
    count = flags.length
    size = min(workers.tuning.scan_block, count)
    blocks = -(-count // size)

    def extent(block: Scalar) -> Scalar:
        return maximum(minimum(workers.length(count) - block * size, size), 0)

    if blocks > 1:
        totals = workers.column(I32, blocks)
        with workers.each(blocks) as block:
            totals[block] = reduce(Combine.SUM, extent(block), I32, lambda j: flags[block * size + j] != 0)
        ends = _running_totals(workers, totals)
    with workers.each(blocks) as block:
        place = Var((ends[block] - totals[block]).to(I64) if blocks > 1 else 0, (0, count))
        end = ends[block].to(I64) if blocks > 1 else None
        # Every index is written and only a flagged one is kept, since a branch on the flags is hard to predict.
        with loop(extent(block)) as j, when(True if end is None else place.get() < end):
            destination[place.get()] = block * size + j
            place.set(place.get() + (flags[block * size + j] != 0))
        with when(block == blocks - 1):
            counts[0] = place.get()
