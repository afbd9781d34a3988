"""Sorting a long array between generations, against NumPy."""

import numpy as np

import evofuse
from benchmarks.inputs import PIPELINES
from benchmarks.trial import Sample, Trial

SORTS = 20


def _numbers(length: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=length)


def ours(length: int) -> Trial:
    program = evofuse.compile(PIPELINES / "sort.ga", numbers=_numbers(length), generations=SORTS)

    def trial() -> Sample:
        result = program.run(seed=0)
        return Sample(SORTS, float(result.history["median"][-1]), result.seconds)

    return trial


def numpy(length: int) -> Trial:
    x = _numbers(length)

    def trial() -> Sample:
        medians = [np.sort(x + number)[length // 2] - number for number in range(SORTS)]
        return Sample(SORTS, float(medians[-1]))

    return trial
