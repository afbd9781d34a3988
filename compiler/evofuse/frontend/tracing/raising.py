"""`raise` and `assert`, which end the run with a fault."""

import ast
import math

from evofuse.builder.control import check
from evofuse.builder.scalar import Like, Scalar, lift
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.nodes import LibrarySource
from evofuse.frontend.tracing import expressions
from evofuse.frontend.tracing.constants import static_string
from evofuse.frontend.tracing.errors import Refusal, is_always_reached, require
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Value


def always_raises(body: list[ast.stmt]) -> bool:
    return bool(body) and isinstance(body[-1], ast.Raise) and not scopes.exits(body)


def check_guarded(tracer: Tracer, op: ast.operator, left: Value, right: Value, result: Value) -> None:
    """Python's floats raise where NumPy's give an infinity or NaN, so an `except` might have run."""
    if not tracer.context.is_guarded or isinstance(tracer.frame.source, LibrarySource):
        return
    if not (isinstance(result, Scalar) and result.is_float and isinstance(left, Scalar) and isinstance(right, Scalar)):
        return
    advice = "compiled code runs no `except`: test with `if`"
    if isinstance(op, ast.Div | ast.FloorDiv | ast.Mod):
        check(right != 0, "ZeroDivisionError: division by zero within a `try`", advice=advice)
    elif isinstance(op, ast.Pow):
        before, power, after = ((side == math.inf) | (side == -math.inf) for side in (left, right, result))
        check(before | power | ~after, "ArithmeticError: this power is infinite, within a `try`", advice=advice)


def _refuse_if_certain(tracer: Tracer, holds: Like, message: str) -> None:
    if lift(holds).constant is False and not tracer.context.operator and is_always_reached():
        raise Refusal(message)


def fault_unless(tracer: Tracer, holds: Like, message: ast.expr | None) -> None:
    """A fault carries one number. In an f-string, others that are known only at run time are shown by name."""
    if not isinstance(message, ast.JoinedStr):
        given = expressions.evaluate(tracer, message) if message else "this assertion fails"
        _refuse_if_certain(tracer, holds, text := static_string(given, "the message"))
        check(holds, text.replace("{}", "{ }"))
        return
    text, carried = "", None
    for part in message.values:
        node = part.value if isinstance(part, ast.FormattedValue) else part
        value = expressions.evaluate(tracer, node)
        if isinstance(value, str):
            text += value.replace("{}", "{ }")
        elif isinstance(value, Scalar) and value.is_constant:
            text += str(value.constant)
        elif isinstance(value, Scalar) and carried is None:
            text, carried = text + "{}", value
        else:
            text += f"{{{ast.unparse(node)}}}"
    if carried is None:
        _refuse_if_certain(tracer, holds, text)
    (require if holds is False else check)(holds, text, 0 if carried is None else carried)
