"""Rewriting `try`, `with`, `nonlocal`, a loop's `else` and the like as statements that the tracer knows.

What cannot be rewritten stays as it is, for the tracer to refuse. Rewriting twice changes nothing more.
"""

import ast
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.messages import message_of
from evofuse.frontend.syntax.nodes import Source
from evofuse.frontend.syntax.parser import parse
from evofuse_runtime.errors import UserError

Node = TypeVar("Node", bound=ast.AST)

_ARITHMETIC_ERRORS = {"ZeroDivisionError", "OverflowError", "ArithmeticError", "Exception", "BaseException"}
_WARNING_CONTROLS = ("errstate", "seterr", "catch_warnings", "simplefilter", "filterwarnings")


def statements_of(source: Source) -> list[ast.stmt]:
    tree = parse(source)
    if ":=" in source.text:
        _check_assignment_expressions(source, tree, [])
    return desugared(tree)


def desugared(body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The statements are changed in place."""
    return [new for old in body for new in _rewritten(old)]


def _at(place: ast.AST, node: Node) -> Node:
    return ast.fix_missing_locations(ast.copy_location(node, place))


def _rewritten(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.Try) and not (node.finalbody and scopes.exits(desugared([*node.body, *node.orelse]))):
        body = desugared(node.body)
        for line in body if any(map(_catches_arithmetic, node.handlers)) else ():
            vars(line)["is_guarded"] = True
        return [*body, *desugared([*node.orelse, *node.finalbody])]  # No handler runs: a fault stays a fault.
    for field in ("body", "orelse"):
        if hasattr(node, field):
            setattr(node, field, desugared(getattr(node, field)))
    match node:
        case ast.With() if all(_hides_warnings(item.context_expr) and not item.optional_vars for item in node.items):
            return node.body
        case ast.Expr() if _hides_warnings(node.value):
            return [_at(node, ast.Pass())]
        case ast.For() | ast.While() if node.orelse:
            return _without_else(node)
        case ast.While() if any(isinstance(part, ast.NamedExpr) for part in ast.walk(node.test)):
            leave = _at(node.test, ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Break()], []))
            return [_at(node, ast.While(ast.Constant(True), [leave, *node.body], []))]
        case ast.Raise():
            return [_at(node, ast.Raise(message_of(node.exc), None))]
        case ast.Assert(msg=ast.JoinedStr() | ast.BinOp() | ast.Call() as message):
            node.msg = _at(message, message_of(message, is_exception=False))
        case ast.Delete() if all(isinstance(target, ast.Name) for target in node.targets):
            return [_at(node, ast.Pass())]
        case ast.FunctionDef():
            _share_nonlocals(node)
    return [node]


def _catches_arithmetic(handler: ast.ExceptHandler) -> bool:
    return handler.type is None or not _ARITHMETIC_ERRORS.isdisjoint(scopes.reads(handler.type))


def is_guarded(node: ast.AST) -> bool:
    """Whether a statement stood in a `try` that catches errors of arithmetic."""
    return "is_guarded" in vars(node)


def in_try(node: ast.stmt) -> ast.stmt:
    """A guarded statement, in a form whose text says so."""
    return _at(node, ast.Try([node], [ast.ExceptHandler(None, None, [ast.Pass()])], [], []))


def _hides_warnings(call: ast.expr) -> bool:
    """Whether this only decides which warnings are shown. Compiled code gives none."""
    if not isinstance(call, ast.Call) or getattr(call.func, "attr", None) not in _WARNING_CONTROLS:
        return False
    settings = [*call.args[:1], *(named.value for named in call.keywords if named.arg not in ("category", "message"))]
    return all(isinstance(one, ast.Constant) and one.value in ("ignore", "warn") for one in settings)


def _without_else(loop: ast.For | ast.While) -> list[ast.stmt]:
    otherwise, loop.orelse = loop.orelse, []
    if ast.Break not in scopes.exits(loop.body):
        return [*_rewritten(loop), *otherwise]
    flag = f"_no_break_{loop.lineno}"

    def assign(value: bool) -> ast.stmt:
        return _at(loop, ast.Assign([ast.Name(flag, ast.Store())], ast.Constant(value)))

    def mark_breaks(body: list[ast.stmt]) -> None:
        for number, line in reversed(list(enumerate(body))):
            if isinstance(line, ast.Break):
                body.insert(number, assign(False))
            elif isinstance(line, ast.If):
                mark_breaks(line.body)
                mark_breaks(line.orelse)

    mark_breaks(loop.body)
    return [assign(True), *_rewritten(loop), _at(loop, ast.If(ast.Name(flag, ast.Load()), otherwise, []))]


def _declared_nonlocal(function: ast.FunctionDef | ast.Lambda) -> set[str]:
    return {name for line in scopes.body_of(function) if isinstance(line, ast.Nonlocal) for name in line.names}


def _share_nonlocals(function: ast.FunctionDef) -> None:
    """Each variable that inner functions assign becomes a list of one item, which they change in place."""
    shared = {name for node in ast.walk(function) if isinstance(node, ast.Nonlocal) for name in node.names}
    for name in sorted(shared - _declared_nonlocal(function)):
        first = next((line for line in function.body if name in scopes.bound([line])), None)
        if name in scopes.parameters(function):
            first = _at(function, ast.Assign([ast.Name(name, ast.Store())], ast.Name(name, ast.Load())))
            function.body = [first, *map(_Boxer(name).visit, function.body)]
        elif isinstance(first, ast.Assign) and [ast.unparse(target) for target in first.targets] == [name]:
            function.body = [line if line is first else _Boxer(name).visit(line) for line in function.body]
        else:
            continue
        first.value = _at(first.value, ast.List([first.value], ast.Load()))


class _Boxer(ast.NodeTransformer):
    """Writes `name[0]` for `name`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Name(id=self.name):
                return _at(node, ast.Subscript(ast.Name(self.name, ast.Load()), ast.Constant(0), node.ctx))
            case ast.Nonlocal():
                node.names = [name for name in node.names if name != self.name]
                return node if node.names else _at(node, ast.Pass())
            case ast.FunctionDef() | ast.Lambda():
                own = scopes.bound(scopes.body_of(node)).union(scopes.parameters(node)) - _declared_nonlocal(node)
                if self.name in own:
                    self.generic_visit(node.args)
                    return node
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                if self.name in scopes.bound(clause.target for clause in node.generators):
                    node.generators[0].iter = self.visit(node.generators[0].iter)
                    return node
        return self.generic_visit(node)


def _conditional_parts(node: ast.AST) -> Iterator[ast.expr]:
    match node:
        case ast.BoolOp():
            yield from node.values[1:]
        case ast.IfExp():
            yield from (node.body, node.orelse)
        case ast.Compare():
            yield from node.comparators[1:]


def _check_assignment_expressions(source: Source, body: Sequence[ast.stmt], parameters: Sequence[str]) -> None:
    """The tracer keeps what `:=` assigns within the branch of an expression, or the comprehension, that it is in."""
    outside = scopes.bound(body).union(parameters, *map(scopes.reads, body))
    for node in (inner for line in body for inner in scopes.own_nodes(line)):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            _check_assignment_expressions(source, scopes.body_of(node), scopes.parameters(node))
            continue
        is_comprehension = isinstance(node, scopes.COMPREHENSIONS)
        within = scopes.assignment_expressions(node) if is_comprehension else []
        lost = [found for found in within if found.target.id in outside]
        for inner in ast.walk(node) if is_comprehension else [node]:
            lost += [found for part in _conditional_parts(inner) for found in scopes.assignment_expressions(part)]
        if lost:
            message = "`:=` cannot assign where it may be skipped, nor to a variable outside its comprehension"
            raise UserError(message, source.span(lost[0]), "assign with `=`, in an `if` or a `for`")
