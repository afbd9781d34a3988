"""symbolic.ga with Operon: one thread, the same symbols and size, linear scaling, and no tuning of constants."""

from time import perf_counter

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

from benchmarks import regression
from benchmarks.trial import Trial


def fit(table: regression.Floats, population: int, generations: int, seed: int) -> tuple[float, float]:
    inputs, target = np.asfortranarray(table[:, :-1]), table[:, -1]
    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sin,cos,constant,variable",
        population_size=population,
        generations=generations,
        max_evaluations=2**31 - 1,
        max_length=50,
        optimizer_iterations=0,
        epsilon=0,  # By default it stops at an error of 1e-5.
        n_threads=1,
        random_state=seed,
    )
    began = perf_counter()
    model.fit(inputs, target)
    seconds = perf_counter() - began
    return float(model.score(inputs, target)), seconds


def whole_run(name: str, population: int, generations: int) -> Trial:
    table = regression.table(name)
    return regression.median_over_seeds(generations, lambda seed: fit(table, population, generations, seed))
