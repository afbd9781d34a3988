"""Generated functions with branches, loops and array writes give what Python gives, however they are vectorised."""

import numpy as np
import pytest

from evofuse.analysis.costs import VectorizationPlan
from evofuse.targets.cpu.nested_lanes import CpuEmitter
from evofuse.targets.cpu.target import Cpu
from reference.functions import as_python, generate
from support import build

# The number of genes and of individuals that bring out each way of using the lanes.
SIZES = {"individuals": (7, 403), "long": (7, 203), "genes": (75, 3)}


def compare(seeds, style, cpu, sizes=None):
    """Gives the strategies of the kernels."""
    length, count = sizes or SIZES[style]
    functions = f"weights = arange({length}) + 1\n" + "".join(generate(seed, length, style) for seed in seeds)
    lines = [
        f"pop = ga.init({count}, ga.integer({length}, -9, 9))",
        "output genomes = ga.genomes(pop)",
        *(f"output f{seed} = ga.fitness(ga.evaluate_population(pop, minimize=f{seed}))" for seed in seeds),
    ]
    experiment = build(functions + "\n".join(lines), cpu=cpu)
    outputs, python = experiment.run(seed=seeds[0], threads=2).outputs, as_python(functions)
    for seed in seeds:
        expected = [python[f"f{seed}"](genome.copy()) for genome in outputs["genomes"]]
        np.testing.assert_array_equal(outputs[f"f{seed}"], expected, generate(seed, length, style))
    return [launch.strategy for launch in experiment.manifest.launches["setup"]]


@pytest.mark.parametrize(
    ("style", "cpu", "seeds", "strategy"),
    [
        ("individuals", None, range(5), "individuals in lanes"),
        ("individuals", "x86-64-v3", range(10, 13), "individuals in lanes"),
        ("long", None, range(20, 23), "individuals in lanes, refilled"),
        ("long", "x86-64-v3", range(30, 32), "individuals in lanes, refilled"),
    ],
)
def test_individuals_in_lanes(style, cpu, seeds, strategy, monkeypatch):
    # These functions gather and divide so much that lanes would seldom pay.
    monkeypatch.setattr(VectorizationPlan, "in_lanes", lambda *_: 1)
    assert compare(seeds, style, cpu).count(strategy) >= len(seeds) / 2


@pytest.mark.parametrize(
    ("style", "cpu", "seeds"),
    [("genes", None, range(40, 46)), ("genes", "x86-64-v3", range(50, 54)), ("individuals", None, range(60, 64))],
)
def test_genes_in_lanes(style, cpu, seeds):
    assert compare(seeds, style, cpu).count("genes in lanes") >= len(seeds)


@pytest.mark.parametrize(("cpu", "count", "seeds"), [(None, 3, range(70, 72)), ("x86-64-v3", 2, range(80, 81))])
def test_inner_loops_in_the_lanes_that_individuals_leave(cpu, count, seeds, monkeypatch):
    widened, widen = [], CpuEmitter._widen
    monkeypatch.setattr(CpuEmitter, "_widen", lambda *arguments: widened.append(widen(*arguments)))
    monkeypatch.setattr(VectorizationPlan, "in_lanes", lambda *_: 1)
    monkeypatch.setattr(Cpu, "is_large", lambda *_: True)
    compare(seeds, "individuals", cpu, sizes=(7, count))
    assert len(widened) >= len(seeds)


def test_lanes_that_share_an_individual_scatter_under_a_mask(monkeypatch):
    monkeypatch.setattr(VectorizationPlan, "in_lanes", lambda *_: 1)
    monkeypatch.setattr(Cpu, "is_large", lambda *_: True)
    source = """
        def f(x):
            a = zeros(22, dtype=int)
            a[::2] = x + 1
            return sum(a * arange(1, 23))
        pop = ga.init(2, ga.integer(11, 0, 9))
        output genomes = ga.genomes(pop)
        output values = ga.fitness(ga.evaluate_population(pop, minimize=f))
    """
    outputs = build(source, cpu="x86-64-v3").run(seed=0).outputs
    np.testing.assert_array_equal(outputs["values"], (outputs["genomes"] + 1) @ np.arange(1, 23, 2))
