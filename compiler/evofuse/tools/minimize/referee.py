"""Holding a compiled search to the values of the user's Python function."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from evofuse.tools.minimize.lifting import Lifted
from evofuse.tools.minimize.requirements import WithViolation
from evofuse_runtime.abi.manifest import VIOLATION, objective
from evofuse_runtime.results.populations import Population
from evofuse_runtime.results.ranking import leader, violation_of
from evofuse_runtime.results.result import Result
from evofuse_runtime.run.interrupts import INTERRUPT
from evofuse_runtime.run.loop import Callback, Observer
from evofuse_runtime.run.session import Session
from evofuse_runtime.run.state import State

RANDOM_GENOMES = 5
GROWTH = 4  # Good genomes are compared in generation 4, 16, 64 and so on.
CHANGED = "`{}` changed during the search"
DIFFERS = "compiled, it gives other values than in Python"


@dataclasses.dataclass(frozen=True)
class Tolerance:
    """Rounding may change a value by `relative` to itself, and by `cancelled` relative to the terms that it came from.

    The terms are taken to be as large as a random genome's value, but at most `largest`, since that may be a penalty.
    """

    relative: float
    cancelled: float
    largest: float


FLOAT64, FLOAT32 = Tolerance(1e-11, 1e-12, 1e4), Tolerance(2e-5, 2e-6, 1e3)


class Overruled(Exception):
    """The search must be made with the Python function: from the start, or on from `state`."""

    def __init__(self, reason: str, state: State | None = None) -> None:
        super().__init__(reason)
        self.reason, self.state = reason, state


class Referee(Observer):
    """It calls the user's callback too, since that is where outside values are changed."""

    def __init__(
        self,
        function: Callable[..., Any],
        lifted: Lifted,
        tolerance: Tolerance,
        callback: Callable[[Session], object] | None,
    ) -> None:
        self.function, self.lifted, self.tolerance = WithViolation(function), lifted, tolerance
        self.callback = Callback(callback) if callback else None
        self.next_check = GROWTH
        self.slack: np.ndarray | None = None
        self.violation_slack = tolerance.relative
        self.changed_afterwards = False  # By the callback, once the last generation was scored.
        self.doubt: str | None = None  # A disagreement that was found after Ctrl-C.

    def begin(self, session: Session) -> None:
        first = session.population
        first = first.take(range(min(len(first), session.evaluations)))  # A small budget leaves the others unscored.
        violations = _violations(first)  # The largest hints at the size of the terms that are compared.
        self.violation_slack *= violations.max(initial=1, where=np.isfinite(violations))
        self._require_agreement(first.take(range(0, len(first), -(-len(first) // RANDOM_GENOMES))))

    def due(self, session: Session) -> int:
        return self.callback.due(session) if self.callback else self.next_check

    def look(self, session: Session) -> bool:
        if session.generation >= self.next_check:
            self.next_check *= GROWTH
            if name := self.lifted.changed():  # Unseen until now, so the scores so far cannot be trusted.
                raise Overruled(CHANGED.format(name))
            self._require_agreement(_good(session.population, session.generation))
        if not self.callback:
            return False
        stops = self.callback.look(session)
        if name := self.lifted.changed(quickly=True):
            if not (stops or session.done):
                raise Overruled(CHANGED.format(name), session.export_state())
            self.changed_afterwards = True
        return stops

    def review(self, result: Result) -> None:
        name = self.lifted.changed()
        difference = self.rescore(result)
        self.doubt = None if self.changed_afterwards else CHANGED.format(name) if name else difference
        if self.doubt and result.stopped_by != INTERRUPT:
            raise Overruled(self.doubt)

    def rescore(self, result: Result) -> str | None:
        """Gives the winners Python's values, and says what was wrong with those that they had."""
        if not (winners := result.winners):
            return None
        scores, reason = self._scores(winners)
        columns = {objective(number): column for number, column in enumerate(scores.T)}
        result.winners = dataclasses.replace(winners, columns=winners.columns | columns)
        for cached in ("best", "front"):
            vars(result).pop(cached, None)
        return reason

    def _require_agreement(self, individuals: Population) -> None:
        if reason := self._scores(individuals)[1]:
            raise Overruled(reason)

    def _scores(self, individuals: Population) -> tuple[np.ndarray, str | None]:
        """Python's values, a row for each individual, and what is wrong with the compiled ones."""
        native = individuals.fitness.reshape(len(individuals), -1)
        own, is_whole = np.full(native.shape, np.nan), np.zeros(native.shape, bool)
        violations, count = np.zeros(len(individuals)), native.shape[1]
        try:
            for index in range(len(individuals)):
                *parts, required = self.function(individuals.genome(index))
                numbers = _numbers(parts)
                own[index] = np.array(numbers[:count], float).reshape(count)
                is_whole[index] = [isinstance(number, int | np.integer) for number in numbers[:count]]
                violations[index] = required + violation_of(np.array(numbers[count:], float))
        except Exception as error:
            return own, f"trying it in Python raised {type(error).__name__}"
        if self.slack is None:
            sizes = np.where(np.isfinite(own), np.abs(own), self.tolerance.largest)
            self.slack = self.tolerance.cancelled * np.minimum(np.median(sizes, axis=0), self.tolerance.largest)
        relative = np.where(is_whole, 0, self.tolerance.relative)
        with np.errstate(all="ignore"):
            agrees = np.isclose(native, own, relative, self.slack, equal_nan=True).all()
            agrees &= np.allclose(_violations(individuals), violations, self.tolerance.relative, self.violation_slack)
        return own, None if agrees else DIFFERS


def _numbers(answer: Any) -> list[Any]:
    """Each number in it, with the type that it has."""
    if isinstance(answer, list | tuple):
        return [number for part in answer for number in _numbers(part)]
    return list(np.ravel(answer))


def _violations(population: Population) -> np.ndarray:
    return population.columns.get(VIOLATION, np.zeros(len(population)))


def _good(population: Population, generation: int) -> Population:
    """The best by the first objective, and another that differs from one check to the next."""
    return population.take([leader(population.columns, population.directions[0]), generation % len(population)])
