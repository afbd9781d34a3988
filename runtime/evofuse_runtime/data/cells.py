"""Turns a column of cells into numbers, and refuses what could be read in two ways."""

import math
import re
from functools import lru_cache

import numpy as np

from evofuse_runtime.data.files import quote
from evofuse_runtime.data.table import NUMBER, Table
from evofuse_runtime.errors import UserError

_NOT_NUMERIC = re.compile(r"[^-+0-9.,eE\n]")
_LIKE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"[-+]?[0-9]{1,3}(?:[.,'\u2019_\s][0-9]{2,3})*[.,'\u2019_\s][0-9]{3}(?:[.,][0-9]+)?")
_MARK_NAMES = {".": "point", ",": "comma"}


class AmbiguousNumber(UserError):
    """A column holds numbers, but there is no telling which."""


def column_numbers(table: Table, column: int) -> np.ndarray:
    """A column as int64 if every cell is an integer, else as float64."""
    cells = _cells(table, column)
    text = "\n".join(cells)
    try:
        # Python also takes `1_000`, `nan` and digits of other scripts.
        if _NOT_NUMERIC.search(text):
            raise ValueError
        if not any(char in text for char in ".,eE"):
            return np.array(list(map(int, cells)), np.int64)
        values = np.array([float(cell.replace(",", ".")) for cell in cells], np.float64)
        if not np.isfinite(values).all():
            raise OverflowError
    except (ValueError, OverflowError):
        raise _first_fault(table, column, cells) from None
    _check_decimal_mark(table, column, cells, [mark for mark in ".," if mark in text])
    return values


def _cells(table: Table, column: int) -> list[str]:
    return [row[column].strip().replace("\N{MINUS SIGN}", "-") for row in table.rows]


def _first_fault(table: Table, column: int, cells: list[str]) -> UserError:
    for row, cell in enumerate(cells):
        if not NUMBER.fullmatch(cell):
            place, span = table.place(row, column), table.cell_span(row, column)
            if not cell:
                return UserError(f"the cell in {place} is empty", span, "fill it in, or delete the row")
            if _GROUPED.fullmatch(cell):
                return UserError(f"{quote(cell)} in {place} has a thousands separator", span, "save numbers without it")
            return UserError(
                f"{quote(cell)} in {place} is not a number", span, "write a plain number like 12.5, with no unit"
            )
    row = max(range(len(cells)), key=lambda row: abs(float(cells[row].replace(",", "."))))
    kind = "an integer" if math.isfinite(float(cells[row].replace(",", "."))) else "a float"
    return UserError(
        f"{quote(cells[row])} in {table.place(row, column)} is too large for {kind} of 64 bits",
        table.cell_span(row, column),
        "use a larger unit",
    )


def _settles(cell: str, mark: str) -> bool:
    """Whether a cell shows that `mark` is a decimal mark: `1,5` and `0,125` do, but `1,250` does not."""
    return mark in cell and not _LIKE_THOUSANDS.fullmatch(cell) and NUMBER.fullmatch(cell) is not None


def _check_decimal_mark(table: Table, column: int, cells: list[str], marks: list[str]) -> None:
    if not marks:
        return
    mark = min(marks, key=lambda mark: sum(mark in cell for cell in cells)) if len(marks) > 1 else marks[0]
    if len(marks) == 1 and (any(_settles(cell, mark) for cell in cells) or _table_uses(table, mark, cells)):
        return
    row = next(row for row, cell in enumerate(cells) if mark in cell)
    found = f"{quote(cells[row])} in {table.place(row, column)}"
    if len(marks) > 1:
        message = f"{found} has a {_MARK_NAMES[mark]}, but the column's other numbers have another decimal mark"
        help = "use one decimal mark throughout, and no thousands separator"
    else:
        message = f"the {_MARK_NAMES[mark]} of {found} could be a decimal mark or a thousands separator"
        help = f"write {cells[row].replace(mark, '')} or {cells[row]}0, whichever is meant, and the others likewise"
    raise AmbiguousNumber(message, table.cell_span(row, column), help)


def _table_uses(table: Table, mark: str, cells: list[str]) -> bool:
    """Whether the other columns, or else the separator, show `mark` to be the decimal mark."""
    if table.separator == "," and mark == ".":
        return True
    shown = _shown_marks(table)
    if len(shown) == 1:
        return mark in shown
    # Spreadsheets separate with semicolons where the comma is taken for decimals.
    if table.separator == ";":
        return mark == "," and all(mark in cell for cell in cells)
    return mark == "."


@lru_cache(maxsize=1)
def _shown_marks(table: Table) -> set[str]:
    return {mark for mark in ".," if any(_settles(cell.strip(), mark) for row in table.rows for cell in row)}
