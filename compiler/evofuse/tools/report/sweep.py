"""The report of a sweep, which compares its settings."""

import json
from pathlib import Path
from typing import Any

from evofuse.driver.stored_run import ANY_SIZE, read_history
from evofuse.tools.report.page import Page
from evofuse.tools.sampling import thinned
from evofuse.tools.sweeps.folder import INDEX, SWEEP
from evofuse_runtime.data.files import read_bytes
from evofuse_runtime.errors import UserError

MAX_CURVE_POINTS = 600


def is_sweep(folder: Path) -> bool:
    return (folder / INDEX).is_file()


def content(folder: Path) -> dict[str, Any]:
    with SWEEP.reading(file := folder / INDEX):
        SWEEP.require(index := json.loads(read_bytes(file, ANY_SIZE)), file)
        if not index["settings"]:
            raise UserError(f"the sweep in `{folder}` has no results yet", help="let `evofuse sweep` finish")
        for setting in index["settings"]:
            if name := setting["curves"]:
                if not (folder / name).resolve().is_relative_to(folder.resolve()):
                    raise ValueError(name)
                setting["curves"] = thinned(read_history(folder / name), MAX_CURVE_POINTS)
        objectives = {name: way for setting in index["settings"] for name, way in setting["objectives"].items()}
        for row in index["results"]:  # Release 0.1.0 kept no direction.
            is_rising = float(row["best"]) > float(row["worst"])
            row.setdefault("direction", objectives.get(row["measure"], "max" if is_rising else "min"))
        seeds = max(row["runs"] for row in index["results"])
        return {"params": {}, "seeds": seeds, "finished": True, "errors": []} | index | {"objectives": objectives}


def write(folder: Path, output: Path) -> None:
    page, found = Page(), content(folder)
    page.write(output, f"A sweep of {found['source']}", ["sweep"], found)
