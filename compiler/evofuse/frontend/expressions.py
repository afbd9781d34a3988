"""Expressions."""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace

from evofuse.builder.array import Array, capacity
from evofuse.builder.control import branches
from evofuse.builder.folding import limits
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Scalar, common_type, lift
from evofuse.frontend import arithmetic, comprehensions, indexing, scopes, statements
from evofuse.frontend.conversions import as_array, as_condition, concatenate, stack, within_limit
from evofuse.frontend.faults import NotConstant
from evofuse.frontend.joins import Mismatch
from evofuse.frontend.library import members
from evofuse.frontend.paths import Mark, merge_values
from evofuse.frontend.sequences import items_of
from evofuse.frontend.spelling import no_such_argument
from evofuse.frontend.tracer import Tracer
from evofuse.frontend.values import LIST, LIST_OF_LISTS, Builtin, Function, PythonFunction, Value, describe, is_list
from evofuse_runtime.errors import UserError


def evaluate(tracer: Tracer, node: ast.expr) -> Value:
    with tracer.at(node):
        return _evaluate(tracer, node, functools.partial(evaluate, tracer))


def _evaluate(tracer: Tracer, node: ast.expr, of: Callable[[ast.expr], Value]) -> Value:
    match node:
        case ast.Constant(value=bool() | int() | float() as number):
            if isinstance(number, int) and number > limits(I64)[1]:
                raise UserError("this integer does not fit in 64 bits", help="write it as a float")
            return lift(number)
        case ast.Constant():
            return node.value
        case ast.Name():
            return tracer.lookup(node.id)
        case ast.Attribute():
            return members.attribute(of(node.value), node.attr)
        case ast.Subscript():
            return indexing.subscript(of(node.value), of(node.slice))
        case ast.Slice():
            return indexing.Slice(*(part and of(part) for part in (node.lower, node.upper, node.step)))
        case ast.BinOp():
            return arithmetic.binary(node.op, of(node.left), of(node.right))
        case ast.UnaryOp():
            return arithmetic.unary(node.op, of(node.operand))
        case ast.BoolOp():
            return _connect(tracer, isinstance(node.op, ast.And), node.values)
        case ast.Compare():
            return _compare(tracer, of(node.left), node.ops, node.comparators)
        case ast.IfExp():
            return _either(tracer, as_condition(of(node.test)), lambda: of(node.body), lambda: of(node.orelse))
        case ast.Tuple():
            return within_limit(tuple(spread(tracer, node.elts)))
        case ast.List():
            return _list(tracer, node)
        case ast.ListComp() | ast.GeneratorExp():
            return comprehensions.comprehend(tracer, node)
        case ast.Lambda():
            return define(tracer, node)
        case ast.Call():
            callee = of(node.func)
            if isinstance(callee, Builtin) and callee.on_syntax:
                return callee.body(tracer, node)
            if isinstance(callee, Builtin) and comprehensions.is_reduction(callee, node):
                return comprehensions.reduce(tracer, callee, node)
            for keyword in node.keywords:
                if isinstance(callee, Builtin) and (error := no_such_argument(callee, str(keyword.arg))):
                    error.span = tracer.frame.source.span(keyword)
                    raise error
            named = {str(keyword.arg): of(keyword.value) for keyword in node.keywords}
            return call(tracer, callee, spread(tracer, node.args), named)
    raise UserError("this cannot stand here")


def define(tracer: Tracer, node: ast.FunctionDef | ast.Lambda) -> Function:
    defaults = [evaluate(tracer, default) for default in node.args.defaults]
    return Function(node, tracer.frame, dict(zip(reversed(scopes.parameters(node)), reversed(defaults), strict=False)))


def call(tracer: Tracer, callee: Value, positional: Sequence[Value], named: dict[str, Value]) -> Value:
    if isinstance(callee, Function):
        return statements.call(tracer, callee, positional, named)
    if isinstance(callee, PythonFunction):
        advice = "give it by name to `ga.evaluate_population` or `ga.map`"
        raise UserError("a Python function cannot be called from compiled code", help=advice)
    if not isinstance(callee, Builtin) or callee.on_syntax:
        raise UserError(f"{describe(callee)} cannot be called", help="has a variable taken the function's name?")
    arguments = [tracer, *positional] if callee.traced else positional
    signature = inspect.signature(callee.body)
    try:
        signature.bind(*arguments, **named)
    except TypeError as fault:
        names = ", ".join(list(signature.parameters)[callee.traced :])
        raise UserError(f"`{callee.name}`: {fault}".replace("'", "`"), help=f"it takes ({names})") from None
    return callee.body(*arguments, **named)


def spread(tracer: Tracer, nodes: Sequence[ast.expr]) -> list[Value]:
    values = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            values += items_of(evaluate(tracer, node.value), "the length of what `*` spreads")
        else:
            values.append(evaluate(tracer, node))
    return values


def list_of(items: Sequence[Value]) -> Value:
    """An array, if the items are numbers, or arrays of one fixed shape. A list of anything else is a tuple."""
    arrays = [item for item in items if isinstance(item, Array)]
    regular = all(array.is_fixed for array in arrays) and len({array.shape for array in arrays}) <= 1
    if regular and all(is_numeric(item) for item in items):
        return replace(stack(items), tag=LIST_OF_LISTS if any(map(is_list, items)) else LIST)
    return within_limit(tuple(items))


def is_numeric(value: Value) -> bool:
    return isinstance(value, Scalar | Array) or (isinstance(value, tuple) and all(map(is_numeric, value)))


def _list(tracer: Tracer, node: ast.List) -> Value:
    values = [evaluate(tracer, part.value if isinstance(part, ast.Starred) else part) for part in node.elts]
    starred = {number for number, part in enumerate(node.elts) if isinstance(part, ast.Starred)}
    if not starred or any(isinstance(values[number], tuple) and not is_numeric(values[number]) for number in starred):
        groups = (items_of(value, "what `*` spreads") if i in starred else [value] for i, value in enumerate(values))
        return list_of([item for group in groups for item in group])
    arrays = {number: as_array(values[number], "what `*` spreads") for number in starred}
    kinds = {(array.dtype, False) for array in arrays.values() if capacity(array.shape)}

    def alone(value: Value) -> Array:
        """A lone number takes the type of the arrays that it is listed with."""
        if isinstance(value, Scalar):
            return Array.of_items([value], dtype=common_type((value.dtype, value.weak), *kinds)[0])
        return stack([value])

    return replace(concatenate([arrays.get(i) or alone(value) for i, value in enumerate(values)]), tag=LIST)


def _either(tracer: Tracer, condition: Scalar, if_true: Callable[[], Value], if_false: Callable[[], Value]) -> Value:
    if condition.is_constant:
        return if_true() if condition else if_false()
    mark, edges = Mark(tracer), []
    for side, value in zip(branches(condition), (if_true, if_false), strict=True):
        with side:
            edges.append(tracer.here(value()))
    try:
        return merge_values(mark, edges)
    except Mismatch as mismatch:
        raise NotConstant(f"this is {mismatch}", [condition.ir], "give it one shape and kind on both") from None


def _connect(tracer: Tracer, conjunction: bool, nodes: Sequence[ast.expr]) -> Value:
    first = evaluate(tracer, nodes[0])
    if len(nodes) == 1:
        return first
    with tracer.at(nodes[0]):
        holds = as_condition(first)
    return _either(
        tracer, holds if conjunction else ~holds, lambda: _connect(tracer, conjunction, nodes[1:]), lambda: first
    )


def _compare(tracer: Tracer, left: Value, ops: Sequence[ast.cmpop], nodes: Sequence[ast.expr]) -> Value:
    right = evaluate(tracer, nodes[0])
    holds = arithmetic.compare(ops[0], left, right)
    if len(ops) == 1:
        return holds
    return _either(
        tracer, as_condition(holds), lambda: _compare(tracer, right, ops[1:], nodes[1:]), lambda: lift(False)
    )
