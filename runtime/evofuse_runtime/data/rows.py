"""A table's lines, split into rows of cells by the `csv` module."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

from evofuse_runtime.data.files import span_in
from evofuse_runtime.errors import Span, UserError

NUMBER = re.compile(r"[-+\u2212]?(?:[0-9]+(?:[.,][0-9]+|\.)?|[.,][0-9]+)(?:[eE][-+\u2212]?[0-9]+)?")
GROUPED = re.compile(r"[-+]?[0-9]{1,3}(?:[.,'\u2019_\s][0-9]{2,3})*[.,'\u2019_\s][0-9]{3}(?:[.,][0-9]+)?")
SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z][A-Z/0_]+[!?]", re.IGNORECASE)
_VALUE = re.compile(
    rf"[-+\u2212.,$€£('<>~]*[0-9].*|[-?]+|n/?a|nan|null|none|missing|[-+]?inf|{SPREADSHEET_ERROR.pattern}",
    re.IGNORECASE,
)
_MARKED = re.compile("^ *#", re.MULTILINE)
SAMPLE_ROWS = 100

# The first and last line of a row, its cells, and whether it starts with a `#` outside quotes.
Row = tuple[int, int, list[str], bool]


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a botched one or a sign for a missing one."""
    return _VALUE.fullmatch(cell.strip()) is not None


def extent(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


@dataclass(frozen=True, eq=False)
class Text:
    """A file in UTF-8, which is far smaller than a list of its lines."""

    file: str
    content: bytes

    def lines(self, skip: int = 0) -> Iterator[str]:
        return islice(io.TextIOWrapper(io.BytesIO(self.content), "utf-8"), skip, None)

    def line(self, number: int) -> str:
        return next(self.lines(number - 1), "").rstrip("\n")

    def span(self, number: int) -> Span:
        line = self.line(number)
        return span_in(self.file, number, line, 0, len(line))


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line, whether or not its quotes close."""
    line = " ".join(line.split()) if separator == " " else line.rstrip("\n")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def split_regular(lines: list[str], separator: str, width: int) -> list[list[str]] | None:
    """Most lines are one full row each, and are split far faster together. None if any needs a closer look."""
    joined = "".join(lines)
    if ("#" in joined and _MARKED.search(joined)) or (separator != " " and '" ' in joined):
        return None
    tidy = map(" ".join, map(str.split, lines)) if separator == " " else lines
    try:
        rows = list(csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    regular = len(rows) == len(lines) and set(map(len, rows)) == {width}
    return rows if regular and all(map(str.strip, map(itemgetter(0), rows))) else None


def split_rows(text: Text, lines: Iterable[str], skip: int, separator: str, *, comments: bool) -> Iterator[Row]:
    """The rows in `lines`, which follow `skip` others. With `comments`, a `#` line is marked and stands alone."""
    padded_quote = re.compile(f'" +(?={re.escape(separator)}|$)')
    # A label such as `#1`, in a row that goes on in the next line, starts no comment.
    runs_on = rf'[^\s#].*{re.escape(separator)} *"(?:[^"]|"")*\Z'
    comment = re.compile(f" *#(?!{runs_on})")
    done = 0
    marked = ""

    def tidy_lines() -> Iterator[str]:
        nonlocal marked
        for line in lines:
            if "#" in line and comments and reader.line_num == done and comment.match(line):
                marked, line = line, ""
            elif separator == " ":
                line = " ".join(line.split()) + "\n"
            elif line.isspace():
                line = "\n"
            elif '" ' in line:
                line = padded_quote.sub('"', line)
            yield line

    reader = csv.reader(tidy_lines(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if cells:
                yield skip + done + 1, skip + reader.line_num, cells, False
            elif marked:
                yield skip + done + 1, skip + reader.line_num, split_line(marked, separator), True
                marked = ""
            done = reader.line_num
    except csv.Error:
        raise UserError(
            f"row {skip + done + 1} has a quote that does not close at the end of its cell, "
            f"or a cell of over {csv.field_size_limit():,} characters",
            text.span(skip + done + 1),
            'close the quote, and write a quote within a quoted cell as ""; `skip=` passes over lines above a table',
        ) from None
