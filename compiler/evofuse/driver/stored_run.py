"""What a run's folder says without running anything."""

import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evofuse_runtime.abi.manifest import GENERATION
from evofuse_runtime.data.files import read_bytes
from evofuse_runtime.errors import UserError
from evofuse_runtime.store.writer import HISTORY, RESULT, RESULT_FORMAT

ANY_SIZE = 2**62


@dataclass(frozen=True)
class StoredRun:
    """`result` is empty while the run has not ended."""

    history: dict[str, np.ndarray]
    result: dict[str, Any]

    @staticmethod
    def read(folder: Path) -> "StoredRun":
        result = {}
        if (file := folder / RESULT).exists():
            with RESULT_FORMAT.reading(file):
                RESULT_FORMAT.require(result := json.loads(read_bytes(file, ANY_SIZE)), file)
        return StoredRun(read_history(folder / HISTORY), result)

    @property
    def generations(self) -> np.ndarray:
        return self.history[GENERATION].astype(np.int64)

    @property
    def last(self) -> int:
        return int(self.history[GENERATION][-1])

    @property
    def digest(self) -> str | None:
        return self.result.get("digest")

    def agrees_with(self, row: dict[str, float]) -> bool:
        """A long run's history leaves out some generations, and then has nothing to say."""
        places = np.flatnonzero(self.history[GENERATION] == row[GENERATION])
        pairs = ((self.history[name][place], value) for place in places for name, value in row.items())
        return self.history.keys() == row.keys() and all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


def read_history(file: Path) -> dict[str, np.ndarray]:
    """A run that is under way, or was killed, may have left half a line."""
    text = read_bytes(file, ANY_SIZE).decode("utf-8-sig", "replace") if file.exists() else ""
    header, *lines = text.split("\n")[:-1] or [""]
    if not lines:
        raise UserError(
            f"`{file.parent}` has no generation to show", help="a report needs an `evolve` loop that has begun"
        )
    try:
        columns = np.loadtxt(lines, delimiter=",", ndmin=2).T
        history = dict(zip(next(csv.reader(io.StringIO(header))), columns, strict=True))
        if not (history[GENERATION][0] == 0 and np.isfinite(history[GENERATION]).all()):
            raise ValueError(file)
    except (ValueError, KeyError, csv.Error):
        raise UserError(f"`{file}` is damaged", help="resume the run to write it again") from None
    return history
