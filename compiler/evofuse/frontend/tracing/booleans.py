"""Arithmetic on two booleans in a file that was lifted from Python, where NumPy's add as `or`.

Such a file has the line `__booleans__ = "numpy"`, or `"numpy and bits"` if its genome has bits. Bits count, and so do
Python's own booleans, which are the weak ones. A value can lose either mark on its way, so what may count is refused.
"""

import ast
from collections.abc import Sequence
from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.ops import BIT, BOOL, DType
from evofuse.builder.scalar import Scalar
from evofuse.frontend.tracing import arithmetic, expressions
from evofuse.frontend.tracing.tracer import Frame, Tracer
from evofuse.frontend.tracing.values import Builtin, Value, is_from_library, is_list, leaves
from evofuse_runtime.errors import UserError

MARKER = "__booleans__"
_LOGIC = (ast.BitAnd, ast.BitOr, ast.BitXor)
_SUMS = ("add", "subtract", "dot", "matmul", "inner", "vdot", "tensordot", "einsum", "convolve", "correlate")
_ADVICE = "write `|` for `or`, or convert one side to int to count"


def _marker(tracer: Tracer) -> Value:
    frame: Frame | None = tracer.frame
    while frame and MARKER not in frame.env:
        frame = frame.parent
    return frame and frame.env[MARKER]


def _is_boolean(value: Value) -> bool:
    return isinstance(value, Scalar | Array) and value.dtype == BOOL


def _is_bit(value: Value) -> bool:
    return isinstance(value, Scalar | Array) and value.dtype is BIT


def _is_pythons(value: Value) -> bool:
    return isinstance(value, Scalar) and (value.weak or _is_bit(value))


def _retyped(value: Scalar | Array, dtype: DType) -> Scalar | Array:
    if isinstance(value, Scalar):
        return value.to(dtype)
    return replace(value, dtype=dtype, element=lambda index: value.element(index).to(dtype), flat=None)


def binary(tracer: Tracer, op: ast.operator, left: Value, right: Value) -> Value:
    """NumPy's result, or None where the language's is the same."""
    sides = (left, right)
    if not all(map(_is_boolean, sides)) or not (marker := _marker(tracer)):
        return None
    arrays = [side for side in sides if isinstance(side, Array)]
    if arrays and all(map(is_list, arrays)):
        return None
    if any(map(_is_bit, arrays or sides)):
        if isinstance(op, _LOGIC) or (arrays and isinstance(op, ast.Mult)):
            return _retyped(arithmetic.binary(op if isinstance(op, _LOGIC) else ast.BitAnd(), *sides), BIT)
        return None
    if all(map(_is_pythons, sides)):
        return arithmetic.binary(op, *sides).weakened() if isinstance(op, _LOGIC) else None
    if isinstance(op, (*_LOGIC, ast.Mult)):
        return _retyped(arithmetic.binary(op if isinstance(op, _LOGIC) else ast.BitAnd(), *sides), BOOL)
    if isinstance(op, ast.Sub):
        raise UserError("NumPy cannot subtract two booleans", help="write `^`, or convert one side to int")
    if not isinstance(op, ast.Add | ast.MatMult):
        return None
    if not arrays or marker != "numpy":
        raise UserError("this adds two booleans, which NumPy does as `or`", help=_ADVICE)
    if isinstance(op, ast.Add):
        return arithmetic.binary(ast.BitOr(), *sides)
    return _retyped(arithmetic.compare(ast.Gt(), arithmetic.binary(op, *sides), Scalar(0, BOOL)), BOOL)


def unary(tracer: Tracer, op: ast.unaryop, value: Value) -> Value:
    result = arithmetic.unary(op, value)
    if not _is_boolean(result) or not _marker(tracer):
        return result
    return result.weakened() if isinstance(op, ast.Not) else _retyped(result, BIT if _is_bit(value) else BOOL)


def compared(tracer: Tracer, left: Value, right: Value, holds: Value) -> Value:
    """A comparison of Python's numbers gives a boolean of Python's."""
    if not isinstance(holds, Scalar) or not _marker(tracer):
        return holds
    return holds.weakened(not any(isinstance(side, Scalar) and not _is_pythons(side) for side in (left, right)))


def call(tracer: Tracer, callee: Value, positional: Sequence[Value], named: dict[str, Value]) -> Value:
    """A call in the user's own code, which may make booleans or add them."""
    if not (isinstance(callee, Builtin) or is_from_library(callee)) or not (marker := _marker(tracer)):
        return expressions.call(tracer, callee, positional, named)
    owner = getattr(getattr(callee, "body", None), "args", ())  # Of a method.
    terms = [term for term in leaves((*owner, *positional, *named.values())) if isinstance(term, Scalar | Array)]
    adds = callee.name in _SUMS and bool(terms) and all(map(_is_boolean, terms))
    if adds and any(map(_is_bit, terms)):
        positional = [arithmetic.unary(ast.UAdd(), one) if _is_bit(one) else one for one in positional]
    result = expressions.call(tracer, callee, positional, named)
    if adds and (_is_boolean(result) if any(map(_is_bit, terms)) else marker != "numpy" or not _is_boolean(result)):
        raise UserError(f"`{callee.name}` adds two booleans, which NumPy does as `or`", help=_ADVICE)
    if callee.name.lstrip("_") in ("array", "asarray") and _is_bit(result):
        return _retyped(result, BOOL)
    return result.weakened(callee.name == "bool") if isinstance(result, Scalar) and _is_boolean(result) else result
