"""`python -m benchmarks.functions`: one evaluation of users' functions in evofuse, Python and Numba, on one thread."""

import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import evofuse
from benchmarks.user_functions import CASES
from evofuse.tools.minimize.lifting import Lifted
from evofuse.tools.minimize.problem import Problem
from evofuse.tools.minimize.space import Space

POPULATION = 1024
PYTHON_GENOMES = 32
SECONDS = 0.03  # The least that one timing takes.
REPEATS = 5

# Its time includes each generation's statistics, which the others do not compute.
PIPELINE = """\
param generations = 1
{definitions}
pop = ga.init({population}, {genome}) |> ga.evaluate_population(minimize={function})
evolve pop for generations:
    pop = ga.evaluate_population(pop, minimize={function})
"""


def seconds_each(work: Callable[[], object], evaluations: int) -> float:
    """The best of several timings."""
    timings = []
    for _ in range(REPEATS):
        began, calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < SECONDS:
            work()
            calls += 1
        timings.append(elapsed / (calls * evaluations))
    return min(timings)


def in_evofuse(f: Callable[..., Any], genome: Any) -> tuple[float, list[evofuse.Individual]]:
    """Also gives the individuals that it scored."""
    problem = Problem("minimize", Space.of(genome, None, None))
    lifted = Lifted(f, problem.has_bits)
    wrapper, function = problem.as_python_calls(lifted.name)
    definitions = "\n".join(lifted.lines + wrapper)
    text = PIPELINE.format(
        definitions=definitions, population=POPULATION, genome=problem.space.genome, function=function
    )
    program = evofuse.compile(text, params=lifted.params | {"generations": 10**9})
    with program.session(threads=1) as session:
        session.setup()
        steps = max(1, round(SECONDS / 4 / seconds_each(lambda: session.advance(session.generation + 1), 1)))
        seconds = seconds_each(lambda: session.advance(session.generation + steps), steps * POPULATION)
        return seconds, session.population.individuals()


def in_numba(f: Callable[..., Any], genomes: np.ndarray) -> float | None:
    """None unless Numba takes the function as it is written."""
    import numba

    try:
        jitted = numba.njit(f)
        first = numba.njit(lambda answer: answer[0]) if isinstance(f(genomes[0]), tuple) else numba.njit(lambda x: x)

        @numba.njit
        def score(genomes: np.ndarray, scores: np.ndarray) -> None:
            for index in range(len(genomes)):
                scores[index] = first(jitted(genomes[index]))

        score(genomes, scores := np.empty(len(genomes)))
    except Exception:  # Numba refuses in many ways.
        return None
    return seconds_each(lambda: score(genomes, scores), len(genomes))


def compare(name: str) -> tuple[float, float | None] | None:
    """Prints a row, and gives the time of Python and of Numba over evofuse's."""
    f, genome = CASES[name]
    try:
        ours, individuals = in_evofuse(f, genome)
    except evofuse.UserError as error:
        print(f"{name:16} not compiled: {error.message}")
        return None
    few = individuals[:PYTHON_GENOMES]
    if not np.allclose([np.ravel(f(one.genome))[0] for one in few], [one.fitness for one in few], 1e-9, equal_nan=True):
        print(f"{name:16} gives other values than Python")
        return None
    genomes = np.array([one.genome for one in individuals])
    genomes = genomes.astype(np.result_type(genomes, np.int64))  # Plain arrays, which favours the others.
    python = seconds_each(lambda: [f(genome) for genome in genomes[:PYTHON_GENOMES]], PYTHON_GENOMES)
    numba = in_numba(f, genomes)
    against_numba = f"{numba * 1e9:12,.1f} {numba / ours:8.2f}" if numba else ""
    print(f"{name:16} {ours * 1e9:12,.1f} {python * 1e9:12,.0f} {python / ours:9,.1f} {against_numba}", flush=True)
    return python / ours, numba and numba / ours


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    print(f"{'function':16} {'evofuse, ns':>12} {'Python, ns':>12} {'ratio':>9} {'Numba, ns':>12} {'ratio':>8}")
    ratios = [found for name in names if (found := compare(name))]
    if python := [ratio for ratio, _ in ratios]:
        print(f"\n{len(python)} of {len(names)} compile")
        print(f"against Python: median {statistics.median(python):,.1f}, least {min(python):,.1f}")
    if numba := [ratio for _, ratio in ratios if ratio]:
        print(f"against Numba, which takes {len(numba)} of them: geometric mean {statistics.geometric_mean(numba):.2f}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
