"""knapsack.ga in Numba, with the whole loop jitted."""

import numpy as np

from benchmarks.peers.numba_tools import (
    Array,
    genes_to_skip,
    inline,
    jit,
    parallel,
    pick,
    prange,
    random_word,
    seed,
    uniform_crossover,
)
from benchmarks.trial import Sample, Trial


@inline
def loss_of(taken: Array, values: Array, weights: Array, capacity: int) -> int:
    """One number that orders by excess weight and then by worth."""
    worth = weight = 0
    for j in range(len(taken)):
        worth += taken[j] * values[j]
        weight += taken[j] * weights[j]
    return (max(weight - capacity, 0) << 32) - worth


@jit
def breed(ranked: Array, child: Array, log_keep: float) -> None:
    """The parents are in order, so a tournament is the lesser of two indices."""
    count = len(ranked)
    mother, father = min(pick(count), pick(count)), min(pick(count), pick(count))
    uniform_crossover(ranked[mother], ranked[father], child, 0.5, random_word())
    j = genes_to_skip(log_keep)
    while j < len(child):
        child[j] ^= 1
        j += 1 + genes_to_skip(log_keep)


@jit
def merge(ranked: Array, loss: Array, children: Array, child_loss: Array) -> tuple[Array, Array]:
    """The best half of both, in order. Only children that beat the worst parent need sorting."""
    hopeful = np.flatnonzero(child_loss < loss[-1])
    hopeful = hopeful[np.argsort(child_loss[hopeful], kind="mergesort")]
    kept, kept_loss = np.empty_like(ranked), np.empty_like(loss)
    old = new = 0
    for i in range(len(ranked)):
        if new < len(hopeful) and child_loss[hopeful[new]] < loss[old]:
            source, kept_loss[i] = children[hopeful[new]], child_loss[hopeful[new]]
            new += 1
        else:
            source, kept_loss[i] = ranked[old], loss[old]
            old += 1
        for j in range(len(source)):
            kept[i, j] = source[j]
    return kept, kept_loss


@parallel
def evolve(children: Array, values: Array, weights: Array, capacity: int, generations: int) -> int:
    count, genes = children.shape
    child_loss = np.empty(count, np.int64)
    for i in range(count):
        child_loss[i] = loss_of(children[i], values, weights, capacity)
    ranked, loss = merge(children, np.full(count, 1 << 62), children, child_loss)
    for generation in range(1, generations + 1):
        log_keep = np.log(1 - max(0.03 * 0.998**generation, 1 / genes))
        for i in prange(count):
            breed(ranked, children[i], log_keep)
            child_loss[i] = loss_of(children[i], values, weights, capacity)
        ranked, loss = merge(ranked, loss, children, child_loss)
    return -loss[0]


def whole_run(items: str, capacity: int, generations: int = 1000) -> Trial:
    table = np.genfromtxt(items, delimiter=",", names=True)
    values, weights = table["value"].astype(np.int64), table["weight"].astype(np.int64)

    def trial() -> Sample:
        seed(0)
        first = np.random.default_rng(0).integers(0, 2, (512, len(table)), np.uint8)
        return Sample(generations + 1, evolve(first, values, weights, capacity, generations))

    return trial
