"""Tables that release 0.1.0 misread, and that are now read without a word. Other misread ones are refused."""

import re
import warnings
from pathlib import Path

from evofuse_runtime.data.options import TableOptions
from evofuse_runtime.data.table import CELL_BREAK, load_table
from evofuse_runtime.errors import UserError

_TAKEN_FOR_COMMENT = re.compile(rf"(?:^|{CELL_BREAK})\s*(#)(?:[ #{CELL_BREAK}]|$)")


def warn_if_misread(path: Path) -> None:
    """For the copy in the folder of a run that 0.1.0 began."""
    try:
        table = load_table(path, TableOptions(footer=0), named=True)
    except UserError:
        return
    header, commented = table.header, table.layout.commented_header
    if label := _TAKEN_FOR_COMMENT.search(table.columns[0]):
        fault = f"dropped row {table.row_lines[table.columns[0].count(CELL_BREAK, 0, label.start(1))]} as a comment"
    elif any(name in header and header.index(name) != column for column, name in enumerate(commented)):
        fault = "took a comment for the header"
    else:
        return
    warnings.warn(
        f"release 0.1.0 misread `{path}`: it {fault}. The generations that it ran used wrong data",
        RuntimeWarning,
        stacklevel=1,
    )
