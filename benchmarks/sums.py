"""Sums of a long array, in evofuse and in NumPy."""

import numpy as np
from numpy.typing import NDArray

from benchmarks.inputs import PIPELINES
from benchmarks.trial import Sample, Trial


def _values(length: int) -> NDArray[np.float64]:
    return np.random.default_rng(0).random((2, length))


def ours(length: int, generations: int) -> Trial:
    import evofuse

    program = evofuse.compile(PIPELINES / "long_sum.ga", values=_values(length), generations=generations)

    def trial() -> Sample:
        result = program.run(seed=0)
        return Sample(generations, float(result.outputs["mean_sum"]), result.seconds)

    return trial


def numpy(length: int, generations: int) -> Trial:
    values = _values(length)

    def trial() -> Sample:
        total = sum(float(values[generation % 2].sum()) for generation in range(generations))
        return Sample(generations, total / generations)

    return trial
