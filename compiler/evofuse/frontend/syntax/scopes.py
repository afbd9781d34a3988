"""What a stretch of source reads, binds and writes into."""

import ast
import functools
from collections.abc import Iterable, Iterator, Sequence

from evofuse.frontend.syntax.nodes import Param, Stop

Names = frozenset[str]

COMPREHENSIONS = ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp
_SCOPES = ast.FunctionDef | ast.Lambda | COMPREHENSIONS


def _union(sets: Iterable[Names]) -> Names:
    return frozenset[str]().union(*sets)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The node and all below it that are in its scope."""
    yield node
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from own_nodes(child)


def parameters(function: ast.FunctionDef | ast.Lambda) -> list[str]:
    given = function.args
    every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [parameter.arg for parameter in every if parameter]


def defaults(function: ast.FunctionDef | ast.Lambda) -> dict[str, ast.expr]:
    given = function.args
    positional = [*given.posonlyargs, *given.args]
    names = [*positional[len(positional) - len(given.defaults) :], *given.kwonlyargs]
    return {name.arg: value for name, value in zip(names, [*given.defaults, *given.kw_defaults], strict=True) if value}


def body_of(function: ast.FunctionDef | ast.Lambda) -> list[ast.stmt]:
    if isinstance(function, ast.FunctionDef):
        return function.body
    return [ast.copy_location(ast.Return(function.body), function.body)]


def bound(nodes: Iterable[ast.AST], augmented: bool = True) -> Names:
    """The names that these may bind; with `augmented`, by `+=` and the like too."""
    names, skipped = set(), set()
    for node in (inner for outer in nodes for inner in own_nodes(outer)):
        match node:
            case ast.AugAssign(target=target) if not augmented:
                skipped.add(target)
            case ast.Name(id=name, ctx=ast.Store()) | ast.FunctionDef(name=name) | Param(name=name):
                if node not in skipped:
                    names.add(name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
    return frozenset(names)


def assignment_expressions(node: ast.AST) -> list[ast.NamedExpr]:
    return [inner for inner in ast.walk(node) if isinstance(inner, ast.NamedExpr)]


def free_reads(node: ast.AST) -> Iterator[ast.Name]:
    """Every read of a name that no function or comprehension within the node binds."""
    inner: Names = frozenset()
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load | ast.Del):
        yield node
    elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield node.target
    elif isinstance(node, ast.FunctionDef | ast.Lambda):
        inner = bound(body_of(node)).union(parameters(node))
        yield from (name for default in defaults(node).values() for name in free_reads(default))
        yield from (name for line in body_of(node) for name in free_reads(line) if name.id not in inner)
        return
    elif isinstance(node, COMPREHENSIONS):
        inner = bound(clause.target for clause in node.generators) | bound(assignment_expressions(node))
        yield from free_reads(node.generators[0].iter)
    elif isinstance(node, ast.AnnAssign):
        yield from (name for part in (node.target, node.value) if part for name in free_reads(part))
        return
    for child in ast.iter_child_nodes(node):
        yield from (name for name in free_reads(child) if name.id not in inner)


@functools.lru_cache(maxsize=1 << 16)
def reads(node: ast.AST) -> Names:
    return frozenset(name.id for name in free_reads(node))


def is_wrapper(node: ast.AST) -> bool:
    """Whether this makes an iterator of others, without running them."""
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in ("zip", "enumerate")


def _kept_generators(value: ast.AST | None) -> list[ast.AST]:
    if value and (isinstance(value, ast.Tuple | ast.IfExp) or is_wrapper(value)):
        return [inner for part in ast.iter_child_nodes(value) for inner in _kept_generators(part)]
    return [value] if isinstance(value, ast.GeneratorExp) else []


def captured(body: Sequence[ast.stmt]) -> Names:
    """The names that functions and generators defined here may read whenever they are used."""
    nodes = [inner for outer in body for inner in own_nodes(outer)]
    kept = (node.value for node in nodes if isinstance(node, ast.Assign | ast.AnnAssign | ast.Return))
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.Lambda))
    return _union(map(reads, [*functions, *(inner for value in kept for inner in _kept_generators(value))]))


def exits(body: Sequence[ast.AST]) -> set[type]:
    """The kinds of statement by which control may leave these early."""
    kinds: set[type] = set()
    for node in body:
        if isinstance(node, ast.Return | ast.Break | ast.Continue | Stop):
            kinds.add(type(node))
        elif isinstance(node, ast.If):
            kinds |= exits(node.body) | exits(node.orelse)
        elif isinstance(node, ast.For | ast.While):
            kinds |= exits(node.body) - {ast.Break, ast.Continue}
    return kinds


def live_before(body: Sequence[ast.stmt], after: Names, in_loop: Names) -> list[Names]:
    """The names that may still be read before each statement, and at the end. `in_loop` are those after a jump."""
    sets = [after]
    for node in reversed(body):
        live = sets[-1]
        match node:
            case ast.If():
                sides = (live_before(side, live, in_loop)[0] for side in (node.body, node.orelse))
                live = reads(node.test).union(*sides)
            case ast.For():
                live |= reads(node.iter) | (exposed(node.body) - bound([node.target]))
            case ast.While():
                live |= reads(node.test) | exposed(node.body)
            case ast.Assign():
                live = (live - bound([node])) | reads(node)
            case _:
                live |= reads(node)
        sets.append(live | in_loop if exits([node]) else live)
    return sets[::-1]


def exposed(body: Sequence[ast.stmt]) -> Names:
    """The names that may be read before they are assigned."""
    return live_before(body, frozenset(), frozenset())[0]


def written(body: Sequence[ast.stmt]) -> Names:
    """The names that stand before an index that is assigned to, or before `+=` and the like."""
    names = set()
    for node in (inner for outer in body for inner in own_nodes(outer)):
        if isinstance(node, ast.AugAssign) or (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)):
            target = getattr(node, "target", node)
            while isinstance(target, ast.Subscript | ast.Attribute):
                target = target.value
            if isinstance(target, ast.Name):
                names.add(target.id)
    return frozenset(names)


@functools.lru_cache(maxsize=1 << 12)
def names_of(function: ast.FunctionDef | ast.Lambda) -> tuple[Names, Names, Names]:
    """The names that are `bound`, `written` and `captured` in a function that is no longer being rewritten."""
    body = body_of(function)
    return bound(body), written(body), captured(body)
