"""A text table as columns of cells. Each column is one string, so that a table takes about the room of its file."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from evofuse_runtime.data.files import decode, quote, read_bytes, span_in
from evofuse_runtime.data.layout import Layout
from evofuse_runtime.data.options import AmbiguousTable, TableOptions
from evofuse_runtime.data.rows import Text, extent, is_number, is_value, split_regular
from evofuse_runtime.data.separator import SEPARATOR_HINT
from evofuse_runtime.errors import Span, UserError

CELL_BREAK = "\0"  # Stands between a column's cells. No text file holds it.
RAGGED_ADVICE = "if the lines are meant to differ in length, `data.numbers` gives all their numbers in order"
_SUMMARY = re.compile(r"(grand |sub-?)?(totals?|sum|averages?|avg\.?|mean|median):?", re.IGNORECASE)
_BLOCK_LINES = 500
_SPARE_CELLS = 100_000


class _Ragged(UserError):
    """A row has another number of cells than its table."""


@dataclass(frozen=True, eq=False)
class Table:
    layout: Layout
    columns: list[str]
    row_lines: "array[int]"

    @property
    def header(self) -> list[str]:
        return self.layout.header

    @property
    def width(self) -> int:
        return len(self.columns)

    def header_span(self) -> Span:
        """Without a header, the first row."""
        return self.layout.text.span(self.layout.header_line if self.header else self.row_lines[0])

    def cell_span(self, row: int, column: int) -> Span:
        text, separator, number = self.layout.text, self.layout.separator, self.row_lines[row]
        _, _, cells, _ = next(self.layout.rows(text.lines(number - 1), number - 1))
        line, start = text.line(number), 0
        for cell in cells[:column]:
            start = max(start, line.find(cell, start)) + len(cell)
            after = line.find(separator, start)
            start = after + 1 if after >= 0 else start
        cell = cells[column].strip() if column < len(cells) else ""
        return span_in(text.file, number, line, max(start, line.find(cell, start)), len(cell))

    def place(self, row: int, column: int) -> str:
        """A cell in words. Rows are numbered like the file's lines, as a spreadsheet shows them."""
        name = quote(self.header[column]) if self.header and self.header[column] else column + 1
        return f"row {self.row_lines[row]}, column {name}"


def load_table(path: Path, options: TableOptions, *, named: bool) -> Table:
    """The table in a file, which must have a header if `named`."""
    return _parse(path, read_bytes(path), options, named and options.header is not False)


@lru_cache(maxsize=4)
def _parse(path: Path, raw: bytes, options: TableOptions, named: bool) -> Table:
    content = decode(path, raw)
    if hint := SEPARATOR_HINT.fullmatch(first_line := content[:20].partition("\n")[0]):
        content, options = content.removeprefix(first_line), replace(options, separator=options.separator or hint[1])
    if options.footer:
        content = "".join(content.rstrip().rsplit("\n", options.footer)[: -options.footer])
    encoded = content.encode()
    del content
    text = Text(str(path), raw if encoded == raw else encoded)
    del encoded
    try:
        table = _gather(Layout(text, options, named=named))
    except _Ragged:
        if options.skip is not None or (skip := _lines_of_prose(text)) is None:
            raise
        table = _gather(Layout(text, replace(options, skip=skip), named=named))
    layout = table.layout
    if not table.row_lines:
        raise UserError(f"`{path}` has no rows of data", layout.text.span(layout.header_line), "write one on each line")
    if named and not table.header:
        raise UserError(
            f"`{path}` has no header",
            table.header_span(),
            "name the columns in the first row, or pass `header=False`; pass `header=True` if the names are numbers",
        )
    if options.footer is None:
        _refuse_summary(table)
    return table


def _lines_of_prose(text: Text) -> int | None:
    """How many stand above a blank line and a header, if those head all the lines that hold only numbers."""
    rows = (re.findall(r"[^\s,;|]+", line) for line in text.lines())
    kinds = "".join(
        " " if not cells else "n" if all(map(is_number, cells)) else "v" if any(map(is_value, cells)) else "w"
        for cells in rows
    )
    found = re.fullmatch(r"([wv ]* )w *n[n ]*", kinds)  # Words, words with values, blanks and numbers.
    return found.end(1) if found else None


def _gather(layout: Layout) -> Table:
    pieces: list[list[str]] = [[] for _ in range(layout.width)]
    row_lines = array("I")
    for lines, rows in _blocks(layout):
        row_lines.extend(lines)
        for stored, cells in zip(pieces, zip(*rows, strict=True), strict=False):
            stored.append(CELL_BREAK.join(cells))
    return Table(layout, [CELL_BREAK.join(stored) for stored in pieces], row_lines)


def _blocks(layout: Layout) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
    """The rows of data, some hundreds at a time, with the lines on which they start."""
    width, done, padding = layout.width, layout.skip, 0
    source = layout.text.lines(done)
    while lines := list(islice(source, _BLOCK_LINES)):
        end = done + len(lines)
        if regular := split_regular(lines, layout.separator, width):
            yield range(done + 1, end + 1), regular
            done = end
            continue
        starts, rows = [], []
        # A quoted cell may go on beyond the block.
        for line, last, cells, marked in layout.rows(chain(lines, source), done):
            # In a single column, `""` is how a program writes an empty cell.
            is_empty = not extent(cells) and not len(cells) == width == 1
            if not (is_empty or (marked and layout.is_comment(line, cells))):
                padding += width - len(cells)
                if padding > 3 * len(layout.text.content) + _SPARE_CELLS:
                    message = f"most rows have far fewer than the table's {width:,} columns"
                    raise UserError(message, layout.text.span(line), "give every row a cell for each column")
                starts.append(line)
                rows.append(cells if len(cells) == width else _fit(layout, line, cells))
            if (done := last) >= end:
                break
        yield starts, rows


def _fit(layout: Layout, line: int, cells: list[str]) -> list[str]:
    """A row with the table's number of cells. One with too many has been split in a wrong place."""
    width, found = layout.width, extent(cells)
    if layout.usual_extent < found == width and len(cells) > max(width, layout.usual_cells):
        # A split cell has pushed the row on into a last column that is mostly empty.
        found = len(cells)
    # Between spaces an empty cell leaves no trace, so there is no telling which one is missing.
    if found > width or (found < width and layout.separator == " "):
        split = "; a thousands separator, a decimal comma or text without quotes may have split a cell"
        advice = f"give each row one cell for each column{split * (found > width)}"
        if layout.separator == " " and not layout.header and all(map(is_number, cells)):
            advice = RAGGED_ADVICE
        raise _Ragged(
            f"row {line} has {found} cell{'s' * (found != 1)}, "
            f"but {'the header has' if layout.header else 'most have'} {width}",
            layout.text.span(line),
            f"{advice}. "
            "`skip=` and `footer=` leave out lines above and below a table, and `separator=` says what parts its cells",
        )
    return cells[:width] + [""] * (width - len(cells))


def _refuse_summary(table: Table) -> None:
    """A label that no other row has marks the last as a summary."""
    for column, cells in enumerate(table.columns):
        label = cells[cells.rfind(CELL_BREAK) + 1 :]
        if _SUMMARY.fullmatch(label.strip()) and f"{CELL_BREAK}{label}{CELL_BREAK}" not in CELL_BREAK + cells:
            line = table.row_lines[-1]
            footer = table.layout.text.content.rstrip().count(b"\n") + 2 - line
            raise AmbiguousTable(
                f"row {line} looks like a row of totals or averages, not of data",
                table.cell_span(len(table.row_lines) - 1, column),
                f"pass `footer={footer}` to leave it out, or `footer=0` if it is data",
                footer=0,
            )
