"""The order of individuals, as compiled code has it: NaN last, then by violation, then by fitness."""

from collections.abc import Mapping

import numpy as np

from evofuse_runtime.abi.manifest import VIOLATION, objective
from evofuse_runtime.results.populations import Population


def as_cost(fitness: np.ndarray, direction: str) -> np.ndarray:
    """Less is better. Applied to costs, it gives the fitness back."""
    return -fitness if direction == "max" else fitness


def feasible_costs(fitness: np.ndarray, violation: np.ndarray | float, direction: str) -> np.ndarray:
    """NaN for the infeasible, so that `np.fmin` and `np.sort` keep this order."""
    return np.where(violation == 0, as_cost(fitness, direction), np.nan)


def violation_of(excess: np.ndarray) -> np.ndarray:
    """From what each constraint is exceeded by, along the last axis."""
    return np.where(np.isnan(excess), np.inf, np.maximum(excess, 0)).sum(axis=-1)


def order_keys(fitness: np.ndarray, violation: np.ndarray | float, direction: str) -> np.ndarray:
    """From the least to the most telling key, as `np.lexsort` takes them."""
    cost, missing = as_cost(fitness, direction), np.isnan(fitness)
    return np.stack([np.where(missing, 0, cost), np.where(missing, 0, violation), missing])


def leader(columns: Mapping[str, np.ndarray], direction: str) -> int:
    """The place of the first of the best."""
    return int(np.lexsort(order_keys(columns[objective(0)], columns.get(VIOLATION, 0.0), direction))[0])


def best_of(population: Population) -> Population:
    """The best individual or, with several objectives, the first front."""
    if len(directions := population.directions) == 1:
        return population.take([leader(population.columns, directions[0])])
    costs = np.stack(list(map(as_cost, population.fitness.T, directions)), axis=1)
    violation = population.columns.get(VIOLATION, np.zeros(len(population)))
    missing = np.isnan(costs).any(axis=1)
    first = np.lexsort([violation, missing])[0]
    rivals = np.flatnonzero((missing == missing[first]) & (violation == violation[first]))
    costs = costs[rivals]
    is_beaten = [((costs <= own).all(axis=1) & (costs < own).any(axis=1)).any() for own in costs]
    return population.take(rivals[np.logical_not(is_beaten)].tolist()).distinct()
