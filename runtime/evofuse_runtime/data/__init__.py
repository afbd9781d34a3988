"""Readers for a pipeline's data. Each is imported only when it is asked for."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from evofuse_runtime.data.names import match_column

__all__ = ["column_names", "from_array", "match_column", "read", "row_count"]

_MODULES = {"csv": "columns", "array": "array", "tsplib": "tsplib", "track": "track"}


def read(kind: str, path: Path, columns: Sequence[str] | None = None) -> dict[str, np.ndarray]:
    """The arrays in a file. For a csv, `columns` picks among them; without it, all that are wholly numeric."""
    if kind == "csv":
        return _reader(kind).read(path, columns)
    return _reader(kind).read(path)


def from_array(kind: str, array: np.ndarray, name: str, columns: Sequence[str] | None = None) -> dict[str, np.ndarray]:
    """What `read` gives, for data handed over from Python. Messages call it `name`."""
    if kind == "csv":
        return _reader(kind).from_array(array, name, columns)
    return _reader(kind).from_array(array, name)


def row_count(path: Path) -> int:
    """The number of rows below a table's header, empty ones aside."""
    return len(_reader("csv").load(path).rows)


def column_names(path: Path) -> list[str]:
    """The names in a table's header, text columns included."""
    return [name for name in _reader("csv").load(path).header if name]


def _reader(kind: str) -> ModuleType:
    return import_module(f"{__name__}.{_MODULES[kind]}")
