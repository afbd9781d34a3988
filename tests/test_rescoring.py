"""Scoring a saved state again, with other params."""

from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import evofuse
from evofuse.driver.rescoring import rescore
from ptx.driver import StandIn

PLAIN = """
    param generations = 50
    param goal = 0.0
    def f(x):
        return sum((x - goal) ** 2) + goal
    pop = ga.init(30, ga.real(2, low=-5, high=5)) |> ga.evaluate_population(minimize=f)
    evolve pop for generations:
        c = ga.tournament_select(pop) |> ga.gaussian_mutate(rate=1, std=0.1) |> ga.evaluate_population(minimize=f)
        pop = ga.generational_replacement(pop, c, elitism=1)
    output again = f(ga.best_ever(pop).genome)
"""


def saved_by(program):
    with program.session(1, threads=1) as session:
        session.setup()
        session.advance()
        return session.export_state()


@contextmanager
def taken_up(program, saved, changes=True):
    with program.session(1, threads=1) as session:
        session.setup()
        session.import_state(saved)
        assert rescore(session, program) == changes
        yield session


def cost(genes, goal):
    return ((genes - goal) ** 2).sum(axis=-1) + goal


@pytest.fixture(scope="module")
def plain():
    return evofuse.compile(PLAIN)


def test_the_run_goes_on_to_the_new_goal(plain):
    with taken_up(plain.with_params({"generations": 500, "goal": 3.0}), saved_by(plain)) as session:
        session.advance()
        result = session.finish()
    assert result.best.fitness == result.outputs["again"] == pytest.approx(3, abs=1e-3)


def test_with_no_generation_left(plain):
    with taken_up(plain.with_params({"goal": 3.0}), saved_by(plain)) as session:
        result = session.finish()
    assert_allclose(result.population.fitness, cost(result.population.table(), 3))
    assert result.best.fitness == result.outputs["again"] == result.population.fitness.min()


def test_the_same_scores_leave_the_run_as_it_was(plain):
    with taken_up(longer := plain.with_params({"generations": 60}), saved_by(plain), changes=False) as session:
        session.advance()
        result, unbroken = session.finish(), longer.run(1)
    assert (result.digest, result.evaluations) == (unbroken.digest, unbroken.evaluations)


def test_on_a_gpu(plain):
    saved, program = saved_by(plain), evofuse.compile(PLAIN, target="cuda", goal=3.0)
    with taken_up(plain.with_params({"goal": 3.0}), saved) as session:
        expected = session.export_state()
    with StandIn().installed(), taken_up(program, saved) as session:
        np.testing.assert_equal(session.export_state(), expected)


def test_islands_objectives_constraints_and_archives_with_their_own_functions():
    program = evofuse.compile("""
        param goal = 0.0
        def f(x):
            ga.require(x[0] >= goal)
            return sum((x - goal) ** 2) + goal, x[1]
        g = lambda x: x[0] - goal
        pop = ga.init(8, ga.real(2, -1, 1), islands=3) |> ga.evaluate_population(minimize=f)
        archive = ga.best_select(ga.evaluate_population(pop, maximize=g), count=2)
        evolve pop for 5:
            children = ga.mutate(pop) |> ga.evaluate_population(minimize=f)
            pop = ga.nsga2_select(ga.concat(pop, children), count=8) |> ga.migrate(every=2)
            archive = ga.best_select(ga.concat(archive, ga.evaluate_population(pop, maximize=g)), count=2)
        assert goal == 0
    """)
    with taken_up(program.with_params({"goal": 0.5}), saved_by(program)) as session:
        pop, archive = session.population, session.carried_population("archive")
    genes = pop.table()
    assert_allclose(pop.fitness, np.stack([cost(genes, 0.5), genes[:, 1]], axis=1))
    assert_allclose(pop.columns["violation"], np.maximum(0.5 - genes[:, 0], 0))
    assert_allclose(archive.fitness, archive.table()[:, 0] - 0.5)


def test_python_functions_fitness_sharing_and_an_adaptive_rate():
    text = """
        param f = python()
        pop = ga.init(10, ga.real(2, -1, 1)) |> ga.evaluate_population(minimize=f)
        evolve pop for 30:
            c = ga.adaptive_mutate(ga.rank_select(pop), rate=0.3, std=0.1) |> ga.evaluate_population(minimize=f)
            pop = ga.fitness_sharing(ga.generational_replacement(pop, c, elitism=1), radius=0.5)
            stop when ga.best(pop).fitness < 0.1
    """
    program = evofuse.compile(text, f=lambda x: cost(x, 0))
    saved = saved_by(program)
    with taken_up(program.with_params({"f": lambda x: cost(x, 2)}), saved) as session:
        assert_allclose(session.population.fitness, cost(session.population.table(), 2))
        assert session.best.fitness == session.population.fitness.min()
        assert saved["stopped"] and not session.done
        session.advance(session.generation + 1)
        (record,) = (value for name, value in session.export_state().items() if name.endswith(" cost"))
        assert record > 2


def test_neat_species_start_their_records_afresh():
    program = evofuse.compile("""
        param bonus = 100.0
        param generations = 6
        f = lambda net: nn.forward(net, [1.0, 0.5])[0] + bonus
        pop = ga.init(12, nn.neat(inputs=2, outputs=1)) |> ga.evaluate_population(maximize=f)
        evolve pop for generations:
            species = ga.speciate(pop, threshold=100)
            mothers, fathers = ga.species_select(species)
            pop = ga.species_replacement(species, ga.mutate(mothers) |> ga.evaluate_population(maximize=f))
            log stagnant = max(species.stagnant)
    """)
    saved = saved_by(program)
    with taken_up(program.with_params({"bonus": 0.0, "generations": 7}), saved) as session:
        assert_allclose(session.population.fitness, saved["population/pop/objective0"] - 100, atol=1e-4)
        session.advance()
        assert_array_equal(session.history.latest()["stagnant"], 0)


def test_scores_that_cannot_be_renewed_are_told():
    program = evofuse.compile("""
        low = lambda p: ga.evaluate_population(p, minimize=min)
        high = lambda p: ga.evaluate_population(p, minimize=max)
        pop = low(ga.init(4, ga.real(2, 0, 1)))
        evolve pop for 3:
            for scored in (low, high):
                pop = ga.pairwise_replacement(pop, scored(ga.mutate(pop)))
        pop = high(pop)
    """)
    with pytest.warns(RuntimeWarning, match="`pop` keeps its old scores"), taken_up(program, saved_by(program), False):
        pass


def test_scores_are_renewed_through_a_helper_in_a_shorter_file(tmp_path):
    (tmp_path / "helper.ga").write_text("def score(pop, f):\n    return ga.evaluate_population(pop, minimize=f)\n")
    (tmp_path / "main.ga").write_text("""
from helper import score
def age(x):
    return generation
pop = score(ga.init(4, ga.binary(2)), age)
evolve pop for 3:
    pop = ga.generational_replacement(pop, score(ga.mutate(pop), age), elitism=1)
""")
    assert evofuse.compile(tmp_path / "main.ga").run(threads=1).best.fitness == 3
