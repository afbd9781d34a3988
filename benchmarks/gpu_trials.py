"""evofuse's side of the checks on a GPU. It runs prepared files, and so needs no compiler."""

from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import evofuse_runtime
from benchmarks import measure
from benchmarks.gpu_cases import LOOP, RACE
from benchmarks.trial import Sample, Trial
from evofuse_runtime.experiment import Experiment

PLAN = "plan.json"
SEED = 1
PROFILED_GENERATIONS = 10


def saved(folder: str | Path, name: str, ending: str = "cuda.evx") -> Path:
    return Path(folder) / f"{name}.{ending}"


def digest(folder: str, name: str, params: dict[str, Any]) -> dict[str, Any]:
    return {"digest": evofuse_runtime.load(saved(folder, name)).run(seed=SEED, params=params).digest}


def on_gpu(folder: str, name: str, timed: str) -> dict[str, Any]:
    experiment = evofuse_runtime.load(saved(folder, name))
    if timed == RACE:
        counted = evofuse_runtime.load(saved(folder, name, "counted.evx")).run(seed=SEED)
        trial = partial(_race, experiment, float(counted.history["mean"][-1]) * counted.evaluations)
    else:
        trial = partial(_loop if timed == LOOP else _whole_run, experiment)
    return {"measurement": measure.warm(lambda: trial), "kernels": _kernels(experiment)}


def on_one_core(file: str) -> Trial:
    return partial(_loop, evofuse_runtime.load(file), threads=1)


def _race(experiment: Experiment, steps: float) -> Sample:
    result = experiment.run(seed=SEED)
    return Sample(steps, float(result.history["mean"][-1]), result.seconds)


def _whole_run(experiment: Experiment) -> Sample:
    result = experiment.run(seed=SEED)
    return Sample(result.generations + 1, float(result.best.fitness), result.seconds)


def _loop(experiment: Experiment, threads: int | None = None) -> Sample:
    with experiment.session(SEED, threads) as session:
        session.setup()
        session.advance(1)
        began = perf_counter()
        session.advance()
        return Sample(session.generation - 1, seconds=perf_counter() - began)


def _kernels(experiment: Experiment) -> list[dict[str, Any]]:
    """Those of a generation, the dearest first. Each is waited for, so its time includes a launch."""
    generations = min(experiment.params["generations"], PROFILED_GENERATIONS)
    result = experiment.run(seed=SEED, profile=True, generations=generations)
    return [
        {
            "seconds": seconds / result.generations,
            "name": launch.kernel,
            "place": f"{Path(launch.span.file).name}:{launch.span.line}" if launch.span else "",
            "rounds": launch.rounds,
            "grid": launch.grid,
            "strategy": launch.strategy,
        }
        for phase, launch, seconds in sorted(result.profile, key=lambda kernel: -kernel.seconds)
        if phase == "step"
    ]
