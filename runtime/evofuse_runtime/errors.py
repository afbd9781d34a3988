"""Faults in a user's pipeline or data. Any other exception is a bug in evofuse."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Span:
    """A stretch of one line of a file. Lines and columns count from 1, in characters."""

    file: str
    line: int
    column: int = 1
    width: int = 0
    text: str = ""


class UserError(Exception):
    """A message that stands alone, with the place that it is about and a way to mend it."""

    def __init__(self, message: str, span: Span | None = None, help: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.help = help
        self.notes: list[str] = []

    def __str__(self) -> str:
        lines = [f"error: {self.message}"]
        if span := self.span:
            lines = [f"{span.file}:{span.line}:{span.column}: {lines[0]}"]
            if span.text:
                start = len(span.text[: span.column - 1].expandtabs(4))
                lines.append(f"{span.line:>5} | {span.text.expandtabs(4)}")
                lines.append(f"      | {' ' * start}{'^' * max(span.width, 1)}")
        lines += [f"note: {note}" for note in self.notes]
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n".join(lines)


class UserErrors(UserError):
    """Several faults that do not follow from one another."""

    def __init__(self, errors: Sequence[UserError]) -> None:
        super().__init__(errors[0].message, errors[0].span, errors[0].help)
        self.errors = list(errors)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.errors))


class WrongSetting(UserError):
    """A setting names no param, or does not suit it."""


def require_whole(name: str, value: Any, low: int, high: int) -> int:
    if not isinstance(value, int | numbers.Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        raise WrongSetting(f"{name} must be a whole number from {low} to {high}, but is {value!r}")
    return int(value)


def suggest(name: str, known: Iterable[str]) -> str | None:
    """A help line with the known name nearest to a misspelt one."""
    import difflib

    close = difflib.get_close_matches(name, list(known), n=1)
    return f"did you mean `{close[0]}`?" if close else None
