"""How near a set of objectives is to ZDT1's true front."""

import numpy as np
from numpy.typing import NDArray


def igd(objectives: NDArray[np.float64]) -> float:
    first = np.linspace(0, 1, 100)
    gaps = np.hypot(first[:, None] - objectives[:, 0], (1 - np.sqrt(first))[:, None] - objectives[:, 1])
    return float(gaps.min(axis=1).mean())
