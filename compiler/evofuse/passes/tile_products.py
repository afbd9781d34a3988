"""From `linalg.matmul` and `linalg.batch_matmul` to loops, tiled for a target's registers, caches and threads."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from evofuse.analysis.effects import memory_of
from evofuse.builder.affine import Access
from evofuse.builder.control import Var, loop, when
from evofuse.builder.linalg import PRODUCTS, is_within_parallel
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import DType, descendants
from evofuse.builder.products import Strided, multiply_add
from evofuse.builder.scalar import Like, Scalar, lift, maximum, minimum
from evofuse.passes.grid_products import grid_product
from evofuse.passes.loop_nests import collapsed_loops, loop_unless_single, pieces_in, unless_certain
from evofuse.passes.producers import Producer, erase_if_unused
from evofuse_dialects.mlir import ir

UNTILED_TERMS = 4096  # A smaller product is a plain nest of loops, which also suits individuals in lanes.
PACKED_USES = 4  # An operand is copied into the order in which it is read, if it is read this many times.
STREAMED_ROWS = 16  # Rows of an operand that is not packed are read this many at a time, from left to right.
GRID_TERMS = 1 << 19  # For a smaller product, a GPU takes longer to start than to compute.
ROW_LENGTH = 64  # How many terms of a transposed operand lanes turn round at a time.
SHORTEST_ROW = 8
HUGE = 1 << 20  # Elements. Such an operand falls out of the caches.


@dataclass(frozen=True)
class Tiling:
    """A tile of the result stays in registers, and a block of tiles is one thread's task.

    A tile takes in `depth` terms at a time, so that its part of the right operand stays in the first-level cache.
    """

    tile_rows: int
    tile_bytes: int
    depth: int = 256
    block_tiles: tuple[int, int] = (8, 8)


@dataclass(frozen=True, eq=False)
class _Unstored(Strided):
    """An operand whose elements are computed where they are read."""

    producer: Producer

    def __getitem__(self, index: tuple[Like, ...]) -> Scalar:
        return Scalar(self.producer.element(index), self.buffer.dtype)


def tile_products(module: ir.Module, tiling: Tiling | None) -> None:
    """Without a tiling, as on a GPU, each element or small tile of a result is an iteration of one parallel loop."""
    for op in [op for op in descendants(module.operation) if op.name in PRODUCTS.values()]:
        views = list(op.operands)
        with ir.InsertionPoint(op), op.location:
            a, b, result = (_as_stack(Strided.of(view)) for view in views)
            count, rows, columns = result.capacities
            terms, producer = rows * columns * a.capacities[2], None
            if count * rows == 1 and terms >= HUGE and columns >= ROW_LENGTH:
                access = Access(b.buffer.memref, lift(b.offset), dict(enumerate(map(lift, b.strides))))
                if producer := Producer.of(access, b.shape, op, {memory_of(views[2])}):
                    b = _Unstored(b.buffer, b.offset, b.shape, b.strides, producer)
            if tiling and columns < rows and 2 * columns * result.buffer.dtype.itemsize < tiling.tile_bytes:
                a, b, result = b.transposed(), a.transposed(), result.transposed()  # Lanes take the long side.
            if tiling and terms > UNTILED_TERMS:
                _tiled(a, b, result, tiling)
            elif producer or (not tiling and count * terms >= GRID_TERMS and not is_within_parallel(op)):
                grid_product(a, b, result)
            else:
                with (_nest if tiling else collapsed_loops)(result.shape) as index:
                    _one_element(a, b, result, index)
        # The fill goes too, since each sum starts from 0 in a register.
        for used in [*(use.owner for use in views[2].uses), *(view.owner for view in views)]:
            used.erase()
        if producer:
            producer.erase()
            erase_if_unused(b.buffer.memref)


def _one_element(a: Strided, b: Strided, result: Strided, index: Sequence[Scalar]) -> None:
    (number, row, column), total = index, Var(Scalar(0, result.buffer.dtype))
    line = b.transposed().part([number, column])
    _each_element(line, lambda k, factor: total.set(multiply_add(a[number, row, k], factor, total.get())))
    result[number, row, column] = total.get()


def _as_stack(matrix: Strided) -> Strided:
    return matrix if len(matrix.shape) == 3 else matrix.broadcast([1, *matrix.shape])


@contextmanager
def _nest(shape: Sequence[Like]) -> Iterator[list[Scalar]]:
    with ExitStack() as loops:
        yield [loops.enter_context(loop_unless_single(dim, parallel=True)) for dim in shape]


Panels = Callable[[Scalar, Scalar, Scalar, Like], Scalar]  # By matrix of the stack, panel, term and place in the panel.


def _packed(stack: Strided, width: int, dtype: DType) -> Panels:
    """A copy in which each `width` columns lie together, row after row. The last are padded with zeros."""
    count, depth, columns = stack.shape
    is_shared = lift(stack.strides[0]).constant == 0
    extents = [1 if is_shared else count, pieces_in(columns, width)]
    shape = [*(lift(extent).high for extent in extents), lift(depth).high, width]
    copy = Strided.row_major(Buffer.local(dtype, math.prod(shape)), shape)
    with collapsed_loops(extents) as (number, panel), loop(depth) as k, loop(width, parallel=True) as place:
        value, column = Var(Scalar(0, dtype)), panel * width + place
        with unless_certain(column < columns):
            value.set(stack[number, k, column])
        copy[number, panel, k, place] = value.get()
    return lambda number, panel, k, place: copy[0 if is_shared else number, panel, k, place]


def _tiled(a: Strided, b: Strided, result: Strided, tiling: Tiling) -> None:
    (count, rows, columns), depth, dtype = result.shape, a.shape[2], result.buffer.dtype
    tiles = pieces_in(rows, tiling.tile_rows).high
    height, width = pieces_in(rows, tiles).high, tiling.tile_bytes // dtype.itemsize
    block_height, block_width = tiling.block_tiles
    is_contiguous = lift(b.strides[2]).constant == 1
    packs_right = tiles >= (PACKED_USES if is_contiguous else 2)
    packs_left = packs_right and pieces_in(columns, width).high >= PACKED_USES
    if packs_right:
        step = tiling.depth
    elif is_contiguous:
        step, width, block_width = STREAMED_ROWS, width * block_width, 1
    else:  # Each column is a task, and is read from end to end.
        step, width, block_width = lift(depth).high, 1, 1

    def row_of(tile: Scalar, place: Like) -> Scalar:
        return minimum(tile * height + place, rows - 1)

    left: Panels = (
        _packed(a.transposed(), height, dtype) if packs_left else lambda n, tile, k, i: a[n, row_of(tile, i), k]
    )
    right: Panels = _packed(b, width, dtype) if packs_right else lambda n, panel, k, j: b[n, k, panel * width + j]
    tile_count, panel_count = pieces_in(rows, height), pieces_in(columns, width)
    blocks = [count, pieces_in(tile_count, block_height), pieces_in(panel_count, block_width)]
    with (
        collapsed_loops(blocks) as (number, block_row, block_column),
        loop_unless_single(maximum(pieces_in(depth, step), 1)) as stage,
        _piece(block_column, block_width, panel_count) as panel,
        _piece(block_row, block_height, tile_count) as tile,
        loop_unless_single(
            width if packs_right or width == 1 else minimum(columns - panel * width, width), parallel=True
        ) as place,
    ):
        column = panel * width + place
        is_inside = column < columns if packs_right else lift(True)
        totals = [Var(Scalar(0, dtype)) for _ in range(height)]
        if (is_resumed := stage > 0).constant is not False:
            with when(is_resumed), unless_certain(is_inside):
                for i, total in enumerate(totals):
                    total.set(result[number, row_of(tile, i), column])

        def take_in(k: Scalar, factor: Scalar) -> None:
            for i, total in enumerate(totals):
                total.set(multiply_add(left(number, tile, k, i), factor, total.get()))

        if width == 1:
            _each_element(b.transposed().part([number, column]), take_in)
        else:
            with _piece(stage, step, depth) as k:
                take_in(k, right(number, panel, k, place))
        with unless_certain(is_inside):
            for i, total in enumerate(totals):
                with unless_certain(tile * height + i < rows):
                    result[number, tile * height + i, column] = total.get()


def _each_element(line: Strided, visit: Callable[[Scalar, Scalar], None]) -> None:
    """In order. Neighbouring elements are read as rows, which lanes can transpose, and need not gather."""
    (length,), (stride,) = line.shape, line.strides
    if not isinstance(length, int) or length < SHORTEST_ROW or lift(stride).constant != 1:
        with loop(length) as k:
            visit(k, line[k,])
        return
    whole, rest = divmod(length, ROW_LENGTH)
    for first, count, size in ((0, whole, ROW_LENGTH), (length - rest, 1, rest)):
        if count and size:
            with loop_unless_single(count) as number:
                start = first + number * size
                row = line.buffer.row(start + line.offset, size)
                with loop(size) as k:
                    visit(start + k, row[k])


@contextmanager
def _piece(number: Scalar, size: int, length: Like) -> Iterator[Scalar]:
    """A loop over one piece of a range that is cut into pieces of this size."""
    start = number * size
    with loop_unless_single(1 if size == 1 else minimum(length - start, size)) as offset:
        yield (start + offset).within(0, lift(length).high - 1)
