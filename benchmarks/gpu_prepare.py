"""Compiles what `python -m benchmarks.gpu check` runs, and notes the CPU's digests."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import evofuse
from benchmarks.gpu import CIRCUIT, CROWD, DRIVERS, PLAN, RASTRIGIN, SEED
from benchmarks.inputs import EXAMPLES, PIPELINES

Runs = Mapping[str, tuple[Path, dict[str, Any]]]

SHORT = {"generations": 10, "steps": 300}
DISTINCT_DRIVERS = 256


def prepare(folder: Path) -> None:
    save_timed(folder)
    files = sorted(file for file in EXAMPLES.glob("*.ga") if "python(" not in file.read_text())
    runs = {file.stem: (file, shortened(file)) for file in files}
    # Large populations are laid over the GPU in other ways.
    runs["racing-large"] = EXAMPLES / "racing.ga", {"population": CROWD, "generations": 1, "steps": 50}
    runs["rastrigin-large"] = EXAMPLES / "rastrigin.ga", RASTRIGIN | {"generations": 2}
    save_compared(folder, runs)


def shortened(file: Path) -> dict[str, Any]:
    return {name: value for name, value in SHORT.items() if re.search(rf"^param {name} =", file.read_text(), re.M)}


def save_compared(folder: Path, runs: Runs) -> None:
    digests = {}
    for name, (file, params) in runs.items():
        print(name, flush=True)
        digests[name] = evofuse.compile(file, params=params).run(seed=SEED).digest
        evofuse.compile(file, target="cuda", params=params).save(folder / f"{name}.evx")
    (folder / PLAN).write_text(json.dumps(digests, indent=2))


def save_timed(folder: Path) -> None:
    """The work of a race depends on how well the cars drive, so every side gets the same evolved drivers."""
    folder.mkdir(parents=True, exist_ok=True)
    evolved = evofuse.compile(EXAMPLES / "racing.ga", circuit=CIRCUIT, population=DISTINCT_DRIVERS, generations=20)
    np.save(folder / DRIVERS, evolved.run(seed=SEED).population.table())
    crowd = {"genomes": str(folder / DRIVERS), "population": DISTINCT_DRIVERS, "copies": CROWD // DISTINCT_DRIVERS}
    for name, counts in (("timed-racing", False), ("counted-racing", True)):
        params = crowd | {"circuit": CIRCUIT, "generations": 1, "count_steps": counts}
        evofuse.compile(PIPELINES / "race.ga", target="cuda", params=params).save(folder / f"{name}.evx")
    evofuse.compile(EXAMPLES / "rastrigin.ga", target="cuda", params=RASTRIGIN).save(folder / "timed-rastrigin.evx")
