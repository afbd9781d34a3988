"""`@` with a matrix, or a stack of them, on its right."""

import functools
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from evofuse.builder import products
from evofuse.builder.array import FOLDED_SIZE, Array, Dim, Index, as_dim, capacity
from evofuse.builder.control import check, loop, probe
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BOOL, I64, DType, constant_of, defining_op
from evofuse.builder.products import Strided, multiply_add
from evofuse.builder.scalar import Scalar, common_type, lift, minimum
from evofuse.frontend.tracing.conversions import broadcast, fit, sized
from evofuse.frontend.tracing.indexing import difference
from evofuse_dialects.mlir import ir

UNROLLED_TERMS = 64  # A product with no more terms than this is written out, and stays in registers.


def matrix_product(left: Array, right: Array) -> Array:
    dtype = common_type((left.dtype, False), (right.dtype, False))[0]
    dtype = I64 if dtype == BOOL else dtype
    stack, rows, columns = _stack_shape(left, right), left.shape[-2:-1], right.shape[-1]
    shape = sized([*stack, *rows, columns])
    depth = _agreed(left.shape[-1], right.shape[-2])
    terms = capacity([*shape, depth])
    if not terms:
        return Array(shape, dtype, lambda _: Scalar(0, dtype), constant=all(isinstance(dim, int) for dim in shape))
    a, b = left.astype(dtype), right.astype(dtype)
    if a.is_fixed and b.is_fixed and terms <= (FOLDED_SIZE if a.constant and b.constant else UNROLLED_TERMS):
        return _written_out(a.stored(), b.stored(), stack, shape, dtype)
    result = Array.empty(shape, dtype)
    height = rows[0] if rows else 1
    operands = [
        _strided(_in_stack(a, stack)).broadcast([*stack, height, depth]),
        _strided(_in_stack(b, stack)).broadcast([*stack, depth, columns]),
        Strided.row_major(result.buffer(), [*stack, height, columns]),
    ]
    with ExitStack() as loops:
        outer = [loops.enter_context(loop(dim, parallel=True)) for dim in stack[:-1]]
        products.matmul(*(operand.part(outer) for operand in operands))
    return replace(result, put=None, reads=frozenset())


def _stack_shape(a: Array, b: Array) -> tuple[Dim, ...]:
    stand_ins = [Array(side.shape[:-2], BOOL, lambda _: lift(False)) for side in (a, b)]
    return broadcast(stand_ins)[0].shape


def _in_stack(array: Array, stack: Sequence[Dim]) -> Array:
    """Strides can repeat an axis, but cannot make up for one that turns out too short at run time."""
    is_known = all(isinstance(dim, int) for dim in array.shape[:-2])
    return array if is_known else fit(array, [*stack, *array.shape[-2:]])


def _agreed(first: Dim, second: Dim) -> Dim:
    if first is second:
        return first
    check(lift(first) == second, "an array of length {} does not fit the length that it meets", first)
    return as_dim(minimum(first, second))


def _written_out(a: Array, b: Array, stack: Sequence[Dim], shape: Sequence[Dim], dtype: DType) -> Array:
    first, second = (fit(side, [*stack, *side.shape[-2:]]) for side in (a, b))

    def element(index: tuple[int, ...]) -> Scalar:
        pairs = ((first[*index[:-1], k], second[*index[: len(stack)], k, index[-1]]) for k in range(b.fixed_shape[-2]))
        return functools.reduce(lambda total, pair: multiply_add(pair[0], pair[1], total), pairs, Scalar(0, dtype))

    dims = tuple(lift(dim).high for dim in shape)
    return Array.of_items([element(index) for index in np.ndindex(dims)], dims, dtype)


def _strided(array: Array) -> Strided:
    """The array where it lies, if its elements are evenly spaced there, or else a copy."""
    in_place = _find_strides(array) if array.cheap and not array.flat else None
    return in_place or Strided.row_major(array.buffer(), array.shape)


def _find_strides(array: Array) -> Strided | None:
    """Builds the load of an element and of its neighbours, and compares their positions."""

    def within(index: Sequence[ir.Value]) -> list[Scalar]:
        limits = (lift(dim).high - 1 for dim in array.shape)
        return [Scalar(part, I64, True, (0, last)) for part, last in zip(index, limits, strict=True)]

    if (origin := _source(array, within([lift(0).ir] * array.rank))) is None:
        return None
    strides = []
    with ExitStack() as probes:
        index = [probes.enter_context(probe()).ir for _ in array.shape]
        here = _source(array, within(index))
        for axis in range(array.rank):
            there = _source(array, within([*index[:axis], (Scalar.of(index[axis]) + 1).ir, *index[axis + 1 :]]))
            if here and there and here[0] == there[0] == origin[0]:
                strides.append(difference(there[1], here[1]))
    if sum(stride.is_constant for stride in strides) < array.rank:
        return None
    return Strided(Buffer.of(origin[0]), origin[1], array.shape, tuple(strides))


def _source(array: Array, index: Index) -> tuple[ir.Value, Scalar] | None:
    """The buffer and the position that an element is loaded from, if it is just a load."""
    load = defining_op(array.element(index).ir)
    if load is None or load.name != "memref.load" or len(load.operands) != 2:
        return None
    memref, position = load.operands
    known = constant_of(position)
    return memref, Scalar.of(position.owner.operands[0]).to(I64) if known is None else lift(known)
