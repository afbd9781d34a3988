"""The built-in genetic algorithm and evolution strategy."""

import numpy as np
import pytest
from scipy.stats import rankdata

import evofuse
from ptx.compare import assert_same, run_on_gpu
from support import build, thorough

MIXED = """
from algorithms import {algorithm}
param budget = 1000
param generations = 100_000
def worth(r):
    ga.require(r.k <= 6)
    return r.k - sum((r.x - 0.5) ** 2) if r.x[0] > -0.9 else nan
genome = ga.record(k=ga.integer(low=0, high=9), x=ga.real(2, low=-1, high=1, dtype=float32))
pop = {algorithm}(genome, 9, generations, budget, ga.record(k=6, x=[0, 0]), maximize=worth, {settings})
"""
SETTINGS = {"genetic": "patience=5", "evolution_strategy": "window=3"}


@pytest.mark.parametrize("algorithm", SETTINGS)
def test_a_budget_is_spent_exactly_and_a_run_resumes(algorithm, tmp_path):
    (tmp_path / "mixed.ga").write_text(MIXED.format(algorithm=algorithm, settings=SETTINGS[algorithm]))
    experiment = evofuse.compile(tmp_path / "mixed.ga")
    for budget in (1, 13, 5003):
        result = experiment.run(seed=1, threads=1, budget=budget)
        assert (result.evaluations, result.stopped_by) == (budget, "evaluations")
        assert result.best.feasible and result.best.fitness >= 5.5
    assert result.best.fitness == pytest.approx(6, abs=1e-3)
    assert all(np.isfinite(one.fitness) or one.genome["x"][0] <= -0.9 for one in result.population.individuals())
    experiment.run(seed=1, threads=1, budget=5003, generations=40, out=tmp_path / "run")
    assert evofuse.resume(tmp_path / "run", generations=100_000).digest == result.digest


@thorough
@pytest.mark.parametrize("algorithm", SETTINGS)
def test_the_gpu_agrees(algorithm):
    text = MIXED.format(algorithm=algorithm, settings=SETTINGS[algorithm])
    expected = build(text).run(seed=1, threads=1, budget=400)
    assert_same(run_on_gpu(build(text, target="cuda"), seed=1, budget=400), expected)


@thorough
def test_the_genetic_algorithm_does_as_well_as_pymoos():
    experiment = build("""
        from algorithms import genetic
        def rastrigin(x):
            return sum(x**2 - 10 * cos(2 * pi * x) + 10)
        pop = genetic(ga.real(10, low=-5, high=5), minimize=rastrigin, max_evaluations=10_000)
    """)
    results = [experiment.run(seed=seed, threads=1) for seed in range(5)]
    assert np.median([result.best.fitness for result in results]) < 0.0092  # pymoo 0.6.2, GA(pop_size=50), five seeds.
    assert all(len(result.population.distinct()) == 50 for result in results)


@thorough
@pytest.mark.parametrize(
    ("algorithm", "genome"), [("genetic", "ga.permutation(8)"), ("evolution_strategy", "ga.real(8)")]
)
def test_with_no_budget_it_ends_on_flat_and_noisy_functions_too(algorithm, genome):
    experiment = build(f"""
        from algorithms import {algorithm}
        param slope = 1.0
        param noise = 0.0
        pop = {algorithm}({genome}, minimize=lambda x: slope * sum((x - arange(8)) ** 2) + noise * rng.normal())
    """)
    results = [experiment.run(seed=1, threads=1, **params) for params in ({}, {"slope": 0.0}, {"noise": 1.0})]
    assert [result.stopped_by for result in results] == ["converged"] * 3
    assert results[0].best.fitness < 1e-12


def test_the_strategy_takes_the_papers_steps():
    experiment = build("""
        from algorithms import evolution_strategy
        param generations = 1
        def loss(w):
            return sum((w - 1) ** 2)
        pop = evolution_strategy(nn.mlp([3, 2]), 41, generations, minimize=loss, sigma=0.02, weight_decay=0.5)
    """)
    populations = [experiment.run(seed=2, threads=1, generations=count).population for count in range(1, 6)]
    centre, momentum, power = populations[0].table()[-1].astype(float), 0, 0
    for step, population in enumerate(populations, 1):
        np.testing.assert_allclose(population.table()[-1], centre, atol=1e-5)
        noise = (population.table() - centre) / 0.02
        np.testing.assert_allclose(noise[:-1:2], -noise[1::2], atol=1e-3)
        assert noise.std() == pytest.approx(1, abs=0.25)
        gradient = ((rankdata(population.fitness) - 1) / 40 - 0.5) @ noise
        momentum, power = 0.9 * momentum + 0.1 * gradient, 0.999 * power + 0.001 * gradient**2
        centre = centre - 0.01 * (momentum / (1 - 0.9**step) / np.sqrt(power / (1 - 0.999**step)) + 0.5 * centre)
