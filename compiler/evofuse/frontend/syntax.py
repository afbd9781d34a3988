"""A pipeline's text, and the statements that the language adds to Python's `ast`."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from evofuse_runtime.errors import Span


@dataclass(frozen=True)
class Source:
    file: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        # Not str.splitlines, which also breaks at characters that editors show within a line.
        return re.split(r"\r\n|\r|\n", self.text)

    def span(self, node: ast.AST) -> Span:
        """The part of the node that is on its first line."""
        line, start = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
        text = self.lines[line - 1] if line <= len(self.lines) else ""
        end = getattr(node, "end_col_offset", None)
        if end is None or getattr(node, "end_lineno", line) != line:
            end = len(text.rstrip())
        return Span(self.file, line, start + 1, max(end - start, 1), text)


class _Named(ast.stmt):
    __match_args__ = ("name", "value")
    _fields = __match_args__
    name: str
    value: ast.expr

    if TYPE_CHECKING:

        def __init__(self, name: str, value: ast.expr) -> None: ...


class Param(_Named):
    """`param name = value`"""


class Log(_Named):
    """`log name = value`"""


class Output(_Named):
    """`output name = value`"""


class Stop(ast.stmt):
    """`stop when test`"""

    __match_args__ = ("test",)
    _fields = __match_args__
    test: ast.expr

    if TYPE_CHECKING:

        def __init__(self, test: ast.expr) -> None: ...


class Evolve(ast.stmt):
    """`evolve target for count:`, or `evolve target:` with no count."""

    __match_args__ = ("target", "count", "body")
    _fields = __match_args__
    target: ast.Name
    count: ast.expr | None
    body: list[ast.stmt]

    if TYPE_CHECKING:

        def __init__(self, target: ast.Name, count: ast.expr | None, body: list[ast.stmt]) -> None: ...
