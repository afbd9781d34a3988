"""zdt1.ga with pygmo, whose problem and algorithm are both C++."""

import pygmo

from benchmarks.peers.zdt1_front import igd
from benchmarks.trial import Sample, Trial


def whole_run(population: int, generations: int) -> Trial:
    def trial() -> Sample:
        nsga2 = pygmo.algorithm(pygmo.nsga2(gen=generations, cr=0.9, eta_c=20, m=1 / 30, eta_m=20, seed=0))
        last = nsga2.evolve(pygmo.population(pygmo.zdt(1, 30), population, seed=0))
        return Sample(generations + 1, igd(last.get_f()))

    return trial
