"""The loops of a reduction. They all keep the order that `builder/summation.py` states."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from evofuse.builder.array import LONG, capacity, ravel, unravel
from evofuse.builder.control import Var, branches, loop, when
from evofuse.builder.linalg import Index, parallel_loops
from evofuse.builder.memory import Buffer, Combine
from evofuse.builder.ops import DType
from evofuse.builder.scalar import Like, Scalar, lift, minimum
from evofuse.builder.summation import BLOCK, MOST_PARTS, PARTIAL_RESULTS, depends_on_order, halves, partial_results
from evofuse.passes.loop_nests import collapsed_loops

LARGE_MATRIX = 1 << 16  # With fewer elements, a matrix stays in the cache however it is read.
MANY_ROWS = 256  # With fewer, the processor can follow all rows at once.
MANY_PARTS = 256  # For a block of threads, where the order does not matter.
WIDEST_TILE = 512
LEAST_TILES = 8  # Tiles are narrow if wide ones would be too few to share between threads.


@dataclass(frozen=True)
class Reduction:
    """For each index of `kept`, `step((*index, j), so far)` takes in each j below `length`, and `store` the result."""

    combine: Combine
    dtype: DType
    kept: Sequence[Scalar]
    length: Scalar
    step: Callable[[Index, Scalar], Scalar]
    store: Callable[[Index, Scalar], None]
    down_columns: bool = False  # Neighbours in memory lie along the last kept axis.


@dataclass(frozen=True)
class Schedule:
    lanes: int
    grain: int
    is_outermost: bool  # No parallel loop is around it, so its own can be shared between threads.

    def lower(self, reduction: Reduction) -> None:
        length, parts = reduction.length, partial_results(reduction.length.high)
        if not depends_on_order(reduction.combine, reduction.dtype):
            self._in_parts(reduction, self.lanes if parts == MOST_PARTS else parts)
        elif parts == partial_results(length.low):
            self._in_parts(reduction, parts)
        else:  # The order depends on the length, also where that is known only at run time.
            longest = next(longest for longest in PARTIAL_RESULTS if length.low <= longest)
            short, long = branches(length <= longest)
            with short:
                self.lower(replace(reduction, length=length.within(0, longest)))
            with long:
                self.lower(replace(reduction, length=length.within(longest + 1, length.high)))

    def _in_parts(self, reduction: Reduction, parts: int) -> None:
        combine, dtype, kept, length = reduction.combine, reduction.dtype, reduction.kept, reduction.length
        is_even = length.is_constant and length.constant % parts == 0
        if length.high >= 2 * LONG and not self.is_outermost and self.lanes > self.grain:
            self._by_many_threads(reduction, parts)
            return
        if length.high <= BLOCK or not (self.is_outermost or depends_on_order(combine, dtype)):
            self._sweep(reduction, lambda _: length, parts, is_even, in_blocks=False)
            return
        blocks = (length + BLOCK - 1) // BLOCK
        layout = [size.high for size in (blocks, *kept)]
        partial = Buffer.local(dtype, max(math.prod(layout), 1))

        def length_of(index: Index) -> Scalar:
            is_whole = length.is_constant and length.constant % BLOCK == 0
            return lift(BLOCK) if is_whole else minimum(length - index[0] * BLOCK, BLOCK).within(0, BLOCK)

        def step(index: Index, so_far: Scalar) -> Scalar:
            block, *others, j = index
            return reduction.step([*others, block * BLOCK + j], so_far)

        def store(index: Index, total: Scalar) -> None:
            partial[ravel(index, layout)] = total

        def join(index: Index, so_far: Scalar) -> Scalar:
            return combine(so_far, partial[ravel([index[-1], *index[:-1]], layout)])

        of_blocks = replace(reduction, kept=[blocks, *kept], step=step, store=store)
        self._sweep(of_blocks, length_of, parts, is_even, in_blocks=True)
        self.lower(replace(reduction, length=blocks, step=join, down_columns=bool(kept)))

    def _by_many_threads(self, reduction: Reduction, parts: int) -> None:
        """For a long line within one item. The partial results of all its blocks are one parallel loop."""
        combine, dtype, length = reduction.combine, reduction.dtype, reduction.length
        blocks = -(-length.high // BLOCK)
        with parallel_loops(reduction.kept) as index:
            if not depends_on_order(combine, dtype):
                reduction.store(index, _of_line(reduction, index, length, MANY_PARTS, is_even=False))
                return
            partial = Buffer.local(dtype, parts * blocks)
            with loop(blocks * parts, parallel=True) as place:
                (block, k), total = unravel(place, [blocks, parts]), Var(combine.identity(dtype))
                with loop(BLOCK // parts) as step, when((j := block * BLOCK + step * parts + k) < length):
                    total.set(reduction.step([*index, j], total.get()))
                partial[k * blocks + block] = total.get()
            _join_halves(combine, partial, parts, blocks)
            self.lower(
                Reduction(
                    combine,
                    dtype,
                    kept=[],
                    length=(length + BLOCK - 1) // BLOCK,
                    step=lambda block, so_far: combine(so_far, partial[block[0]]),
                    store=lambda _, total: reduction.store(index, total),
                )
            )

    def _items(self, shape: Sequence[Like]) -> AbstractContextManager[Index]:
        """Parallel loops over a shape. Outermost, they are one loop, which can be a kernel."""
        is_collapsed = self.is_outermost and all(lift(size).high for size in shape)
        return collapsed_loops(shape) if is_collapsed else parallel_loops(shape)

    def _sweep(
        self, reduction: Reduction, length_of: Callable[[Index], Scalar], parts: int, is_even: bool, in_blocks: bool
    ) -> None:
        """One pass over the elements. `is_even` if each length is a multiple of `parts`."""
        kept = reduction.kept
        # Threads that each take only a few elements read a row together, if each has a column.
        by_rows = reduction.down_columns and self.lanes <= self.grain
        rows = min(reduction.length.high, BLOCK)
        if by_rows and self.is_outermost and rows >= MANY_ROWS and rows * kept[-1].high >= LARGE_MATRIX:
            self._in_tiles(reduction, length_of, parts)
            return
        shared = len(kept) - by_rows if in_blocks else 0
        with self._items(kept[:shared]) as outer, parallel_loops(kept[shared:]) as inner:
            index = [*outer, *inner]
            reduction.store(index, _of_line(reduction, index, length_of(index), parts, is_even))

    def _in_tiles(self, reduction: Reduction, length_of: Callable[[Index], Scalar], parts: int) -> None:
        """For a tile of neighbouring columns at a time. The rows of each partial result are read along their length."""
        combine, (*outer, columns) = reduction.combine, reduction.kept
        tile, lines = min(WIDEST_TILE, 1 << (columns.high - 1).bit_length()), capacity(outer)
        while tile > 2 * self.lanes and lines * -(-columns.high // tile) < LEAST_TILES:
            tile //= 2
        with self._items([*outer, (columns + tile - 1) // tile]) as place:
            *others, first = *place[:-1], place[-1] * tile
            is_whole = columns.is_constant and columns.constant % tile == 0
            width = lift(tile) if is_whole else minimum(columns - first, tile).within(0, tile)
            partial = Buffer.local(reduction.dtype, parts * tile)
            length = length_of(place)
            with loop(parts) as k, loop(width, parallel=True) as column:
                total = Var(combine.identity(reduction.dtype))
                with loop(length, k, parts) as j:
                    total.set(reduction.step([*others, first + column, j], total.get()))
                partial[k * tile + column] = total.get()
            _join_halves(combine, partial, parts, tile)
            with loop(width, parallel=True) as column:
                reduction.store([*others, first + column], partial[column])


def _of_line(reduction: Reduction, index: Index, length: Scalar, parts: int, is_even: bool) -> Scalar:
    """The partial results go side by side, each in a lane."""
    identity = reduction.combine.identity(reduction.dtype)
    if parts == 1:
        total = Var(identity)
        with loop(length) as j:
            total.set(reduction.step([*index, j], total.get()))
        return total.get()
    partial = Buffer.local(reduction.dtype, parts)
    # A term of an integer sum costs little more than the test for the end, so the last few are added apart.
    is_cheap = reduction.combine is Combine.SUM and reduction.dtype.kind != "f"
    rest = length.constant % parts if is_cheap and length.is_constant else 0
    with loop(parts, parallel=True) as k:
        total = Var(identity)
        with loop((length - rest + parts - 1) // parts) as step, when(is_even or rest > 0 or step * parts + k < length):
            total.set(reduction.step([*index, step * parts + k], total.get()))
        partial[k] = total.get()
    if rest:
        with loop(rest, parallel=True) as k:
            partial[k] = reduction.step([*index, length - rest + k], partial[k])
    _join_halves(reduction.combine, partial, parts, 1)
    return partial[0]


def _join_halves(combine: Combine, partial: Buffer, parts: int, width: int) -> None:
    for half in halves(parts):
        with loop(half * width, parallel=True) as k:
            partial[k] = combine(partial[k], partial[k + half * width])
