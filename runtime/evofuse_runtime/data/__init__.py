"""Readers for a pipeline's data. Each is imported only when it is asked for."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from evofuse_runtime.data.options import TableOptions

__all__ = ["from_array", "read", "row_count"]

_MODULES = {"csv": "columns"}  # Every other kind has its module's name.


def read(kind: str, path: Path, columns: Sequence[str] | None = None, **options: Any) -> dict[str, np.ndarray]:
    """The arrays in a file. For a csv, `columns` picks among them; without it, all that are wholly numeric."""
    if kind == "csv":
        return _reader(kind).read(path, columns, TableOptions(**options))
    if kind in ("tsplib", "cvrp"):
        return _reader(kind).read(path, **options)
    return _reader(kind).read(path, TableOptions(**options))


def from_array(
    kind: str, array: np.ndarray, name: str, columns: Sequence[str] | None = None, **options: Any
) -> dict[str, np.ndarray]:
    """What `read` gives, for data handed over from Python. Messages call it `name`."""
    if kind == "csv":
        return _reader(kind).from_array(array, name, columns, TableOptions(**options))
    return _reader(kind).from_array(array, name, **(options if kind == "tsplib" else {}))


def row_count(path: Path, **options: Any) -> int:
    """The number of rows below a table's header, empty ones aside."""
    return len(_reader("csv").load(path, TableOptions(**options)).row_lines)


def _reader(kind: str) -> ModuleType:
    return import_module(f"{__name__}.{_MODULES.get(kind, kind)}")
