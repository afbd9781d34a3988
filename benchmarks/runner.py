"""Measures a workload, each contender in a process of its own so that no thread pool disturbs another."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.inputs import ROOT
from benchmarks.workloads import Call, Goal, Workload

COLD_REPEATS = 3
TIME_LIMIT = 120


@dataclass(frozen=True)
class Measurement:
    seconds: float | None = None  # for one unit of work
    repeats: list[float] = field(default_factory=list)
    work: float | None = None
    reached: float | None = None
    error: str | None = None


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    must: Goal
    aim: Goal
    evofuse: Measurement
    peers: dict[str, Measurement]

    def ratio(self, against: str | None = None) -> float | None:
        """The named or the fastest peer's time over evofuse's."""
        times = [peer.seconds for name, peer in self.peers.items() if peer.seconds and against in (None, name)]
        return min(times) / self.evofuse.seconds if times and self.evofuse.seconds else None

    def meets(self, goal: Goal) -> bool | None:
        """None if it is not known, as when the peer that failed may be the fastest."""
        ratio = self.ratio(goal.against)
        if ratio is None or (goal.against is None and any(peer.error for peer in self.peers.values())):
            return None
        return ratio >= goal.ratio

    def errors(self) -> dict[str, str]:
        return {name: side.error for name, side in {"evofuse": self.evofuse, **self.peers}.items() if side.error}


class ContenderError(Exception):
    pass


def in_fresh_process(mode: str, call: Call, platform: str = "cpu", seconds: float = TIME_LIMIT) -> dict[str, Any]:
    command = [sys.executable, "-m", "benchmarks.measure", mode, call.target, json.dumps(call.arguments)]
    with TemporaryDirectory() as cache:
        environment = {**os.environ, "EVOFUSE_CACHE": cache, "JAX_PLATFORMS": platform}
        try:
            done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise ContenderError(f"no result in {seconds:.0f} s") from None
    if done.returncode:
        raise ContenderError(reason(done.stderr) or f"exit status {done.returncode}")
    return json.loads(done.stdout.splitlines()[-1])


def reason(stderr: str) -> str:
    """The exception that ends a traceback, on one line."""
    lines = stderr.rpartition('\n  File "')[2].splitlines()[1:] or stderr.splitlines()
    return " ".join(line for line in lines if line and not line.startswith("    "))[:300]


def measure(call: Call, cold: bool) -> Measurement:
    try:
        if not cold:
            return Measurement(**in_fresh_process("warm", call))
        times = [in_fresh_process("cold", call)["seconds"] for _ in range(COLD_REPEATS)]
        return Measurement(median(times), times)
    except ContenderError as error:
        return Measurement(error=str(error))


def run(workload: Workload) -> Row:
    labels = workload.name, workload.unit, workload.must, workload.aim
    try:
        if workload.setup:
            in_fresh_process("call", workload.setup)
    except ContenderError as error:
        return Row(*labels, Measurement(error=f"could not evolve the genomes to evaluate: {error}"), {})
    ours = measure(workload.ours, workload.cold)
    return Row(*labels, ours, {name: measure(call, workload.cold) for name, call in workload.peers.items()})
