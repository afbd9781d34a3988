"""The hypervolume that a search reaches on DTLZ1 or DTLZ2."""

from collections.abc import Callable
from itertools import cycle
from statistics import median

import moocore
import numpy as np
from numpy.typing import NDArray

from benchmarks.measure import LEAST_REPEATS
from benchmarks.trial import Sample, Trial

FRONT_SIZES = {"dtlz1": 0.5, "dtlz2": 1.0}


def over_seeds(problem: str, generations: int, search: Callable[[int], tuple[NDArray[np.float64], float]]) -> Trial:
    """`search` gives a seed's front and seconds. Trials take turns with as many seeds as every contender gets to."""
    seeds, volumes = cycle(range(1 + LEAST_REPEATS)), {}

    def trial() -> Sample:
        front, seconds = search(seed := next(seeds))
        volumes[seed] = moocore.hypervolume(front / FRONT_SIZES[problem], ref=[1.1] * front.shape[1])
        return Sample(generations + 1, median(volumes.values()), seconds)

    return trial
