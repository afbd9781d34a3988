"""Keeping the luckiest draw of a noisy Python function out of the result."""

from dataclasses import replace

import numpy as np

from evofuse_runtime.abi.archive import behaviour
from evofuse_runtime.abi.manifest import VIOLATION, HostCall, fields, objective
from evofuse_runtime.callbacks.host import Host
from evofuse_runtime.callbacks.tasks import Stopped, Task
from evofuse_runtime.errors import UserError
from evofuse_runtime.results.populations import Population
from evofuse_runtime.results.ranking import best_of, violation_of
from evofuse_runtime.results.result import Result

ROUNDING = 1e-9


def settle_best(result: Result, host: Host, call: HostCall, stopped: Stopped, limit: int | None) -> None:
    """If the function now gives a winner another score, the winners are the last population's, scored again.

    Under a `limit` on evaluations, every call counts, and none is made beyond it.
    """
    if not (result.winners and (last := result.population) and host.evaluator.may_repeat) or call.cache:
        return
    task, winner = Task(call, host.functions[call.param]), result.winners.take([0])

    def scored(population: Population) -> Population | None:
        if limit is not None and result.evaluations + len(population) > limit:
            return None
        least = call.count if call.batch and limit is None else 1  # A function may expect a whole batch.
        rows = np.arange(max(len(population), least)) % len(population)
        stored = zip(population.genes, fields(call.arguments[0]), strict=True)
        genes = [own[rows].astype(layout.dtype, copy=False) for own, layout in stored]
        try:
            answers = host.evaluator.evaluate(task, genes, stopped)
        except UserError:  # The run is over, and its result is worth more than this check.
            return None
        return _with_scores(population, answers[0][: len(population)]) if answers else None

    if (again := scored(winner)) is None:
        return
    result.evaluations += limit is not None
    if _agree(winner, again):
        return
    if renewed := scored(last):
        result.population, result.evaluations = renewed, result.evaluations + len(last)
    result.winners = best_of(renewed or last)


def _with_scores(population: Population, answers: np.ndarray) -> Population:
    """Each row has the objectives, what each constraint is exceeded by, and the behaviour."""
    edges = [len(population.directions), answers.shape[1] - population.behaviours.shape[1]]
    objectives, excess, behaviours = np.hsplit(answers, edges)
    columns = {objective(number): column for number, column in enumerate(objectives.T)}
    columns |= {behaviour(axis): column for axis, column in enumerate(behaviours.T)}
    if VIOLATION in population.columns:
        columns[VIOLATION] = violation_of(excess)
    return replace(population, columns=population.columns | columns)


def _agree(first: Population, second: Population) -> bool:
    pairs = ((column, second.columns[name]) for name, column in first.columns.items())
    return all(np.allclose(*pair, rtol=ROUNDING, atol=0, equal_nan=True) for pair in pairs)
