"""sphere.ga with PyGAD. It adds uniform noise to one gene of each child, which is its cheapest mutation."""

import numpy as np
import pygad

from benchmarks.peers.sphere import sphere
from benchmarks.trial import Sample, Trial


def whole_run(population: int, genes: int, generations: int) -> Trial:
    def trial() -> Sample:
        search = pygad.GA(
            num_generations=generations,
            num_parents_mating=population,
            initial_population=np.random.default_rng(0).uniform(-5, 5, (population, genes)),
            fitness_func=lambda _, genomes, __: -sphere(genomes),
            fitness_batch_size=population,
            parent_selection_type="tournament",
            K_tournament=2,
            crossover_type="uniform",
            mutation_num_genes=1,
            keep_elitism=2,
            random_seed=0,
            suppress_warnings=True,
        )
        search.run()
        return Sample(generations + 1, -float(max(search.last_generation_fitness)))

    return trial
