"""sphere.ga with pymoo, without its search for duplicates. It keeps the best of parents and children."""

from typing import Any

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.pm import PM
from pymoo.optimize import minimize

from benchmarks.peers.sphere import sphere
from benchmarks.trial import Sample, Trial


class Sphere(Problem):
    def _evaluate(self, genomes: np.ndarray, out: dict[str, Any], *_: Any, **__: Any) -> None:
        out["F"] = sphere(genomes)


def whole_run(population: int, genes: int, generations: int) -> Trial:
    def trial() -> Sample:
        crossover, mutation = UniformCrossover(prob=1.0), PM(eta=20, prob=1.0, prob_var=1 / genes)
        algorithm = GA(population, crossover=crossover, mutation=mutation, eliminate_duplicates=False)
        result = minimize(Sphere(n_var=genes, xl=-5.0, xu=5.0), algorithm, ("n_gen", generations + 1), seed=0)
        return Sample(generations + 1, float(result.F[0]))

    return trial
