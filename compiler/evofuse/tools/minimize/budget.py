"""How large a search is, and how long it goes on."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from evofuse_runtime.errors import require_whole
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.run.loop import Observer
from evofuse_runtime.run.session import Session

if TYPE_CHECKING:
    from evofuse_runtime.callbacks.host import Host

UNLIMITED = 2**62


@dataclass(frozen=True)
class Budget:
    """What is None is left to the algorithm."""

    population: int | None
    generations: int | None
    max_evaluations: int | None

    @staticmethod
    def of(population: Any, generations: Any, max_evaluations: Any, time_limit: Any) -> "Budget":
        if population is not None:
            population = require_whole("`population`", population, 4, 2**27)
        if isinstance(max_evaluations, float) and max_evaluations.is_integer():  # As in 1e5.
            max_evaluations = int(max_evaluations)
        if max_evaluations is not None:
            max_evaluations = require_whole("`max_evaluations`", max_evaluations, 1, UNLIMITED)
        elif time_limit is not None and generations is None:
            max_evaluations = UNLIMITED
        return Budget(population, generations, max_evaluations)

    @property
    def sizes(self) -> dict[str, int]:
        return {name: size for name, size in vars(self).items() if size is not None}

    def less(self, evaluations: int) -> "Budget":
        if self.max_evaluations in (None, UNLIMITED):
            return self
        return replace(self, max_evaluations=max(1, self.max_evaluations - evaluations))


@dataclass
class EvaluationLimit(Observer):
    """Makes the calls that check a Python function for noise count towards the budget."""

    max_evaluations: int | None
    _host: "Host | None" = None

    def begin(self, session: Session) -> None:
        session.max_evaluations, self._host = self.max_evaluations, session.host

    def given(self, program: Experiment) -> int:
        """The genomes that the function has been given, counting all of a batch that it did not finish."""
        return self._host.given if self._host else program.manifest.calls[0].count
