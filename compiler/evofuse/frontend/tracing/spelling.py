"""Misspelt names, found without tracing, and so also in code that an earlier fault keeps from being traced."""

import ast
import inspect
from collections.abc import Collection, Iterator, Sequence

from evofuse import stdlib
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.nodes import Log, Output, Source
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.values import Builtin, Namespace
from evofuse_runtime.errors import UserError, suggest

_HABITS = {
    "np": "write `import numpy as np`, or call the built-in, as in `sin(x)`",
    **{module: f"write `import {module}`" for module in ("numpy", "math")},
    "random": "write `rng.uniform()`, `rng.normal()` or `rng.integer(n)`",
    "print": "write `log name = value` in the loop, or `output name = value` after it",
    "sorted": "write `sort(…)`",
    "true": "write `True`",
    "false": "write `False`",
}


def _assigned(nodes: Sequence[ast.AST]) -> set[str]:
    """Every name that is bound anywhere in these, in whatever scope."""
    inner = [inner for node in nodes for inner in ast.walk(node)]
    named = (node.id for node in inner if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return {*scopes.bound(nodes), *named, *(node.arg for node in inner if isinstance(node, ast.arg))}


def unknown_names(tree: Sequence[ast.stmt]) -> list[tuple[ast.Name, ast.stmt]]:
    known = scopes.bound(tree) | BUILTINS.keys() | {"generation"}
    reads = ((name, statement) for statement in tree for name in scopes.free_reads(statement))
    return [(name, statement) for name, statement in reads if name.id not in known and name.id not in stdlib.public()]


def no_such_argument(callee: Builtin, name: str | None) -> UserError | None:
    if name is None:
        return None
    parameters = list(inspect.signature(callee.body).parameters.values())[callee.traced :]
    names = [parameter.name for parameter in parameters]
    if callee.on_syntax or name in names or any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    advice = suggest(name, names) or f"it takes ({', '.join(names)})"
    return UserError(f"`{callee.name.lstrip('_')}` has no argument `{name}`", help=advice)


def _namespace(node: ast.AST, hidden: Collection[str]) -> Namespace | None:
    value = BUILTINS.get(node.id) if isinstance(node, ast.Name) and node.id not in hidden else None
    return value if isinstance(value, Namespace) else None


def misspellings(source: Source, tree: Sequence[ast.stmt]) -> Iterator[UserError]:
    nodes = [node for statement in tree for node in ast.walk(statement)]
    published = {node.name for node in nodes if isinstance(node, Log | Output)}
    for name, statement in unknown_names(tree):
        known = {*scopes.bound(tree), *BUILTINS, *stdlib.public(), *_assigned([statement])}
        advice = _HABITS.get(name.id) or suggest(name.id, known)
        if name.id in published:
            advice = "`log` and `output` make no variable: assign it on a line of its own"
        yield UserError(f"there is no `{name.id}`", source.span(name), advice)
    hidden = _assigned(tree)
    for node in nodes:
        match node:
            case ast.Attribute() if (space := _namespace(node.value, hidden)) and node.attr not in space.members:
                advice = suggest(node.attr, space.members)
                yield UserError(f"{space.noun} has no `{node.attr}`", source.span(node), advice)
            case ast.Call(func=ast.Attribute() as function) if space := _namespace(function.value, hidden):
                callee = space.members.get(function.attr)
                for keyword in node.keywords:
                    if isinstance(callee, Builtin) and (error := no_such_argument(callee, keyword.arg)):
                        error.span = source.span(keyword)
                        yield error
