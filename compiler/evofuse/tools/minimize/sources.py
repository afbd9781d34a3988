"""Finding the source of a loaded function."""

import __future__

import ast
import contextlib
import copy
import functools
import inspect
import re
import sys
import types
import warnings
from collections.abc import Iterator

from evofuse.frontend.syntax.desugaring import desugared
from evofuse_runtime.errors import Span, UserError

_TIMED = re.compile(r"%time\b ?(\s*\n(?s:.*)|.*)")


class NotLiftable(UserError):
    """The language cannot say what this Python means."""


def span_in(function: types.FunctionType, line: int) -> Span | None:
    """None in the wrappers of `minimize` itself, which are not the user's to change."""
    is_own = str(function.__module__).startswith("evofuse.")
    return Span(function.__code__.co_filename, line) if line and not is_own else None


def syntax_of(code: types.CodeType) -> ast.FunctionDef | ast.Lambda:
    """A tree of its own for the caller to change. It compiles to this very code, whatever has become of the file."""
    error = NotLiftable(f"the source of `{code.co_name}` is not available", help="define it in a file or a notebook")
    for text in _texts(code):
        with contextlib.suppress(SyntaxError):
            if node := _find(code, _parsed(text)):
                node = copy.deepcopy(node)
                if isinstance(node, ast.FunctionDef):
                    desugared([node])  # This drops what never runs, such as an `except` that prints.
                return node
        error = NotLiftable(f"the source of `{code.co_name}` has changed since it was loaded", help="load it again")
    raise error


def _texts(code: types.CodeType) -> Iterator[str]:
    """The texts that may hold its source. IPython keeps that of code under `%time` or `%%time` only in its history."""
    if code.co_filename.startswith("<timed") and (shell := sys.modules["IPython"].get_ipython()):
        for cell in reversed(shell.history_manager.input_hist_raw):
            yield from map(shell.transform_cell, _TIMED.findall(cell))
    with contextlib.suppress(OSError):
        yield "".join(inspect.findsource(code)[0])


def _find(code: types.CodeType, tree: ast.Module) -> ast.FunctionDef | ast.Lambda | None:
    places = [(line, column) for line, _, column, end in code.co_positions() if line and column is not None and end]

    def is_it(node: ast.FunctionDef | ast.Lambda) -> bool:
        if isinstance(node, ast.FunctionDef):
            return node.name == code.co_name and _first_line(node) == code.co_firstlineno
        start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
        return code.co_name == "<lambda>" and bool(places) and all(start <= place < end for place in places)

    around = [part for part in tree.body if _first_line(part) <= code.co_firstlineno <= (part.end_lineno or 0)]
    inside = (node for part in around for node in ast.walk(part))
    nodes = [node for node in inside if isinstance(node, ast.FunctionDef | ast.Lambda) and is_it(node)]
    if not nodes:
        return None
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    # A notebook compiles each statement alone, which gives other instructions than a file's imports lead to.
    return nodes[-1] if any(code in _compiled(tuple(part), flags) for part in (around, tree.body)) else None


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
