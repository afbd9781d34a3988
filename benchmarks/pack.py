"""Cars bred in packs race cars bred alone: `python -m benchmarks.pack`.

Both come from examples/pack_race.ga, with the same network, inputs, and number of drives of the same length. The best
two of each then race from all 24 grids.
"""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import typer
from numpy.typing import NDArray

import evofuse

EXAMPLE = Path(__file__).parents[1] / "examples" / "pack_race.ga"
MIXED_RACE = Path(__file__).parent / "pipelines" / "mixed_race.ga"
GRIDS = np.array(list(itertools.permutations(range(4))))


def races(seeds: Iterable[int]) -> Iterator[NDArray[np.float64]]:
    """For each seed, the metres of the four cars from each grid. The first two were bred in packs."""
    breeders = [evofuse.compile(EXAMPLE, pack=size) for size in (4, 1)]
    for seed in seeds:
        populations = [breeder.run(seed=seed, threads=1).population for breeder in breeders]
        weights = np.array([own.genome(i) for own in populations for i in np.argsort(-own.fitness, kind="stable")[:2]])
        with patch.dict(os.environ, EVOFUSE_PATH=str(EXAMPLE.parent)):
            mixed = evofuse.compile(MIXED_RACE, weights=weights, grids=GRIDS)
        yield mixed.run(threads=1).outputs["ends"]


def share_ahead(ends: NDArray[np.float64]) -> float:
    """Of all meetings between a car of the one kind and one of the other, those that the car of the pack wins."""
    return float((ends[:, :2, None] > ends[:, None, 2:]).mean())


def main(seeds: int = 10) -> None:
    print("seed  pack ahead  pack (m)  alone (m)")
    won = 0
    for seed, ends in enumerate(races(range(seeds))):
        won += share_ahead(ends) > 0.5
        print(f"{seed:4}  {share_ahead(ends):10.0%}  {ends[:, :2].mean():8.0f}  {ends[:, 2:].mean():9.0f}", flush=True)
    print(f"The cars bred in packs finish ahead on {won} of {seeds} seeds.")


if __name__ == "__main__":
    typer.run(main)
