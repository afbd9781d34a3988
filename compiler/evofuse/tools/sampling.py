"""Keeping few enough values for a page."""

import numpy as np

from evofuse_runtime.abi.manifest import GENERATION

MAX_CURVE_POINTS = 4000


def evenly(values: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of them, with the first and the last."""
    return values[np.linspace(0, len(values) - 1, min(count, len(values))).round().astype(int)]


def thinned(history: dict[str, np.ndarray], count: int = MAX_CURVE_POINTS) -> dict[str, np.ndarray]:
    """Few enough rows for a browser: half of them evenly spread, and half closer together near the start."""
    if (length := len(history[GENERATION])) <= count:
        return history
    places = np.concatenate([np.linspace(1, length, count // 2), np.geomspace(1, length, count // 2)])
    kept = np.unique(places.round().astype(int)) - 1
    return {name: column[kept] for name, column in history.items()}
