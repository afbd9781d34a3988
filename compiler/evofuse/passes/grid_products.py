"""A product of matrices over the threads of a GPU, each with a tile of the result in its registers.

Neighbouring threads have neighbouring columns. So a warp loads the right operand coalesced, and the left as one value.
"""

import math

from evofuse.builder.control import Var, loop
from evofuse.builder.memory import Buffer
from evofuse.builder.products import Strided, multiply_add
from evofuse.builder.scalar import Scalar, lift, minimum
from evofuse.passes.loop_nests import collapsed_loops, pieces_in, unless_certain

TILES = ((8, 4), (4, 4), (4, 2), (2, 2), (4, 1), (2, 1), (1, 1))  # Rows and columns. A larger one loads less.
ENOUGH_THREADS = 16_384  # With fewer, a large GPU has less than a warp for each scheduler.
LOADS_IN_FLIGHT = 32  # For each thread. They hide the wait for memory, since no sum may be split.
PACKED_ROWS = 4  # With this many rows to use it, a right operand whose columns lie apart is copied.


def grid_product(a: Strided, b: Strided, result: Strided) -> None:
    if (
        result.capacities[2] < result.capacities[1]
        and result.capacities[2] < LOADS_IN_FLIGHT
        and _has_rows(a.transposed())
    ):
        a, b, result = b.transposed(), a.transposed(), result.transposed()
    if not _has_rows(b) and result.capacities[1] >= PACKED_ROWS:
        b = _row_major_copy(b)
    (count, rows, columns), depth = result.shape, lift(a.shape[2])
    height, width = _tile(*result.capacities)
    across = pieces_in(columns, width)
    with collapsed_loops([count, pieces_in(rows, height), across]) as (number, tile, place):
        own_rows = [tile * height + i for i in range(height)]
        own_columns = [place + j * across for j in range(width)]
        totals = [[Var(Scalar(0, result.buffer.dtype)) for _ in own_columns] for _ in own_rows]
        read_rows, read_columns = _clamped(own_rows, rows), _clamped(own_columns, columns)

        def take_in(first: Scalar, terms: int) -> None:
            loaded = [
                ([a[number, row, k] for row in read_rows], [b[number, k, column] for column in read_columns])
                for k in (first + term for term in range(terms))
            ]
            for lefts, rights in loaded:
                for left, line in zip(lefts, totals, strict=True):
                    for right, total in zip(rights, line, strict=True):
                        total.set(multiply_add(left, right, total.get()))

        terms = LOADS_IN_FLIGHT // (height + width)
        with loop(depth // terms) as batch:
            take_in(batch * terms, terms)
        if (depth % terms).constant != 0:
            with loop(depth, depth // terms * terms) as k:
                take_in(k, 1)
        for row, line in zip(own_rows, totals, strict=True):
            for column, total in zip(own_columns, line, strict=True):
                with unless_certain((row < rows) & (column < columns)):
                    result[number, row, column] = total.get()


def _has_rows(stack: Strided) -> bool:
    return lift(stack.strides[2]).constant in (-1, 0, 1) or stack.capacities[2] == 1


def _tile(count: int, rows: int, columns: int) -> tuple[int, int]:
    for height, width in TILES:
        if height <= rows and count * (rows // height) * (columns // width) >= ENOUGH_THREADS:
            return height, width
    return TILES[-1]


def _clamped(places: list[Scalar], length: int | Scalar) -> list[Scalar]:
    return [places[0], *(minimum(place, length - 1) for place in places[1:])]


def _row_major_copy(stack: Strided) -> Strided:
    shape = (1 if lift(stack.strides[0]).constant == 0 else stack.shape[0], *stack.shape[1:])
    copy = Strided.row_major(Buffer.local(stack.buffer.dtype, math.prod(lift(size).high for size in shape)), shape)
    with collapsed_loops(shape) as index:
        copy[tuple(index)] = stack[tuple(index)]
    return copy.broadcast(stack.shape)
