"""Turns a column of cells into numbers, and refuses what could be read in two ways."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

import numpy as np

from evofuse_runtime.data.files import quote
from evofuse_runtime.data.options import AmbiguousTable
from evofuse_runtime.data.rows import GROUPED, NUMBER, is_value
from evofuse_runtime.data.table import CELL_BREAK, RAGGED_ADVICE, Table
from evofuse_runtime.errors import UserError

_NOT_NUMERIC = re.compile(rf"[^-+\u22120-9.,eE\s{CELL_BREAK}]")
_LIKE_THOUSANDS = re.compile(r"[-+\u2212]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_MARK_NAMES = {".": "point", ",": "comma"}
_BLOCK_CHARACTERS = 1 << 16


def column_numbers(table: Table, column: int) -> np.ndarray:
    """A column as int64 if every cell is an integer, else as float64."""
    text, rows = table.columns[column].replace("\N{MINUS SIGN}", "-"), len(table.row_lines)
    try:
        # Python also takes `1_000`, `nan` and digits of other scripts.
        if _NOT_NUMERIC.search(text):
            raise ValueError
        if not any(char in text for char in ".,eE"):
            return np.fromiter(map(int, _cells(text)), np.int64, rows)
        values = np.fromiter(map(float, _cells(text.replace(",", "."))), np.float64, rows)
        if not np.isfinite(values).all():
            raise OverflowError
    except (ValueError, OverflowError):
        raise _first_fault(table, column, text) from None
    _check_decimal_mark(table, column, text)
    return values


def _cells(text: str) -> Iterator[str]:
    """A column's cells, without ever a list of them all."""

    def blocks() -> Iterator[list[str]]:
        start = 0
        while (end := text.find(CELL_BREAK, start + _BLOCK_CHARACTERS)) >= 0:
            yield text[start:end].split(CELL_BREAK)
            start = end + 1
        yield text[start:].split(CELL_BREAK)

    return chain.from_iterable(blocks())


def _first_fault(table: Table, column: int, text: str) -> UserError:
    for row, cell in enumerate(map(str.strip, _cells(text))):
        if NUMBER.fullmatch(cell):
            continue
        place, span = table.place(row, column), table.cell_span(row, column)
        if not cell:
            return UserError(f"the cell in {place} is empty", span, "fill it in, or delete the row")
        is_line_of_numbers = table.width == 1 and len(words := cell.split()) > 1 and all(map(NUMBER.fullmatch, words))
        ragged = f"; {RAGGED_ADVICE}" * is_line_of_numbers
        if GROUPED.fullmatch(cell):
            message = f"{quote(cell)} in {place} has a thousands separator"
            return UserError(message, span, f"save numbers without it{ragged}")
        help = f"write a plain number like 12.5, with no unit{ragged}"
        if table.width > 1 and len(table.row_lines) > 1 and not any(map(is_value, _cells(text))):
            call = 'data.csv(path)["name"]' if table.header else "data.csv(path, header=False)[position]"
            help = f"the whole column is text; take the other columns one by one, with `{call}`"
        elif row == 0 and not is_value(cell):
            help += f"; if the data starts further down, pass `skip={table.row_lines[0]}, header=False`"
        elif row == len(table.row_lines) - 1 and not is_value(cell):
            help += "; `footer=` leaves out lines below a table"
        return UserError(f"{quote(cell)} in {place} is not a number", span, help)
    row, cell = max(enumerate(map(str.strip, _cells(text))), key=lambda item: abs(float(item[1].replace(",", "."))))
    kind = "an integer" if math.isfinite(float(cell.replace(",", "."))) else "a float"
    return UserError(
        f"{quote(cell)} in {table.place(row, column)} is too large for {kind} of 64 bits",
        table.cell_span(row, column),
        "use a larger unit",
    )


def _settles(text: str, mark: str) -> bool:
    """Whether a column shows that `mark` is a decimal mark: `1,5` and `0,125` do, but `1,250` does not."""
    cells = (cell.strip() for cell in _cells(text) if mark in cell)
    return mark in text and any(NUMBER.fullmatch(cell) and not _LIKE_THOUSANDS.fullmatch(cell) for cell in cells)


def _check_decimal_mark(table: Table, column: int, text: str) -> None:
    marks, stated = [mark for mark in ".," if mark in text], table.layout.options.decimal
    if not (doubtful := [mark for mark in marks if mark != stated]):
        return
    mark = min(doubtful, key=text.count)
    if not stated and len(marks) == 1 and (_settles(text, mark) or _table_uses(table, mark, text)):
        return
    row, cell = next((row, cell.strip()) for row, cell in enumerate(_cells(text)) if mark in cell)
    found, span = f"{quote(cell)} in {table.place(row, column)}", table.cell_span(row, column)
    if stated or len(marks) > 1:
        others = "`decimal=` names" if stated else "the column's other numbers have"
        message = f"{found} has a {_MARK_NAMES[mark]}, but {others} another decimal mark"
        raise AmbiguousTable(message, span, "use one decimal mark throughout, and no thousands separator")
    raise AmbiguousTable(
        f"the {_MARK_NAMES[mark]} of {found} could be a decimal mark or a thousands separator",
        span,
        f'pass `decimal="{mark}"` if it is a decimal mark, or else write {cell.replace(mark, "")}',
        decimal=mark,
    )


def _table_uses(table: Table, mark: str, text: str) -> bool:
    """Whether the other columns, or else the separator, show `mark` to be the decimal mark."""
    separator = table.layout.separator
    if len(shown := _shown_marks(table)) == 1:
        return mark in shown
    # Spreadsheets separate with semicolons where the comma is taken for decimals.
    if separator == ";":
        return mark == "," and text.count(mark) == len(table.row_lines)
    return separator == "," and mark == "."


@lru_cache(maxsize=1)
def _shown_marks(table: Table) -> set[str]:
    return {mark for mark in ".," if any(_settles(text, mark) for text in table.columns)}
