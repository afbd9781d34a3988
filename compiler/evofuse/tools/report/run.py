"""The report of one run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evofuse.driver.stored_run import StoredRun
from evofuse.tools.report import changes, solution
from evofuse.tools.report.page import Page
from evofuse.tools.report.rerun import Findings, rerun
from evofuse.tools.sampling import thinned
from evofuse_runtime.data.files import read_bytes
from evofuse_runtime.errors import UserError, WrongSetting
from evofuse_runtime.results.indicators import Scores
from evofuse_runtime.store.folder import RunFolder
from evofuse_runtime.store.writer import ARCHIVE, ERROR, HISTORY, RESULT, RESULT_FORMAT

SCRIPTS = [
    "pictures",
    "solution",
    "labels",
    "race",
    "curves",
    "front",
    "archive",
    "species",
    "network",
    "stepper",
    "genes",
    "run",
]
MAX_CHOSEN = 12


def content(path: Path, chosen: Sequence[int], seconds: float) -> dict[str, Any]:
    """`chosen` are the generations to replay and to step through, and `seconds` bounds running again."""
    folder = RunFolder.read(path)
    errors = [read_bytes(path / ERROR).decode(errors="replace")] if (path / ERROR).exists() else []
    run: dict[str, Any] = {"name": folder.source.name, "seed": str(folder.metadata.seed), "errors": errors}
    folder.settings()
    run["source"] = folder.source.read_text("utf-8", "replace")
    if errors and not (path / HISTORY).exists():
        return run | changes.describe(folder.metadata, {}) | {"notes": []}
    record = StoredRun.read(path)
    if len(chosen) > MAX_CHOSEN:
        raise WrongSetting(f"a report takes up to {MAX_CHOSEN} chosen generations, not {len(chosen)}")
    for generation in chosen:
        if not 0 <= generation <= record.last:
            raise WrongSetting(f"this run has the generations 0 to {record.last}, and so not {generation}")
    try:
        found = rerun(folder, record, chosen, seconds)
    except UserError as error:
        found = Findings(notes=[f"Some pictures are missing, since running again failed: {error.message}."])
    run |= changes.describe(folder.metadata, found.defaults) | {"history": thinned(record.history)}
    with RESULT_FORMAT.reading(path / RESULT):
        best = record.result.get("best")
        if winners := [best] if best else record.result.get("front") or found.leaders:
            run["solution"] = solution.describe(winners, found.genome, found.directions) | {"generation": found.reached}
        run["outputs"] = solution.outputs(record.result.get("outputs", {}))
    if found.directions and (front := record.result.get("front")):
        with RESULT_FORMAT.reading(path / RESULT):
            run["hypervolume"] = Scores.of_json(front, found.directions).own_hypervolume()
    if "archive" in record.result:
        with RESULT_FORMAT.reading(path / ARCHIVE), np.load(path / ARCHIVE) as arrays:
            run["archive"] = {name: arrays[name] for name in arrays if name not in ("genomes", "centroids")}
    run["result"] = {name: own for name, own in record.result.items() if name not in ("best", "front", "outputs")}
    return run | {name: own for name, own in vars(found).items() if name not in ("genome", "defaults", "leaders")}


def write(path: Path, output: Path, chosen: Sequence[int], seconds: float) -> list[str]:
    """Gives the page's notes."""
    page, found = Page(), content(path, chosen, seconds)
    page.write(output, found["name"], SCRIPTS, found)
    return found["notes"]
