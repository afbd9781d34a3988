"""`log` and `stop when`, in the loop and in the functions that it calls."""

import ast

from evofuse.builder.ops import F64, I64
from evofuse.builder.scalar import Scalar, select
from evofuse.frontend.syntax.nodes import Log, Stop
from evofuse.frontend.tracing import expressions
from evofuse.frontend.tracing.constants import static_string
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import describe
from evofuse_runtime.abi.manifest import CONDITION
from evofuse_runtime.errors import UserError

STATISTICS = ("best", "mean", "spread", "diversity", "nans", "violation", "generation")
OUTSIDE_REASONS = ("time", "interrupt", "callback")


def _takes_effect(tracer: Tracer, word: str) -> bool:
    """A function that the loop calls may also be called before it and after it."""
    context = tracer.context
    if context.operator:
        raise UserError(f"`{word}` belongs in the `evolve` loop, outside the function of one individual")
    if context.generation is None and not context.calls:
        raise UserError(f"`{word}` belongs in the `evolve` loop, or in a function that it calls")
    return context.generation is not None


def log(tracer: Tracer, node: Log) -> None:
    if node.name in STATISTICS:
        raise UserError(f"the history already has a column `{node.name}`", help="choose another name")
    if not _takes_effect(tracer, "log"):
        return
    value, memory = expressions.evaluate(tracer, node.value), tracer.memory
    if not isinstance(value, Scalar):
        raise UserError(f"a column of the history holds numbers, not {describe(value)}")
    if node.name in memory.logged:
        memory.logged[node.name].set(value.to(F64))
    elif node.name not in memory.logs:
        memory.logs.append(node.name)  # The loop is traced again.


def reason_code(tracer: Tracer, reason: ast.expr | None) -> Scalar:
    text = static_string(expressions.evaluate(tracer, reason), "the reason to stop") if reason else CONDITION
    if text in OUTSIDE_REASONS or not text:
        raise UserError(f"`{text}` cannot be the reason of a `stop when`", help="choose another word")
    if text not in (reasons := tracer.memory.stop_reasons):
        reasons.append(text)
    return Scalar(reasons.index(text) + 1, I64)


def stop_code(tracer: Tracer, node: Stop) -> Scalar:
    """0 if the loop goes on."""
    return select(expressions.truth(tracer, node.test), reason_code(tracer, node.reason), 0)


def stop_after_generation(tracer: Tracer, node: Stop) -> None:
    if _takes_effect(tracer, "stop when") and (stop := tracer.memory.stop):
        code = stop_code(tracer, node)
        stop.set(select(stop.get() == 0, code, stop.get()))
