"""Whole files: the loop and what it carries, params, data, imports and random draws."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from evofuse_runtime.errors import UserError
from support import build, run

CARRYING = """
param stop_at = 99
shift, counts, order, seen = 0, zeros(3, dtype=int), (1, 2.0), [0.0]

def shifted(x):
    return x[0] * 0 + shift + counts[1]

def scored(population):
    return ga.evaluate_population(population, minimize=shifted)

pop = ga.init(5, ga.real(2, 0, 1)) |> scored()
spare, late, inner = pop, 0, 0

evolve pop for 6:
    shift += 0.5
    counts[generation % 3] += generation
    order = (order[1], order[0] + order[1])
    if generation % 2 == 0:
        spare = pop
        log even = generation
    for _ in range(2):
        pop = ga.gaussian_mutate(pop, rate=1, std=0.1) |> scored()
    for n in range(generation):
        inner = 10 * generation + n
        log last = n
        stop when generation == stop_at + 10 and n == 1
    inner = 0
    log fitness = ga.best(pop).fitness
    stop when generation == stop_at
    late += 1
    log after = late

output state = (shift, counts, order, late, inner, generation)
output spare = ga.fitness(spare)
output now = shifted([0.0])
"""


@pytest.fixture(scope="module")
def carrying():
    return build(CARRYING)


def test_the_loop_carries_its_variables(carrying):
    result = carrying.run()
    shift, counts, *rest = result.outputs["state"]
    assert (shift, counts.tolist(), *rest) == (3, [9, 5, 7], (21, 34), 6, 0, 6)
    assert result.history["fitness"][1:].tolist() == [1.5, 2, 2.5, 7, 7.5, 8]
    assert result.outputs["spare"].tolist() == [7.5] * 5
    assert result.outputs["now"] == 8
    np.testing.assert_array_equal(result.history["even"], [np.nan, np.nan, 2, np.nan, 4, np.nan, 6])
    assert result.history["last"][1:].tolist() == [0, 1, 2, 3, 4, 5]
    assert (result.evaluations, result.best.fitness, result.stopped_by) == (5 * 13, 8, "generations")


def test_stopping_in_the_middle_skips_the_rest(carrying):
    result = carrying.run(stop_at=4)
    assert (result.generations, result.stopped_by, result.outputs["state"][3:]) == (4, "condition", (3, 0, 4))
    np.testing.assert_array_equal(result.history["after"], [np.nan, 1, 2, 3, np.nan])
    assert result.history["best"][4] == 7
    result = carrying.run(stop_at=-7)
    assert (result.generations, result.outputs["state"][3:], result.history["last"][3]) == (3, (2, 31, 3), 1)


def test_params_are_fixed_only_where_they_decide_a_shape():
    text = """
        param size = 3
        param depth = 2
        param weight = 0.5
        param twice = 2 * weight
        param mode = "plain"
        param copies = 1
        param repeats = 4
        layers = [2, *[size + n for n in range(depth)], 1]
        total = 0
        for width in layers:
            total += width
        def f(x):
            return sum(x[0] * 0 + weight for _ in range(size)) + sum([twice for _ in range(repeats)])
        pop = ga.init(2, ga.real(total, low=[-n for n in range(total)], high=1))
        if copies > 1:
            pop = ga.concat(pop, pop)
        pop = ga.evaluate_population(pop, minimize=f) if mode == "plain" else ga.evaluate_population(pop, maximize=f)
        output shape = ga.genomes(pop).shape
        edge = -5 * ones(size + 2)
        before = edge.copy()
        edge[0] = 0
        edge[1:3] *= 2
        for n in range(size, size + 2):
            edge[n] += n
        output edges = [ga.genomes(ga.init(1, ga.real(5, row, row)))[0] for row in (edge, before)]
        bound = -ones(5000) * 2
        output lowest = min(ga.genomes(ga.init(1, ga.real(5000, bound, bound))))
    """
    experiment = build(text, copies=2)
    assert [name for name, param in experiment.manifest.params.items() if param.buffer] == ["weight"]
    result = experiment.run(weight=2.0)
    assert result.outputs.pop("edges").tolist() == [[0, -10, -10, -2, -1], [-5] * 5]
    assert (result.outputs, result.best.fitness) == ({"shape": (4, 10), "lowest": -2}, 3 * 2 + 4 * 4)


def test_imports_and_data(tmp_path):
    (tmp_path / "table.csv").write_text("size,cost\n2,1.5\n3,2.5\n")
    (tmp_path / "problems.ga").write_text(
        "param scale = 10\n"
        'table = data.csv(path("table.csv"))\n'
        "def helper(x):\n    return x[0] * 0 + sum(table['cost'])\n"
        "def moving(x):\n    return scale * generation + helper(x)\n"
        "output unused = 1\n"
    )
    text = """
        from problems import moving as f, table
        helper = 7
        pop = ga.init(len(table), ga.real(int(sum(table["size"])), 0, 1)) |> ga.evaluate_population(maximize=f)
        evolve pop for 3:
            pop = ga.evaluate_population(pop, maximize=f)
    """
    result = run(text, file=tmp_path / "main.ga", scale=100)
    assert (result.history["best"].tolist(), result.outputs) == ([4, 104, 204, 304], {})
    assert len(result.best.genome) == 5
    (tmp_path / "problems.ga").write_text("from main import f\n")
    with pytest.raises(UserError, match="imports itself"):
        build(text, file=tmp_path / "main.ga")


def test_without_a_loop_the_result_is_the_last_population_to_be_assigned():
    text = """
        pop = ga.init(3, ga.real(1, 0, 1)) |> ga.evaluate_population(maximize=lambda x: 1)
        other = ga.evaluate_population(pop, maximize=lambda x: 2)
        pop = ga.evaluate_population(pop, maximize=lambda x: 3)
        m = zeros((2, 2))
        for row in m:
            row[0] = 1
        e = 2
        def spread(x):
            mean = mean(x)
            return mean * e
        output m = (spread(m), "text", None)
    """
    result = run(text)
    assert (result.best.fitness, result.generations, result.outputs) == (3, 0, {"m": (1, "text", None)})


DRAWS = """
def draw():
    return rng.uniform()

def many(x):
    values = zeros(30)
    values[0], values[1], values[2], values[3] = rng.uniform(), rng.uniform(), draw(), draw()
    for i in range(2):
        for j in range(2):
            values[4 + 2 * i + j] = draw()
        values[8 + 2 * i : 10 + 2 * i] = rng.uniform(size=2)
    for i in (12, 13):
        values[i] = draw()
    i = 14
    while i < 17 and draw() < 2:
        values[i] = draw()
        i += 1
    values[17:22] = [draw() for _ in range(5)]
    values[22:25] = rng.uniform(zeros(3), 1)
    values[25:] = rng.uniform(size=5)
    return values

def shared(x):
    return sum([rng.uniform(common=True) * n for n in range(3)]) + rng.normal(size=3, common=True)[2]

def gap(x):
    return rng.uniform(common=True) - rng.uniform(common=True)

pop = ga.init(203, ga.real(30, 0, 1)) |> ga.evaluate_population(minimize=shared)
first = ga.genomes(ga.map(pop, many))
later, mark = first, 0.0
evolve pop for 3:
    later = ga.genomes(ga.map(pop, many))
    pop = ga.evaluate_population(pop, minimize=shared)
    few = ga.evaluate_population(ga.best_select(pop, count=3), minimize=shared)
    log apart = max(abs(ga.fitness(few) - ga.fitness(pop)[100]))
    log own = rng.uniform()
output draws = concatenate([first, later], axis=1)
output gaps = ga.fitness(ga.evaluate_population(pop, minimize=gap))
output both = ga.fitness(ga.evaluate_population(pop, minimize=lambda x: draw(), maximize=lambda x: draw()))
output uniform = rng.uniform(-2, 6, size=(50, 99))
output normal = rng.normal(3, 0.5, size=5001)
output integer = rng.integer(7, size=7000)
output per_element = rng.normal([0, 100], [0, 1])
"""


@pytest.fixture(scope="module")
def drawn():
    return run(DRAWS, seed=3)


def test_every_draw_is_fresh(drawn):
    draws = drawn.outputs["draws"]
    everything = np.concatenate([draws.ravel(), drawn.outputs["both"].ravel(), drawn.history["own"][1:]])
    assert len(np.unique(everything)) == len(everything)
    assert stats.kstest(everything, "uniform").pvalue > 1e-3
    assert np.abs(np.corrcoef(draws.T) - np.eye(60)).max() < 0.33


def test_common_draws_are_one_for_a_generation(drawn):
    assert np.abs(drawn.history["spread"]).max() < 1e-7
    assert drawn.history["apart"][1:].tolist() == [0, 0, 0]
    assert len(set(drawn.history["best"])) == 4
    assert len(set(drawn.outputs["gaps"])) == 1
    assert drawn.outputs["gaps"][0] != 0


def test_distributions(drawn):
    outputs = drawn.outputs
    assert outputs["uniform"].shape == (50, 99)
    assert stats.kstest(outputs["uniform"].ravel(), "uniform", (-2, 8)).pvalue > 1e-3
    assert stats.kstest(outputs["normal"], "norm", (3, 0.5)).pvalue > 1e-3
    assert len(counts := np.bincount(outputs["integer"])) == 7
    assert stats.chisquare(counts).pvalue > 1e-3
    assert outputs["per_element"][0] == 0
    assert 0 < abs(outputs["per_element"][1] - 100) < 6


def test_the_frontend_imports_in_any_order():
    script = """
import importlib, pkgutil, sys
import evofuse.frontend as frontend
for module in list(pkgutil.walk_packages(frontend.__path__, "evofuse.frontend.")):
    for name in [name for name in sys.modules if name.startswith("evofuse.frontend")]:
        del sys.modules[name]
    importlib.import_module(module.name)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
