"""What the library's `numpy` needs of arrays and the language cannot say, which is mostly views with other axes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from evofuse import stdlib
from evofuse.builder.array import Array, Index, as_dim, capacity
from evofuse.builder.control import probe
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Scalar, common_type, is_nan, lift, maximum, minimum
from evofuse.builder.search import bisect
from evofuse.frontend.builtins.arrays import arange, array, as_bounded_shape, as_shape, concatenate, reshape
from evofuse.frontend.builtins.axes import axes_of, permuted
from evofuse.frontend.builtins.numbers import as_dtype, cast
from evofuse.frontend.builtins.registry import intrinsic
from evofuse.frontend.tracing import expressions
from evofuse.frontend.tracing.constants import static_int, static_string
from evofuse.frontend.tracing.conversions import MAX_ELEMENTS, as_array, as_scalar, elementwise, fit, sized
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.indexing import WHOLE, Slice, step_count, subscript
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.sequences import items_of
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import JOINED, ListTag, ObjectValue, Value, describe, is_list
from evofuse_runtime.errors import UserError


@intrinsic
def _asarray(a: Value, dtype: Value = None) -> Value:
    """The array itself, unless it has to be converted. A number stands for an array with no axes."""
    if isinstance(a, Array) and not is_list(a) and (dtype is None or as_dtype(dtype) == a.dtype):
        return a
    return array(a, dtype)


@intrinsic
def _array(object: Value, dtype: Value = None, *, copy: Value = True, ndmin: Value = 0) -> Value:
    made = array(object, dtype) if copy is not None and static_int(copy, "`copy`") else _asarray(object, dtype)
    missing = static_int(ndmin, "`ndmin`") - (made.rank if isinstance(made, Array) else 0)
    return _expand_dims(made, tuple(range(missing))) if missing > 0 else made


@intrinsic
def _concatenate(arrays: Value, axis: Value = 0, *, dtype: Value = None) -> Array:
    """In NumPy, even an empty array has a say in the dtype."""
    if (
        isinstance(arrays, Array)
        and arrays.rank > 1
        and arrays.is_fixed
        and lift(1 if axis is None else axis).constant == 0
    ):
        return reshape(array(arrays, dtype), (arrays.shape[0] * arrays.shape[1], *arrays.shape[2:]))
    parts = tuple(as_array(part, "each part") for part in items_of(arrays, "the number of arrays"))
    if dtype is None and not all(capacity(part.shape) for part in parts):
        dtype = common_type(*{(part.dtype, False) for part in parts})[0].name
    return replace(concatenate(parts, axis, dtype), tag=JOINED)


def _with_axes(a: Value) -> Array:
    """As an array, even if it has no axes."""
    return Array.of_items([a]).row(lift(0)) if isinstance(a, Scalar) else as_array(_asarray(a), "the argument")


def _value(result: Array) -> Value:
    return result if result.rank else result[()]


def _read_only(view: Array) -> Array:
    def refuse(index: Index, value: Scalar) -> None:
        raise UserError("this view is read-only", help="change a `.copy()` of it")

    return replace(view, put=refuse, flat=None) if view.put else view


@intrinsic
def _transpose(a: Value, axes: Value = None) -> Value:
    source = _with_axes(a)
    order = list(reversed(range(source.rank))) if axes is None else axes_of(axes, source.rank)
    if len(order) != source.rank:
        raise UserError(f"`axes` must name every axis of {describe(source)}")
    return _value(permuted(source, order))


@intrinsic
def _moveaxis(a: Value, source: Value, destination: Value) -> Array:
    given = _with_axes(a)
    old, new = axes_of(source, given.rank), axes_of(destination, given.rank)
    if len(old) != len(new):
        raise UserError("`source` and `destination` must name equally many axes")
    order = [axis for axis in range(given.rank) if axis not in old]
    for place, axis in sorted(zip(new, old, strict=True)):
        order.insert(place, axis)
    return permuted(given, order)


@intrinsic
def _expand_dims(a: Value, axis: Value) -> Array:
    source = _with_axes(a)
    rank = source.rank + (1 if isinstance(axis, Scalar) else len(items_of(axis, "the number of axes")))
    added, lengths = axes_of(axis, rank), iter(source.shape)
    shape = sized([1 if number in added else next(lengths) for number in range(rank)])
    return source.remap(shape, lambda index: [part for number, part in enumerate(index) if number not in added])


@intrinsic
def _squeeze(a: Value, axis: Value = None) -> Value:
    source = _with_axes(a)
    named = axes_of(axis, source.rank)
    single = [number for number in named if static_int(source.shape[number], "the length of this axis") == 1]
    if axis is not None and len(single) < len(named):
        raise UserError(f"only an axis of length 1 can be squeezed out of {describe(source)}")
    return subscript(source, tuple(lift(0) if number in single else WHOLE for number in range(source.rank)))


@intrinsic
def _flip(m: Value, axis: Value = None) -> Value:
    source, backwards = _with_axes(m), Slice(None, None, lift(-1))
    flipped = axes_of(axis, source.rank)
    return subscript(source, tuple(backwards if number in flipped else WHOLE for number in range(source.rank)))


@intrinsic
def _ravel(a: Value, order: Value = "C") -> Array:
    source = _with_axes(a if static_string(order, "`order`", ("C", "F")) == "C" else _transpose(a))
    return source if source.rank == 1 else reshape(source, lift(-1))


@intrinsic
def _broadcast_to(array: Value, shape: Value) -> Array:
    return _read_only(fit(_with_axes(array), as_bounded_shape(shape)))


@intrinsic
def _diagonal(a: Value, offset: Value = 0, axis1: Value = 0, axis2: Value = 1) -> Array:
    source = _moveaxis(a, (axis1, axis2), (-2, -1))
    shift = static_int(offset, "`offset`", -(2**30))
    top, left = max(-shift, 0), max(shift, 0)
    length = as_dim(maximum(minimum(lift(source.shape[-2]) - top, lift(source.shape[-1]) - left), 0))
    return _read_only(source.remap([*source.shape[:-2], length], lambda i: [*i[:-1], i[-1] + top, i[-1] + left]))


@intrinsic
def _where(tracer: Tracer, condition: Value, x: Value = None, y: Value = None) -> Value:
    """A `def` would store all three arguments, where this joins the loop that computes them."""
    if x is None and y is None:
        return expressions.call(tracer, tracer.library_value(stdlib.modules()["numpy"]["nonzero"]), [condition], {})
    return BUILTINS["where"].body(condition, x, y)


@intrinsic
def _take(a: Value, indices: Value, axis: Value) -> Value:
    source = _with_axes(a)
    (number,) = axes_of(lift(axis), source.rank)
    return subscript(source, (*[WHOLE] * number, indices))


@intrinsic
def _full_like(a: Value, fill_value: Value, dtype: Value = None, *, shape: Value = None) -> Value:
    source = _with_axes(a)
    number = cast(as_scalar(fill_value, "the value"), source.dtype if dtype is None else as_dtype(dtype)).weakened(
        False
    )
    dims = source.shape if shape is None else as_bounded_shape(shape)
    is_constant = number.is_constant and all(isinstance(dim, int) for dim in dims)
    return _value(Array(dims, number.dtype, lambda _: number, constant=is_constant))


@intrinsic
def _arange(start: Value, stop: Value = None, step: Value = 1, dtype: Value = None) -> Value:
    """The ends of a range of integers may be known only at run time, if its length has a bound."""
    given = (0, start, step) if stop is None else (start, stop, step)
    first, end, stride = (as_scalar(part, "each argument of `arange`") for part in given)
    if stride.constant and all(part.dtype == I64 for part in (first, end, stride)):
        length = step_count(first, end, stride.constant)
        if not (first.is_constant and end.is_constant) and lift(length).high <= MAX_ELEMENTS:
            return array(Array((length,), I64, lambda index: (first + index[0] * stride).weakened(False)), dtype)
    return arange(first, end, stride, dtype)


@intrinsic
def _triangle_indices(side: str, n: Value, k: Value, m: Value) -> tuple[Array, ...]:
    rows, columns = static_int(n, "`n`"), static_int(n if m is None else m, "`m`")
    sized([rows, columns])
    indices = np.triu_indices if side == "upper" else np.tril_indices
    return tuple(
        Array.of_constants(part.astype(I64)) for part in indices(rows, static_int(k, "`k`", -(2**30)), columns)
    )


@intrinsic
def _as_list(a: Value) -> Value:
    if isinstance(a, Scalar):
        return a.to(a.dtype if not a.is_float else as_dtype("float")).weakened()
    widened = array(a, "float" if a.dtype.kind == "f" else None)
    return replace(widened, tag=ListTag(a.rank, weak=a.dtype.kind == "i"))


@intrinsic
def _upper_bound(a: Value) -> Scalar:
    """What no element of an array of integers can exceed, as far as is known when compiling."""
    source = _with_axes(a)
    if not capacity(source.shape):
        return lift(0)
    with probe() as nowhere:
        high = source.element([Scalar(nowhere.ir, I64, bounds=(0, lift(dim).high - 1)) for dim in source.shape]).high
    return lift(high)


@intrinsic
def _capacity(a: Value) -> Scalar:
    """The most elements that an array can have."""
    return lift(capacity(_with_axes(a).shape))


@intrinsic
def _is_fixed(a: Value) -> Scalar:
    """Whether its shape is known when compiling."""
    return lift(_with_axes(a).is_fixed)


@intrinsic
def _greatest_shape(a: Value) -> tuple[Scalar, ...]:
    return tuple(lift(lift(dim).high) for dim in _with_axes(a).shape)


@intrinsic
def _is_list(value: Value) -> Scalar:
    return lift(is_list(value))


@intrinsic
def _insertion_points(a: Value, v: Value, is_right: Value) -> Value:
    """Where each element of `v` belongs in the sorted vector `a`, which has NaN last."""
    known, right = as_array(a, "`a`").stored(), static_int(is_right, "`side`")

    def precedes(x: Scalar, y: Scalar) -> Scalar:
        return (x < y) | (is_nan(y) & ~is_nan(x))

    def place(x: Scalar) -> Scalar:
        if not capacity(known.shape):
            return lift(0)
        return bisect(0, known.shape[0], lambda i: ~precedes(x, known[i]) if right else precedes(known[i], x))

    found = elementwise(place, v)
    return replace(found, constant=False, reads=found.reads | known.reads) if isinstance(found, Array) else found


@intrinsic
def _tuple_of(tracer: Tracer, function: Value, items: Value) -> tuple[Value, ...]:
    """`function` of each item. A comprehension would copy the results into one array."""
    results = []
    for number, item in enumerate(parts := items_of(items, "the number of arrays")):
        with tracer.unrolled_iteration(number, len(parts)):
            results.append(expressions.call(tracer, function, [item], {}))
    return tuple(results)


@dataclass(frozen=True)
class _Indexer(ObjectValue):
    noun = "a function that takes square brackets"
    subscript: Callable[[Value], Value]


def _spelt_out(part: Value) -> Value:
    if isinstance(part, str):
        raise UserError("a string cannot stand here", help="use `concatenate` with `axis=`")
    if not isinstance(part, Slice):
        return part
    return arange(0 if part.start is None else part.start, part.stop, 1 if part.step is None else part.step)


@intrinsic
def _indexer(tracer: Tracer, function: Value) -> _Indexer:
    """Calls `function` with all that stands in square brackets, where a slice is a range of numbers."""

    def apply(key: Value) -> Value:
        parts = tuple(map(_spelt_out, key if isinstance(key, tuple) else (key,)))
        return expressions.call(tracer, function, [parts], {})

    return _Indexer(apply)


@intrinsic
def _is_number(value: Value) -> Scalar:
    return lift(isinstance(value, Scalar))


@intrinsic
def _windows(x: Value, window_shape: Value, axis: Value = None) -> Array:
    source = _with_axes(x)
    widths, shape = as_shape(window_shape, low=1), list(source.shape)
    axes = axes_of(axis, source.rank)
    if len(axes) != len(widths):
        raise UserError("`window_shape` must have a length for each `axis`")
    for number, width in zip(axes, widths, strict=True):
        require(lift(shape[number]) >= width, "a window cannot be longer than the array")
        shape[number] = as_dim(maximum(lift(shape[number]) - width + 1, 0))

    def place(index: Index) -> Index:
        within = dict(zip(axes, index[source.rank :], strict=True))
        return [part + within.get(number, 0) for number, part in enumerate(index[: source.rank])]

    return _read_only(source.remap(sized([*shape, *widths]), place))
