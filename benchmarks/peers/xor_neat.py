"""xor.ga with neat-python."""

import random
from pathlib import Path
from statistics import mean
from typing import Any

import neat

from benchmarks.trial import Sample, Trial

CASES = [((0, 0), 0), ((0, 1), 1), ((1, 0), 1), ((1, 1), 0)]


def errors(genome: Any, config: Any) -> list[float]:
    network = neat.nn.FeedForwardNetwork.create(genome, config)
    return [abs(network.activate(inputs)[0] - answer) for inputs, answer in CASES]


def score_all(genomes: list[tuple[int, Any]], config: Any) -> None:
    for _, genome in genomes:
        genome.fitness = (4 - sum(errors(genome, config))) ** 2


def evolve(seed: int, population: int, generations: int) -> Sample:
    parts = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    config = neat.Config(*parts, str(Path(__file__).with_suffix(".cfg")))
    config.pop_size = population
    random.seed(seed)
    pop = neat.Population(config)
    best = pop.run(score_all, 1)
    while pop.generation < generations and max(errors(best, config)) >= 0.5:
        best = pop.run(score_all, 1)
    # Each pass ends by breeding the next population, so the last one is scored too and counted.
    score_all(list(pop.population.items()), config)
    return Sample(pop.generation + 1, best.fitness)


def whole_run(population: int, generations: int, seeds: int) -> Trial:
    def trial() -> Sample:
        runs = [evolve(seed, population, generations) for seed in range(seeds)]
        return Sample(sum(run.work for run in runs), mean(run.reached or 0 for run in runs))

    return trial
