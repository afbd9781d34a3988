"""tour.ga in Numba, with the whole loop jitted."""

from pathlib import Path

import numpy as np

from benchmarks.peers.numba_tools import Array, inline, jit, keep_elite, parallel, pick, prange, seed, tournament
from benchmarks.trial import Sample, Trial
from evofuse_runtime import data


@inline
def reverse(tour: Array, first: int, last: int) -> None:
    while first < last:
        tour[first], tour[last] = tour[last], tour[first]
        first, last = first + 1, last - 1


@jit
def improve(tour: Array, distance: Array) -> float:
    """Applies 2-opt in place and returns the length. Cities are unsigned, so no index is tested for its sign."""
    n = len(tour)
    improved = True
    while improved:
        improved = False
        for i in range(1, n - 1):
            a, b = tour[i - 1], tour[i]
            for j in range(i + 1, n):
                c, d = tour[np.uint64(j)], tour[np.uint64(j + 1 if j + 1 < n else 0)]
                if distance[a, c] + distance[b, d] < distance[a, b] + distance[c, d]:
                    reverse(tour, i, j)
                    b, improved = c, True
    length = 0.0
    for i in range(n):
        length += distance[tour[i - 1], tour[i]]
    return length


@inline
def random_span(n: int) -> tuple[int, int]:
    a, b = pick(n), pick(n)
    return min(a, b), max(a, b)


@jit
def order_crossover(mother: Array, father: Array, child: Array, used: Array) -> None:
    n = len(child)
    first, last = random_span(n)
    used[:] = False
    for j in range(first, last + 1):
        child[j], used[mother[j]] = mother[j], True
    # Negative indices do the wrapping round.
    slot = last + 1 - n
    for j in range(last + 1 - n, last + 1):
        if not used[father[j]]:
            child[slot] = father[j]
            slot += 1


@jit
def breed(tours: Array, lengths: Array, child: Array, used: Array) -> None:
    mother = father = tournament(lengths, 2)
    while father == mother:
        father = tournament(lengths, 2)
    order_crossover(tours[mother], tours[father], child, used)
    if np.random.random() < 0.3:
        first, last = random_span(len(child))
        reverse(child, first, last)


@parallel
def evolve(tours: Array, distance: Array, generations: int) -> float:
    count = len(tours)
    children, used = np.empty_like(tours), np.empty(tours.shape, np.bool_)
    lengths, child_lengths = np.empty(count), np.empty(count)
    for i in prange(count):
        lengths[i] = improve(tours[i], distance)
    for _ in range(generations):
        for i in prange(count):
            breed(tours, lengths, children[i], used[i])
            child_lengths[i] = improve(children[i], distance)
        keep_elite(tours, lengths, children, child_lengths, 2)
        tours, children, lengths, child_lengths = children, tours, child_lengths, lengths
    return lengths[lengths.argmin()]


def whole_run(cities: str, population: int = 128, generations: int = 100) -> Trial:
    distance = data.read("tsplib", Path(cities))["values"]
    ordered = np.tile(np.arange(len(distance), dtype=np.uint32), (population, 1))

    def trial() -> Sample:
        seed(0)
        first = np.random.default_rng(0).permuted(ordered, axis=1)
        return Sample(generations + 1, evolve(first, distance, generations))

    return trial
