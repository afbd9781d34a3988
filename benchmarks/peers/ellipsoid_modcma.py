"""cma_es.ga with modcma's C++ in its quickest full-matrix form. The time of the Python function is taken off."""

import time
from statistics import median

import numpy as np
from modcma import c_maes
from numpy.typing import NDArray

from benchmarks.trial import Sample, Trial


def whole_run(genes: int, evaluations: int, seeds: int) -> Trial:
    weights, origin = 1e6 ** np.linspace(0, 1, genes), np.zeros(genes)
    modules = c_maes.parameters.Modules()
    modules.matrix_adaptation = c_maes.options.MatrixAdaptationType.MATRIX

    def ellipsoid(x: NDArray[np.float64]) -> float:
        return float(weights.dot(x * x))

    def run(seed: int) -> tuple[int, float, float]:
        c_maes.utils.set_seed(seed)
        mean = np.random.default_rng(seed).uniform(-4, 4, genes)
        search = c_maes.ModularCMAES(c_maes.parameters.Settings(genes, modules, budget=evaluations, sigma0=2, x0=mean))
        began = time.perf_counter()
        search.run(ellipsoid)
        ended, stats = time.perf_counter(), search.p.stats
        for _ in range(stats.evaluations):
            ellipsoid(origin)
        return stats.evaluations, stats.global_best.y, (ended - began) - (time.perf_counter() - ended)

    def trial() -> Sample:
        counts, bests, seconds = zip(*map(run, range(seeds)), strict=True)
        return Sample(sum(counts), median(bests), sum(seconds))

    return trial
