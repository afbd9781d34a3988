"""The standard library: functions written in the language, in the `.ga` files of this folder.

A file holds a docstring, whose first line is its title in the reference, and `def`s. Each of those is a built-in name,
unless it begins with `_`, which keeps it to its file. This module only finds them, and parses none.
"""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent

_DEF = re.compile(r"^(?=def (\w+))", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    name: str
    file: Path
    line: int
    text: str


@dataclass(frozen=True)
class File:
    header: str
    definitions: dict[str, Definition]


@functools.cache
def files() -> dict[Path, File]:
    return {path: _split(path) for path in sorted(FOLDER.glob("*.ga"))}


def _split(path: Path) -> File:
    header, *parts = _DEF.split(path.read_text("utf-8"))
    definitions, line = {}, 1 + header.count("\n")
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        definitions[name] = Definition(name, path, line, text)
        line += text.count("\n")
    return File(header, definitions)


@functools.cache
def public() -> dict[str, Definition]:
    definitions = (definition for file in files().values() for definition in file.definitions.values())
    return {definition.name: definition for definition in definitions if not definition.name.startswith("_")}
