"""A stable sort in few launches. A block of threads sorts each tile with a bitonic network, and many runs then merge
at once: an element's place is how many precede it in each run, which it finds by bisection."""

import math
from collections.abc import Sequence

from evofuse.builder.control import Var, branches, loop, when
from evofuse.builder.folding import limits
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I32
from evofuse.builder.scalar import Scalar, lift, minimum, select
from evofuse.builder.sorting import precedes
from evofuse.lowering.core.parallel import Column
from evofuse.passes.collectives.sorting_network import compare, compared_pair
from evofuse.passes.collectives.workers import Workers

TILE = 1024
TILE_BYTES = 32 << 10  # The keys of a tile must fit in a block's shared memory.
FEW_KEYS = 1 << 16  # Up to this many, a launch costs more than the bisections that it would save.
MOST_WAY_BITS, WAY_BITS = 6, 3  # Two to this power of runs merge in a round, with few keys and with many.
SEARCHES = 4  # A thread bisects this many runs side by side, so that their loads wait together.


def argsort(workers: Workers, keys: Sequence[Column], destination: Column) -> None:
    count, size = destination.length, sum(part.buffer.dtype.itemsize for part in keys) + I32.itemsize
    tile_bits = min((count - 1).bit_length(), max(min(TILE, TILE_BYTES // size).bit_length() - 1, 7))
    if count <= 1 << tile_bits:
        _sort_tiles(workers, keys, tile_bits, [destination])
        return
    bits = (count - 1).bit_length() - tile_bits
    rounds = math.ceil(bits / (MOST_WAY_BITS if count * workers.islands <= FEW_KEYS else WAY_BITS))
    way_bits = math.ceil(bits / rounds)
    # Each round goes from one half of these to the other, and the last to the destination.
    order, *merged = (
        workers.column(dtype, min(rounds, 2) * count) for dtype in (I32, *(part.buffer.dtype for part in keys))
    )
    _sort_tiles(workers, keys, tile_bits, [order, *merged])
    with workers.rounds(rounds, count) as (number, i), when(i < workers.length(count)):
        source, target = (number & 1) * count, (~number & 1) * count
        place = _merged_place(merged, source, workers.length(count), i, tile_bits + number * way_bits, way_bits)
        last, earlier = branches(number == rounds - 1)
        with last:
            destination[place] = order[source + i]
        with earlier:
            for column in (order, *merged):
                column[target + place] = column[source + i]


def _sort_tiles(workers: Workers, keys: Sequence[Column], bits: int, outputs: Sequence[Column]) -> None:
    """`outputs` get the indices, and then any parts of the keys."""
    count, tile = keys[0].length, 1 << bits
    with workers.tiles(-(-count // tile), tile // 2) as number:
        first, length = number * tile, workers.length(count)
        with when(first < length):
            parts, indices = [Buffer.local(part.buffer.dtype, tile) for part in keys], Buffer.local(I32, tile)
            with loop(tile, parallel=True) as j:
                indices[j] = first + j
                for part, column in zip(parts, keys, strict=True):
                    own = column[minimum(first + j, length - 1)]
                    part[j] = select(first + j < length, own, limits(part.dtype)[1])
            with loop(bits) as level, loop(level + 1) as stage, loop(tile // 2, parallel=True) as pair:
                compare([*parts, indices], compared_pair(pair, level, stage), [(0, 1)])
            with loop(tile, parallel=True) as j, when(first + j < length):
                for column, part in zip(outputs, (indices, *parts), strict=False):
                    column[first + j] = part[j]


def _merged_place(
    keys: Sequence[Column], source: Scalar, count: Scalar, i: Scalar, run_bits: Scalar, way_bits: int
) -> Scalar:
    run, own = lift(1) << run_bits, [column[source + i] for column in keys]
    first = i & -(run << way_bits)
    end, place, searches = minimum(first + (run << way_bits), count), Var(first), min(SEARCHES, 1 << way_bits)
    with loop((end - first + run - 1) >> run_bits, step=searches) as way:
        starts = [first + ((way + k) << run_bits) for k in range(searches)]
        passed = [Var(start) for start in starts]
        with loop(run_bits + 1) as step:
            for start, so_far in zip(starts, passed, strict=True):
                j = so_far.get() + (run >> step) - 1
                other = [column[source + minimum(j, end - 1)] for column in keys]
                is_before = (j < minimum(start + run, end)) & precedes(other, own, tie=j < i)
                so_far.set(select(is_before, j + 1, so_far.get()))
        for start, so_far in zip(starts, passed, strict=True):
            place.set(place.get() + so_far.get() - start)
    return place.get()
