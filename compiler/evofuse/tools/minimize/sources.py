"""Finding the source of a loaded function."""

import __future__

import ast
import copy
import functools
import inspect
import types
import warnings

from evofuse_runtime.errors import UserError


class NotLiftable(UserError):
    """The language cannot say what this Python means."""


def syntax_of(code: types.CodeType) -> ast.FunctionDef | ast.Lambda:
    """A tree of its own for the caller to change. It compiles to this very code, whatever has become of the file."""
    try:
        tree = _parsed("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):
        raise NotLiftable(f"the source of `{code.co_name}` is not available") from None
    places = [(line, column) for line, _, column, end in code.co_positions() if line and column is not None and end]

    def is_it(node: ast.FunctionDef | ast.Lambda) -> bool:
        if isinstance(node, ast.FunctionDef):
            return node.name == code.co_name and not node.decorator_list and node.lineno == code.co_firstlineno
        start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
        return code.co_name == "<lambda>" and bool(places) and all(start <= place < end for place in places)

    around = [part for part in tree.body if _first_line(part) <= code.co_firstlineno <= (part.end_lineno or 0)]
    inside = (node for part in around for node in ast.walk(part))
    nodes = [node for node in inside if isinstance(node, ast.FunctionDef | ast.Lambda) and is_it(node)]
    if not nodes:
        raise NotLiftable(f"`{code.co_name}` has a decorator, or its source has changed since it was loaded")
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    # A notebook compiles each statement alone, which gives other instructions than a file's imports lead to.
    if not any(code in _compiled(tuple(statements), flags) for statements in (around, tree.body)):
        raise NotLiftable(f"the source of `{code.co_name}` has changed since it was loaded")
    return copy.deepcopy(nodes[-1])


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


@functools.lru_cache(8)
def _parsed(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


@functools.lru_cache(32)
def _compiled(statements: tuple[ast.stmt, ...], flags: int) -> list[types.CodeType]:
    """The code of all their functions."""
    try:
        with warnings.catch_warnings(action="ignore"):
            codes = [compile(ast.Module(list(statements), []), "", "exec", flags, dont_inherit=True)]
    except SyntaxError:
        return []
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return codes
