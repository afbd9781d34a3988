"""What a run gives back."""

import hashlib
import importlib.util
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evofuse_runtime.abi.manifest import Launch
from evofuse_runtime.results.archive import Archive
from evofuse_runtime.results.display import Shown
from evofuse_runtime.results.history import Columns
from evofuse_runtime.results.populations import Front, Individual, Population


class KernelTime(NamedTuple):
    phase: str
    launch: Launch
    seconds: float


@dataclass(eq=False, repr=False)
class Result(Shown):
    """`stopped_by` is generations, time, interrupt, callback, condition or the reason that a `stop when` gives.

    `winners` is the best individual ever, or the last population's if the fitness changes during the run. With several
    objectives, it is the last first front. `population` is the last one, or the elites of the `archive`.
    """

    generations: int
    evaluations: int
    stopped_by: str
    outputs: dict[str, Any]
    seconds: float
    history: Columns
    winners: Population | None
    population: Population | None
    profile: list[KernelTime] = field(default_factory=list)
    compile_seconds: float = 0.0
    folder: Path | None = None
    archive: Archive | None = None

    @property
    def is_empty(self) -> bool:
        """Whether the run was interrupted before it had made anything."""
        return self.stopped_by == "interrupt" and self.population is None and not self.outputs

    @cached_property
    def best(self) -> Individual | None:
        return self.winners.individuals()[0] if self.winners and len(self.winners.directions) == 1 else None

    @cached_property
    def front(self) -> Front | None:
        winners = self.winners
        return Front(winners.individuals(), winners.directions) if winners and len(winners.directions) > 1 else None

    def quick_hypervolume(self) -> dict[str, Any] | None:
        """The front's, with its own reference point, if that takes little time. A bare runtime has no moocore."""
        if self.front and (scores := self.front.scores).is_exact_quickly and importlib.util.find_spec("moocore"):
            return scores.own_hypervolume()
        return None

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the last population's genomes and scores."""
        return self.population.digest() if self.population else hashlib.sha256().hexdigest()

    def facts(self) -> dict[str, Any]:
        """What its text and HTML forms show."""
        found: dict[str, Any] = {"front": self.front} if self.front else {"best": self.best}
        found |= {"archive": self.archive} if self.archive else {}
        counts = {"generations": self.generations, "evaluations": self.evaluations, "stopped_by": self.stopped_by}
        return found | ({"outputs": self.outputs} if self.outputs else {}) | counts

    def plot(self) -> Any:
        """A Plotly figure of the best and the mean fitness by generation or, with several objectives, of the front."""
        from evofuse_runtime.results.plots import figure_of

        return figure_of(self.history, self.winners)

    def to_json(self) -> dict[str, Any]:
        """Strict JSON: NaN and the infinities are strings."""
        content: dict[str, Any] = {
            "generations": self.generations,
            "evaluations": self.evaluations,
            "stopped_by": self.stopped_by,
            **({"best": self.best} if self.front is None else {"front": self.front}),
            "outputs": self.outputs,
            "digest": self.digest,
            "seconds": {"compile": self.compile_seconds, "run": self.seconds},
        }
        if hypervolume := self.quick_hypervolume():
            content["hypervolume"] = hypervolume
        if self.archive:
            content["archive"] = self.archive.facts()
        if self.profile:
            content["profile"] = [_described(kernel) for kernel in self.profile]
        return plain(content)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a run. `result` holds the best so far."""

    def __init__(self, result: Result) -> None:
        super().__init__(
            f"stopped after generation {result.generations}; this exception's `result` has the best so far"
        )
        self.result = result


def _described(kernel: KernelTime) -> dict[str, Any]:
    launch, span = kernel.launch, kernel.launch.span
    where = {"file": span.file, "line": span.line} if span else {}
    how = {"items": launch.items, "width": launch.width, "strategy": launch.strategy, "reason": launch.reason}
    return {"kernel": launch.kernel, "phase": kernel.phase, "seconds": kernel.seconds, **how, **where}


def plain(value: Any) -> Any:
    """A value in the types of strict JSON."""
    match value:
        case float():
            return float(value) if math.isfinite(value) else str(float(value))
        case complex() | np.ndarray() | np.generic() if np.iscomplexobj(value):
            return {"real": plain(value.real), "imag": plain(value.imag)}
        case np.ndarray() | np.generic():
            return value.tolist() if value.dtype.kind != "f" or np.isfinite(value).all() else plain(value.tolist())
        case Individual():
            return plain(vars(value) | {"feasible": value.feasible})
        case dict():
            return {name: plain(item) for name, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
    return value
