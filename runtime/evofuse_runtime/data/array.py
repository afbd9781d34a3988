"""`data.array`: a `.npy` file or a bare table."""

import io
from pathlib import Path
from tokenize import TokenError

import numpy as np

from evofuse_runtime.data.files import read_bytes
from evofuse_runtime.data.options import TableOptions
from evofuse_runtime.errors import Span, UserError

MAX_NPY_BYTES = 1 << 30


def read(path: Path, options: TableOptions) -> dict[str, np.ndarray]:
    return {"values": _read_npy(path) if path.suffix.lower() == ".npy" else _read_table(path, options)}


def from_array(array: np.ndarray, name: str) -> dict[str, np.ndarray]:
    return {"values": normalise(array, f"`{name}`")}


def normalise(array: np.ndarray, source: str, span: Span | None = None) -> np.ndarray:
    """A contiguous, native copy as bool, int64, float32 or float64."""
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind not in "biuf":
        raise UserError(f"{source} holds {array.dtype}, not real numbers", span, "convert it with `.astype(float)`")
    if array.size == 0:
        raise UserError(f"{source} is empty", span, "give it at least one number")
    if hasattr(array, "mask") and array.mask.any():
        raise UserError(f"{source} has masked values", span, "fill them in with `.filled(value)`")
    if kind == "u" and int(array.max()) > np.iinfo(np.int64).max:
        raise UserError(f"{source} holds {array.max()}, which is too large for int64", span, "convert it to floats")
    if kind == "b":
        # A file can hold any byte, and compiled code takes a bool to be 0 or 1.
        return np.array(array.view(np.uint8) != 0, order="C")
    return np.array(array, np.int64 if kind != "f" else np.float32 if size <= 4 else np.float64, order="C")


def _read_npy(path: Path) -> np.ndarray:
    span = Span(str(path), 1)
    stream = io.BytesIO(read_bytes(path, MAX_NPY_BYTES))
    try:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError, MemoryError):
        raise UserError(
            f"`{path}` is not a whole `.npy` file of numbers: it is damaged, in another format or holds Python objects",
            span,
            "write it with `numpy.save`, from an array of numbers",
        ) from None
    return normalise(array, f"`{path}`", span)


def _read_table(path: Path, options: TableOptions) -> np.ndarray:
    from evofuse_runtime.data.cells import column_numbers
    from evofuse_runtime.data.table import load_table

    table = load_table(path, options, named=False)
    columns = [column_numbers(table, column) for column in range(table.width)]
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)
