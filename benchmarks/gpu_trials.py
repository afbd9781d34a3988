"""evofuse's side of the timings on a GPU. It runs prepared files, and so needs no compiler."""

from collections.abc import Callable
from pathlib import Path

import evofuse_runtime
from benchmarks.trial import Sample, Trial
from evofuse_runtime.results.result import Result


def _runner(folder: str, name: str) -> Callable[[], Result]:
    return evofuse_runtime.load(Path(folder) / f"{name}.evx").run


def racing(folder: str) -> Trial:
    counted, run = _runner(folder, "counted-racing")(), _runner(folder, "timed-racing")
    steps = float(counted.history["mean"][-1]) * counted.evaluations

    def trial() -> Sample:
        result = run()
        return Sample(steps, float(result.history["mean"][-1]), result.seconds)

    return trial


def rastrigin(folder: str) -> Trial:
    run = _runner(folder, "timed-rastrigin")

    def trial() -> Sample:
        result = run()
        return Sample(result.generations + 1, float(result.best.fitness), result.seconds)

    return trial
