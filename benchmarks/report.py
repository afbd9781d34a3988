"""The table, and the facts about the machine that go with it."""

import os
import platform
import re
from dataclasses import asdict
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from benchmarks.inputs import DataFiles
from benchmarks.runner import Measurement, Row
from benchmarks.workloads import Goal

PACKAGES = [
    "evofuse",
    "numpy",
    "llvmlite",
    "torch-mlir",
    "numba",
    "jax",
    "evosax",
    "pygmo",
    "pymoo",
    "neat-python",
    "pyoperon",
]
COLUMNS = "{:<20} {:<11} {:>8}  {:<46} {:>7}  {:<20} {}"
HEADER = COLUMNS.format("workload", "time of a", "evofuse", "peers", "ratio", "must reach", "aim")
LEGEND = "The ratio is the fastest peer's time over evofuse's, so more is better."


def duration(side: Measurement) -> str:
    if side.seconds is None:
        return "failed"
    size, unit = next(
        (pair for pair in [(1, "s"), (1e-3, "ms"), (1e-6, "us")] if side.seconds >= pair[0]), (1e-9, "ns")
    )
    return f"{figure(side.seconds / size)} {unit}"


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def verdict(row: Row, goal: Goal) -> str:
    words = f"{goal.ratio:g}x", goal.against, {True: "met", False: "MISSED", None: None}[row.meets(goal)]
    return " ".join(filter(None, words))


def lines(row: Row) -> str:
    peers = ", ".join(f"{name} {duration(peer)}" for name, peer in row.peers.items())
    ratio = "-" if (value := row.ratio()) is None else f"{figure(value)}x"
    cells = row.name, row.unit, duration(row.evofuse), peers, ratio, verdict(row, row.must), verdict(row, row.aim)
    return "\n".join([COLUMNS.format(*cells), *(f"  {name} failed: {why}" for name, why in row.errors().items())])


def reached(row: Row, quality: str) -> str:
    sides = {"evofuse": row.evofuse, **row.peers}.items()
    return f"  {quality}: " + ", ".join(f"{name} {side.reached:.5g}" for name, side in sides if not side.error)


def record(row: Row) -> dict[str, Any]:
    return {**asdict(row), "ratio": row.ratio(), "must_met": row.meets(row.must), "aim_met": row.meets(row.aim)}


def hardware() -> str:
    if platform.system() != "Linux":
        return f"{platform.processor()}, {os.cpu_count()} cores"
    info = Path("/proc/cpuinfo").read_text()
    model = re.findall(r"model name\s*: (.*)", info)[:1] or [platform.machine()]
    vectors = [flag for flag in ("avx512f", "avx2", "sve", "asimd") if flag in info.split()][:1]
    return ", ".join([*model, *vectors, f"{len(os.sched_getaffinity(0))} cores"])


def conditions(data: DataFiles) -> dict[str, str]:
    versions = {package.name.lower().replace("_", "-"): package.version for package in distributions()}
    return {
        "hardware": hardware(),
        "system": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "packages": ", ".join(f"{name} {versions.get(name, 'absent')}" for name in PACKAGES),
        "data": ", ".join(Path(file).name for file in data),
    }
