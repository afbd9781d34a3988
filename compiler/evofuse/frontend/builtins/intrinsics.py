"""What the files of the standard library can call, and users cannot."""

from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.ops import F64, I64
from evofuse.builder.scalar import Scalar, clip, fma, lift
from evofuse.frontend.builtins.arrays import range_of
from evofuse.frontend.builtins.registry import intrinsic
from evofuse.frontend.tracing.constants import static_int, static_number
from evofuse.frontend.tracing.conversions import as_condition, as_integer, as_scalar, elementwise
from evofuse.frontend.tracing.values import SequenceValue, Value, describe
from evofuse_runtime.errors import UserError


@intrinsic
def _expect(holds: Value, message: str, *values: Value) -> None:
    """Refuses a call while compiling, where `assert` waits for the run. Each `{}` describes one of the values."""
    if not static_number(as_condition(holds), "the shape of each argument"):
        raise UserError(message.format(*map(describe, values)))


@intrinsic
def _fma(a: Value, b: Value, c: Value) -> Value:
    """`a * b + c`, rounded once."""
    return elementwise(fma, a, b, c)


@intrinsic
def _parallel_range(start: Value, stop: Value = None) -> SequenceValue:
    """A `range` with a promise: no iteration of a `for` over it reads or writes what another one writes."""
    return replace(range_of(start, stop), is_parallel=True)


@intrinsic
def _exponent(x: Value) -> Scalar:
    """`floor(log2(abs(x)))`, kept from -1022 to 1022."""
    return clip((as_scalar(x).to(F64).bits_as(I64) >> 52 & 2047) - 1023, -1022, 1022)


@intrinsic
def _power_of_two(exponent: Value) -> Scalar:
    """`2.0 ** exponent`, with the exponent kept from -1022 to 1023."""
    return ((clip(as_integer(exponent, "the exponent"), -1022, 1023) + 1023) << 52).bits_as(F64)


@intrinsic
def _with_maxlen(items: Value, maxlen: Value) -> Array:
    """A new list that drops its oldest items, as a deque does."""
    if not isinstance(items, Array):
        raise UserError("a deque with a `maxlen` holds numbers, or tuples or arrays of one shape")
    return replace(items, tag=replace(items.tag, maxlen=static_int(maxlen, "`maxlen`")))


@intrinsic
def _is_tuple(value: Value) -> Scalar:
    return lift(isinstance(value, tuple))
