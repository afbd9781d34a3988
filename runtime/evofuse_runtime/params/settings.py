"""The values that a user gives for params, and the data that they point to."""

import ast
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from evofuse_runtime.abi.artifact import Original, npy
from evofuse_runtime.callbacks import functions
from evofuse_runtime.errors import WrongSetting, suggest

DATA = "data."  # The setting `data.0` stands in for the first data that a pipeline reads, wherever that was.
ARRAY_FILE = "array from Python.npy"


class Typed(str):
    """Text from the command line, which is read as whatever the param needs."""


def require_known(settings: Mapping[str, Any], params: Sequence[str]) -> None:
    for name in settings:
        if name not in params and not name.startswith(DATA):
            known = f"it has {', '.join(params)}" if params else "it has none"
            raise WrongSetting(f"the pipeline has no param `{name}`", help=suggest(name, params) or known)


def callables(settings: Mapping[str, Any]) -> dict[str, Callable[..., Any]]:
    return {name: value for name, value in settings.items() if callable(value)}


def coerce(name: str, kind: str, given: Any) -> Any:
    """A setting as a value of the param's kind. An int param takes a fraction too, and is then a float."""
    if kind == "path" and isinstance(given, str | os.PathLike | np.ndarray):
        return given if isinstance(given, np.ndarray) else Path(os.path.expanduser(given)).absolute()
    if kind == "function" and (callable(given) or isinstance(given, str)):
        return functions.PASSED if callable(given) or given == functions.PASSED else functions.absolute(given, Path())
    if kind == "str" and isinstance(given, str):
        return str(given)
    value = _literal(given) if isinstance(given, Typed) else given
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if kind == "bool" and isinstance(value, int) and value in (0, 1):
        return bool(value)
    if kind in ("int", "float") and isinstance(value, int | float) and not isinstance(value, bool):
        if kind == "int" and abs(value) < 2**63 and value == int(value):
            return int(value)
        if isinstance(value, float) or (kind == "float" and abs(value) < 2**1023):
            return float(value)
    if kind == "array" and isinstance(value, list | tuple):
        try:
            if (array := np.array(value)).dtype.kind in "bif":
                return array.tolist()
        except ValueError:
            pass
    wanted = {"bool": "true or false", "str": "a string", "path": "a path", "array": "a list of numbers"}
    wanted["function"] = "a callable, or `file.py:name`"
    raise WrongSetting(f"the param `{name}` must be {wanted.get(kind, 'a number')}, but is set to {given!r}")


def _literal(text: str) -> Any:
    if (word := text.strip().lower()) in ("true", "false"):
        return word == "true"
    for parse in (ast.literal_eval, int, float):  # The last two take `007`, `inf` and `nan`.
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return parse(text.strip())
    return text


def original(origin: Path | np.ndarray) -> Original:
    if isinstance(origin, np.ndarray):
        return Original(ARRAY_FILE, npy(_without_objects(np.asarray(origin))))
    return Original(origin.name, origin.read_bytes())


def _without_objects(array: np.ndarray) -> np.ndarray:
    """A table may have columns of Python objects, which no pipeline reads and only a pickle could hold."""
    if not array.dtype.hasobject:
        return array
    names = [name for name in array.dtype.names or () if not array[name].dtype.hasobject]
    return array[names].astype([(name, array[name].dtype) for name in names])


def digest(arrays: Mapping[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()
