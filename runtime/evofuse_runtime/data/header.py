"""`data.header`: the names of the columns that `data.array` gives. They are held as the bytes of a JSON list."""

import json
from pathlib import Path

import numpy as np

from evofuse_runtime.data import array
from evofuse_runtime.data.options import TableOptions
from evofuse_runtime.data.table import load_table


def read(path: Path, options: TableOptions) -> dict[str, np.ndarray]:
    if path.suffix.lower() == ".npy":
        return from_array(array.read(path, options)["values"], str(path))
    table = load_table(path, options, named=False)
    return _packed(table.header or [""] * table.width)


def from_array(values: np.ndarray, name: str) -> dict[str, np.ndarray]:
    return _packed([""] * (values.shape[-1] if values.ndim > 1 else 1))


def _packed(header: list[str]) -> dict[str, np.ndarray]:
    names = [name or f"x{column}" for column, name in enumerate(header)]
    return {"names": np.frombuffer(json.dumps(names).encode(), np.uint8)}
