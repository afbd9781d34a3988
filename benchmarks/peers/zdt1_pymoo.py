"""zdt1.ga with pymoo, without the search for duplicates that the pipeline does not make either."""

from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.pm import PM
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from benchmarks.peers.zdt1_front import igd
from benchmarks.trial import Sample, Trial


def whole_run(population: int, generations: int) -> Trial:
    def trial() -> Sample:
        crossover, mutation = SBX(eta=20, prob=0.9), PM(eta=20, prob=1.0, prob_var=1 / 30)
        nsga2 = NSGA2(population, crossover=crossover, mutation=mutation, eliminate_duplicates=False)
        # pymoo counts the first population as a generation.
        result = minimize(get_problem("zdt1"), nsga2, ("n_gen", generations + 1), seed=0)
        return Sample(generations + 1, igd(result.F))

    return trial
