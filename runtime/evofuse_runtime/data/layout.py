"""What a table's first rows show: where its data starts, what its columns are called, and what a `#` means."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from evofuse_runtime.data.files import quote
from evofuse_runtime.data.names import clean_name
from evofuse_runtime.data.options import AmbiguousTable, TableOptions
from evofuse_runtime.data.rows import SAMPLE_ROWS, SPREADSHEET_ERROR, Row, Text, extent, is_number, is_value, split_rows
from evofuse_runtime.data.separator import find_separator

_NAME_WITH_DIGITS = re.compile(r"[0-9]+[^\W\d]{2,}.*")  # Such as `2theta`.


class Layout:
    """`header` is empty if the table has none. The data follows the first `skip` lines.

    `commented_header` has the names in a `#` line between the header and the data: the header may be a title.
    """

    def __init__(self, text: Text, options: TableOptions, *, named: bool) -> None:
        self.text, self.options, self.named = text, options, named
        self.separator = options.separator or find_separator(text, options, named=named)
        self.skip = options.skip or 0
        self.header: list[str] = []
        self.commented_header: list[str] = []
        self.header_line = 1
        rows = self.rows(text.lines(self.skip), self.skip)
        sample = list(islice((row for row in rows if extent(row[2])), SAMPLE_ROWS + 1))
        self._rows = {line: [cell.strip() for cell in cells] for line, _, cells, _ in sample}
        self._last_lines = {line: last for line, last, _, _ in sample}
        self._marked = {line for line, _, _, marked in sample if marked}
        with_values = [line for line, cells in self._rows.items() if any(map(is_value, cells))]
        plain = [line for line in with_values if line not in self._marked]
        # Rows that all have a label like `#1` or `#ff0000` are data.
        labelled = [line for line in with_values if re.match(r"#[^\s#]", self._rows[line][0])]
        others = (cell for line in plain if line not in labelled for cell in self._rows[line])
        self._labelled = bool(labelled) and not any(map(is_number, others))
        self._data = sorted({*plain, *labelled}) if self._labelled and not options.comments else plain
        votes = Counter(column for line in self._data for column in self._value_columns(line))
        self._numeric = {column for column, count in votes.items() if 2 * count > len(self._data)}
        self._filled_width = _commonest(map(self._filled, self._data or self._rows))
        if options.header is not False:
            self._find_header()
        body = [line for line in self._data if line > self.skip] or [line for line in self._rows if line > self.skip]
        self._starts_with_numbers = all(is_number(self._rows[line][0]) for line in body)
        self.usual_extent = _commonest(extent(self._rows[line]) for line in body)
        self.usual_cells = _commonest(len(self._rows[line]) for line in body)
        self.width = extent(self.header)
        if not self.header or not self.header[-1]:
            self.width = max(self.width, min(self.usual_extent, len(self.header) or self.usual_extent))
        del self.header[self.width :]

    def rows(self, lines: Iterable[str], skipped: int) -> Iterator[Row]:
        return split_rows(self.text, lines, skipped, self.separator, comments=self.options.comments is not False)

    def is_comment(self, line: int, cells: list[str]) -> bool:
        """Whether a line that starts with `#` is a comment. One that could be a row of data is refused."""
        first = cells[0].strip()
        if self.options.comments:
            return True
        if SPREADSHEET_ERROR.fullmatch(first):
            return False
        spaced = first == "#" or first[1] in " #"
        fits = extent(cells) <= self.width and any(
            is_value(cell) if column in self._numeric else is_number(cell) for column, cell in enumerate(cells[1:], 1)
        )
        if self._labelled and not spaced and extent(cells) > 1:
            return False
        # `# ` starts no number, nor a label between spaces. `###` is what a spreadsheet shows in a narrow cell.
        is_plain = spaced and (self._starts_with_numbers or self.separator == " ") and not re.fullmatch("###+", first)
        if is_plain or not fits:
            return True
        raise AmbiguousTable(
            f"row {line} starts with {quote(first)}, and could be a comment or a row of data",
            self.text.span(line),
            "pass `comments=True` if every line that starts with `#` is a comment, or `comments=False` if none is",
            comments=spaced,
        )

    def _filled(self, line: int) -> int:
        return sum(map(bool, self._names(line)))

    def _value_columns(self, line: int) -> set[int]:
        return {column for column, cell in enumerate(self._rows[line]) if is_value(cell)}

    def _names(self, line: int) -> list[str]:
        first, *others = self._rows[line]
        names = others if first == "#" and self.separator == " " else [first.removeprefix("#"), *others]
        return [clean_name(name) for name in names]

    def _is_data(self, line: int) -> bool:
        filled = {column for column, cell in enumerate(self._rows[line]) if cell}
        return filled & self._numeric <= self._value_columns(line) and len(filled) >= min(self._filled_width, 2)

    def _find_header(self) -> None:
        plain = [line for line in self._rows if line not in self._marked]
        if self.options.skip is not None:
            end = plain[0] + (plain[0] not in self._data or not self._is_data(plain[0])) if plain else None
        elif self._data:
            end = next(filter(self._is_data, self._data), None)
        else:
            end = plain[0] + 1 if plain else None
        above = [line for line in self._rows if end is None or line < end]
        wordy = [line for line in above if not any(map(is_number, self._rows[line]))]
        candidates = [line for line in wordy if extent(self._names(line)) >= min(self._filled_width, 2)]
        if candidates:
            self._take_header(self._choose(candidates))
            return
        for line in plain:
            # At most a title. What follows is a header only if it has to be, as in `name,2020,2021`.
            cells = [cell for cell in self._rows[line] if cell]
            if line not in wordy or (is_value(cells[0]) and " " not in cells[0]):
                if self.options.header or (self.named and not all(map(is_number, cells))):
                    self._take_header(line)
                return
            self.skip = self._last_lines[line]

    def _choose(self, candidates: list[int]) -> int:
        """The fullest row, and of those the last. One with a `#` is taken only if no other is as good."""

        def rank(line: int) -> tuple[int, bool]:
            is_title = self._filled(line) > self._filled_width and self._is_prose(line, candidates[-1])
            return min(self._filled(line), self._filled_width), line not in self._marked and not is_title

        fullest = max(map(rank, candidates))
        rivals = [line for line in candidates if rank(line) == fullest]
        if self.options.skip is not None:
            return rivals[0]
        header = rivals[-1]
        below = [line for line in candidates if line > header and line in self._marked]
        if below and extent(self._names(below[-1])) == self._filled_width:
            self.commented_header = self._names(below[-1])
        for line in rivals[:-1]:
            if self._could_head(line, header):
                raise AmbiguousTable(
                    f"row {line} and row {header} could each be the header",
                    self.text.span(header),
                    f"pass `skip={line - 1}` for the first, or `skip={header - 1}` for the second",
                    skip=header - 1,
                )
        return header

    def _could_head(self, line: int, header: int) -> bool:
        """Whether a row above the header is as likely to be the header as to be a title."""
        upper, lower = self._names(line), self._names(header)
        if extent(upper) != extent(lower) or extent(upper) < 2 or upper == lower:
            return False
        if any(name and name in lower and lower.index(name) != column for column, name in enumerate(upper)):
            return True
        # The names that a pipeline asks for confirm a header. An array has only the look of the rows to go by.
        return not self.named and line == header - 1 and line not in self._marked and not self._is_prose(line, header)

    def _is_prose(self, line: int, header: int) -> bool:
        """Whether a line may be split only because a sentence has spaces and commas."""
        return self.separator == " " or (", " in self.text.line(line) and ", " not in self.text.line(header))

    def _take_header(self, line: int) -> None:
        names, marked = self._names(line), line in self._marked
        if not (self.named or marked or self.options.header):
            for name in names:
                if is_value(name) and not _NAME_WITH_DIGITS.fullmatch(name) and self.separator != " ":
                    raise AmbiguousTable(
                        f"row {line} could be a header, or a row of data in which {quote(name)} is not a number",
                        self.text.span(line),
                        "pass `header=True` if it is a header, or else write plain numbers",
                        header=True,
                    )
        # A title or a comment is split like any row, but names nothing.
        if self.named or not (marked or self.separator == " ") or extent(names) == self._filled_width:
            self.header, self.header_line = names, line
        self.skip = self._last_lines[line]


def _commonest(counts: Iterable[int]) -> int:
    """Of equally common counts, the largest."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)
