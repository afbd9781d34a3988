"""The order of individuals by one objective, as compiled code has it: NaN last, then by violation, then by fitness."""

from collections.abc import Mapping

import numpy as np

from evofuse_runtime.populations import VIOLATION, Population


def order_keys(fitness: np.ndarray, violation: np.ndarray | float, direction: str) -> np.ndarray:
    """From the least to the most telling key, as `np.lexsort` takes them."""
    cost, missing = -fitness if direction == "max" else fitness, np.isnan(fitness)
    return np.stack([np.where(missing, 0, cost), np.where(missing, 0, violation), missing])


def leader(columns: Mapping[str, np.ndarray], direction: str) -> int:
    """The place of the first of the best."""
    return int(np.lexsort(order_keys(columns["objective0"], columns.get(VIOLATION, 0.0), direction))[0])


def best_of(population: Population) -> Population:
    best = [leader(population.columns, population.directions[0])]
    columns = {name: column[best] for name, column in population.columns.items()}
    return Population(population.form, population.directions, [genes[best] for genes in population.genes], columns)
