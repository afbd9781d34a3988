"""Reading YAML key by key, so that each fault has its line, and a key that nothing reads is a fault too."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from evofuse.frontend.syntax.nodes import Source, read_source
from evofuse_runtime.errors import Span, UserError, suggest

_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def read(path: Path) -> "Section":
    source = read_source(path)
    try:
        return Section(
            source, "the file", yaml.compose(source.text.replace("\N{NO-BREAK SPACE}", " "), yaml.SafeLoader)
        )
    except yaml.MarkedYAMLError as error:
        advice = "write `key: value`, and indent with spaces"
        problem = " ".join(filter(None, (error.context, error.problem)))
        raise UserError(f"this is not valid YAML: {problem}", _span(source, error.problem_mark), advice) from None
    except (yaml.YAMLError, RecursionError):
        raise UserError("this is not YAML text", Span(source.file, 1), "save it as plain UTF-8 text") from None


def _span(source: Source, mark: Any, width: int = 1) -> Span:
    line = min(mark.line, len(source.lines) - 1) if mark else 0
    return Span(source.file, line + 1, mark.column + 1 if mark else 1, width, source.lines[line])


class Section:
    """A mapping. One that is absent or empty has no keys."""

    def __init__(self, source: Source, name: str, node: yaml.Node | None) -> None:
        self.source, self.name = source, name
        self.entries: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        self.known: list[str] = []
        self.sections: list[Section] = []
        if node is None or node.value == "":
            return
        if not isinstance(node, yaml.MappingNode):
            raise self._fault(node, f"{name} must hold keys and values", "put each `key: value` on an indented line")
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._fault(key, "a key must be one word", "write `key: value`")
            if key.value in self.entries:
                raise self._fault(key, f"`{key.value}` is given twice", "remove one")
            self.entries[key.value] = key, value

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def _fault(self, node: yaml.Node, message: str, advice: str | None) -> UserError:
        width = len(node.value) if isinstance(node, yaml.ScalarNode) else 1
        return UserError(message, _span(self.source, node.start_mark, width), advice)

    def fault(self, key: str, message: str, advice: str | None = None) -> UserError:
        if key not in self:
            return UserError(message, Span(self.source.file, 1), advice)
        return self._fault(self.entries[key][1], message, advice)

    def section(self, key: str) -> "Section":
        self.known.append(key)
        self.sections.append(Section(self.source, f"`{key}`", self.entries[key][1] if key in self else None))
        return self.sections[-1]

    def text(self, key: str) -> str | None:
        self.known.append(key)
        if key not in self:
            return None
        node = self.entries[key][1]
        if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
            raise self._fault(self.entries[key][0], f"`{key}` must have one value", "give it one, or remove the line")
        return node.value.strip()

    def choice(self, key: str, choices: Collection[str], default: str) -> str:
        if (word := (self.text(key) or default).lower()) not in choices:
            advice = suggest(word, choices) or f"use one of {', '.join(choices)}"
            raise self.fault(key, f"`{key}` of {self.name} cannot be `{word}`", advice)
        return word

    def flag(self, key: str, default: bool) -> bool:
        if (word := (self.text(key) or str(default)).lower()) not in _TRUTHS:
            raise self.fault(key, f"`{key}` must be true or false, but is `{word}`", "write `true` or `false`")
        return _TRUTHS[word]

    def number(self, key: str, default: float, low: float = 0, high: float = math.inf, whole: bool = False) -> float:
        if (text := self.text(key)) is None:
            return default
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not (low <= value <= high and math.isfinite(value)) or (whole and not value.is_integer()):
            limits = f"from {low:,} to {high:,}" if high < math.inf else f"of at least {low:,}"
            message = f"`{key}` must be a {'whole ' * whole}number {limits}, but is `{text}`"
            raise self.fault(key, message, "write it with digits alone, and a point before any decimals")
        if whole and "." in text and len(text.partition(".")[2]) == 3 and text[-1].isdigit():
            raise self.fault(key, f"`{text}` could be {value:g} or {value * 1000:g}", "write it with digits alone")
        return value

    def count(self, key: str, default: int, low: int, high: int = 2**53) -> int:
        return int(self.number(key, default, low, high, whole=True))

    def require_all_read(self) -> None:
        for name, (key, _) in self.entries.items():
            if name not in self.known:
                advice = suggest(name, self.known) or f"here it takes {', '.join(self.known)}"
                raise self._fault(key, f"{self.name} has no use for the key `{name}`", advice)
        for section in self.sections:
            section.require_all_read()
