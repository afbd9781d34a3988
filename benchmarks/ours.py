"""evofuse's side of each workload. Its time is the run's own, from the first population to the result."""

from statistics import mean, median
from typing import Any

import numpy as np
from numpy.typing import NDArray

import evofuse
from benchmarks import others, regression
from benchmarks.inputs import EXAMPLES, PIPELINES
from benchmarks.peers.dtlz_front import over_seeds
from benchmarks.peers.sphere import sphere
from benchmarks.trial import Sample, Trial


def whole_run(example: str, seeds: int = 1, has_best: bool = True, **params: Any) -> Trial:
    return _runs(evofuse.compile(EXAMPLES / f"{example}.ga", **params), seeds, has_best)


def other(name: str) -> Trial:
    population, generations, _ = others.PROBLEMS[name]
    file = PIPELINES / "others" / f"{name}.ga"
    return _runs(evofuse.compile(file, table=others.table(name), population=population, generations=generations))


def _runs(program: Any, seeds: int = 1, has_best: bool = True) -> Trial:
    def trial() -> Sample:
        results = [program.run(seed=seed) for seed in range(seeds)]
        best = mean(float(result.best.fitness) for result in results) if has_best else None
        return Sample(sum(result.generations + 1 for result in results), best, sum(r.seconds for r in results))

    return trial


def cma_es(genes: int, evaluations: int, seeds: int) -> Trial:
    """On one thread, as the peer is. The time includes the function's, which the peer's does not."""
    program = evofuse.compile(PIPELINES / "cma_es.ga", genes=genes, evaluations=evaluations)

    def trial() -> Sample:
        results = [program.run(seed=seed, threads=1) for seed in range(seeds)]
        best = median(float(result.best.fitness) for result in results)
        return Sample(sum(result.evaluations for result in results), best, sum(r.seconds for r in results))

    return trial


def nsga3(problem: str, generations: int, **sizes: Any) -> Trial:
    program = evofuse.compile(PIPELINES / "dtlz.ga", problem=problem, generations=generations, **sizes)

    def search(seed: int) -> tuple[NDArray[np.float64], float]:
        result = program.run(seed=seed, threads=1)
        return np.array([one.fitness for one in result.front or ()]), result.seconds

    return over_seeds(problem, generations, search)


def symbolic(name: str, file: str, population: int, generations: int) -> Trial:
    table = regression.table(name)
    header = ",".join([*(f"x{column}" for column in range(table.shape[1] - 1)), "y"])
    np.savetxt(file, table, delimiter=",", header=header, comments="")
    program = evofuse.compile(EXAMPLES / "symbolic.ga", table=file, population=population, generations=generations)

    def fit(seed: int) -> tuple[float, float]:
        result = program.run(seed=seed, threads=1)
        return float(result.outputs["r2"]), result.seconds

    return regression.median_over_seeds(generations, fit)


def lasting_cars(circuit: str, genomes: str, cars: int) -> Trial:
    """Those that drive longest, on one thread. With a crash among four, the row would time three."""
    drivers = np.load(genomes)
    params = {"circuit": circuit, "genomes": genomes, "population": len(drivers), "generations": 0}
    steps = evofuse.compile(PIPELINES / "race.ga", count_steps=True, **params).run(seed=0).population.fitness
    np.save(chosen := f"{genomes}.{cars}.npy", drivers[np.sort(np.argsort(-steps, kind="stable")[:cars])])
    return racing_evaluation(circuit, chosen, threads=1)


def racing_evaluation(circuit: str, genomes: str, rounds: int = 3, steps: int = 4000, **running: Any) -> Trial:
    cars = len(np.load(genomes))
    params = {"circuit": circuit, "genomes": genomes, "population": cars, "generations": rounds - 1, "steps": steps}
    # Rounding differs from the peers', and a car may crash elsewhere for it, so each side counts its own steps.
    counted = evofuse.compile(PIPELINES / "race.ga", count_steps=True, **params).run(seed=0)
    made = float(counted.history["mean"][-1]) * cars * rounds
    program = evofuse.compile(PIPELINES / "race.ga", **params)

    def trial() -> Sample:
        result = program.run(seed=0, **running)
        return Sample(made, float(result.history["mean"][-1]), result.seconds)

    return trial


def cartpole_evaluation(genomes: str, rounds: int) -> Trial:
    count = len(np.load(genomes))
    program = evofuse.compile(PIPELINES / "balance.ga", genomes=genomes, population=count, generations=rounds - 1)

    def trial() -> Sample:
        result = program.run(seed=0)
        steps = float(np.mean(result.history["mean"]))  # a fitness is the mean length of five episodes
        return Sample(steps * 5 * count * rounds, steps, result.seconds)

    return trial


def python_sphere(**sizes: int) -> Trial:
    """Timed from outside, as the peers are, so opening the run counts too."""
    program = evofuse.compile(PIPELINES / "sphere.ga", params=sizes | {"sphere": sphere})

    def trial() -> Sample:
        result = program.run(seed=0)
        return Sample(result.generations + 1, result.best.fitness)

    return trial
