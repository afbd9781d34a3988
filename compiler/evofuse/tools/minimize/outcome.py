"""The result of `minimize` and `maximize`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evofuse_runtime.results.result import Result

_ENDINGS = {
    "generations": "All generations were run.",
    "condition": "The stopping condition was met.",
    "converged": "Further search found nothing better.",
    "evaluations": "All evaluations were spent.",
    "time": "The time limit was reached.",
    "callback": "The callback stopped the search.",
    "interrupt": "The search was interrupted.",
}


@dataclass(eq=False, repr=False)
class Outcome(Result):
    """`compiled` says whether the function ran as native code, and `reason` why not.

    `algorithm` and `pipeline` are what ran, and `params` what its text cannot hold: a Python function, or large arrays.
    The properties have the names of SciPy's. With several objectives, `x` and `fun` have a row for each of the front.
    """

    algorithm: str = ""
    compiled: bool = False
    reason: str | None = None
    pipeline: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    seed: int = 0

    @property
    def x(self) -> Any:
        if self.front is None:
            return self.best and self.best.genome
        genomes = [one.genome for one in self.front]
        return np.array(genomes) if isinstance(genomes[0], np.ndarray) else genomes

    @property
    def fun(self) -> Any:
        return np.array([one.fitness for one in self.front]) if self.front else self.best and self.best.fitness

    @property
    def nfev(self) -> int:
        return self.evaluations

    @property
    def nit(self) -> int:
        return self.generations

    @property
    def success(self) -> bool:
        """Whether the search came to its own end, with a feasible winner."""
        return self.stopped_by not in ("callback", "interrupt") and not self._violation

    @property
    def message(self) -> str:
        infeasible = f" No genome met the constraints: the least violation is {self._violation:.6g}."
        return _ENDINGS[self.stopped_by] + infeasible * bool(self._violation)

    @property
    def _violation(self) -> float:
        return min(one.violation for one in self.winners.individuals()) if self.winners else 0.0

    def facts(self) -> dict[str, Any]:
        how = {"algorithm": self.algorithm, "seed": self.seed, "compiled": self.compiled}
        return super().facts() | how | ({"reason": self.reason} if self.reason else {})
