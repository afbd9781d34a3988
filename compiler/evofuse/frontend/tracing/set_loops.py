"""Telling whether a loop does the same in any order, which lets it go through a set."""

import ast
from collections.abc import Iterator, Sequence

from evofuse.frontend.syntax import scopes
from evofuse.frontend.tracing.values import Value


def _steps(body: Sequence[ast.stmt]) -> Iterator[ast.AST]:
    """The simple statements, and the tests and sequences of the others."""
    for node in body:
        if isinstance(node, ast.If | ast.For):
            yield node.test if isinstance(node, ast.If) else node.iter
            yield from _steps([*node.body, *node.orelse])
        else:
            yield node


def only_adds_up(node: ast.For, env: dict[str, Value], live_after: scopes.Names) -> bool:
    """Whether all that lasts of an iteration is what it adds to totals, which the loop does not otherwise read."""
    totals, read = set[str](), set[str]()
    for step in _steps(node.body):
        match step:
            case ast.AugAssign(target=ast.Name(id=name), op=ast.Add() | ast.Sub()) if not isinstance(
                env.get(name), str | tuple
            ):
                totals.add(name)
                read |= scopes.reads(step.value)
            case ast.Assign(targets=targets) if not any(
                isinstance(part, ast.Subscript) for target in targets for part in ast.walk(target)
            ):
                read |= scopes.reads(step)
            case ast.expr() | ast.Continue() | ast.Pass():
                read |= scopes.reads(step)
            case _:
                return False
    lasting = live_after | (scopes.exposed(node.body) - scopes.bound([node.target]))
    return not (scopes.bound([node], augmented=False) & lasting or totals & read & lasting)
