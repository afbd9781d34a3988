"""Functions of numbers, which apply to each element of an array."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

from evofuse.builder import scalar
from evofuse.builder.array import Array
from evofuse.builder.control import Var, loop
from evofuse.builder.math import EXPANSIONS
from evofuse.builder.math.calls import elementary
from evofuse.builder.ops import BOOL, F32, F64, I64, DType
from evofuse.builder.scalar import Scalar, floats, is_nan, lift, minimum, numbers, select
from evofuse.frontend.builtins.registry import builtin, provide
from evofuse.frontend.tracing.constants import static_int, static_shape, static_string
from evofuse.frontend.tracing.conversions import as_array, elementwise, fit
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.overflow import negatable
from evofuse.frontend.tracing.strings import is_string
from evofuse.frontend.tracing.values import Builtin, Value, describe
from evofuse_runtime.errors import UserError

DTYPES = {"bool": BOOL, "int": I64, "int64": I64, "float": F64, "float64": F64, "float32": F32}

for _name in ("pi", "e", "inf", "nan"):
    provide(_name, lift(getattr(math, _name)))


def as_dtype(value: Value) -> DType:
    value = static_string(value, "a dtype") if is_string(value) else value
    name = value.name if isinstance(value, Builtin) else value
    if not isinstance(name, str) or name not in DTYPES:
        raise UserError(
            f"a dtype is one of {', '.join(DTYPES)}, not {name if isinstance(name, str) else describe(value)}"
        )
    return DTYPES[name]


def _unary(name: str, function: Callable[[Scalar], Scalar]) -> None:
    @builtin(name)
    def _(x: Value, *, dtype: Value = None) -> Value:
        if isinstance(x, str):
            raise UserError(f"`{name}` takes numbers, not a string")
        return elementwise(function if dtype is None else lambda one: function(cast(one, as_dtype(dtype))), x)


def _whole(rounding: Callable[[Scalar], Scalar]) -> Callable[[Scalar], Scalar]:
    return lambda x: rounding(x) if x.is_float else numbers(x)[0]


def cast(x: Scalar, dtype: DType) -> Scalar:
    if x.is_float and dtype == I64:
        fits = abs(x) < 2.0**63
        require(fits, "{} cannot be converted to an integer", x, "test it with `isfinite`, or `clip` it first")
        return select(fits, x, 0).to(I64)
    return x.to(dtype)


def _parsed(text: str, dtype: DType) -> Scalar:
    try:
        return lift(dtype.type(text).item())
    except (ValueError, OverflowError):
        raise UserError(f"{text!r} is not a number of the type {dtype}") from None


def _converter(name: str) -> Callable[[Value], Value]:
    def convert(x: Value) -> Value:
        if isinstance(x, str):
            x = _parsed(x, DTYPES[name])
        return elementwise(lambda one: cast(one, DTYPES[name]).weakened(name in ("int", "float")), x)

    return convert


for _name in EXPANSIONS.keys() - {"atan2", "pow", "fmod"}:
    _unary(_name, functools.partial(elementary, _name))
for _name in DTYPES:
    builtin(_name)(_converter(_name))
_unary("sqrt", scalar.sqrt)
_unary("abs", lambda x: abs(negatable(numbers(x)[0])))
_unary("floor", _whole(scalar.floor))
_unary("ceil", _whole(scalar.ceil))
_unary("sign", lambda x: select(x > 0, 1, select(x < 0, -1, abs(numbers(x)[0]))))
_unary("isnan", is_nan)
_unary("isfinite", lambda x: abs(floats(x)[0]) < math.inf)


@builtin("atan2")
def _atan2(y: Value, x: Value) -> Value:
    return elementwise(functools.partial(elementary, "atan2"), y, x)


@builtin("round")
def _round(x: Value, ndigits: Value = None) -> Value:
    if ndigits is None:
        nearest = elementwise(_whole(scalar.round_even), x)
        return cast(nearest, I64).weakened() if isinstance(nearest, Scalar) else nearest
    digits = static_int(ndigits, "`ndigits`", -22, 22)
    scale = 10.0 ** abs(digits)
    if digits < 0:
        return elementwise(lambda x: (scalar.round_even(x / scale) * scale).to(numbers(x)[0].dtype), x)

    def rounded(x: Scalar) -> Scalar:
        whole = scalar.round_even(scaled := x * scale)
        if not x.weak:
            return whole / scale
        # Python rounds the exact product, which may lie to either side of a half, or beyond the range of floats.
        error = scalar.fma(x, scale, -scaled)
        whole = select((abs(scaled - whole) == 0.5) & (error != 0), scaled + scalar.copysign(0.5, error), whole)
        return select(abs(scaled) < 2.0**53, whole / scale, x)

    return elementwise(_whole(rounded), x)


@builtin("where")
def _where(condition: Value, x: Value, y: Value) -> Value:
    return elementwise(lambda holds, a, b: select(holds.to(BOOL), a, b), condition, x, y)


def keeping_nan(extreme: Callable[[Scalar, Scalar], Scalar]) -> Callable[[Scalar, Scalar], Scalar]:
    """NumPy's `minimum` or `maximum`, from Python's."""
    return lambda a, b: select(is_nan(b), b, extreme(a, b))


@builtin("clip")
def _clip(x: Value, low: Value = None, high: Value = None) -> Value:
    raised = x if low is None else elementwise(keeping_nan(scalar.maximum), x, low)
    return elementwise(lambda x: x, raised) if high is None else elementwise(keeping_nan(minimum), raised, high)


@builtin("interp")
def _interp(x: Value, xp: Value, fp: Value) -> Value:
    knots = as_array(xp, "`xp`").stored()
    if knots.rank != 1 or (count := static_shape(knots, "`xp`")[0]) == 0:
        raise UserError(f"`xp` must be a list of rising numbers, not {describe(knots)}")
    heights = fit(as_array(fp, "`fp`"), [count]).stored()

    def at(x: Scalar) -> Scalar:
        below = Var(Scalar(0, I64), bounds=(0, count - 1))
        with loop(steps := (count - 1).bit_length()) as step:
            probe = minimum(below.get() + (lift(1) << steps - 1 - step), count - 1).within(0, count - 1)
            below.set(select(knots[probe] <= x, probe, below.get()))
        i = below.get()
        j = minimum(i + 1, count - 1)
        x0, x1, y0, y1 = (value.to(F64) for value in (knots[i], knots[j], heights[i], heights[j]))
        return select(is_nan(x), x, select((x <= x0) | (i == j), y0, (y1 - y0) / (x1 - x0) * (x - x0) + y0))

    result = elementwise(at, x)
    if isinstance(result, Array):
        return replace(result, constant=False, reads=result.reads | knots.reads | heights.reads)
    return result
