"""The batched fitness that every contender calls."""

import numpy as np


def sphere(genomes: np.ndarray) -> np.ndarray:
    return (genomes * genomes).sum(axis=1)
