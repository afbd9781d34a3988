"""Values that may be None at run time, as that of `d.get(key)`, or of `best = None` after a loop."""

import ast

from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing import arithmetic
from evofuse.frontend.tracing.conversions import as_condition
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.values import MaybeNone, Value

EQUALITIES = (ast.Eq, ast.NotEq, ast.Is, ast.IsNot)


def parts(value: Value) -> tuple[Scalar, Value]:
    """Whether it is not None, and what it is then."""
    if isinstance(value, MaybeNone):
        return value.fields["is_present"], value.fields["value"]
    return lift(value is not None), value


def required(value: Value) -> Value:
    if not isinstance(value, MaybeNone):
        return value
    is_present, given = parts(value)
    require(is_present, "this is None here", advice="test it with `is None` first, or give `get` a default")
    return given


def truth(value: Value) -> Scalar:
    is_present, given = parts(value)
    return is_present & as_condition(given) if isinstance(value, MaybeNone) else as_condition(value)


def compare(op: ast.cmpop, left: Value, right: Value) -> Scalar:
    """`op` is one of the `EQUALITIES`."""
    (has_left, first), (has_right, second) = parts(left), parts(right)
    test = ast.Is() if isinstance(op, ast.Is | ast.IsNot) else ast.Eq()
    equal = (has_left & has_right & as_condition(arithmetic.compare(test, first, second))) | ~(has_left | has_right)
    return equal ^ isinstance(op, ast.NotEq | ast.IsNot)
