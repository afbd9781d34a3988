"""Calling a tree, on a row or on a table."""

from collections.abc import Iterator, Sequence
from functools import partial

from evofuse.analysis.effects import Effects
from evofuse.builder.array import Array
from evofuse.builder.control import Var, when
from evofuse.builder.ops import F32, F64, DType
from evofuse.builder.scalar import Scalar
from evofuse.frontend.builtins.trees import user_function
from evofuse.frontend.tracing import expressions
from evofuse.frontend.tracing.conversions import as_array, as_scalar, differ, fit
from evofuse.frontend.tracing.loops import iteration
from evofuse.frontend.tracing.tracer import Frame, Tracer
from evofuse.frontend.tracing.values import Builtin, Structure, Value, describe
from evofuse.genomes.tree import Tree
from evofuse.genomes.tree_interpreter import Interpreter
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError


def _scopes(frame: Frame | None) -> Iterator[Frame]:
    while frame is not None:
        yield frame
        frame = frame.parent


def _inline(tracer: Tracer, dtype: DType, name: str, arguments: Sequence[Scalar], use: Scalar) -> Scalar:
    """Rows are evaluated in any order, so a function may change nothing outside it."""
    function, result = user_function(tracer, name), Var(dtype)
    before = [(frame, dict(frame.env)) for frame in _scopes(function.frame) if not frame.define]
    with when(True), iteration(tracer, use, tracer.context.unpolled):
        value = expressions.call(tracer, function, arguments, {})
        assigns = any(frame.env.get(variable) is not old for frame, then in before for variable, old in then.items())
        if assigns or Effects.of(ir.InsertionPoint.current.block.owner).writes:
            message = f"`{function.name}` is a function of a tree, so it cannot change anything outside it"
            raise UserError(message, help="only compute a number from its arguments")
        result.set(as_scalar(value, f"what `{function.name}` returns to a tree"))
    return result.get()


def _cases(inputs: Sequence[Value], variables: int) -> Array:
    """A row, or a table with a row for each case."""
    if len(inputs) == 1 and not isinstance(inputs[0], Scalar):
        given = as_array(inputs[0], "what a tree is called on")
        if given.rank in (1, 2) and not differ(given.shape[-1], variables):
            return fit(given, [*given.shape[:-1], variables])
    elif len(inputs) == variables and all(isinstance(one, Scalar) for one in inputs):
        return Array.of_items(inputs)
    found = describe(inputs[0]) if len(inputs) == 1 else f"{len(inputs)} arguments"
    if len(inputs) == variables:
        found = next(describe(one) for one in inputs if not isinstance(one, Scalar))
    advice = "give it a number for each, a vector of them, or a matrix with a row for each case"
    raise UserError(f"this tree has {variables} variable{'s' * (variables != 1)}, but is given {found}", help=advice)


def _called(tree: Structure) -> Builtin:
    def evaluate(tracer: Tracer, *inputs: Value) -> Value:
        kind, cases = Tree({0: tree.fixed}), _cases(inputs, len(tree.fixed.variables))
        cases = cases.astype(F32 if cases.dtype == F32 else F64)
        interpreter = Interpreter(kind, kind.nodes(tree.words()), partial(_inline, tracer, cases.dtype))
        return interpreter.on_table(cases) if cases.rank == 2 else interpreter.on_row(cases.stored())

    return Builtin("tree", evaluate, traced=True)


Structure.calls[Tree] = _called
