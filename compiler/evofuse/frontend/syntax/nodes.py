"""A pipeline's text, and the statements that the language adds to Python's `ast`."""

import ast
import io
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from evofuse_runtime.errors import Span, UserError

MAX_BYTES = 1 << 20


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


@dataclass(frozen=True)
class LibrarySource(Source):
    """Code of the standard library. All of it has the place of the user's `call`, so errors and faults point there."""

    call: Span

    @staticmethod
    def called_at(call: Span) -> "LibrarySource":
        return LibrarySource(call.file, "", call)

    def span(self, node: ast.AST) -> Span:
        return self.call


def read_source(path: Path) -> Source:
    """Read a UTF-8 file, with or without a byte-order mark and with any line ends."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}", help="give the path of a .ga file") from None
    return decode_source(str(path), content)


def decode_source(name: str, content: bytes) -> Source:
    if len(content) > MAX_BYTES:
        raise UserError(
            f"{name} is larger than 1 MB, the limit for a pipeline",
            Span(name, 1),
            "keep tables in files of their own and read them with `data.csv` or `data.array`",
        )
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        span = Span(name, len(error.object[: error.start + 1].splitlines()))
        raise UserError("this file is not UTF-8 text", span, "save it with the encoding UTF-8") from None
    return Source(name, text)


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
    """`stop when test`, or `stop when test, reason`."""

    __match_args__ = ("test", "reason")
    _fields = __match_args__
    test: ast.expr
    reason: ast.expr | None

    if TYPE_CHECKING:

        def __init__(self, test: ast.expr, reason: ast.expr | None) -> None: ...


class Evolve(ast.stmt):
    """`evolve target for count:`, or `evolve target:` with no count."""

    __match_args__ = ("target", "count", "body")
    _fields = __match_args__
    target: ast.Name
    count: ast.expr | None
    body: list[ast.stmt]

    if TYPE_CHECKING:

        def __init__(self, target: ast.Name, count: ast.expr | None, body: list[ast.stmt]) -> None: ...
