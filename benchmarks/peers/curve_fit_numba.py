"""curve_fit.ga in Numba, with the whole loop jitted."""

import numpy as np

from benchmarks.peers.numba_tools import Array, inline, parallel, pick, prange, seed
from benchmarks.trial import Sample, Trial

LOW, HIGH = np.array([0, 0, 0, 0.1]), np.array([1000.0, 20, 2, 5])


@inline
def residual(genomes: Array, i: int, x: Array, y: Array) -> float:
    total = 0.0
    for k in range(len(x)):
        predicted = genomes[i, 0] / (1 + np.exp(genomes[i, 1] - genomes[i, 2] * x[k])) ** (1 / genomes[i, 3])
        total += (predicted - y[k]) ** 2
    return total


@parallel
def evolve(genomes: Array, x: Array, y: Array, generations: int) -> float:
    count = len(genomes)
    trials, loss = np.empty_like(genomes), np.empty(count)
    for i in range(count):
        loss[i] = residual(genomes, i, x, y)
    for _ in range(generations):
        for i in prange(count):
            a, b, c, always = pick(count), pick(count), pick(count), pick(4)
            for j in range(4):
                if j == always or np.random.random() < 0.9:
                    trials[i, j] = min(max(genomes[a, j] + 0.7 * (genomes[b, j] - genomes[c, j]), LOW[j]), HIGH[j])
                else:
                    trials[i, j] = genomes[i, j]
            trial_loss = residual(trials, i, x, y)
            if trial_loss <= loss[i]:
                loss[i] = trial_loss
            else:
                for j in range(4):
                    trials[i, j] = genomes[i, j]
        genomes, trials = trials, genomes
    return loss[loss.argmin()]


def whole_run(measurements: str, generations: int = 2000) -> Trial:
    table = np.genfromtxt(measurements, delimiter=",", names=True)
    x, y = table["x"].copy(), table["y"].copy()

    def trial() -> Sample:
        seed(0)
        first = np.random.default_rng(0).uniform(LOW, HIGH, (100, 4))
        return Sample(generations + 1, evolve(first, x, y, generations))

    return trial
