"""Compiles what `python -m benchmarks.gpu check` runs, and notes the CPU's digests."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import evofuse
from benchmarks import others
from benchmarks.gpu_cases import CIRCUIT, ONE_CORE, RACE, Case
from benchmarks.gpu_trials import PLAN, SEED, saved
from benchmarks.inputs import EXAMPLES

DISTINCT_DRIVERS = 256
COMPARED_GENERATIONS = 2  # Of a timed case, which is too large for a CPU to run to its end.


def prepare(folder: Path, cases: Sequence[Case], cpu: str | None = None) -> None:
    """`cpu` is the level of the GPU machine's processor, for the cases that are also timed on it."""
    folder.mkdir(parents=True, exist_ok=True)
    plan = {}
    for case in cases:
        print(case.name, flush=True)
        with TemporaryDirectory() as scratch:
            plan[case.name] = _save(folder, case, _source(case, Path(scratch)), cpu)
        (folder / PLAN).write_text(json.dumps(plan, indent=2))


def _source(case: Case, scratch: Path) -> Path:
    """A timed case must not stop early. Its lines keep their numbers."""
    endless, count = re.subn(r"(?m)^ +stop when .*", "", case.file.read_text())
    if not (case.timed and count):
        return case.file
    (scratch / case.file.name).write_text(endless)
    return scratch / case.file.name


def _save(folder: Path, case: Case, source: Path, cpu: str | None) -> dict[str, Any]:
    params = dict(case.params)
    if case.file.stem in others.PROBLEMS:
        params["table"] = others.table(case.file.stem)
    if case.timed == RACE:
        params |= _save_drivers(saved(folder, case.name, "npy"), case)
        counted = evofuse.compile(source, target="cuda", params=params, count_steps=True)
        counted.save(saved(folder, case.name, "counted.evx"))
    evofuse.compile(source, target="cuda", params=params).save(saved(folder, case.name))
    if ONE_CORE in case.peers:
        evofuse.compile(source, cpu=cpu, params=params).save(saved(folder, case.name, "cpu.evx"))
    shorter = {"generations": min(params["generations"], COMPARED_GENERATIONS)} if case.timed else {}
    digest = evofuse.compile(source, params=params).run(seed=SEED, params=shorter).digest
    return {"params": dict(case.params), "shorter": shorter, "digest": digest}


def _save_drivers(file: Path, case: Case) -> dict[str, Any]:
    """The work of a race depends on how well the cars drive, so every side gets the same evolved drivers."""
    distinct = min(DISTINCT_DRIVERS, case.params["population"])
    sizes = {"population": distinct, "generations": case.driver_generations, "steps": case.params["steps"]}
    evolved = evofuse.compile(EXAMPLES / "racing.ga", circuit=CIRCUIT, params=sizes).run(seed=SEED)
    np.save(file, evolved.population.table())
    copies = case.params["population"] // distinct
    return {"circuit": CIRCUIT, "genomes": str(file), "population": distinct, "copies": copies}
