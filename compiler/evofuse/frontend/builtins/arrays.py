"""Making, shaping and going through arrays."""

import ast
import functools
import itertools
import math
import operator
from dataclasses import replace

import numpy as np

from evofuse.builder.array import Array, Dim, as_dim, capacity
from evofuse.builder.control import check
from evofuse.builder.ops import F64
from evofuse.builder.scalar import Scalar, lift, maximum, minimum, select
from evofuse.frontend.builtins.axes import axis_of, permuted, swapped
from evofuse.frontend.builtins.numbers import as_dtype, cast
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing import arithmetic, conversions
from evofuse.frontend.tracing.aliasing import tracked
from evofuse.frontend.tracing.constants import static_int, static_number
from evofuse.frontend.tracing.conversions import (
    MAX_ELEMENTS,
    as_array,
    as_integer,
    as_scalar,
    at_least_1d,
    differ,
    elementwise,
    fit,
    sized,
)
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.indexing import difference, step_count
from evofuse.frontend.tracing.scope import ARRAY_PROPERTIES
from evofuse.frontend.tracing.sequences import as_sequence, items_of
from evofuse.frontend.tracing.values import (
    Complex,
    Label,
    PopulationValue,
    SequenceValue,
    String,
    Value,
    describe,
    is_list,
    shape_text,
)
from evofuse_runtime.errors import UserError


def as_shape(value: Value, low: int = 0) -> tuple[int, ...]:
    if isinstance(value, Array):
        value = tuple(items_of(value, "a shape's length"))
    dims = tuple(
        static_int(dim, "an array's length", low, MAX_ELEMENTS)
        for dim in (value if isinstance(value, tuple) else (value,))
    )
    if not dims:
        raise UserError("an array needs at least one axis", help="use a plain number")
    sized([abs(dim) for dim in dims])
    return dims


def as_bounded_shape(value: Value) -> tuple[Dim, ...]:
    """A shape whose lengths may be known only at run time, if they have a bound."""
    lengths = items_of(value, "a shape's length") if not isinstance(value, Scalar | int) else [value]
    dims = [as_integer(length, "an array's length") for length in lengths]
    if all(dim.is_constant for dim in dims) or any(dim.high > MAX_ELEMENTS for dim in dims):
        return as_shape(tuple(dims))
    for dim in dims:
        require(dim >= 0, "an array's length cannot be {}", dim)
    return sized([as_dim(dim if dim.low >= 0 else maximum(dim, 0)) for dim in dims])


@builtin("len")
def length_of(value: Value) -> Scalar:
    if isinstance(value, PopulationValue):
        return lift(value.type.count)
    if hasattr(value, "count_items"):
        return lift(value.count_items())
    value = value.real if isinstance(value, Complex) else value
    if not isinstance(value, Array | tuple | str | Label | String | SequenceValue):
        raise UserError(f"{describe(value)} has no length")
    return lift(as_sequence(value).length if not isinstance(value, Array) else value.shape[0])


@builtin("range")
def range_of(start: Value, stop: Value = None, step: Value = 1) -> SequenceValue:
    start, stop = (0, start) if stop is None else (start, stop)
    first, end, stride = (as_integer(part, "each argument of `range`").weakened() for part in (start, stop, step))
    if stride.constant == 0:
        raise UserError("the step of a range cannot be 0")
    if stride.is_constant:
        length = step_count(first, end, stride.constant)
    else:
        check(stride != 0, "the step of a range cannot be 0")
        size = maximum(abs(stride), 1)
        length = as_dim((maximum(select(stride > 0, end - first, first - end), 0) + size - 1) // size)
    low = first.low if stride.low > 0 else min(first.low, end.low + 1)
    high = first.high if stride.high < 0 else max(end.high - 1, first.low if stride.low > 0 else first.high)
    return SequenceValue(length, lambda number: (first + number * stride).within(low, high).weakened())


@builtin("enumerate")
def _enumerate(items: Value, start: Value = 0) -> SequenceValue:
    sequence, first = as_sequence(items), as_integer(start, "`start`")
    return replace(sequence, item=lambda number: (first + number, sequence.item(number)), is_iterator=True)


@builtin("zip")
def _zip(first: Value, *others: Value) -> SequenceValue:
    sequences = [as_sequence(items) for items in (first, *others)]
    length = as_dim(functools.reduce(minimum, (lift(sequence.length) for sequence in sequences)))
    reads = frozenset[object]().union(*(sequence.reads for sequence in sequences))
    unrolled = any(sequence.unrolled for sequence in sequences)
    return SequenceValue(length, lambda number: tuple(each.item(number) for each in sequences), unrolled, reads, True)


@builtin("reversed")
def _reversed(items: Value) -> SequenceValue:
    sequence = as_sequence(items)
    last = lift(sequence.length) - 1

    def item(number: Scalar) -> Value:
        return sequence.item((last - number).within(0, max(last.high, 0)))

    return replace(sequence, item=item, is_iterator=True)


@builtin("full")
def _full(shape: Value, value: Value, dtype: Value = None) -> Array:
    number = as_scalar(value, "the value")
    number = cast(number, number.dtype if dtype is None else as_dtype(dtype))
    return Array(as_shape(shape), number.dtype, lambda _: number, constant=number.is_constant)


builtin("zeros")(lambda shape, dtype=None: _full(shape, 0.0, dtype))
builtin("ones")(lambda shape, dtype=None: _full(shape, 1.0, dtype))


@builtin("eye")
def _eye(n: Value, m: Value = None, *, dtype: Value = None) -> Array:
    kind = F64 if dtype is None else as_dtype(dtype)
    return Array(
        as_shape((n, n if m is None else m)), kind, lambda index: (index[0] == index[1]).to(kind), constant=True
    )


@builtin("array")
def array(values: Value, dtype: Value = None) -> Value:
    if isinstance(values, Scalar):  # It stands for an array with no axes.
        return (values if dtype is None else cast(values, as_dtype(dtype))).weakened(False)
    given = as_array(values, "the argument")
    converted = given if dtype is None else as_array(elementwise(lambda x: cast(x, as_dtype(dtype)), given))
    return replace(converted.detached(), tag=None)


@builtin("arange")
def arange(start: Value, stop: Value = None, step: Value = 1, dtype: Value = None) -> Value:
    start, stop = (0, start) if stop is None else (start, stop)
    first, end, stride = (static_number(part, "each argument of `arange`") for part in (start, stop, step))
    if stride == 0 or not math.isfinite(count := (end - first) / stride):
        raise UserError("`arange` needs finite bounds and a step other than 0")
    kind = np.result_type(first, end, stride, 0)
    shape = sized([max(math.ceil(count), 0)])
    return array(Array(shape, kind, lambda index: (first + index[0] * stride).to(kind), constant=True), dtype)


@builtin("linspace")
def _linspace(start: Value, stop: Value, num: Value = 50) -> Array:
    first, last, count = as_scalar(start, "`start`").to(F64), as_scalar(stop, "`stop`").to(F64), as_shape(num)[0]
    step = (last - first) / max(count - 1, 1)

    def element(index: Value) -> Scalar:
        return select((index[0] == count - 1) & (count > 1), last, index[0] * step + first)

    return Array((count,), F64, element, constant=step.is_constant)


@builtin("reshape")
def reshape(a: Value, shape: Value, *more: Value) -> Array:
    source = at_least_1d(a, "the argument")
    dims = list(as_shape((shape, *more) if more else shape, low=-1))
    if dims.count(-1) == 1 and (known := -math.prod(dims)):
        if not source.is_fixed and math.prod(dim for dim in source.shape if isinstance(dim, int)) % known == 0:
            shaped = source.reshape([as_dim(lift(source.size) // known) if dim == -1 else dim for dim in dims])
            return shaped if source.rank == 1 and not is_list(source) else shaped.detached()
        dims[dims.index(-1)] = static_int(source.size, "the size of this array") // known
    if -1 in dims or differ(source.size, math.prod(dims)):
        raise UserError(f"{describe(source)} cannot take the shape {shape_text(tuple(dims))}")
    shaped = (source if source.is_fixed else fit(source.flattened(), [math.prod(dims)])).reshape(dims)
    return tracked(shaped) if not is_list(source) and _is_viewable(source, dims) else shaped.detached()


def _is_viewable(array: Array, dims: list[int]) -> bool:
    """As in NumPy, a new shape gives a view unless it joins axes whose elements do not follow one another."""
    if array.base is None or not all(isinstance(dim, int) for dim in array.shape[1:]):
        return False
    offset, axes = array.base.offset, [axis for axis, dim in enumerate(array.shape) if lift(dim).high > 1]

    def stride(axis: int) -> Value:
        corners = ([lift(int(one and other == axis)) for other in range(array.rank)] for one in (True, False))
        return difference(*map(offset, corners)).constant

    kept = set(itertools.accumulate(reversed(dims), operator.mul))
    joined = [(outer, inner) for outer, inner in itertools.pairwise(axes) if capacity(array.shape[inner:]) not in kept]
    return all(
        stride(inner) is not None and stride(outer) == stride(inner) * array.shape[inner] for outer, inner in joined
    )


def transpose(array: Array) -> Array:
    return permuted(array, list(reversed(range(array.rank))))


ARRAY_PROPERTIES["T"] = transpose


@builtin("concatenate")
def concatenate(arrays: Value, axis: Value = 0, dtype: Value = None) -> Array:
    given = [as_array(part, "each part") for part in items_of(arrays, "the number of arrays")]
    if not (parts := [array(part.flattened() if axis is None else part, dtype) for part in given]):
        raise UserError("there is nothing to join")
    if (number := 0 if axis is None else axis_of(axis, parts[0].rank)) == 0 or len({part.rank for part in parts}) > 1:
        return conversions.concatenate(parts)
    return swapped(conversions.concatenate([swapped(part, 0, number) for part in parts]), 0, number)


@builtin("dot")
def _dot(a: Value, b: Value) -> Value:
    if isinstance(a, Scalar) or isinstance(b, Scalar):
        return elementwise(operator.mul, a, b)
    if as_array(b).rank > 2:
        raise UserError("`dot` takes vectors and matrices", help="use `@` for stacks of matrices")
    return arithmetic.binary(ast.MatMult(), a, b)


@builtin("outer")
def _outer(a: Value, b: Value) -> Value:
    column, row = as_array(a, "`a`").flattened(), as_array(b, "`b`").flattened()
    return elementwise(operator.mul, column.remap([column.shape[0], 1], lambda index: index[:1]), row)
