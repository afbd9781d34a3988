"""Comparing the fronts of a sweep's runs, all from one reference point."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evofuse.tools.sweeps.grid import Setting
from evofuse_runtime.errors import WrongSetting
from evofuse_runtime.results.indicators import MOST_OBJECTIVES, Scores, numbers_of, signs_of

Directions = tuple[str, ...]


@dataclass(frozen=True)
class Reference:
    """What all fronts with the same objectives are measured by: one point, and one method."""

    point: list[float]
    exact: bool

    def hypervolume(self, setting: Setting, run: Mapping[str, Any]) -> float:
        """NaN for a run with no feasible point."""
        scores = _scores(setting, run)
        return scores.hypervolume(self.point, self.exact) if len(scores.costs) else math.nan


def directions_of(setting: Setting) -> Directions:
    return tuple(setting.objectives.values())


def has_hypervolume(setting: Setting) -> bool:
    return 1 < len(setting.objectives) <= MOST_OBJECTIVES


def require_reference_point(setting: Setting, point: Any) -> None:
    if point is None:
        return
    if not has_hypervolume(setting):
        raise WrongSetting(f"a reference point needs 2 to {MOST_OBJECTIVES} objectives", help="leave it out")
    numbers_of("the reference point", point, len(setting.objectives))


def references(runs: Iterable[tuple[Setting, Mapping[str, Any]]], point: Any) -> dict[Directions, Reference]:
    """Without a `point`, each lies a little beyond the worst values on any of the fronts."""
    fronts: dict[Directions, list[Scores]] = {}
    for setting, run in runs:
        fronts.setdefault(directions_of(setting), []).append(_scores(setting, run))
    found = {}
    for directions, own in fronts.items():
        together = Scores(np.concatenate([front.costs for front in own]), signs_of(directions))
        corner = together.reference() if point is None else numbers_of("the reference point", point, len(directions))
        found[directions] = Reference(np.nan_to_num(corner).tolist(), all(front.is_exact_quickly for front in own))
    return found


def _scores(setting: Setting, run: Mapping[str, Any]) -> Scores:
    return Scores.of_json(run.get("front", ()), directions_of(setting))
