"""Which character stands between a table's cells.

A wrong choice leaves text where numbers are wanted, and so ends in an error. The exception is a line such as `1,5`.
"""

import re
from itertools import islice

from evofuse_runtime.data.files import quote
from evofuse_runtime.data.options import AmbiguousTable, TableOptions
from evofuse_runtime.data.rows import GROUPED, SAMPLE_ROWS, Text, is_number, split_line

SEPARATOR_HINT = re.compile(r'"?sep=([,;|\t])"?\s*')
# Stands for the separator of a single column: it splits no number, and says nothing of the decimal mark.
_ONE_COLUMN = "\t"
_SAMPLE_LINE_LENGTH = 2000


def find_separator(text: Text, options: TableOptions, *, named: bool) -> str:
    """The separator that sets free the most numbers in the first rows."""
    skip = options.skip or 0
    filled = ((number, line) for number, line in enumerate(text.lines(skip), skip + 1) if line.strip())
    sample = {number: line[:_SAMPLE_LINE_LENGTH].rstrip("\n") for number, line in islice(filled, SAMPLE_ROWS)}
    lines = [line for line in sample.values() if not line.lstrip().startswith("# ")]
    numbers: dict[str, int] = {}
    whole_rows: dict[str, int] = {}
    for separator in "\t;|, ":
        rows = [split_line(line, separator) for line in lines if separator in line]
        counts = [(sum(map(is_number, row)), len(row)) for row in rows if len(row) > 1]
        numbers[separator] = sum(found for found, _ in counts)
        whole_rows[separator] = sum(found == cells for found, cells in counts)
    best = max("\t;|,", key=numbers.__getitem__)
    # Text cells hold spaces too, so spaces separate only where nothing else does as well.
    if numbers[" "] > numbers[best] and (not numbers[best] or whole_rows[" "] > whole_rows[best]):
        best = " "
    if not numbers[best]:
        return max("\t,;|", key=lambda separator: sum(separator in line for line in sample.values()))
    if best == " " and sum(is_number(line.strip('" ')) for line in lines) > numbers[best]:
        return _ONE_COLUMN
    return _ONE_COLUMN if best in ", " and _is_one_column(text, sample, best, options, named) else best


def _is_one_column(text: Text, sample: dict[int, str], separator: str, options: TableOptions, named: bool) -> bool:
    """Whether lines like `1,5` or `1 250` are single numbers. A name above them may be a column's, or a title."""
    lines = [line.strip('" ') for line in sample.values()]
    single = [is_number(line) or (separator == " " and GROUPED.fullmatch(line) is not None) for line in lines]
    split = [row for row, line in enumerate(lines) if single[row] and separator in line]
    first = single.index(True) if split else 0
    if not split or not all(single[row] or lines[row][:1] in "#" for row in range(first, len(lines))):
        return False
    if separator == "," and options.decimal:
        return options.decimal == ","
    names = lines[:first][-1:] + [line for line in lines[:first] if not line.startswith("#")][-1:]
    if not names or any(separator in name for name in names):
        return False
    if named or lines[first - 1].startswith("#"):
        return named
    meaning = "a decimal comma" if separator == "," else "a thousands separator"
    remedy = 'pass `decimal=","`' if separator == "," else "save numbers without it"
    raise AmbiguousTable(
        f"{quote(lines[split[0]])} could be one number with {meaning}, or several numbers",
        text.span(list(sample)[split[0]]),
        f'{remedy} for one, or pass `separator="{separator}"` for several',
        separator=separator,
    )
