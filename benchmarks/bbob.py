"""The quality of search on BBOB: `python -m benchmarks.bbob [--algorithm NAME ...] [--peer NAME ...]`.

For each of the 24 functions, 51 targets lie from 1e2 down to 1e-8 above the optimum. The figure is the share of them
that the best value reaches within the budget.
"""

import argparse
import functools
import time
from collections.abc import Callable

import ioh
import numpy as np

import evofuse

SIZES = ("10x2000", "10x20000", "40x20000")
TARGETS = np.logspace(2, -8, 51)

_PIPELINE = """
from algorithms import {algorithm}
param f = python(batch=True)
param budget = 1
pop = {algorithm}(ga.real({genes}, low=-5, high=5), minimize=f, max_evaluations=budget)
"""


class Function:
    """One problem, which takes a batch, and keeps the time that it takes and its best value within the budget."""

    def __init__(self, number: int, instance: int, genes: int, budget: int) -> None:
        self.problem = ioh.get_problem(number, instance, genes)
        self.genes, self.budget = genes, budget
        self.evaluations, self.best, self.seconds = 0, np.inf, 0.0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        start = time.process_time()
        values = self.problem(points.tolist())
        self.best = min([self.best, *values[: max(0, self.budget - self.evaluations)]])
        self.evaluations += len(values)
        self.seconds += time.process_time() - start
        return np.array(values)

    def one(self, point: np.ndarray) -> float:
        return float(self(np.asarray(point)[None])[0])

    @property
    def share(self) -> float:
        return float(np.mean(self.best - self.problem.optimum.y <= TARGETS))


Search = Callable[[Function, int], object]


def ours(algorithm: str, genes: int) -> Search:
    program = _compiled(algorithm, genes)
    return lambda f, seed: program.run(seed=seed, threads=1, f=f, budget=f.budget)


@functools.cache
def _compiled(algorithm: str, genes: int) -> evofuse.Program:
    return evofuse.compile(_PIPELINE.format(algorithm=algorithm, genes=genes))


def pycma(f: Function, seed: int) -> None:
    """With restarts that double the population."""
    import cma

    rng = np.random.default_rng(seed)
    options = {"bounds": [-5, 5], "maxfevals": f.budget, "seed": seed, "verbose": -9}
    cma.fmin2(None, lambda: rng.uniform(-4, 4, f.genes), 2, options, parallel_objective=_listed(f), restarts=9)


def _listed(f: Function) -> Callable[[list[np.ndarray]], list[float]]:
    return lambda points: f(np.array(points)).tolist()


def modcma(f: Function, seed: int) -> None:
    """Active, with BIPOP restarts."""
    from modcma import c_maes

    c_maes.utils.set_seed(seed)
    modules = c_maes.parameters.Modules()
    modules.active = True
    modules.restart_strategy = c_maes.options.RestartStrategy.BIPOP
    modules.bound_correction = c_maes.options.CorrectionMethod.SATURATE
    settings = c_maes.parameters.Settings(f.genes, modules, budget=f.budget, sigma0=2.0)
    c_maes.ModularCMAES(c_maes.Parameters(settings)).run(f.one)


PEERS = {"pycma": pycma, "modcma": modcma}


def measure(search: Search, genes: int, budget: int, instances: list[int]) -> tuple[np.ndarray, float]:
    """Each function's share of targets, and the seconds for an evaluation outside the function."""
    search(Function(1, 1, genes, 100), 1)  # Imports and loading are not timed.
    shares, seconds, evaluations = np.zeros(24), 0.0, 0
    for number in range(1, 25):
        for instance in instances:
            f, start = Function(number, instance, genes, budget), time.process_time()
            search(f, 100 * instance + number)
            seconds += time.process_time() - start - f.seconds
            evaluations += f.evaluations
            shares[number - 1] += f.share / len(instances)
    return shares, seconds / evaluations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", nargs="+", default=[], help="of `algorithms`; by default, portfolio")
    parser.add_argument("--peer", nargs="+", default=[], choices=PEERS)
    parser.add_argument("--instances", nargs="+", type=int, default=[4, 5, 6], help="1 to 3 were used for tuning")
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="GENESxBUDGET")
    parser.add_argument("--functions", action="store_true", help="also print each function's share")
    args = parser.parse_args()
    for name in args.algorithm + args.peer or ["portfolio"]:
        for size in args.sizes:
            genes, budget = map(int, size.split("x"))
            shares, seconds = measure(PEERS.get(name) or ours(name, genes), genes, budget, args.instances)
            figures = f"{shares.mean():.1%} of targets, {seconds * 1e6:.1f} µs an evaluation"
            print(f"{name}, {genes} genes, {budget:,} evaluations: {figures}", flush=True)
            if args.functions:
                print("   ", *(f"f{number}={share:.0%}" for number, share in enumerate(shares, 1)))


if __name__ == "__main__":
    main()
