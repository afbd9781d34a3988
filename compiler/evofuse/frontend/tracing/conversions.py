"""Taking a value as a number, an array or a condition, and giving arrays one shape."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from evofuse.builder.array import UNROLLED_SIZE, Array, Dim, Index, as_dim, capacity
from evofuse.builder.control import check
from evofuse.builder.ops import BOOL, F64, I64
from evofuse.builder.scalar import Scalar, common_type, floats, lift, maximum, minimum, select
from evofuse.builder.summation import SEQUENTIAL_LENGTH
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.values import (
    Complex,
    Label,
    Record,
    SequenceValue,
    String,
    Value,
    describe,
    is_list,
    leaves,
    shape_text,
)
from evofuse_runtime.errors import UserError

MAX_ELEMENTS = 2**30
MAX_RANK = 32
MAX_ITEMS = 20_000

Group = TypeVar("Group", str, tuple[Value, ...])


class Unbounded(NotConstant):
    """An array would have a length with no known limit."""


def as_scalar(value: Value, what: str = "this") -> Scalar:
    if isinstance(value, Scalar | int | float):
        return lift(value)
    raise UserError(f"{what} must be a number, not {describe(value)}")


def as_integer(value: Value, what: str) -> Scalar:
    number = as_scalar(value, what)
    if number.is_float:
        raise UserError(f"{what} must be an integer, not a float", help="use `//` or `int(…)`")
    return number.to(I64).weakened(number.weak)


def as_condition(value: Value) -> Scalar:
    if isinstance(value, String):
        return as_condition(value.fields["codes"])
    if isinstance(value, Label) and "" in value.fixed:
        return lift(value.fields["index"] != value.fixed.index(""))
    if isinstance(value, Array):
        if is_list(value):
            return lift(value.shape[0]) > 0
        if value.is_single:
            return as_condition(next(value.items()))
        raise UserError(f"{describe(value)} is neither true nor false", help="use `any(…)` or `all(…)`")
    if isinstance(value, Complex):
        return as_condition(value.real) | as_condition(value.imag)
    if isinstance(value, SequenceValue):
        return lift(value.length) > 0
    if isinstance(value, Record) and hasattr(value, "count_items"):
        return lift(value.count_items()) > 0
    return value.to(BOOL) if isinstance(value, Scalar) else lift(bool(value))


def as_array(value: Value, what: str = "this") -> Array:
    match value:
        case Array():
            return value
        case str():
            return Array.of_constants(np.array([ord(letter) for letter in value], I64))
        case String():
            return replace(value.fields["codes"], tag=None)
        case tuple():
            return stack(value)
        case SequenceValue(unrolled=True):
            return stack([value.item(lift(number)) for number in range(lift(value.length).high)])
        case SequenceValue():
            if lift(value.length).high == 0:
                return stack([])
            array = Array.generate(sized([value.length]), lambda index: as_scalar(value.item(index[0]), "each item"))
            constant = array.is_fixed and not value.reads and array[0].is_constant
            return replace(array, constant=constant, reads=value.reads)
    if hasattr(value, "as_array"):
        return value.as_array()
    raise UserError(f"{what} must be an array, not {describe(value)}")


def at_least_1d(value: Value, what: str) -> Array:
    return Array.of_items([value]) if isinstance(value, Scalar) else as_array(value, what)


def as_complex(value: Value) -> Complex:
    if isinstance(value, tuple) and any(isinstance(leaf, Complex) for leaf in value):
        items = [as_complex(item) for item in value]
        return complex_of(stack([item.real for item in items]), stack([item.imag for item in items]))
    if isinstance(value, tuple) and any(isinstance(item, tuple) for item in value):
        return as_complex(tuple(map(as_complex, value)))
    if isinstance(value, Complex):
        return complex_of(value.real, value.imag) if is_list(value.real) else value
    return complex_of(value, lift(0.0))


def complex_of(real: Value, imag: Value) -> Complex:
    """A new complex number or array. Its parts share nothing with these."""
    parts = [part if isinstance(part, Scalar) else as_array(part, "each part") for part in (real, imag)]
    if isinstance(real, Scalar) and isinstance(imag, Scalar):
        return Complex(dict(zip(("real", "imag"), floats(real, imag), strict=True)))
    dtype = common_type(*((part.dtype, isinstance(part, Scalar) and part.weak) for part in (*parts, lift(0.0))))[0]

    def spread(part: Scalar | Array) -> Array:
        if isinstance(part, Array):
            return part.astype(dtype)
        number = part.to(dtype)
        return Array((), dtype, lambda _: number, constant=number.is_constant)

    arrays = (replace(array.detached(), tag=None) for array in broadcast([*map(spread, parts)]))
    return Complex(dict(zip(("real", "imag"), arrays, strict=True)))


def sized(shape: Sequence[Dim]) -> tuple[Dim, ...]:
    if capacity(shape) > MAX_ELEMENTS:
        if unknown := [dim.ir for dim in shape if isinstance(dim, Scalar) and dim.high > MAX_ELEMENTS]:
            advice = "limit it, as in `min(n, 100)`, or write a loop"
            raise Unbounded("the greatest length of this array must be known when compiling", unknown, advice)
        shown = shape_text(tuple(lift(dim).high for dim in shape))
        raise UserError(f"an array of shape {shown} would be over the limit of {MAX_ELEMENTS:,} elements")
    if len(shape) > MAX_RANK:
        raise UserError(f"an array has at most {MAX_RANK} axes, not {len(shape)}")
    return tuple(shape)


def within_limit(group: Group) -> Group:
    parts = group if isinstance(group, str) else leaves(group)
    if any(True for _ in itertools.islice(parts, MAX_ITEMS, None)):
        raise UserError(f"a tuple or string is limited to {MAX_ITEMS:,} items in all", help="use an array")
    return group


def stack(values: Sequence[Value]) -> Array:
    """Numbers, or arrays of one shape, along a new first axis."""
    if all(isinstance(value, Scalar) for value in values):
        return Array.of_items(values)
    if any(isinstance(value, Scalar) for value in values):
        raise UserError("an array cannot hold both numbers and arrays", help="spread an array with `*`, or use a tuple")
    rows = [as_array(value, "each row") for value in values]
    for row in rows:
        if row.rank != rows[0].rank or any(
            a is not b and differ(a, b) for a, b in zip(row.shape, rows[0].shape, strict=True)
        ):
            raise UserError(f"these rows differ in shape: {shape_text(rows[0].shape)} and {shape_text(row.shape)}")
    return concatenate([row.remap([1, *row.shape], lambda index: index[1:]) for row in rows])


def concatenate(parts: Sequence[Array]) -> Array:
    """Arrays one after another along their first axis."""
    dtype = common_type(*{(part.dtype, False) for part in parts if capacity(part.shape)} or {(F64, False)})[0]
    inner = parts[0].shape[1:]
    for part in parts:
        if part.rank != parts[0].rank or any(map(differ, part.shape[1:], inner)):
            raise UserError(f"cannot join shapes {shape_text(parts[0].shape)} and {shape_text(part.shape)}")
    parts = [fit(part, (part.shape[0], *inner)) for part in parts]
    starts = list(itertools.accumulate((part.shape[0] for part in parts), initial=0))
    shape = sized((starts[-1], *inner))
    if all(part.is_fixed and (part.unrolled or part.constant) for part in parts) and capacity(shape) <= 4096:
        return Array.of_items(
            [item for part in parts for item in part.items()], tuple(lift(dim).high for dim in shape), dtype
        )
    joined = Array.empty(shape, dtype)
    for start, part in zip(starts, parts, strict=False):
        joined.remap(part.shape, partial(_shifted, start)).assign(part)
    return replace(joined, put=None, reads=frozenset())


def repeated(items: Array, count: Scalar) -> Array:
    """`count` copies of an array, one after another along its first axis."""
    length = lift(items.shape[0])
    shape = sized([as_dim(length * minimum(maximum(count, 0), 2**31)), *items.shape[1:]])
    period = maximum(length, 1)
    copies = items.remap(shape, lambda at: [lift(0) if period.constant == 1 else at[0] % period, *at[1:]]).detached()
    is_short = copies.is_fixed and capacity(shape) <= UNROLLED_SIZE
    return replace(copies, unrolled=copies.unrolled and is_short, constant=copies.constant and copies.is_fixed)


def _shifted(start: Dim, index: Index) -> Index:
    return [index[0] + start, *index[1:]]


def differ(first: Dim, second: Dim) -> bool:
    """Whether two lengths are known not to be equal."""
    a, b = lift(first), lift(second)
    return a.high < b.low or b.high < a.low


def fit(array: Array, shape: Sequence[Dim]) -> Array:
    """The array broadcast to a shape. Lengths that are only known at run time are checked then."""
    if array.rank == len(shape) and all(
        a is b or (isinstance(a, int) and isinstance(b, int) and a == b)
        for a, b in zip(array.shape, shape, strict=True)
    ):
        return array
    wanted = shape[len(shape) - array.rank :] if array.rank <= len(shape) else ()
    stretched = [isinstance(dim, int) and dim == 1 for dim in array.shape]
    if array.rank > len(shape) or any(
        differ(a, b) and not one for a, b, one in zip(array.shape, wanted, stretched, strict=True)
    ):
        raise UserError(
            f"an array of shape {shape_text(array.shape)} does not fit the shape {shape_text(tuple(shape))}"
        )
    agreed = [
        lift(True) if one or a is b else lift(a) == b for a, b, one in zip(array.shape, wanted, stretched, strict=True)
    ]
    for dim, agrees in zip(array.shape, agreed, strict=True):
        check(agrees, "an array of length {} does not fit the length that it meets", dim)

    def source(index: Index) -> Index:
        own = zip(index[len(shape) - array.rank :], stretched, agreed, strict=True)
        return [lift(0) if one else select(agrees, part, 0) for part, one, agrees in own]

    view = (array.stored() if capacity(shape) > 2 * capacity(array.shape) else array).remap(shape, source)
    return replace(view, unrolled=view.unrolled and capacity(shape) <= SEQUENTIAL_LENGTH)


def broadcast(arrays: Sequence[Array]) -> list[Array]:
    shape: list[Dim] = []
    for column in itertools.zip_longest(*(reversed(array.shape) for array in arrays), fillvalue=1):
        dims = [dim for dim in column if not (isinstance(dim, int) and dim == 1)] or [1]
        if any(differ(dim, dims[0]) for dim in dims):
            raise UserError(f"the shapes {' and '.join(shape_text(array.shape) for array in arrays)} do not match")
        fixed = [dim for dim in dims if isinstance(dim, int)]
        shape.insert(0, fixed[0] if fixed else dims[0] if len(dims) == 1 else _shortest(dims))
    return [fit(array, sized(shape)) for array in arrays]


def _shortest(dims: Sequence[Dim]) -> Dim:
    return dims[0] if len(dims) == 1 else minimum(dims[0], _shortest(dims[1:]))


def elementwise(function: Callable[..., Scalar], *values: Value) -> Scalar | Array:
    """`function` of numbers, or of each element of arrays that are broadcast together."""
    if all(isinstance(value, Scalar) for value in values):
        return function(*values)
    operands = [value if isinstance(value, Scalar) else as_array(value, "an operand") for value in values]
    arrays = broadcast([operand for operand in operands if isinstance(operand, Array)])

    def element(index: Index) -> Scalar:
        fitted = iter(arrays)
        arguments = (operand if isinstance(operand, Scalar) else next(fitted).element(index) for operand in operands)
        return function(*arguments).weakened(False)

    result = Array.generate(arrays[0].shape, element, *arrays)
    constant = all(operand.is_constant if isinstance(operand, Scalar) else operand.constant for operand in operands)
    if result.is_fixed and all(array.unrolled for array in arrays):
        return replace(result, unrolled=True).snapshot()
    return replace(result, constant=constant and result.is_fixed)
