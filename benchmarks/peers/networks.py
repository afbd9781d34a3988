"""First populations of MLP genomes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray


def xavier(rng: np.random.Generator, count: int, sizes: Sequence[int]) -> NDArray[np.float32]:
    parts = []
    for fan_in, fan_out in pairwise(sizes):
        parts += [rng.normal(0, (2 / (fan_in + fan_out)) ** 0.5, (count, fan_in * fan_out)), np.zeros((count, fan_out))]
    return np.hstack(parts).astype(np.float32)
