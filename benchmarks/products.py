"""A chain of products of square matrices, in evofuse and in NumPy."""

import numpy as np
from numpy.typing import NDArray

from benchmarks.inputs import PIPELINES
from benchmarks.trial import Sample, Trial


def _matrices(size: int) -> NDArray[np.float64]:
    return np.random.default_rng(0).normal(0, size**-0.5, (2, size, size))


def ours(size: int, generations: int) -> Trial:
    import evofuse

    program = evofuse.compile(PIPELINES / "product.ga", matrices=_matrices(size), generations=generations)

    def trial() -> Sample:
        result = program.run(seed=0)
        return Sample(generations, float(result.outputs["trace"]), result.seconds)

    return trial


def numpy(size: int, generations: int) -> Trial:
    first, second = _matrices(size)

    def trial() -> Sample:
        product = first
        for _ in range(generations):
            product = product @ second
        return Sample(generations, float(np.trace(product)))

    return trial
