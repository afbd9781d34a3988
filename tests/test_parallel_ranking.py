"""Pareto ranks and species at the sizes, and on the target, where many threads share the work."""

from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evofuse.driver.schedule import schedule_json
from evofuse.lowering.core import carried_ranks, pareto, wavefront
from evofuse.lowering.operators import founding
from evofuse_runtime.run.session import Session
from ptx.compare import assert_same, run_on_gpu
from reference.order import crowding_distances, pareto_ranks
from support import build, run, thorough

# The seed decides how many scores tie.
COSTS = """
levels = [3.0, 12.0, 1e9][rng.integer(3)]

def costs(x):
    {needs}
    cells = floor(x * levels)
    return {costs}

kind = ga.real(4, low=0, high=1)
pop = ga.init({count}, kind, islands={islands}) |> ga.evaluate_population(minimize=costs)
"""
NEEDS = "ga.require(floor(x[3] * 4) <= 1)"


def program(objectives, count, needs="", islands=1):
    costs = ", ".join(["cells[0] if x[3] > 0.02 else nan", "cells[1] - cells[0]", "cells[2]", "cells[3]"][:objectives])
    return COSTS.format(costs=costs, needs=needs, count=count, islands=islands)


@pytest.mark.parametrize(
    ("objectives", "count", "needs"),
    [
        (2, 330, ""),
        pytest.param(2, 70, NEEDS, marks=thorough),
        pytest.param(2, 1, "", marks=thorough),
        pytest.param(3, 70, NEEDS, marks=thorough),
    ],
)
def test_fronts_on_a_gpu(objectives, count, needs):
    outputs = "".join(
        f"output {name} = ga.{name}(pop)\n" for name in ("fitness", "violation", "pareto_rank", "crowding_distance")
    )
    experiment = build(program(objectives, count, needs) + outputs, target="cuda")
    for seed in range(3):
        found = run_on_gpu(experiment, seed=seed).outputs
        ranks = pareto_ranks(found["fitness"], found["violation"])
        assert_array_equal(found["pareto_rank"], ranks)
        assert_allclose(found["crowding_distance"], crowding_distances(found["fitness"], ranks), rtol=1e-11)


@pytest.mark.parametrize(
    ("count", "needs"),
    [(300, NEEDS), pytest.param(500, "", marks=thorough), pytest.param(3, "", marks=thorough)],
)
def test_fronts_in_a_wavefront(count, needs, monkeypatch):
    monkeypatch.setattr(wavefront, "LEAST_COUNT", 1)
    outputs = "".join(f"output {name} = ga.{name}(pop)\n" for name in ("fitness", "violation", "pareto_rank"))
    experiment = build(program(2, count, needs) + outputs)
    assert wavefront.STRIPS in [launch.items for launch in experiment.manifest.launches["setup"] if launch.rounds > 1]
    for seed in range(12):
        found = experiment.run(seed=seed, threads=1 + seed % 2).outputs
        assert_array_equal(found["pareto_rank"], pareto_ranks(found["fitness"], found["violation"]))


NSGA2 = """
evolve pop for 6:
    parents = ga.tournament_select(pop, size=2)
    children = parents |> ga.gaussian_mutate(rate=0.3, std=0.1) |> ga.evaluate_population(minimize=costs)
    pop = ga.concat(pop, children) |> ga.nsga2_select(count={count})
"""


@pytest.mark.parametrize(
    ("objectives", "needs", "islands"),
    [(2, "", 1), *(pytest.param(objectives, NEEDS, 2, marks=thorough) for objectives in (2, 3, 4))],
)
def test_carried_ranks_are_those_of_ranking_again(objectives, needs, islands, monkeypatch):
    text = program(objectives, 60, needs, islands) + NSGA2.format(count=60)
    again, carries = build(text), []
    monkeypatch.setattr(carried_ranks, "LEAST_COUNT", 1)
    monkeypatch.setattr(wavefront, "LEAST_COUNT", 1 if islands > 1 else 1000)
    monkeypatch.setattr(pareto, "surviving", lambda *given: carries.append(1) or carried_ranks.surviving(*given))
    carried = build(text)
    assert carries
    for seed in range(12):
        assert_same(carried.run(seed=seed, threads=1), again.run(seed=seed, threads=1))
    with Session(carried.artifact, 1, 1) as session:  # Going back leaves it the ranks of another generation.
        session.setup()
        session.advance(2)
        saved = session.export_state()
        session.advance(5)
        session.import_state(saved)
        session.advance()
        assert session.population.digest() == again.run(seed=1, threads=1).population.digest()


def test_a_large_nsga2_takes_few_launches_and_no_loop_of_the_host():
    text = (Path(__file__).parents[1] / "examples" / "zdt1.ga").read_text()
    launches = schedule_json(build(text, target="cuda", population=20_000).manifest)["generation"]
    assert None not in (repeats := [launch["repeats"] for launch in launches])
    assert sum(repeats) <= 24
    assert all(launch["items"] * launch["width"] >= 512 for launch in launches[:-1])


@thorough
@pytest.mark.parametrize("islands", [1, 2])
def test_species_on_a_gpu(islands, monkeypatch):
    monkeypatch.setattr(founding, "TABLED_STRAYS", 16)
    text = f"""
        def score(x):
            return floor(10 * x[0])
        pop = ga.init(70, ga.real(1, low=0, high=1), islands={islands}) |> ga.evaluate_population(maximize=score)
        evolve pop for 2:
            species = ga.speciate(pop, threshold=0.2)
            mothers, fathers = ga.species_select(species)
            children = ga.gaussian_mutate(mothers, rate=1, std=0.3) |> ga.evaluate_population(maximize=score)
            pop = ga.species_replacement(species, children, elitism=2)
    """
    assert_same(run_on_gpu(build(text, target="cuda"), seed=1), run(text, seed=1))
