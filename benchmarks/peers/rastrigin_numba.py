"""rastrigin.ga in Numba: each child is bred and scored in one pass of a prange."""

import numpy as np

from benchmarks.peers.numba_tools import Array, breed, f32, jit, keep_elite, parallel, prange, seed
from benchmarks.trial import Sample, Trial


@jit
def rastrigin(x: Array) -> f32:
    total = f32(0)
    for j in range(len(x)):
        total += x[j] * x[j] - f32(10) * np.cos(f32(2 * np.pi) * x[j]) + f32(10)
    return total


@parallel
def evolve(genomes: Array, generations: int) -> f32:
    count = len(genomes)
    children, loss, child_loss = np.empty_like(genomes), np.empty(count, f32), np.empty(count, f32)
    for i in prange(count):
        loss[i] = rastrigin(genomes[i])
    for _ in range(generations):
        for i in prange(count):
            breed(genomes, loss, children[i], 0.5, 5.12)
            child_loss[i] = rastrigin(children[i])
        keep_elite(genomes, loss, children, child_loss, 4)
        genomes, children, loss, child_loss = children, genomes, child_loss, loss
    return loss[loss.argmin()]


def whole_run(population: int, genes: int, generations: int) -> Trial:
    def trial() -> Sample:
        seed(0)
        first = np.random.default_rng(0).random((population, genes), f32) * 10.24 - 5.12
        return Sample(generations + 1, float(evolve(first, generations)))

    return trial
