"""Whole processes, from their start to their exit."""

import subprocess
import sys
from pathlib import Path

from benchmarks.inputs import EXAMPLES
from benchmarks.trial import Sample, Trial

EVOFUSE = Path(sys.executable).with_name("evofuse")
RACING = EXAMPLES / "racing.ga"
NO_GENERATIONS = ("--set", "generations=0", "--json")


def command(*words: str | Path) -> Trial:
    def trial() -> Sample:
        done = subprocess.run(words, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"exit status {done.returncode}: {' '.join(done.stderr.split())[-200:]}")
        return Sample(1)

    return trial


def import_numpy() -> Trial:
    return command(sys.executable, "-c", "import numpy")


def tiny_race(circuit: str) -> tuple[str, ...]:
    return "--set", "population=8", "--set", f"circuit={circuit}"


def cached(circuit: str) -> Trial:
    """The untimed first trial fills the cache."""
    return command(EVOFUSE, "run", RACING, *tiny_race(circuit), *NO_GENERATIONS)


def compiled(circuit: str, file: str) -> Trial:
    command(EVOFUSE, "compile", RACING, "-o", file, *tiny_race(circuit))()
    return command(EVOFUSE, "run", file, *NO_GENERATIONS)
