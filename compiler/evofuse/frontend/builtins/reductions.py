"""Functions of a whole array or of its lines along an axis."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from evofuse.builder import collectives
from evofuse.builder.array import FOLDED_SIZE, UNROLLED_SIZE, Array, Dim, Index, as_dim, capacity
from evofuse.builder.memory import Combine
from evofuse.builder.ops import BOOL, F64, I64, DType
from evofuse.builder.scalar import Scalar, floats, is_nan, lift, maximum, minimum, select, sqrt
from evofuse.builder.sorting import LAST
from evofuse.frontend.builtins.axes import axes_of, axis_of, permuted, swapped
from evofuse.frontend.builtins.numbers import as_dtype, cast, keeping_nan
from evofuse.frontend.builtins.registry import builtin, intrinsic
from evofuse.frontend.tracing import overflow
from evofuse.frontend.tracing.constants import static_int
from evofuse.frontend.tracing.conversions import as_array, at_least_1d, elementwise
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.values import ListTag, Value, is_list
from evofuse_runtime.errors import UserError

Reducer = Callable[[Array], Value]  # Along the last axis. It gives a number for a single line.


def _line(array: Array, axis: int, others: Index) -> Array:
    line = array.remap([array.shape[axis]], lambda index: [*others[:axis], index[0], *others[axis:]])
    fixed = all(part.is_constant for part in others)
    return replace(line, constant=line.constant and fixed, unrolled=line.unrolled and fixed)


def _without(shape: Sequence[Dim], axis: int) -> list[Dim]:
    return [*shape[:axis], *shape[axis + 1 :]]


@intrinsic
def _leading(a: Value, axis: Value) -> Array:
    """With an axis, several, or all for None, joined as the first one."""
    array = at_least_1d(a, "the argument").detached()
    axes = axes_of(axis, array.rank)
    order = [*axes, *(other for other in range(array.rank) if other not in axes)]
    shape = [array.shape[one] for one in order]
    if order != sorted(order):
        array = permuted(array, order)
    joined = array if len(axes) == 1 else array.reshape([as_dim(math.prod(shape[: len(axes)])), *shape[len(axes) :]])
    return replace(joined, tag=None)


@intrinsic
def _kept(result: Value, a: Value, axis: Value, keepdims: Value) -> Value:
    """The result of reducing `a`, with `keepdims` applied. It may have axes of its own in front."""
    if not static_int(keepdims, "`keepdims`") or isinstance(a, Scalar):
        return result
    array = as_array(a)
    axes = axes_of(axis, array.rank)
    front = () if isinstance(result, Scalar) else result.shape[: result.rank - array.rank + len(axes)]
    return at_least_1d(result, "the argument").reshape(
        [*front, *(1 if n in axes else dim for n, dim in enumerate(array.shape))]
    )


def _along(reducer: Reducer, value: Value, axis: Value, keepdims: Value = False, reads_twice: bool = False) -> Value:
    if is_list(axis):
        return _kept(_along(reducer, _leading(value, axis), 0, False, reads_twice), value, axis, keepdims)
    array = at_least_1d(value, "the argument")
    keep = static_int(keepdims, "`keepdims`")
    if axis is None or (axis_of(axis, array.rank) == 0 and array.rank == 1):
        result = reducer(array.flattened())
        return Array.of_items([result], (1,) * array.rank) if keep else result
    number = axis_of(axis, array.rank)
    kept, length = _without(array.shape, number), array.shape[number]
    # What is small is written out, and may fold. What reads a line twice goes line by line, within the cache.
    is_small = (
        array.constant
        or capacity([length]) <= UNROLLED_SIZE
        or (capacity(array.shape) <= FOLDED_SIZE and (array.unrolled or capacity(kept) <= UNROLLED_SIZE))
    )
    if is_small or reads_twice:
        lines = Array.generate(kept, lambda index: reducer(_line(array, number, index)))
        lines = replace(lines, constant=array.constant).snapshot()
    else:
        lines = reducer(array.remap([*kept, length], lambda i: [*i[:number], i[-1], *i[number:-1]])).stored()
    return lines.reshape([*array.shape[:number], 1, *array.shape[number + 1 :]]) if keep else lines


def _reduced(lines: Array, combine: Combine, dtype: DType | None = None) -> Value:
    return lines.reduce(combine, dtype) if lines.rank == 1 else lines.reduce_last_axis(combine, dtype)


def _converted(value: Value, dtype: Value) -> Value:
    return value if dtype is None else elementwise(lambda x: cast(x, as_dtype(dtype)), value)


def _not_empty(lines: Array) -> Array:
    require(lift(lines.shape[-1]) > 0, "an empty array has no least or greatest element")
    return lines


def _accumulated(combine: Combine, lines: Array) -> Value:
    return _reduced(lines, combine, I64 if lines.dtype == BOOL else lines.dtype)


def _mean(lines: Array) -> Value:
    totals = _reduced(lines, Combine.SUM, lines.dtype if lines.dtype.kind == "f" else F64)
    return elementwise(lambda total: total / lines.shape[-1], totals)


def _variance(line: Array, ddof: int) -> Scalar:
    line = line.stored()
    centre = _mean(line)
    squares = as_array(elementwise(lambda x: (x - centre) * (x - centre), line))
    return squares.reduce(Combine.SUM) / maximum(lift(line.shape[0]) - ddof, 0)


def _knockout(combine: Combine, line: Array, first: int, end: int) -> tuple[Scalar, Scalar]:
    """The position and the value that win among a few, with the shortest chain of comparisons."""
    if end - first == 1:
        return Scalar(first, I64), line[first]
    middle = (first + end) // 2
    (i, a), (j, b) = _knockout(combine, line, first, middle), _knockout(combine, line, middle, end)
    stays = (a <= b if combine is Combine.MIN else a >= b) | is_nan(a)
    return select(stays, i, j), select(stays, a, b)


def _position_of(combine: Combine, line: Array) -> Scalar:
    """As in NumPy, the first NaN wins, and otherwise the first extreme."""
    line = _not_empty(line).stored()
    if isinstance(length := line.shape[0], int) and 0 < length <= UNROLLED_SIZE and line.dtype.kind == "f":
        return _knockout(combine, line, 0, length)[0]
    extreme = line.reduce(combine)
    hits = Array.generate(line.shape, lambda j: select((line[j[0]] == extreme) | is_nan(line[j[0]]), j[0], LAST))
    first = replace(hits, unrolled=line.unrolled, constant=line.constant).reduce(Combine.MIN)
    last = max(capacity(line.shape) - 1, 0)
    return minimum(first, last).within(0, last)


def _list_tag(value: Value) -> ListTag:
    return ListTag.of(value) if isinstance(value, tuple) else value.tag if is_list(value) else ListTag(0)


def _holds_lists(value: Value) -> bool:
    return _list_tag(value).depth > 1


def _is_python_integer(result: Value, source: Value) -> bool:
    return _list_tag(source).weak and isinstance(result, Scalar) and result.dtype == I64


def _accumulator(name: str, reducer: Reducer) -> None:
    @builtin(name)
    def _(a: Value, axis: Value = None, dtype: Value = None, keepdims: Value = False) -> Value:
        if name == "sum" and axis is None and is_list(a) and not _holds_lists(a) and as_array(a).rank > 1:
            advice = "add the arrays with `sum(…, axis=0)`, or all their elements with `sum(array(…))`"
            raise UserError("the `sum` of a list of arrays could be an array or a number", help=advice)
        result = _along(reducer, _converted(a, dtype), axis, keepdims)
        if not _is_python_integer(result, a):
            return result
        if name == "prod" or not _list_tag(a).is_small:
            overflow.check_reduction(Combine.SUM if name == "sum" else Combine.PRODUCT, as_array(a), result)
        return result.weakened()


def _reduction(name: str, reducer: Reducer, reads_twice: bool = False) -> None:
    builtin(name)(lambda a, axis=None, keepdims=False: _along(reducer, a, axis, keepdims, reads_twice))


def _spread(name: str, finish: Callable[[Scalar], Scalar]) -> None:
    @builtin(name)
    def _(a: Value, axis: Value = None, dtype: Value = None, ddof: Value = 0, keepdims: Value = False) -> Value:
        lost = static_int(ddof, "`ddof`")
        return _along(
            lambda line: finish(_variance(line, lost)), _converted(a, dtype), axis, keepdims, reads_twice=True
        )


def _extreme(name: str, combine: Combine, pairwise: Callable[[Scalar, Scalar], Scalar]) -> None:
    @builtin(name)
    def _(first: Value, *others: Value, axis: Value = None, keepdims: Value = False) -> Value:
        if axis is None and (all(map(is_list, (first, *others))) if others else _holds_lists(first)):
            advice = f"use `arg{name}` to pick a row, or `array(…)` to compare elements"
            raise UserError(f"`{name}` could compare these lists or tuples as wholes or by their elements", help=advice)
        if not others:
            result = _along(lambda lines: _reduced(_not_empty(lines), combine), first, axis, keepdims)
            return result.weakened() if _is_python_integer(result, first) else result
        if axis is not None:
            raise UserError(f"`{name}` takes one array with `axis=`, or several values without")
        return functools.reduce(lambda a, b: elementwise(pairwise, a, b), others, first)

    builtin(f"{name}imum")(lambda a, b: elementwise(keeping_nan(pairwise), a, b))


_accumulator("sum", functools.partial(_accumulated, Combine.SUM))
_accumulator("prod", functools.partial(_accumulated, Combine.PRODUCT))
_accumulator("mean", _mean)
_spread("var", lambda variance: variance)
_spread("std", sqrt)
_extreme("min", Combine.MIN, minimum)
_extreme("max", Combine.MAX, maximum)
_reduction("any", lambda lines: _reduced(lines, Combine.MAX, BOOL))
_reduction("all", lambda lines: _reduced(lines, Combine.MIN, BOOL))
_reduction("argmin", functools.partial(_position_of, Combine.MIN), reads_twice=True)
_reduction("argmax", functools.partial(_position_of, Combine.MAX), reads_twice=True)


@builtin("norm")
def _norm(a: Value, *, axis: Value = None, keepdims: Value = False) -> Value:
    squares = elementwise(lambda x: floats(x)[0] * x, a)
    return _along(lambda lines: elementwise(sqrt, _accumulated(Combine.SUM, lines)), squares, axis, keepdims)


def _line_by_line(function: Callable[[Array], Array], array: Array, axis: Value) -> Array:
    """`function` works along the last axis."""
    if axis is None:
        return function(array.flattened())
    number = axis_of(axis, array.rank)
    return swapped(function(swapped(array, number, array.rank - 1)), number, array.rank - 1)


@builtin("cumsum")
def _cumsum(a: Value, axis: Value = None, dtype: Value = None) -> Array:
    array = as_array(_converted(a, dtype), "the argument")
    return _line_by_line(collectives.cumsum, array.astype(I64) if array.dtype == BOOL else array, axis)


@builtin("argsort")
def _argsort(a: Value, axis: Value = -1) -> Array:
    return _line_by_line(collectives.argsort, as_array(a, "the argument"), axis)


@builtin("sort")
def _sort(a: Value, axis: Value = -1) -> Array:
    return _line_by_line(collectives.sort, as_array(a, "the argument"), axis)
