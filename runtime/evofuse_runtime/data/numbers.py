"""`data.numbers`: all the numbers of a file whose lines differ in length, as benchmark instances' do."""

import re
from pathlib import Path

import numpy as np

from evofuse_runtime.data.array import normalise
from evofuse_runtime.data.files import quote, read_text, span_in
from evofuse_runtime.data.options import TableOptions
from evofuse_runtime.data.rows import is_number
from evofuse_runtime.errors import Span, UserError

_WORD = re.compile(r"\S+")


def read(path: Path, options: TableOptions) -> dict[str, np.ndarray]:
    lines, skip = read_text(path).rstrip().split("\n"), options.skip or 0
    values: list[float] = []
    for number, line in enumerate(lines[skip : max(len(lines) - (options.footer or 0), 0)], skip + 1):
        for word in _WORD.finditer(line.partition("#")[0]):
            if (value := _value(word[0])) is None:
                raise UserError(
                    f"{quote(word[0])} in row {number} is not a plain number of 64 bits",
                    span_in(str(path), number, line, word.start(), len(word[0])),
                    "write numbers like 12.5, with only spaces between them; "
                    "`skip=` and `footer=` leave out lines above and below them",
                )
            values.append(value)
    return {"values": normalise(np.array(values), f"`{path}`", Span(str(path), 1))}


def from_array(array: np.ndarray, name: str) -> dict[str, np.ndarray]:
    return {"values": normalise(array, f"`{name}`").ravel()}


def _value(word: str) -> float | None:
    if not is_number(word) or "," in word:
        return None
    word = word.replace("\N{MINUS SIGN}", "-")
    if word.lstrip("+-").isdigit():
        return int(word) if len(word) <= 20 and abs(int(word)) < 2**63 else None
    return float(word) if np.isfinite(float(word)) else None
