"""Writing out scans, sorts, top-k and compaction as loops, by where each stands and by the target's parameters.

Between generations the lines and their elements are shared out among all threads. Within an individual's function, or
any other parallel loop, each line is one thread's work.
"""

from collections.abc import Iterator

from evofuse.builder.control import loop
from evofuse.builder.linalg import is_within_parallel
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I32, I64, descendants, inline, terminator
from evofuse.builder.scalar import Scalar, lift
from evofuse.builder.sorting import Key, key_type, narrow_key
from evofuse.lowering.core.parallel import Column
from evofuse.passes.collectives import merge_sort, radix_sort, scans, sorting_network, tile_scans, tile_sort, top_k
from evofuse.passes.collectives.workers import OneThread, Tuning, Workers
from evofuse_dialects import collectives
from evofuse_dialects.mlir import ir

COUNTED_LENGTH = 32  # Up to this length, one thread ranks keys sooner by counting than with a network.
NETWORK_LENGTH = 4096  # Past this, the extra comparisons of a network cost more than its lanes gain.


def schedule_collectives(module: ir.Module, tuning: Tuning, names: Iterator[int]) -> None:
    """`names` numbers the new globals."""
    for op in [op for op in descendants(module.operation) if isinstance(op, collectives.Collective)]:
        with ir.InsertionPoint(op), op.location:
            is_short = isinstance(op, collectives.Sort) and op.capacity <= tuning.line_per_thread
            if not (is_short or is_within_parallel(op)):
                _write_out(op, Workers(tuning, op.lines, names))
            elif op.lines == 1:
                _write_out(op, OneThread(tuning, lift(0)))
            else:
                with loop(op.lines, parallel=True) as line:
                    _write_out(op, OneThread(tuning, line))
        op.remove()


def _write_out(op: collectives.Collective, workers: Workers) -> None:
    def lines(memref: ir.Value) -> Column:
        return workers.lines_of(Buffer.of(memref), op.lines)

    destination = lines(op.destination)
    if isinstance(op, collectives.TopK):
        _top_k(op, workers, destination)
        return
    if op.lengths is not None:
        workers.lengths = lines(op.lengths)
    in_tiles = workers.tuning.has_blocks and op.capacity > workers.tuning.scan_block
    if isinstance(op, collectives.Scan):
        is_exact = destination.buffer.dtype.kind != "f"
        (tile_scans if in_tiles and is_exact else scans).scan(workers, lines(op.source), destination)
    elif isinstance(op, collectives.Compact):
        (tile_scans if in_tiles else scans).compact(workers, lines(op.flags), destination, lines(op.counts))
    elif isinstance(op, collectives.Sort):
        _sort(workers, lines(op.source), destination)
    else:
        _argsort(workers, [lines(part) for part in op.keys], destination)


def _sort(workers: Workers, source: Column, destination: Column) -> None:
    count = source.length
    if isinstance(workers, OneThread) and count <= NETWORK_LENGTH:
        sorting_network.sort(workers, source, destination)
    elif count >= workers.tuning.radix_length:
        radix_sort.sort(workers, source, destination)
    else:
        keys, order = workers.column(key_type(source.buffer.dtype), count), workers.column(I32, count)
        with workers.elements(count) as i:
            keys[i] = narrow_key(source[i])
        _argsort(workers, [keys], order)
        with workers.elements(count) as i:
            destination[i] = source[order[i]]


def _argsort(workers: Workers, keys: list[Column], destination: Column) -> None:
    count = keys[0].length
    if isinstance(workers, OneThread) and COUNTED_LENGTH < count <= NETWORK_LENGTH:
        sorting_network.argsort(workers, keys, destination)
    elif workers.tuning.has_blocks and count > merge_sort.SINGLE_RUN:
        tile_sort.argsort(workers, keys, destination)
    elif count >= workers.tuning.radix_length and len(keys) == 1:
        radix_sort.argsort(workers, keys[0], destination)
    else:
        merge_sort.argsort(workers, keys, destination)


def _top_k(op: collectives.TopK, workers: Workers, destination: Column) -> None:
    width = len(terminator(op.body).yielded)

    def key(index: Scalar) -> Key:
        copy = op.clone().opview  # Each round of the search needs the body.
        parts = inline(copy.body, [workers.line.ir, index.to(I64).ir])
        copy.erase()
        return [Scalar.of(part) for part in parts]

    top_k.select_least(workers, op.count, width, key, destination)
