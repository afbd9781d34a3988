"""One run of a sweep, on one core, and the little that is kept of it.

It is part of the runtime because a cluster's workers take such runs, and never load the compiler.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.manifest import GENERATION, VIOLATION, best_columns, objective
from evofuse_runtime.devices.device import Device
from evofuse_runtime.devices.processor import first_fitting
from evofuse_runtime.results.ranking import as_cost, feasible_costs
from evofuse_runtime.results.result import Result, plain
from evofuse_runtime.run.loop import run_to_end
from evofuse_runtime.run.session import Session

CURVE_POINTS = 1000


@dataclass
class Running:
    """The sessions that are under way in this process, so that another thread can stop them."""

    sessions: set[Session] = field(default_factory=set)
    stopped: bool = False
    admit: Callable[[Device], None] = lambda device: None  # Is shown the device of each, before it runs.

    def stop(self) -> None:
        self.stopped = True
        for session in self.sessions.copy():
            session.interrupt()


def run_trial(
    builds: Sequence[Artifact], seed: int, time_limit: float | None, running: Running | None = None
) -> dict[str, Any]:
    """The result as `--json` gives it, with its `scores` and `curves`."""
    running = running or Running()
    with Session(first_fitting(builds), seed, threads=1) as session:
        running.admit(session.device)
        running.sessions.add(session)
        try:
            if running.stopped:
                session.interrupt()
            result = run_to_end(session, (), time_limit)
        finally:
            running.sessions.discard(session)
    return result.to_json() | _scores(result, session.manifest.fitness_changes)


def _scores(result: Result, fitness_changes: bool) -> dict[str, Any]:
    """The best feasible value of each objective: in the result, and by some generations.

    A curve holds the best so far or, if the fitness changes, each generation's own.
    """
    if not result.winners:
        return {"scores": {}, "curves": {}}
    history, directions = result.history, result.winners.directions
    generations = history[GENERATION]
    shown = generations % 10 ** math.ceil(math.log10(max(result.generations / CURVE_POINTS, 1))) == 0
    shown[-1] = True
    scores, curves = {}, {GENERATION: generations[shown]}
    winners = result.winners.columns
    for number, (name, direction) in enumerate(best_columns(directions).items()):
        final = feasible_costs(winners[objective(number)], winners.get(VIOLATION, 0.0), direction)
        costs = feasible_costs(history[name], history.get(VIOLATION, 0.0), direction)
        scores[name] = as_cost(np.fmin.reduce(final), direction)
        curves[name] = as_cost(costs if fitness_changes else np.fmin.accumulate(costs), direction)[shown]
    return plain({"scores": scores, "curves": curves})
