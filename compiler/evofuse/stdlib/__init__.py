"""The standard library: functions written in the language, in the `.ga` files below this folder.

A folder is the Python module of that name, such as `numpy/linalg`, and its files are topics. The files of this folder
itself belong to no module. A file holds a docstring, whose first line is its title in the reference, `def`s, and lines
such as `arcsin = asin`. A name that begins with `_` is kept to its file, unless the file's name begins with `_` too.
This module only finds the definitions, and parses none.

The folder `algorithms` is different: it holds ordinary pipeline files, which are imported like a user's own.
"""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent
ALGORITHMS = FOLDER / "algorithms"
BUILT_IN_MODULES = ("", "builtins", "numpy", "scipy.special")  # Their names need no import. The first has precedence.

_DEFINITION = re.compile(r"^(?=(?:def )?(\w+)(?:\(| = ))", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    name: str
    file: Path
    line: int
    text: str


@dataclass(frozen=True)
class File:
    module: str
    header: str
    definitions: dict[str, Definition]


def algorithms() -> dict[str, Path]:
    """The files that define a function of their own name, with a `**goal`. The others are their helpers."""
    paths = sorted(ALGORITHMS.glob("*.ga"))
    return {p.stem: p for p in paths if re.search(rf"(?ms)^def {p.stem}\(\s*genome[^:]*\*\*goal", p.read_text("utf-8"))}


def is_algorithm_file(file: str) -> bool:
    return file.startswith(f"{ALGORITHMS}/")


@functools.cache
def files() -> dict[Path, File]:
    return {path: _split(path) for path in sorted(FOLDER.rglob("*.ga")) if path.parent != ALGORITHMS}


def _split(path: Path) -> File:
    header, *parts = _DEFINITION.split(path.read_text("utf-8"))
    definitions, line = {}, 1 + header.count("\n")
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        definitions[name] = Definition(name, path, line, text)
        line += text.count("\n")
    return File(".".join(path.parent.relative_to(FOLDER).parts), header, definitions)


@functools.cache
def modules() -> dict[str, dict[str, Definition]]:
    """The public names of each module. A package that only holds others has none."""
    found: dict[str, dict[str, Definition]] = {}
    for file in files().values():
        parts = file.module.split(".")
        for depth in range(len(parts)):
            names = found.setdefault(".".join(parts[: depth + 1]), {})
        names |= {name: definition for name, definition in file.definitions.items() if not name.startswith("_")}
    return found


@functools.cache
def public() -> dict[str, Definition]:
    """The names that need no import."""
    return {name: one for module in reversed(BUILT_IN_MODULES) for name, one in modules().get(module, {}).items()}


@functools.cache
def shared() -> dict[str, Definition]:
    """The helpers that every file of the library can use."""
    own = (file for path, file in files().items() if path.name.startswith("_"))
    return {name: definition for file in own for name, definition in file.definitions.items()}
