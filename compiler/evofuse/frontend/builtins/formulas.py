"""Library functions that are one expression, and what they ask about their operands."""

import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from evofuse.builder.array import Array
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.builtins.arrays import array
from evofuse.frontend.builtins.registry import intrinsic
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.nodes import LibrarySource
from evofuse.frontend.tracing import expressions
from evofuse.frontend.tracing.conversions import as_array
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.tracer import Frame, Tracer
from evofuse.frontend.tracing.values import Builtin, Function, Record, SequenceValue, Value, is_list


@dataclass(frozen=True, eq=False)
class Formula(Builtin):
    """It has no name until the library gives it that of its definition."""

    members: dict[str, Value] = field(default_factory=dict)

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return {name: partial(self.members.__getitem__, name) for name in self.members}


@intrinsic
def _operand(value: Value) -> Value:
    """A list as the array that NumPy would make of it, and anything else as it is."""
    return array(value) if is_list(value) or isinstance(value, SequenceValue) else value


@intrinsic
def _formula(tracer: Tracer, function: Function) -> Formula:
    """A `lambda` whose arguments are not stored, so that it joins the loop that computes them, as a built-in does.

    Those without a default are its operands. Python's numbers become NumPy's if there is no other operand.
    """
    node, parameter = function.node, inspect.Parameter
    assert isinstance(node, ast.Lambda)
    names, expression = scopes.parameters(node), node.body
    signature = inspect.Signature(
        [
            parameter(name, parameter.POSITIONAL_OR_KEYWORD, default=function.defaults.get(name, parameter.empty))
            for name in names
        ]
    )

    def body(*positional: Value, **named: Value) -> Value:
        given = function.defaults | signature.bind(*positional, **named).arguments
        operands = {name: _operand(given[name]) for name in names if name not in function.defaults}
        if all(isinstance(one, Scalar) and one.weak for one in operands.values()):
            operands = {name: one.weakened(False) for name, one in operands.items()}
        source = LibrarySource.called_at(tracer.frame.source.span(tracer.node))
        frame = Frame(source, function.frame, frozenset(names), env=given | operands)
        with tracer.inside(frame, path=(*tracer.context.path, tracer.node)):
            return expressions.evaluate(tracer, expression)

    body.__signature__ = signature  # type: ignore[attr-defined]
    return Formula("", body)


@intrinsic
def _with_members(formula: Formula, **members: Value) -> Formula:
    return replace(formula, members=members)


def _typed(value: Value) -> Scalar | Array:
    return value if isinstance(value, Scalar) else as_array(value, "the argument")


@intrinsic
def _dtype_of(value: Value) -> Value:
    return BUILTINS[_typed(value).dtype.name]


@intrinsic
def _kinds(*values: Value) -> str:
    """A letter for each number or array, as in `dtype.kind`."""
    return "".join(_typed(value).dtype.kind for value in values)


@intrinsic
def _rank(value: Value) -> Scalar:
    return lift(0 if isinstance(value, Scalar) else as_array(value, "the argument").rank)


@intrinsic
def _record(**fields: Value) -> Record:
    return Record(fields)
