"""How islands scale on Ray, what a migration costs, and how well a sweep fills the cores.

Run it on a quiet machine with at least two cores: `python -m benchmarks.scaling`.
"""

import statistics
import tempfile
import time
from pathlib import Path

import evofuse
from evofuse.tools import sweeps
from evofuse_runtime.cluster.connection import Cluster
from evofuse_runtime.devices.processor import core_count

EXAMPLE = Path(__file__).parents[1] / "examples" / "islands.ga"
REPEATS, MIGRATIONS, SWEPT = 3, 4, 100
MIGRATING_ISLANDS, ROUNDS = (2, 16, 100), 20


def run_seconds(program: evofuse.Program, workers: Cluster | None = None, **params: int) -> float:
    return statistics.median(program.run(threads=1, workers=workers, params=params).seconds for _ in range(REPEATS))


def with_a_second_between_migrations() -> evofuse.Program:
    """Two islands, which together keep one core busy for that long."""
    program = evofuse.compile(EXAMPLE, islands=2, size=256, dims=200)
    every = max(1, round(200 / run_seconds(program, generations=200)))
    return program.with_params({"every": every, "generations": MIGRATIONS * every})


def migration_seconds(program: evofuse.Program, cluster: Cluster | None) -> float:
    """The same generations, with a migration in each and with none."""
    often, never = (run_seconds(program, cluster, generations=ROUNDS, every=every) for every in (1, ROUNDS + 1))
    return (often - never) / ROUNDS


def islands() -> None:
    program = with_a_second_between_migrations()
    small = {count: evofuse.compile(EXAMPLE, islands=count) for count in MIGRATING_ISLANDS}
    with Cluster(cores=1) as cluster:
        one = run_seconds(program, cluster)
    with Cluster(cores=2) as cluster:
        two = run_seconds(program, cluster)
        print(
            f"{MIGRATIONS} migrations, a second apart: one worker {one:.2f} s, two {two:.2f} s, {one / two:.2f} times"
        )
        for count, each in small.items():
            here, there = (1000 * migration_seconds(each, workers) for workers in (None, cluster))
            print(f"a migration between {count} islands of 64 x 30 genes: {here:.3f} ms here, {there:.1f} ms on Ray")


def sweep() -> None:
    program, cores = evofuse.compile(EXAMPLE, islands=1, generations=1000), core_count()
    total = sum(program.run(seed, threads=1).seconds for seed in range(SWEPT))

    def timed() -> float:
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            sweeps.sweep(program, folder, seeds=SWEPT)
            return time.perf_counter() - began

    taken = statistics.median(timed() for _ in range(REPEATS))
    print(
        f"a sweep of {SWEPT} runs of {1000 * total / SWEPT:.1f} ms on {cores} cores: {taken:.2f} s, "
        f"{taken * cores / total:.2f} times their sum over the cores"
    )


if __name__ == "__main__":
    sweep()
    islands()
