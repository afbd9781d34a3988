"""The report of a sweep."""

import csv
import json
from pathlib import Path
from typing import Any

from evofuse.report.page import Page
from evofuse.sweeps.folder import INDEX, SWEEP
from evofuse_runtime.errors import UserError


def is_sweep(path: Path) -> bool:
    return (path / INDEX).exists()


def _curves(path: Path) -> dict[str, list[float]]:
    with SWEEP.reading(path), path.open(newline="") as stream:
        return {name: list(map(float, values)) for name, *values in zip(*csv.reader(stream), strict=True)}


def content(path: Path) -> dict[str, Any]:
    with SWEEP.reading(path / INDEX):
        SWEEP.require(index := json.loads((path / INDEX).read_bytes()), path / INDEX)
        if not index["results"]:
            raise UserError(f"the sweep in `{path}` has not finished", help="give its command again")
        drawn = [own | {"curves": _curves(path / own["curves"])} for own in index["settings"] if own["curves"]]
        return {"name": index["source"], "results": index["results"], "settings": drawn}


def write(path: Path, output: Path) -> list[str]:
    page, found = Page(), content(path)
    page.write(output, found["name"], ["sweep"], found)
    return []
