"""Splits a text table into a header and rows of cells, whichever way it was saved."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from evofuse_runtime.data.files import quote, read_text, span_in
from evofuse_runtime.data.names import clean_name
from evofuse_runtime.errors import Span, UserError

if TYPE_CHECKING:
    from _csv import Reader

NUMBER = re.compile(r"[-+\u2212]?(?:[0-9]+(?:[.,][0-9]+|\.)?|[.,][0-9]+)(?:[eE][-+\u2212]?[0-9]+)?")
# A number, a botched one or a sign for a missing one: a row of these is never passed over as a title.
_VALUE = re.compile(r"[-+\u2212.,$€£('<>~]*[0-9].*|[-?]+|#?n/?a|nan|null|none|[-+]?inf|#.*[!?]", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_SEPARATOR_HINT = re.compile(r'"?sep=([,;|\t])"?\s*')
_SAMPLE_ROWS = 100
_SAMPLE_LINE_LENGTH = 2000
_SPARE_CELLS = 100_000


@dataclass(eq=False)
class Table:
    """Rows of equally many cells. `header` is empty if the table has none."""

    file: str
    lines: list[str]
    separator: str
    header: list[str] = field(default_factory=list)
    header_line: int = 1
    rows: list[list[str]] = field(default_factory=list)
    row_lines: list[int] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def line_span(self, number: int) -> Span:
        line = self.lines[number - 1]
        return span_in(self.file, number, line, 0, len(line))

    def cell_span(self, row: int, column: int) -> Span:
        number = self.row_lines[row]
        line, cells, start = self.lines[number - 1], self.rows[row], 0
        for cell in cells[:column]:
            start = max(start, line.find(cell, start)) + len(cell)
            after = line.find(self.separator, start)
            start = after + 1 if after >= 0 else start
        cell = cells[column].strip()
        return span_in(self.file, number, line, max(start, line.find(cell, start)), len(cell))

    def place(self, row: int, column: int) -> str:
        """A cell in words. Rows are numbered like the file's lines, as a spreadsheet shows them."""
        name = quote(self.header[column]) if self.header and self.header[column] else column + 1
        return f"row {self.row_lines[row]}, column {name}"


def load_table(path: Path, *, named: bool) -> Table:
    """The table in a file, which must have a header if `named`."""
    return _parse(str(path), read_text(path), named)


@lru_cache(maxsize=4)
def _parse(file: str, text: str, named: bool) -> Table:
    lines = text.split("\n")
    if hint := _SEPARATOR_HINT.fullmatch(lines[0]):
        lines[0] = ""
    table = Table(file, lines, hint[1] if hint else _find_separator(file, lines, named))
    for number, cells in _split(table):
        table.row_lines.append(number)
        table.rows.append(cells)
    _take_header(table, named)
    _drop_comments(table)
    if not table.rows:
        raise UserError(
            f"`{file}` has no rows of data", table.line_span(table.header_line), "write one row on each line"
        )
    if named and not table.header:
        raise UserError(
            f"`{file}` has no header",
            table.line_span(table.row_lines[0]),
            "name the columns in the first row, or read the file with `data.array`",
        )
    _square(table)
    _refuse_totals(table)
    return table


def _records(lines: list[str], separator: str, *, strict: bool) -> "Reader":
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    padded_quote = re.compile(f'" +(?={re.escape(separator)}|$)')
    # The newline keeps apart the lines of a quoted cell.
    tidy = (padded_quote.sub('"', line) + "\n" if '"' in line else line + "\n" for line in lines)
    return csv.reader(tidy, delimiter=separator, skipinitialspace=separator != " ", strict=strict)


def _split(table: Table) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line that it starts on."""
    reader = _records(table.lines, table.separator, strict=True)
    number = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise UserError(
            f"row {number} has a quote that does not close at the end of its cell, "
            f"or a cell of over {csv.field_size_limit():,} characters",
            table.line_span(number),
            'close the quote, and write a quote within a quoted cell as ""',
        ) from None


def _find_separator(file: str, lines: list[str], named: bool) -> str:
    """The separator that sets free the most numbers in the first rows."""
    sample = [line[:_SAMPLE_LINE_LENGTH] for line in islice(filter(str.strip, lines), _SAMPLE_ROWS)]
    numbers: dict[str, int] = {}
    whole_rows: dict[str, int] = {}
    for separator in "\t;|, ":
        rows = [next(_records([line], separator, strict=False)) for line in sample if separator in line]
        counts = [(sum(map(_is_number, row)), len(row)) for row in rows if len(row) > 1]
        numbers[separator] = sum(found for found, _ in counts)
        whole_rows[separator] = sum(found == cells for found, cells in counts)
    best = max("\t;|,", key=numbers.__getitem__)
    # Text cells hold spaces too, so spaces separate only where nothing else does as well.
    if numbers[" "] > numbers[best] and (not numbers[best] or whole_rows[" "] > whole_rows[best]):
        best = " "
    if not numbers[best]:
        return max(",;\t|", key=lambda separator: sum(separator in line for line in sample))
    lone = [_is_number(line.strip('" ')) for line in sample]
    if best == " " and sum(lone) > numbers[best]:
        return ","
    # A single name above lines like `1,5` is a column's, or else the title of a table of two.
    first = lone.index(True) if any(lone) else 0
    with_comma = [line for line, number in zip(sample, lone, strict=True) if number and "," in line]
    if best == "," and first and with_comma and "," not in sample[first - 1]:
        if named:
            return "\t"
        if not sample[first - 1].startswith("#"):
            raise UserError(
                f"{quote(with_comma[0].strip())} could be one number with a decimal comma, or two numbers",
                span_in(file, [line.startswith(with_comma[0]) for line in lines].index(True) + 1, with_comma[0]),
                "write a decimal point, or put a space after each comma between columns",
            )
    return best


def _is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


def _commonest(counts: Iterable[int]) -> int:
    return Counter(counts).most_common(1)[0][0]


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    extent = len(cells)
    while extent and not cells[extent - 1].strip():
        extent -= 1
    return extent


def _take_header(table: Table, named: bool) -> None:
    """Removes the header and any title above it from the rows."""
    sample = [[cell.strip() for cell in row] for row in table.rows[:_SAMPLE_ROWS]]
    if not sample:
        return
    filled = [{column for column, cell in enumerate(row) if cell} for row in sample]
    values = [
        set() if _is_comment(row) else {column for column, cell in enumerate(row) if _VALUE.fullmatch(cell)}
        for row in sample
    ]
    with_values = [row for row, columns in enumerate(values) if columns]
    votes = Counter(column for columns in values for column in columns)
    numeric = {column for column, count in votes.items() if 2 * count > len(with_values)}
    width = _commonest(len(filled[row]) for row in reversed(with_values or [0]))
    first_data = next(
        (row for row in with_values if filled[row] & numeric <= values[row] and len(filled[row]) >= min(width, 2)),
        len(sample) if with_values else 1,
    )
    wordy = [row for row in range(first_data) if not any(map(_is_number, sample[row]))]
    header = max(wordy, key=lambda row: (min(len(filled[row]), width), row), default=None)
    if header is None or _extent(sample[header]) < min(width, 2):
        # At most a title. What follows is a header only if it has to be, as in `name,2020,2021`.
        header = None
        start = next((row for row in with_values if row not in wordy or len(filled[row]) > 1), len(sample))
        if named and start < len(sample) and not all(_is_number(cell) for cell in sample[start] if cell):
            header = start
    if header is not None:
        names = sample[header]
        names = names[1:] if names[0] == "#" and table.separator == " " else [names[0].removeprefix("#"), *names[1:]]
        # A title or a comment is split like any row, but names nothing.
        prose = table.separator == " " or _is_comment(sample[header])
        if named or not prose or _extent(names) == width:
            table.header, table.header_line = [clean_name(name) for name in names], table.row_lines[header]
        start = header + 1
    del table.rows[:start], table.row_lines[:start]


def _is_comment(cells: list[str]) -> bool:
    """Whether a row is a comment, and not one that starts with a label like `#1` or a fault like `#N/A`."""
    first = cells[0].strip()
    if not first.startswith("#"):
        return False
    return first == "#" or first[1] in " #" or not any(_VALUE.fullmatch(cell.strip()) for cell in cells)


def _drop_comments(table: Table) -> None:
    kept = [row for row, cells in enumerate(table.rows) if "#" not in cells[0] or not _is_comment(cells)]
    table.rows = [table.rows[row] for row in kept]
    table.row_lines = [table.row_lines[row] for row in kept]


def _square(table: Table) -> None:
    """Makes all rows equally long. One with too many cells has been split in a wrong place."""
    width = _extent(table.header)
    usual = _commonest(map(_extent, table.rows[:_SAMPLE_ROWS]))
    if not table.header or not table.header[-1]:
        width = max(width, min(usual, len(table.header) or usual))
    if width * len(table.rows) > 4 * sum(map(len, table.rows)) + _SPARE_CELLS:
        raise UserError(
            f"most rows have far fewer than the table's {width:,} columns",
            table.line_span(table.header_line),
            "give every row a cell for each column",
        )
    del table.header[width:]
    usual_cells = _commonest(map(len, table.rows[:_SAMPLE_ROWS]))
    for number, cells in zip(table.row_lines, table.rows, strict=True):
        if len(cells) == width:
            continue
        found = _extent(cells)
        if usual < found == width and len(cells) > usual_cells:
            # A split cell has pushed the row on into a last column that is mostly empty.
            found = len(cells)
        # Between spaces an empty cell leaves no trace, so there is no telling which one is missing.
        if found > width or table.separator == " ":
            raise UserError(
                f"row {number} has {found} cells, but {'the header has' if table.header else 'most have'} {width}",
                table.line_span(number),
                "give each row one cell for each column; a thousands separator, a decimal comma "
                "or text without quotes may have split a cell",
            )
        cells[:] = cells[:width] + [""] * (width - len(cells))


def _refuse_totals(table: Table) -> None:
    for column, cell in enumerate(table.rows[-1]):
        if _TOTAL.fullmatch(cell.strip()) and not any(row[column] == cell for row in table.rows[:-1]):
            raise UserError(
                f"row {table.row_lines[-1]} looks like a row of totals, not of data",
                table.cell_span(len(table.rows) - 1, column),
                "delete the row, or give it another label if it is data",
            )
