"""`data.csv`: a table's columns by name."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evofuse_runtime.data.array import normalise
from evofuse_runtime.data.cells import column_numbers
from evofuse_runtime.data.names import clean_name, find_column, match_column
from evofuse_runtime.data.options import AmbiguousTable, TableOptions
from evofuse_runtime.data.table import Table, load_table
from evofuse_runtime.errors import UserError


def load(path: Path, options: TableOptions) -> Table:
    return load_table(path, options, named=True)


def names(table: Table) -> list[str]:
    """Without a header, a column is called by its position."""
    return table.header or [str(column) for column in range(table.width)]


def read(path: Path, columns: Sequence[str] | None, options: TableOptions) -> dict[str, np.ndarray]:
    table = load(path, options)
    if columns is not None:
        return {name: column_numbers(table, _position(table, name)) for name in columns}
    numeric: dict[str, np.ndarray] = {}
    for column, name in enumerate(names(table)):
        if not name:
            continue
        try:
            values = column_numbers(table, column)
        except AmbiguousTable:
            raise
        except UserError:
            continue
        if name in numeric:
            _position(table, name)  # Refuses a name that two columns share.
        numeric[name] = values
    return numeric


def _position(table: Table, name: str) -> int:
    known, commented = names(table), table.layout.commented_header[: table.width]
    if match_column(name, known) is None and match_column(name, commented) is not None:
        known = commented
    try:
        return find_column(name, known, f"`{table.layout.text.file}`", table.header_span())
    except UserError as error:
        if table.header:
            error.notes.append("if this row is not the header, pass `skip=`, `separator=` or `header=False`")
        raise


def from_array(
    array: np.ndarray, name: str, columns: Sequence[str] | None, options: TableOptions
) -> dict[str, np.ndarray]:
    fields = array.dtype.names
    if not fields or array.ndim != 1:
        raise UserError(
            f"`{name}` must be a one-dimensional structured array, with a field for each column",
            help='make one with `numpy.rec.fromarrays([x, y], names="x,y")`',
        )
    known = [str(column) if options.header is False else clean_name(field) for column, field in enumerate(fields)]
    if columns is None:
        numeric = [array[field].dtype.kind in "biuf" and array[field].ndim == 1 for field in fields]
        columns = [column for column, wanted in zip(known, numeric, strict=True) if wanted]
    found = {}
    for column in columns:
        values = array[fields[find_column(column, known, f"`{name}`")]]
        source = f"column `{column}` of `{name}`"
        if values.ndim != 1:
            raise UserError(f"{source} has several numbers in each row", help="give each its own field")
        found[column] = normalise(values, source)
    return found
