"""Kernels with fewer individuals for each thread than a vector has lanes."""

from pathlib import Path

import numpy as np

from evofuse.analysis.costs import VectorizationPlan
from support import build

RACING = Path(__file__).parent.parent / "examples" / "racing.ga"
SMOOTHING = """
    def smooth(x):
        v = x.copy()
        for _ in range(2000):
            w = array([v[j - 1] if j > 0 else v[j + 10] for j in range(11)])
            v[:] = (v + w * 3) ^ 5
            v[:] = v & 1023
            if v[0] == 7:
                break
        return sum(v * arange(11))

    pop = ga.init(3, ga.integer(11, 0, 99)) |> ga.evaluate_population(minimize=smooth)
    output genomes = ga.genomes(pop)
    output values = ga.fitness(pop)
"""


def test_many_threads_take_four_cars_each_and_give_the_same_bits():
    experiment = build(RACING.read_text(), file=RACING, population=22, generations=2, steps=300)
    assert "4 at a time on 6 threads or more" in [launch.reason for launch in experiment.manifest.launches["step"]]
    assert experiment.run(seed=1, threads=6).digest == experiment.run(seed=1, threads=1).digest


def test_a_nested_loop_may_read_its_neighbours_under_a_condition(monkeypatch):
    monkeypatch.setattr(VectorizationPlan, "in_lanes", lambda *_: 1)

    def smooth(v):
        for _ in range(2000):
            v = ((v + np.roll(v, 1) * 3) ^ 5) & 1023
            if v[0] == 7:
                break
        return v @ np.arange(11)

    experiment = build(SMOOTHING)
    outputs = experiment.run(seed=0).outputs
    assert "individuals in lanes" in [launch.strategy for launch in experiment.manifest.launches["setup"]]
    assert list(outputs["values"]) == [smooth(genome) for genome in outputs["genomes"]]
