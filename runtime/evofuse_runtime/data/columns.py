"""`data.csv`: a table's columns by name."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evofuse_runtime.data.array import normalise
from evofuse_runtime.data.cells import AmbiguousNumber, column_numbers
from evofuse_runtime.data.names import clean_name, find_column
from evofuse_runtime.data.table import Table, load_table
from evofuse_runtime.errors import UserError


def load(path: Path) -> Table:
    return load_table(path, named=True)


def read(path: Path, columns: Sequence[str] | None) -> dict[str, np.ndarray]:
    table = load(path)

    def position(name: str) -> int:
        return find_column(name, table.header, f"`{path}`", table.line_span(table.header_line))

    if columns is not None:
        return {name: column_numbers(table, position(name)) for name in columns}
    numeric: dict[str, np.ndarray] = {}
    for column, name in enumerate(table.header):
        if not name:
            continue
        try:
            values = column_numbers(table, column)
        except AmbiguousNumber:
            raise
        except UserError:
            continue
        if name in numeric:
            position(name)  # Refuses a name that two columns share.
        numeric[name] = values
    return numeric


def from_array(array: np.ndarray, name: str, columns: Sequence[str] | None) -> dict[str, np.ndarray]:
    fields = array.dtype.names
    if not fields or array.ndim != 1:
        raise UserError(
            f"`{name}` must be a one-dimensional structured array, with a field for each column",
            help='make one with `numpy.rec.fromarrays([x, y], names="x,y")`',
        )
    names = [clean_name(field) for field in fields]
    if columns is None:
        numeric = [array[field].dtype.kind in "biuf" and array[field].ndim == 1 for field in fields]
        columns = [column for column, wanted in zip(names, numeric, strict=True) if wanted]
    found = {}
    for column in columns:
        values = array[fields[find_column(column, names, f"`{name}`")]]
        source = f"column `{column}` of `{name}`"
        if values.ndim != 1:
            raise UserError(f"{source} has several numbers in each row", help="give each its own field")
        found[column] = normalise(values, source)
    return found
