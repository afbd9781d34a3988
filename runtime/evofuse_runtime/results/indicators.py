"""How good a front is. moocore computes the indicators, and is imported only when one is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evofuse_runtime.errors import UserError
from evofuse_runtime.results.extras import library

MOST_OBJECTIVES = 31  # moocore's limit for the hypervolume.
MARGIN = 0.1  # A reference point that is not given lies this share of the range beyond the worst values.
# By the number of objectives, the most points whose exact hypervolume takes about a tenth of a second.
_EXACT_POINTS = {4: 20_000, 5: 2_500, 6: 300, 7: 120, 8: 60, 9: 40, 10: 30}
_ALWAYS_EXACT_POINTS = 12


@dataclass(frozen=True)
class Scores:
    """`costs` has a row for each feasible point without NaN. It is the fitness times `signs`, so less is better."""

    costs: np.ndarray
    signs: np.ndarray

    @staticmethod
    def of(fitness: Sequence[Sequence[Any]], directions: Sequence[str]) -> "Scores":
        signs = signs_of(directions)
        costs = np.array(fitness, float).reshape(-1, len(signs)) * signs
        return Scores(costs[~np.isnan(costs).any(axis=1)], signs)

    @staticmethod
    def of_json(front: Sequence[Mapping[str, Any]], directions: Sequence[str]) -> "Scores":
        return Scores.of([one["fitness"] for one in front if one["feasible"]], directions)

    @property
    def is_exact_quickly(self) -> bool:
        count, objectives = self.costs.shape
        return objectives <= 3 or count <= _EXACT_POINTS.get(objectives, _ALWAYS_EXACT_POINTS)

    def reference(self) -> np.ndarray:
        """A point a little worse than the worst finite value of each objective."""
        best, extent = _ranges(self.costs)
        return (best + np.where(extent > 0, (1 + MARGIN) * extent, MARGIN * np.maximum(abs(best), 1))) * self.signs

    def hypervolume(self, reference: Any, exact: bool | None = None) -> float:
        if (objectives := len(self.signs)) > MOST_OBJECTIVES:
            raise UserError(f"a hypervolume takes up to {MOST_OBJECTIVES} objectives, not {objectives}")
        corner = numbers_of("the reference point", reference, objectives) * self.signs
        inside = self.costs[(self.costs < corner).all(axis=1)]
        if not len(inside) or np.isinf(inside).any():
            return np.inf if len(inside) else 0.0
        moocore = library("moocore", "moocore")
        if self.is_exact_quickly if exact is None else exact:
            return float(moocore.hypervolume(inside, ref=corner))
        # The approximation casts rays evenly, so it is accurate only if all objectives have one scale.
        sides = corner - inside.min(axis=0)
        return float(moocore.hv_approx((inside - corner) / sides + 1, ref=1.0) * sides.prod())

    def own_hypervolume(self) -> dict[str, Any] | None:
        """With a reference point from these points alone, if they have one."""
        if not np.isfinite(self.costs).all(axis=1).any() or len(self.signs) > MOST_OBJECTIVES:
            return None
        if not np.isfinite(reference := self.reference()).all():
            return None
        return {"value": self.hypervolume(reference), "reference": reference.tolist(), "exact": self.is_exact_quickly}

    def igd(self, points: Any) -> float:
        targets = numbers_of("each point", points, len(self.signs), ndim=2) * self.signs
        finite = self.costs[np.isfinite(self.costs).all(axis=1)]
        return float(library("moocore", "moocore").igd(finite, ref=targets)) if len(finite) else np.inf


def signs_of(directions: Sequence[str]) -> np.ndarray:
    return np.array([-1.0 if direction == "max" else 1.0 for direction in directions])


def compromise(costs: np.ndarray, weights: Any) -> int:
    """The row whose greatest weighted shortfall is least (Chebyshev), so that concave fronts have compromises too."""
    weights = numbers_of("`weights`", weights, costs.shape[1])
    if (weights < 0).any() or not weights.any():
        raise UserError(f"`weights` cannot be negative or all 0, as in {weights.tolist()}")
    best, extent = _ranges(costs)
    shortfalls = np.nan_to_num((costs - best) / np.where(extent > 0, extent, 1), nan=2, posinf=2, neginf=-1)
    weighted = shortfalls * weights
    return int(np.lexsort([shortfalls.sum(axis=1), weighted.sum(axis=1), weighted.max(axis=1)])[0])


def _ranges(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least finite value of each objective, and how far the greatest is from it."""
    finite = np.isfinite(costs)
    best = np.where(finite.any(axis=0), costs.min(axis=0, where=finite, initial=np.inf), 0)
    with np.errstate(over="ignore"):
        return best, (costs - best).max(axis=0, where=finite, initial=0)


def numbers_of(what: str, given: Any, objectives: int, ndim: int = 1) -> np.ndarray:
    """A user's point, or rows of them. One number stands for a point that has it in every objective."""
    try:
        values = np.array(given, float)
    except (TypeError, ValueError):
        values = np.empty(0)
    values = np.full(objectives, values) if values.ndim == 0 else values
    if values.ndim != ndim or values.shape[-1] != objectives or not values.size or not np.isfinite(values).all():
        raise UserError(f"{what} needs a finite number for each of the {objectives} objectives")
    return values
