"""The example's local search on distances that differ by direction."""

from itertools import permutations

import numpy as np

import evofuse
from evofuse.installation import examples_folder


def test_the_tour_example_finds_the_shortest_round_trip_of_an_atsp_file(tmp_path):
    distance = np.random.default_rng(1).integers(1, 100, (8, 8))
    head = "TYPE: ATSP\nDIMENSION: 8\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION"
    np.savetxt(file := tmp_path / "eight.atsp", distance, "%d", header=head, comments="")
    tours = np.array([(0, *rest) for rest in permutations(range(1, 8))])
    result = evofuse.compile(examples_folder() / "tour.ga", cities=file).run(seed=1, threads=1, time_limit=20)
    assert result.best.fitness == distance[tours, np.roll(tours, -1, axis=1)].sum(axis=1).min()
