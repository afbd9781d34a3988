"""Expressions."""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.control import branches
from evofuse.builder.folding import limits
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.syntax import scopes
from evofuse.frontend.tracing import (
    arithmetic,
    attributes,
    booleans,
    chosen_items,
    complex_numbers,
    comprehensions,
    dicts,
    indexing,
    iterators,
    list_methods,
    lists,
    maybe_none,
    overflow,
    ragged_methods,
    raising,
    record_lists,
    sets,
    statements,
    string_lists,
    string_methods,
    tree_arithmetic,
)
from evofuse.frontend.tracing.aliasing import is_nested_list, settled
from evofuse.frontend.tracing.arguments import named_arguments
from evofuse.frontend.tracing.control_flow import RewindPoint, merge_values
from evofuse.frontend.tracing.conversions import as_condition, complex_of, within_limit
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.joins import Mismatch
from evofuse.frontend.tracing.ragged import Ragged
from evofuse.frontend.tracing.scope import BUILTINS, PYTHON_FORMS
from evofuse.frontend.tracing.sequences import items_of
from evofuse.frontend.tracing.spelling import no_such_argument
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.unrolled_lists import Items, itself
from evofuse.frontend.tracing.values import (
    Builtin,
    Function,
    MaybeNone,
    ObjectValue,
    PopulationValue,
    PythonFunction,
    Value,
    arrays_in,
    describe,
)
from evofuse_runtime.errors import UserError

_OF_LISTS_ALONE = ("append", "extend", "insert", "pop", "remove", "clear", "reverse", "sort", "copy")


def evaluate(tracer: Tracer, node: ast.expr, exhausts: bool = False) -> Value:
    """An iterator gives its items. With `exhausts`, all of them will be used."""
    with tracer.at(node):
        value = iterators.consumed(tracer, _evaluate(tracer, node, functools.partial(evaluate, tracer)), exhausts)
        return maybe_none.required(value)


def _tested(tracer: Tracer, node: ast.expr) -> Value:
    """For a test, which may find it to be None."""
    with tracer.at(node):
        return iterators.consumed(tracer, _evaluate(tracer, node, functools.partial(evaluate, tracer)), False)


def evaluate_lazily(tracer: Tracer, node: ast.expr) -> Value:
    """For a variable to keep: an iterator stays one."""
    with tracer.at(node):
        if isinstance(node, ast.GeneratorExp):
            return iterators.deferred(tracer, comprehensions.generator(tracer, node), node)
        if isinstance(node, ast.Tuple):
            return within_limit(tuple(_spread(node.elts, in_order(tracer, node.elts, evaluate_lazily))))
        if isinstance(node, ast.IfExp):
            sides = (functools.partial(evaluate_lazily, tracer, side) for side in (node.body, node.orelse))
            return either(tracer, truth(tracer, node.test), *sides)
        if isinstance(node, ast.Call) and iterators.wraps_generator(tracer, node):
            return _wrapped(tracer, node)
        return iterators.kept(tracer, _evaluate(tracer, node, functools.partial(evaluate, tracer)))


def _wrapped(tracer: Tracer, node: ast.Call) -> Value:
    """`zip` or `enumerate`, whose generators do not run before it does."""
    callee, arguments = evaluate(tracer, node.func), _arguments(node)
    values = tracer.named("an argument", tuple(in_order(tracer, arguments, evaluate_lazily)))

    def items(argument: ast.expr, value: Value) -> Value:
        with tracer.at(argument):
            return iterators.consumed(tracer, value)

    return iterators.deferred(tracer, lambda: _apply(tracer, callee, node, [*map(items, arguments, values)]), node)


def before(tracer: Tracer, value: Value, later: Sequence[ast.expr]) -> Value:
    """A value that waits while other expressions are evaluated, any of which may call a function that writes."""
    if isinstance(value, Items) or not (dicts.dicts_in(value) or any(array.reads for array in arrays_in(value))):
        return value
    if not _may_write(tracer, later):
        return value
    dicts.note_waiting(value)
    return settled(value)


def _may_write(tracer: Tracer, nodes: Sequence[ast.expr]) -> bool:
    callees = (call.func for node in nodes for call in ast.walk(node) if isinstance(call, ast.Call))
    return not all(map(tracer.is_built_in, callees))


def after(tracer: Tracer, value: Value, writes: int) -> Value:
    """A value that has waited since so many writes. Those that came later may have resized its lists."""
    return tracer.current(value) if len(tracer.aliasing.writes) > writes else value


def in_order(
    tracer: Tracer, nodes: Sequence[ast.expr], how: Callable[[Tracer, ast.expr], Value] = evaluate
) -> list[Value]:
    """The value of each node, or of what a `*` stands before."""
    values, writes = [], []
    for number, node in enumerate(nodes):
        later = nodes[number + 1 :]
        if isinstance(node, ast.Starred):
            value = evaluate(tracer, node.value)
            if isinstance(value, Array) and value.put and value.rank == 1 and _may_write(tracer, later):
                value = replace(value.snapshot().detached(), tag=value.tag)  # It is spread before the rest runs.
        else:
            value = how(tracer, node)
        values.append(before(tracer, value, later))
        writes.append(len(tracer.aliasing.writes))
    return [after(tracer, value, count) for value, count in zip(values, writes, strict=True)]


def _evaluate(tracer: Tracer, node: ast.expr, of: Callable[[ast.expr], Value]) -> Value:
    match node:
        case ast.Constant(value=bool() | int() | float() as number):
            if isinstance(number, int) and number > limits(I64)[1]:
                raise UserError("this integer does not fit in 64 bits", help="write it as a float")
            return lift(number)
        case ast.Constant(value=complex() as imaginary):
            return complex_of(lift(imaginary.real), lift(imaginary.imag))
        case ast.Constant():
            return node.value
        case ast.Name():
            return tracer.lookup(node.id)
        case ast.Attribute():
            return attributes.attribute(of(node.value), node.attr)
        case ast.Subscript():
            container, key = in_order(tracer, [node.value, node.slice])
            if isinstance(container, PopulationValue):
                return call(tracer, BUILTINS["ga"].members["take"], [container, key], {})
            item = indexing.subscript(container, key)
            if isinstance(container, Ragged) and isinstance(item, Ragged):
                return ragged_methods.sharing_rows(tracer, item, container)
            shares_items = is_nested_list(container) and isinstance(key, indexing.Slice)
            return lists.holding(tracer, item, spread=container) if shares_items else item
        case ast.Slice():
            return indexing.Slice(*(part and of(part) for part in (node.lower, node.upper, node.step)))
        case ast.BinOp():
            result, fits = _binary(tracer, node)
            overflow.require_fit(fits)
            return result
        case ast.UnaryOp(op=ast.Not(), operand=ast.BoolOp()):
            return ~truth(tracer, node.operand)
        case ast.UnaryOp():
            operand = _tested(tracer, node.operand) if isinstance(node.op, ast.Not) else of(node.operand)
            if isinstance(operand, MaybeNone):
                operand = maybe_none.truth(operand)
            if formula := tree_arithmetic.operate(node.op, operand):
                return formula
            return complex_numbers.operate(tracer, node.op, operand) or booleans.unary(tracer, node.op, operand)
        case ast.BoolOp():
            return _connect(tracer, isinstance(node.op, ast.And), node.values)
        case ast.Compare(ast.Attribute() as left, [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            owner = of(left.value)
            if (is_none := owner.is_none(left.attr) if hasattr(owner, "is_none") else None) is not None:
                return is_none if isinstance(op, ast.Is) else ~is_none
            return _compare(tracer, attributes.attribute(owner, left.attr), node.ops, node.comparators)
        case ast.Compare():
            return _compare(tracer, _tested(tracer, node.left), node.ops, node.comparators)
        case ast.IfExp():
            return either(tracer, truth(tracer, node.test), lambda: of(node.body), lambda: of(node.orelse))
        case ast.Tuple():
            return within_limit(tuple(map(itself, _spread(node.elts, in_order(tracer, node.elts)))))
        case ast.List():
            starred = {number for number, part in enumerate(node.elts) if isinstance(part, ast.Starred)}
            return lists.display(tracer, in_order(tracer, node.elts), starred)
        case ast.ListComp() | ast.GeneratorExp():
            return comprehensions.comprehend(tracer, node)
        case ast.NamedExpr():
            tracer.bind(node.target.id, of(node.value))
            return tracer.lookup(node.target.id)
        case ast.JoinedStr():
            raise UserError("an f-string can only be the message of `raise` or `assert`", help="use a plain string")
        case ast.Dict():
            return dicts.display(tracer, node)
        case ast.DictComp():
            return dicts.comprehend(tracer, node)
        case ast.Set():
            return sets.set_of(tracer, tuple(_spread(node.elts, in_order(tracer, node.elts))))
        case ast.SetComp():
            return sets.comprehend(tracer, node)
        case ast.Lambda():
            return define(tracer, node)
        case ast.Call():
            return _call(tracer, node)
    raise UserError("this cannot stand here")


def _binary(tracer: Tracer, node: ast.BinOp) -> tuple[Value, Scalar]:
    """The result with integers that wrap, and whether it is Python's. A mask can make it so, as in `a * b & 255`."""

    def operand(part: ast.expr, may_wrap: bool) -> tuple[Value, Scalar]:
        if not (may_wrap and isinstance(part, ast.BinOp) and isinstance(part.op, overflow.MODULAR)):
            return evaluate(tracer, part), lift(True)
        with tracer.at(part):
            return _binary(tracer, part)

    op, is_modular = node.op, isinstance(node.op, overflow.MODULAR)
    left, left_fits = operand(node.left, is_modular or isinstance(op, ast.Mod))
    left, writes = before(tracer, left, [node.right]), len(tracer.aliasing.writes)
    right, right_fits = operand(node.right, is_modular and not isinstance(op, ast.LShift))
    left = after(tracer, left, writes)
    if (result := special_binary(tracer, op, left, right)) is not None:
        overflow.require_fit(left_fits & right_fits)
        return result, lift(True)
    if lists.is_list_operation(op, left, right):
        overflow.require_fit(left_fits & right_fits)
        return lists.operate(tracer, op, left, right), lift(True)
    result, exact = arithmetic.wrapping(op, left, right), left_fits & right_fits
    raising.check_guarded(tracer, op, left, right, result)
    if not overflow.is_python_integer(result):
        overflow.require_fit(exact)
        return result, lift(True)
    if exact.constant is not True:
        exact |= right_fits & overflow.is_masked(op, right)
        exact |= left_fits & overflow.is_masked(op, left) & isinstance(op, ast.BitAnd)
    return result, exact & overflow.fits(op, left, right, result)


def special_binary(tracer: Tracer, op: ast.operator, left: Value, right: Value) -> Value:
    """What an operator gives, or None if that is the arithmetic of real numbers."""
    if formula := tree_arithmetic.operate(op, left, right):
        return formula
    if isinstance(op, ast.Add) and any(isinstance(side, record_lists.RecordList) for side in (left, right)):
        return record_lists.added(left, right)
    return complex_numbers.operate(tracer, op, left, right) or booleans.binary(tracer, op, left, right)


def _arguments(node: ast.Call) -> list[ast.expr]:
    return [*node.args, *(keyword.value for keyword in node.keywords)]


def _call(tracer: Tracer, node: ast.Call) -> Value:
    if chosen_items.change_chosen(tracer, node):
        return None
    arguments = _arguments(node)
    if isinstance(node.func, ast.Attribute):
        with tracer.at(node.func):
            owner = before(tracer, evaluate(tracer, node.func.value), arguments)
            if node.func.attr in _OF_LISTS_ALONE and not isinstance(owner, Items):
                string_lists.note_change(tracer.aliasing, owner)
            callee = attributes.attribute(owner, node.func.attr)
            if node.func.attr in list_methods.RESIZES and isinstance(owner, Array):
                list_methods.will_resize(tracer, owner)  # Its arguments may be faulty until that is known.
    else:
        callee = evaluate(tracer, node.func)
        for keyword in node.keywords if isinstance(callee, Builtin) else ():
            callee = PYTHON_FORMS.get((callee.name, keyword.arg), callee)
    if isinstance(callee, Builtin) and callee.on_syntax:
        return callee.body(tracer, node)
    if isinstance(callee, Builtin) and comprehensions.is_reduction(callee, node):
        return comprehensions.reduce(tracer, callee, node)
    for keyword in node.keywords:
        if isinstance(callee, Builtin) and (error := no_such_argument(callee, keyword.arg)):
            error.span = tracer.frame.source.span(keyword)
            raise error
    values = in_order(tracer, arguments, evaluate_lazily if isinstance(callee, Function) else evaluate)
    return _apply(tracer, callee, node, values)


def _apply(tracer: Tracer, callee: Value, node: ast.Call, values: Sequence[Value]) -> Value:
    named = named_arguments(node.keywords, values[len(node.args) :])
    return booleans.call(tracer, callee, _spread(node.args, values), named)


def define(tracer: Tracer, node: ast.FunctionDef | ast.Lambda) -> Function:
    defaults = scopes.defaults(node)
    values = tracer.named("a default", tuple(in_order(tracer, list(defaults.values()))))
    return Function(node, tracer.frame, dict(zip(defaults, values, strict=True)))


def call(tracer: Tracer, callee: Value, positional: Sequence[Value], named: dict[str, Value]) -> Value:
    callee = callee.called() if isinstance(callee, ObjectValue) else callee
    if (result := complex_numbers.call(tracer, callee, positional, named)) is not None:
        return result
    if isinstance(callee, Function):
        return statements.call(tracer, callee, positional, named)
    if callee is BUILTINS["int"] and string_methods.is_parsed(positional, named):
        return string_methods.to_integer(tracer, *positional, **named)
    if isinstance(callee, PythonFunction):
        advice = "give it by name to `ga.evaluate_population` or `ga.map`"
        raise UserError("a Python function cannot be called from compiled code", help=advice)
    if not isinstance(callee, Builtin) or callee.on_syntax:
        raise UserError(f"{describe(callee)} cannot be called", help="has a variable taken the function's name?")
    string_lists.require_no_words(callee, positional, named)
    arguments = [tracer, *positional] if callee.traced else positional
    signature = inspect.signature(callee.body)
    try:
        signature.bind(*arguments, **named)
    except TypeError as fault:
        names = ", ".join(list(signature.parameters)[callee.traced :])
        message = f"`{callee.name.lstrip('_')}`: {fault}".replace("'", "`")
        raise UserError(message, help=f"it takes ({names})") from None
    return callee.body(*arguments, **named)


def _spread(nodes: Sequence[ast.expr], values: Sequence[Value]) -> list[Value]:
    groups = (
        items_of(value, "the length of what `*` spreads") if isinstance(node, ast.Starred) else [value]
        for node, value in zip(nodes, values, strict=False)
    )
    return [item for group in groups for item in group]


def either(tracer: Tracer, condition: Scalar, if_true: Callable[[], Value], if_false: Callable[[], Value]) -> Value:
    if condition.is_constant:
        return if_true() if condition else if_false()
    mark, edges = RewindPoint(tracer), []
    for side, value in zip(branches(condition), (if_true, if_false), strict=True):
        with side:
            edges.append(tracer.here(value()))
    try:
        return merge_values(tracer, mark, edges)
    except Mismatch as mismatch:
        raise NotConstant(f"this is {mismatch}", [condition.ir], "give it one shape and kind on both") from None


def truth(tracer: Tracer, node: ast.expr) -> Scalar:
    """Only whether it is true, so the sides of `stack and stack[-1] > 0` need not be of one kind."""
    if not isinstance(node, ast.BoolOp):
        value = _tested(tracer, node)
        try:
            return maybe_none.truth(value)
        except UserError as error:
            error.span = error.span or tracer.frame.source.span(node)
            raise
    with tracer.at(node):
        return as_condition(_connect(tracer, isinstance(node.op, ast.And), node.values, truth))


def _connect(
    tracer: Tracer, conjunction: bool, nodes: Sequence[ast.expr], how: Callable[[Tracer, ast.expr], Value] = _tested
) -> Value:
    first = how(tracer, nodes[0])
    if len(nodes) == 1:
        return first
    with tracer.at(nodes[0]):
        holds = maybe_none.truth(first)
    first = first if conjunction else maybe_none.parts(first)[1]
    return either(
        tracer, holds if conjunction else ~holds, lambda: _connect(tracer, conjunction, nodes[1:], how), lambda: first
    )


def _compare(tracer: Tracer, left: Value, ops: Sequence[ast.cmpop], nodes: Sequence[ast.expr]) -> Value:
    left, writes = before(tracer, left, nodes[:1]), len(tracer.aliasing.writes)
    right = before(tracer, _tested(tracer, nodes[0]), nodes[1:])
    left = after(tracer, left, writes)
    if not isinstance(ops[0], maybe_none.EQUALITIES):
        left, right = maybe_none.required(left), maybe_none.required(right)
    if any(isinstance(side, MaybeNone) for side in (left, right)):
        holds = booleans.compared(tracer, None, None, maybe_none.compare(ops[0], left, right))
    elif (holds := complex_numbers.operate(tracer, ops[0], left, right)) is None:
        holds = booleans.compared(tracer, left, right, arithmetic.compare(ops[0], left, right))
    if len(ops) == 1:
        return holds
    return either(tracer, as_condition(holds), lambda: _compare(tracer, right, ops[1:], nodes[1:]), lambda: lift(False))
