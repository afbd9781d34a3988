"""What each operator costs for a gene, and how that grows: `python -m benchmarks.growth [--cpu NAME]`.

Each row is a whole generation around one operator, with a trivial fitness function, on one thread.
"""

import argparse
import statistics

import evofuse

PIPELINE = """
param generations = 1
def score(x):
    return {score}
pop = ga.init({count}, {genome}) |> ga.evaluate_population(maximize=score)
evolve pop for generations:
    children = {children} |> ga.evaluate_population(maximize=score)
    pop = {survivors}
"""
PARENTS = "ga.tournament_select(pop), ga.tournament_select(pop)"
USUAL = {
    "genome": "ga.real(GENES, low=0, high=1, dtype=float32)",
    "score": "x[0] + x[1]",
    "children": f"ga.uniform_crossover({PARENTS}) |> ga.gaussian_mutate(rate=0.1, std=0.1)",
    "survivors": "ga.generational_replacement(pop, children, elitism=2)",
}
DEFAULTS = {"children": f"ga.crossover({PARENTS}) |> ga.mutate()"}
ROWS = {
    "uniform, Gaussian, float32": {},
    "uniform, Gaussian, float64": {"genome": "ga.real(GENES, low=0, high=1)"},
    "SBX, polynomial, float64": DEFAULTS | {"genome": "ga.real(GENES, low=0, high=1)"},
    "integer defaults": DEFAULTS | {"genome": "ga.integer(GENES, low=0, high=99)"},
    "binary defaults": DEFAULTS | {"genome": "ga.binary(GENES)"},
    "permutation defaults": DEFAULTS | {"genome": "ga.permutation(GENES)"},
    "roulette, best_select": {
        "children": "ga.roulette_select(pop) |> ga.creep_mutate(rate=0.1, step=0.1)",
        "survivors": "ga.best_select(ga.concat(pop, children), count=len(pop))",
    },
    "NSGA-II": {"score": "x[0], x[1] - x[0]", "survivors": "ga.nsga2_select(ga.concat(pop, children), count=len(pop))"},
}
SIZES = [(16, 8), (1000, 100), (10_000, 100), (1000, 1000)]
GENES_TIMED = 20_000  # For each individual, so that populations of any size converge, and then sort, alike.


def nanoseconds_a_gene(row: dict[str, str], count: int, genes: int, cpu: str | None) -> float:
    source = PIPELINE.format(count=count, **USUAL | row).replace("GENES", str(genes))
    generations = min(GENES_TIMED // genes, 4000)
    program = evofuse.compile(source, cpu=cpu, generations=generations)
    return statistics.median(program.run(threads=1).seconds for _ in range(3)) / (generations + 1) / count / genes * 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", help="a level of instructions, such as x86-64-v3")
    cpu = parser.parse_args().cpu
    print(f"{'ns a gene':28}", *(f"{f'{count} x {genes}':>12}" for count, genes in SIZES))
    for name, row in ROWS.items():
        print(f"{name:28}", *(f"{nanoseconds_a_gene(row, *size, cpu):12.2f}" for size in SIZES), flush=True)


if __name__ == "__main__":
    main()
