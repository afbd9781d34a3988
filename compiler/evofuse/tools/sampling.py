"""Keeping few enough values for a page."""

import numpy as np


def evenly(values: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of them, with the first and the last."""
    return values[np.linspace(0, len(values) - 1, min(count, len(values))).round().astype(int)]
