"""However a kernel is laid over threads and memory, it gives the CPU's bits."""

import functools
import math

import pytest

from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from evofuse.targets.cuda import launches, mapping, merging, thread_memory, warps
from ptx.compare import assert_same, run_on_gpu
from support import build, thorough

# Sorting and scans of several blocks, a guarded kernel, a genome that is read again and again, and arrays that all
# threads of a warp change.
MIXED = """
brain = nn.mlp([3, 20, 2], activation="tanh")

def score(genome):
    seen = [0.0 for _ in range(50)]
    x = 0.1
    for step in range(8):
        x = nn.forward(genome, [x, step / 8, 1.0])[0]
        seen[rng.integer(50)] += x
        seen[:] = seen[::-1] * 0.5 + seen
    return sum(seen) + max(seen)

pop = ga.init(333, brain) |> ga.evaluate_population(maximize=score)

evolve pop for 3:
    children = ga.uniform_crossover(ga.roulette_select(pop, window=True), ga.rank_select(pop))
    if generation % 2 == 0:
        children = ga.gaussian_mutate(children, rate=0.1, std=0.2)
    pop = ga.concat(pop, ga.evaluate_population(children, maximize=score)) |> ga.best_select(count=333)
"""

THREADS = [(mapping, "BUSY_WARPS", 1), (mapping, "LANES", mapping.Lanes(32, 1024, 0, 0, 0, 0))]
CRAMPED = [
    (warps, "SHARED_BYTES", 0),
    (warps, "LONE_SHARED_BYTES", 0),
    (thread_memory, "STACK_BYTES", 0),
    (launches, "SCRATCH_BYTES", 100_000),
]
LAYOUTS = {
    "warps": ([], 32, 32),
    "warps in large blocks": ([(mapping, "LARGE_GRID", 128)], 32, 128),
    "warps that take many items, in scratch": (CRAMPED, 32, 32),
    "threads": (THREADS, 1, 32),
    "threads that take many items, in scratch": (THREADS + CRAMPED, 1, 32),
    "threads in large blocks": ([*THREADS, (mapping, "LARGE_GRID", 128)], 1, 128),
}


@functools.cache
def expected():
    return build(MIXED).run(seed=3, threads=1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(layout, monkeypatch):
    changes, width, block = LAYOUTS[layout]
    for change in [*changes, (merging.Merged, "time", math.inf)]:
        monkeypatch.setattr(*change)
    experiment = build(MIXED, target="cuda")
    scoring = [launch for launch in experiment.manifest.launches["setup"] if launch.items == 333][1]
    assert (scoring.width, scoring.grid[1]) == (width, block)
    assert (scoring.grid[0] * block < 333 * width) == ("many items" in layout)
    assert_same(run_on_gpu(experiment, seed=3), expected())


@thorough
def test_every_kernel_merged(monkeypatch):
    monkeypatch.setattr(merging, "LAUNCH", 1e12)
    experiment = build(MIXED, target="cuda")
    kernels = [launch for phase in experiment.manifest.launches.values() for launch in phase]
    assert all(launch.merged for launch in kernels) and any(launch.guard for launch in kernels)
    assert_same(run_on_gpu(experiment, seed=3), expected())


NUMBERS = """
param x = 0.0
param y = 0.0
param i = 1
param j = 1

def reals(a, b):
    return (
        a if a < 0 else 0, a if a > 0 else 0, min(a, b), max(a, b), min([a, b, a, b, a]), max([a, b, a, b, a]),
        a * b + a, a / b, 1 / a, sqrt(a), -a, abs(a), floor(a), ceil(a), a % b, a ** b,
        exp(a), log(a), sin(a), tanh(a), atan2(a, b), a == b, a != b, a <= b,
    )

output doubles = reals(x, y)
output singles = reals(float32(x), float32(y))
output wholes = (i // j, i % j, int64(i) * j, i - j, abs(i), min(i, j), i / j, i // 7, i % 7)
"""


def test_edge_cases_of_arithmetic():
    cpu, gpu = build(NUMBERS), build(NUMBERS, target="cuda")
    reals = [0.0, -0.0, 1.5, -2.5, 1e-40, 5e-324, 1e30, -1e300, 1 + 2**-30]
    wholes = [1, -1, 7, -9, 2**31, -(2**33) - 5, 2**62, 3, -(2**40)]
    for x, i in zip(reals, wholes, strict=True):
        for y, j in zip(reals, wholes, strict=True):
            params = {"x": x, "y": y, "i": i, "j": j}
            assert_same(run_on_gpu(gpu, params=params), cpu.run(threads=1, params=params))


def test_stages():
    source = Source("test.ga", "pop = ga.init(600, ga.real(50, low=0, high=1)) |> ga.evaluate_population(minimize=sum)")
    stages = {step.stage: step.text for step in pipeline.snapshots(source, {}, Options(target="cuda"))}
    assert all(name in stages["gpu"] for name in ("gpu.module", "gpu.func", "gpu.thread_id"))
    assert "ptx_kernel" in stages["llvm"]
    assert ".entry evofuse_setup" in stages["ptx"]
