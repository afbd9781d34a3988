"""Python's integers do not wrap, so one that leaves 64 bits is an error. NumPy's integers do wrap."""

import ast
import operator
from collections.abc import Callable

from evofuse.builder.array import Array
from evofuse.builder.folding import limits
from evofuse.builder.math import calls as maths
from evofuse.builder.memory import Combine
from evofuse.builder.ops import F64, I64
from evofuse.builder.scalar import Scalar, is_nan, lift, minimum, numbers
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.values import Value
from evofuse_runtime.errors import UserError

# The low 64 bits of what these give depend only on the low 64 bits of what they take.
MODULAR = ast.Add | ast.Sub | ast.Mult | ast.BitAnd | ast.BitOr | ast.BitXor | ast.LShift
_MESSAGE = "this integer does not fit in 64 bits"
_ADVICE = "make one side a float, as in `10.0 ** 20`, or write `int64(…)` for an integer that wraps"

_EXACT: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Pow: lambda base, exponent: base ** min(max(exponent, 0), 64),
    ast.LShift: lambda number, count: number << min(max(count, 0), 64),
}


def is_python_integer(value: Value) -> bool:
    return isinstance(value, Scalar) and value.weak and value.dtype == I64


def _is_near(wrapped: Scalar, estimate: Scalar) -> Scalar:
    """A result that has wrapped is 2**64 or more from its estimate in floats."""
    return abs(estimate - wrapped.to(F64)) < 2.0**62


def fits(op: ast.operator, left: Value, right: Value, result: Value) -> Scalar:
    """Whether the result of an operator is the one that Python gives."""
    if not is_python_integer(result) or type(op) not in (*_EXACT, ast.FloorDiv):
        return lift(True)
    (a, b), (least, greatest) = numbers(left, right), limits(I64)
    if isinstance(op, ast.FloorDiv):
        return (a > least) | (b != -1) if a.low == least and b.low <= -1 <= b.high else lift(True)
    exponents = (b.low, b.high, max(b.high - 1, b.low))  # A negative base gives either sign.
    if all(least <= _EXACT[type(op)](x, y) <= greatest for x in (a.low, a.high) for y in exponents):
        return lift(True)
    match op:
        case ast.Add():
            return (result < a) ^ (b >= 0)
        case ast.Sub():
            return (result > a) ^ (b >= 0)
        case ast.LShift():
            return result >> (minimum(b, 63) & 63) == a
        case ast.Mult():
            return _is_near(result, a.to(F64) * b.to(F64))
    return _is_near(result, maths.power(a.to(F64), b.to(F64)))


def is_masked(op: ast.operator, operand: Value) -> Scalar:
    """Whether `x & operand` or `x % operand` depends only on the low bits of x."""
    if not is_python_integer(operand) or not isinstance(op, ast.BitAnd | ast.Mod):
        return lift(False)
    return operand >= 0 if isinstance(op, ast.BitAnd) else (operand > 0) & (operand & operand - 1 == 0)


def require_fit(holds: Scalar) -> None:
    if holds.constant is False:
        raise UserError(_MESSAGE, help=_ADVICE)
    require(holds, _MESSAGE, advice=_ADVICE)


def negatable(number: Scalar) -> Scalar:
    """The least integer has no opposite in 64 bits."""
    if is_python_integer(number) and number.low == limits(I64)[0]:
        require_fit(number > number.low)
    return number


def check_reduction(combine: Combine, line: Array, result: Scalar) -> None:
    """Of the sum or the product of Python's integers."""
    estimate = line.reduce(combine, F64)
    require_fit(is_nan(estimate) | _is_near(result, estimate))  # NaN is an infinity times 0.
