"""NEAT on XOR with TensorNEAT, whose networks have room for 10 nodes and 20 connections."""

import jax
from tensorneat import algorithm, genome, problem
from tensorneat.common import ACT
from tensorneat.pipeline import Pipeline

from benchmarks.trial import Sample, Trial


def loop(population: int, generations: int) -> Trial:
    shape = genome.DefaultGenome(num_inputs=2, num_outputs=1, max_nodes=10, max_conns=20, output_transform=ACT.sigmoid)
    neat = algorithm.NEAT(pop_size=population, species_size=20, survival_threshold=0.2, genome=shape)
    pipeline = Pipeline(neat, problem.XOR(), seed=1)
    first = pipeline.setup()
    step = jax.jit(pipeline.step).lower(first).compile()

    def trial() -> Sample:
        state = first
        for _ in range(generations):
            state = step(state)[0]
        jax.block_until_ready(state)
        return Sample(generations)

    return trial
