"""Rollouts on groups of threads: the width that is chosen, and the CPU's bits at each width, refilled or not."""

import functools
import re
from pathlib import Path

import pytest

from evofuse.targets.cuda import group_costs, rollouts, threads
from evofuse.targets.cuda.group_costs import WIDTHS
from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, gpu_for, run_on_gpu
from support import build, thorough

EXAMPLES = Path(__file__).parents[1] / "examples"

WALK = """
param limit = 1000
net = nn.mlp([2, 11, 2], activation="tanh")
def walk(genome):
    x, y = rng.uniform(-1, 1, size=2)
    for step in range(300):
        dx, dy = nn.forward(genome, [x, y])
        x, y = x + 0.2 * dx, y + 0.2 * dy
        assert step < limit
        if abs(x) + abs(y) > 2 or step > 20:
            return step + x
    return 0
pop = ga.init(75, net) |> ga.evaluate_population(maximize=walk)
evolve pop for 2:
    pop = pop |> ga.gaussian_mutate(rate=0.5, std=0.3) |> ga.evaluate_population(maximize=walk)
"""


def example(name, target, **params):
    file = EXAMPLES / f"{name}.ga"
    return build(file.read_text(), file=file, target=target, **params)


def strategies(experiment):
    return {launch.strategy for launches in experiment.manifest.launches.values() for launch in launches}


def on_small_gpu(monkeypatch, width):
    """It runs a block or two at a time, so a small population needs refills."""
    monkeypatch.setattr(rollouts, "WIDTHS", (width,))
    monkeypatch.setattr(group_costs, "MULTIPROCESSORS", 1)
    monkeypatch.setattr(group_costs, "THREAD_LIMIT", 64 if width == 1 else 128)
    return f"a {'thread' if width == 1 else f'group of {width} threads'} for each item" + ", refilled" * (width < 32)


@functools.cache
def walk_on_cpu():
    return build(WALK).run(seed=2, threads=1)


@pytest.mark.parametrize("width", [pytest.param(width, marks=() if width == 8 else thorough) for width in WIDTHS])
def test_each_width_gives_the_cpus_bits_also_after_a_fault(monkeypatch, width):
    strategy = on_small_gpu(monkeypatch, width)
    experiment = build(WALK, target="cuda")
    assert strategy in strategies(experiment)
    if 1 < width < 32:  # Only the 57 weights are in shared memory, and each group's start in other banks.
        code = experiment.artifact.code.decode()
        (kernel,) = (text for text in re.findall(r"\.entry evofuse_step.*?^\}", code, re.S | re.M) if "atom." in text)
        (size,) = re.findall(r"\.shared .*\[(\d+)\];", kernel)
        floats = int(size) // 4 // (64 // width)
        assert 57 <= floats < 57 + 2 * width
        assert floats // width % 2
    with gpu_for(experiment):
        with pytest.raises(UserError, match="assert"):
            experiment.run(seed=2, limit=5)
        assert_same(experiment.run(seed=2), walk_on_cpu())


@pytest.mark.parametrize(
    ("name", "width"),
    [
        pytest.param("racing", 8, marks=thorough),
        *(
            pytest.param(name, width, marks=thorough)
            for name in ("racing", "cartpole", "double_pole", "racing_neat")
            for width in (1, 4, 16)
        ),
    ],
)
def test_example_gives_the_cpus_bits(monkeypatch, name, width):
    # Racing's genomes for 16 groups of 4 need a little more than the usual share of a block's memory.
    monkeypatch.setattr(rollouts, "ROLLOUT_SHARED_BYTES", threads.BLOCK_SHARED_BYTES)
    strategy, small = on_small_gpu(monkeypatch, width), {"population": 70, "generations": 1, "steps": 30}
    experiment = example(name, "cuda", **small)
    shares_episodes = name == "cartpole" and width > 1
    assert (strategy.removesuffix(", refilled") if shares_episodes else strategy) in strategies(experiment)
    assert_same(run_on_gpu(experiment, seed=5), example(name, "cpu", **small).run(seed=5, threads=1))


@thorough
def test_genomes_too_large_for_shared_memory_give_the_cpus_bits_without_refills(monkeypatch):
    refilled, small = on_small_gpu(monkeypatch, 4), {"population": 70, "generations": 1, "steps": 30}
    experiment = example("racing", "cuda", **small)
    assert "a group of 4 threads for each item" in strategies(experiment)
    assert refilled not in strategies(experiment)
    assert_same(run_on_gpu(experiment, seed=5), example("racing", "cpu", **small).run(seed=5, threads=1))


@thorough
def test_few_cars_take_a_warp_each():
    launches = example("racing", "cuda", population=64).manifest.launches["step"]
    assert ("a group of 32 threads for each item", (64, 32)) in {(launch.strategy, launch.grid) for launch in launches}
