"""`@` with a matrix, or a stack of them, on its right."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evofuse.builder import products
from evofuse.builder.affine import Body
from evofuse.builder.array import FOLDED_SIZE, Array, Dim, as_dim, capacity
from evofuse.builder.control import check, probe
from evofuse.builder.linalg import parallel_loops
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BOOL, I64, DType, defining_op
from evofuse.builder.products import Strided, multiply_add
from evofuse.builder.scalar import Scalar, common_type, lift, minimum
from evofuse.frontend.tracing.conversions import broadcast, fit, sized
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
    a, b = (side.astype(dtype) if side.dtype == BOOL else side for side in (left, right))
    if a.is_fixed and b.is_fixed and terms <= (FOLDED_SIZE if a.constant and b.constant else UNROLLED_TERMS):
        return _written_out(a.stored(), b.stored(), stack, shape, dtype)
    result = Array.empty(shape, dtype)
    height = rows[0] if rows else 1
    operands = [
        _strided(_in_stack(a, stack)).broadcast([*stack, height, depth]),
        _strided(_in_stack(b, stack)).broadcast([*stack, depth, columns]),
        Strided.row_major(result.buffer(), [*stack, height, columns]),
    ]
    with parallel_loops(stack[:-1]) as outer:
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
    """Builds the load of any one element, and reads the strides from its address."""
    outside = ir.InsertionPoint.current
    with probe() as counter:
        limits = (lift(dim).high - 1 for dim in array.shape)
        index = [Scalar((counter + (axis + 1)).ir, I64, True, (0, last)) for axis, last in enumerate(limits)]
        body, load = Body(ir.InsertionPoint.current.block, index), defining_op(array.element(index).ir)
        address = None
        if load is not None and load.name == "memref.load" and len(load.operands) == 2:
            address = body.address(*load.operands)
        with outside:
            access = body.access(address) if address else None
    if access is None:
        return None
    array.element([lift(0)] * array.rank)  # The alias analysis must see a read, and that of the probe is gone.
    strides = tuple(access.strides.get(axis, 0) for axis in range(array.rank))
    return Strided(Buffer(access.memref, array.dtype), access.offset, array.shape, strides)
