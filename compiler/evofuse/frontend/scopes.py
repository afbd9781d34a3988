"""What a stretch of source reads, binds and writes into."""

import ast
import functools
from collections.abc import Iterable, Iterator, Sequence

from evofuse.frontend.syntax import Log, Param, Stop

Names = frozenset[str]

LOGGED = "log "  # A logged value is a variable with this before its name, which no name in a program can have.

_COMPREHENSIONS = ast.ListComp | ast.GeneratorExp


def _union(sets: Iterable[Names]) -> Names:
    return frozenset[str]().union(*sets)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The node and all below it that are in its scope."""
    yield node
    if not isinstance(node, ast.FunctionDef | ast.Lambda | _COMPREHENSIONS):
        for child in ast.iter_child_nodes(node):
            yield from _own_nodes(child)


def parameters(function: ast.FunctionDef | ast.Lambda) -> list[str]:
    return [argument.arg for argument in function.args.args]


def body_of(function: ast.FunctionDef | ast.Lambda) -> list[ast.stmt]:
    if isinstance(function, ast.FunctionDef):
        return function.body
    return [ast.copy_location(ast.Return(function.body), function.body)]


def bound(nodes: Iterable[ast.AST], augmented: bool = True) -> Names:
    """The names that these may bind; with `augmented`, by `+=` and the like too."""
    names, skipped = set(), set()
    for node in (inner for outer in nodes for inner in _own_nodes(outer)):
        match node:
            case ast.AugAssign(target=target) if not augmented:
                skipped.add(target)
            case ast.Name(id=name, ctx=ast.Store()) | ast.FunctionDef(name=name) | Param(name=name):
                if node not in skipped:
                    names.add(name)
            case Log():
                names.add(LOGGED + node.name)
            case ast.alias():
                names.add(node.asname or node.name)
    return frozenset(names)


def free_reads(node: ast.AST) -> Iterator[ast.Name]:
    """Every read of a name that no function or comprehension within the node binds."""
    inner: Names = frozenset()
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield node
    elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield node.target
    elif isinstance(node, ast.FunctionDef | ast.Lambda):
        inner = bound(body_of(node)).union(parameters(node))
        yield from (name for default in node.args.defaults for name in free_reads(default))
        yield from (name for line in body_of(node) for name in free_reads(line) if name.id not in inner)
        return
    elif isinstance(node, _COMPREHENSIONS):
        inner = bound(clause.target for clause in node.generators)
        yield from free_reads(node.generators[0].iter)
    elif isinstance(node, ast.AnnAssign):
        yield from (name for part in (node.target, node.value) if part for name in free_reads(part))
        return
    for child in ast.iter_child_nodes(node):
        yield from (name for name in free_reads(child) if name.id not in inner)


@functools.lru_cache(maxsize=1 << 16)
def reads(node: ast.AST) -> Names:
    return frozenset(name.id for name in free_reads(node))


def captured(body: Sequence[ast.stmt]) -> Names:
    """The names that functions defined here may read whenever they are called."""
    nodes = (inner for outer in body for inner in _own_nodes(outer))
    return _union(reads(node) for node in nodes if isinstance(node, ast.FunctionDef | ast.Lambda))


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


def _aliased(node: ast.AST) -> Iterator[str]:
    """The names whose arrays an expression may give a view of."""
    match node:
        case ast.Name():
            yield node.id
        case ast.Subscript() | ast.Attribute() | ast.Starred():
            yield from _aliased(node.value)
        case ast.Tuple():
            yield from (name for item in node.elts for name in _aliased(item))
        case ast.IfExp():
            yield from (*_aliased(node.body), *_aliased(node.orelse))
        case ast.Call(func=ast.Name(id="reshape" | "zip" | "enumerate" | "reversed")):
            yield from (name for item in node.args for name in _aliased(item))
        case ast.Call(func=ast.Attribute(attr="reshape", value=value)):
            yield from _aliased(value)


def as_tuple(node: ast.expr) -> ast.expr:
    """A list's items as a tuple, which holds arrays themselves where a list would hold copies."""
    return ast.copy_location(ast.Tuple(node.elts, ast.Load()), node) if isinstance(node, ast.List) else node


def written(body: Sequence[ast.stmt]) -> Names:
    """The names whose arrays may be changed in place, through them or through a view."""
    names: set[str] = set()
    views: list[tuple[Names, set[str]]] = []
    for node in (inner for outer in body for inner in _own_nodes(outer)):
        match node:
            case ast.Subscript(ctx=ast.Store()) | ast.AugAssign():
                names.update(_aliased(getattr(node, "target", node)))
            case ast.Assign():
                views.append(
                    (bound(node.targets), {*_aliased(node.value), *(bound(node.targets) if node.targets[1:] else ())})
                )
            case ast.For():
                views.append((bound([node.target]), set(_aliased(as_tuple(node.iter)))))
    while more := {source for targets, sources in views if targets & names for source in sources} - names:
        names |= more
    return frozenset(names)
