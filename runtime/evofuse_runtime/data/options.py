"""What a pipeline may say about the layout of a table."""

from dataclasses import dataclass
from typing import Any

from evofuse_runtime.errors import Span, UserError


@dataclass(frozen=True)
class TableOptions:
    """None leaves it to the file to show. `skip` and `footer` count lines."""

    separator: str | None = None
    decimal: str | None = None
    skip: int | None = None
    header: bool | None = None
    comments: bool | None = None
    footer: int | None = None


class AmbiguousTable(UserError):
    """A table can be read in two ways. `formerly` holds the options that read it as release 0.1.0 did."""

    def __init__(self, message: str, span: Span, help: str, **formerly: Any) -> None:
        super().__init__(message, span, help)
        self.formerly = formerly
