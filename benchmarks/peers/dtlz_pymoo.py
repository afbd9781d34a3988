"""dtlz.ga with pymoo's NSGA-III, as it comes."""

import numpy as np
from numpy.typing import NDArray
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.util.ref_dirs import get_reference_directions

from benchmarks.peers.dtlz_front import over_seeds
from benchmarks.trial import Trial


def whole_run(problem: str, genes: int, population: int, generations: int) -> Trial:
    directions = get_reference_directions("das-dennis", 5, n_partitions=6)

    def search(seed: int) -> tuple[NDArray[np.float64], float]:
        # pymoo counts the first population as a generation.
        function, end = get_problem(problem, n_var=genes, n_obj=5), ("n_gen", generations + 1)
        result = minimize(function, NSGA3(directions, population), end, seed=seed)
        return result.pop.get("F"), result.exec_time

    return over_seeds(problem, generations, search)
