"""`where=`, and the budget of evaluations that is built on it."""

import numpy as np
import pytest

import evofuse
from ptx.compare import assert_same, run_on_gpu
from support import build, run

# Each function fails for a genome that the mask leaves out.
GUARDED = """
param limit = 0.5
def short(x):
    assert x[0] < limit
    ga.require(x[1] <= 0.5)
    return x[0] + x[1]
def long(x):
    assert x[0] < limit
    return sum(x * x)
def simulation(x):
    position, steps = 0.0, 0
    while position < 20 and steps < 2000:
        assert x[0] < limit
        position += 0.01 + x[1] * x[1] * sin(position) ** 2
        steps += 1
    return steps
def scored(genes, function):
    pop = ga.init(37, ga.real(genes, low=0, high=1))
    return ga.evaluate_population(pop, maximize=function, where=ga.genomes(pop)[:, 0] < limit)
wide, simulated, pop = scored(300, long), scored(2, simulation), scored(2, short)
evolve pop for 1:
    pop = pop[::-1]
output genomes = (ga.genomes(pop), ga.genomes(wide), ga.genomes(simulated))
output fitness = (ga.fitness(pop), ga.fitness(wide), ga.fitness(simulated))
output violation = ga.violation(pop)
"""


def steps_of(x):
    position, steps = 0.0, 0
    while position < 20:
        position, steps = position + (0.01 + x[1] * x[1] * np.sin(position) ** 2), steps + 1
    return steps


@pytest.fixture(scope="module")
def guarded():
    return build(GUARDED)


def test_the_others_are_not_evaluated(guarded):
    result = guarded.run(seed=0, threads=2)
    genomes, fitness = result.outputs["genomes"], result.outputs["fitness"]
    for rows, found, function in zip(genomes, fitness, (sum, lambda x: x @ x, steps_of), strict=True):
        np.testing.assert_allclose(found, [function(x) if x[0] < 0.5 else np.nan for x in rows])
    assert result.evaluations == sum(np.sum(rows[:, 0] < 0.5) for rows in genomes)
    assert np.isinf(result.outputs["violation"][genomes[0][:, 0] >= 0.5]).all()
    assert result.best.fitness == max(sum(x) for x in genomes[0] if x[0] < 0.5 and x[1] <= 0.5)
    assert_same(run_on_gpu(build(GUARDED, target="cuda"), seed=0), result)


def test_evaluating_no_one_is_no_error(guarded):
    result = guarded.run(params={"limit": 0.0})
    assert result.evaluations == 0 and not result.best.feasible


BUDGETED = """
from algorithms.budget import evaluate, spent
param budget = 23
{}
goal = dict(minimize=loss)
pop = evaluate(ga.init(8, ga.real(3, low=0, high=1)), budget, goal)
evolve pop for 50:
    children = ga.gaussian_mutate(pop, rate=1, std=0.1)
    pop = ga.best_select(ga.concat(pop, evaluate(children, budget, goal, count=generation % 3 * 3)), count=8)
    stop when spent(budget)
"""


@pytest.fixture(scope="module")
def budgeted():
    return build(BUDGETED.format("loss = lambda x: x[0] + x[1]"))


@pytest.mark.parametrize(("budget", "generations"), [(3, 1), (8, 1), (23, 5), (2**62, 50)])
def test_a_budget_is_spent_exactly(budgeted, budget, generations):
    result = budgeted.run(params={"budget": budget})
    assert (result.evaluations, result.generations) == (min(budget, 8 + 17 * 9), generations)


def test_a_budget_may_be_none():
    text = BUDGETED.format("loss = sum").replace("param budget = 23", "budget = None")
    assert run(text).evaluations == 8 + 17 * 9


@pytest.mark.parametrize("options", ["", "batch=True, cache=True"])
def test_python_is_asked_only_about_the_mask(budgeted, tmp_path, options):
    (path := tmp_path / "budgeted.ga").write_text(BUDGETED.format(f"param loss = python({options})"))
    program, expected, sizes = evofuse.compile(path), budgeted.run(seed=2), []
    with program.ask_tell(seed=2) as search:
        while not search.done:
            sizes.append(len(asked := search.ask()))
            search.tell(asked[:, 0] + asked[:, 1])
    assert sizes == [8, 3, 6, 3, 3]
    spread = program.run(seed=2, loss=lambda x: x[..., 0] + x[..., 1], workers=2 if options else None)
    assert search.result.digest == spread.digest == expected.digest


def test_a_noisy_function_is_not_evaluated_beyond_the_budget():
    assert run(BUDGETED.format("loss = lambda x: x[0] + rng.uniform()")).evaluations == 23


def test_scoring_again_after_the_loop_leaves_out_those_who_were_skipped():
    result = run("""
        f = lambda x: x[0] + generation
        pop = ga.evaluate_population(ga.init(8, ga.real(1, low=0, high=1)), minimize=f, where=arange(8) < 3)
        evolve pop for 2:
            pop = ga.concat(ga.evaluate_population(pop[:1], minimize=f), pop[1:])
        output genes = ga.genomes(pop)[:, 0]
    """)
    np.testing.assert_equal(result.population.fitness.ravel(), [*result.outputs["genes"][:3] + 2, *[np.nan] * 5])


def test_a_fault_names_its_individual_among_those_of_all_islands():
    text = """
        pop = ga.init(5, ga.real(1, low=0, high=1), islands=2)
        last = ga.genomes(pop)[9, 0]
        f = lambda x: x[int(x[0] == last)]
        pop = ga.evaluate_population(pop, minimize=f, where=arange(10) % 3 == 0)
    """
    with pytest.raises(evofuse.UserError, match="for individual 9"):
        run(text)
