"""Islands on one machine: migration, the pooled history, and operators that keep to their island."""

import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.abi import manifest
from evofuse_runtime.errors import UserError
from evofuse_runtime.run.session import Session
from ptx.compare import assert_same, run_on_gpu
from support import build, run

ISLANDS, SIZE = 4, 24
MIGRATING = """
    param generations = 1
    param every = 1
    def gain(x):
        ga.require(x[1] <= 0.7)
        return nan if x[2] < 0.1 else round(x[0] * 8)
    pop = ga.init(24, ga.real(3, low=0, high=1), islands=4) |> ga.evaluate_population(maximize=gain)
    wide = pop
    output first = ga.genomes(pop)
    evolve pop for generations:
        pop = ga.migrate(pop, every, 2, "ring")
        wide = ga.migrate(wide, every=every, count=6, topology="full")
    output ring = ga.genomes(pop)
    output full = ga.genomes(wide)
    output scores = ga.fitness(wide)
    output violations = ga.violation(wide)
"""


def gain(genes):
    return np.where(genes[..., 2] < 0.1, np.nan, np.round(genes[..., 0] * 8))


def violation(genes):
    return np.maximum(genes[..., 1] - 0.7, 0)


def ranked(island):
    missing = np.isnan(gain(island))
    return np.lexsort((-gain(island), np.where(missing, 0, violation(island)), missing))


def migrated(genes, count, senders):
    old = genes.reshape(ISLANDS, SIZE, -1)
    new = old.copy()
    for number, island in enumerate(new):
        arrivals = np.concatenate([old[number - step][ranked(old[number - step])[:count]] for step in senders])
        island[ranked(island)[::-1][: len(arrivals)]] = arrivals
    return new.reshape(genes.shape)


@pytest.fixture(scope="module")
def migrating():
    return build(MIGRATING)


@pytest.mark.parametrize(("generations", "every"), [(1, 1), (4, 5), (5, 5), (11, 3)])
def test_the_best_replace_the_worst(migrating, generations, every):
    found = migrating.run(seed=every, threads=2, generations=generations, every=every).outputs
    ring = full = found["first"]
    for _ in range(generations // every):
        ring, full = migrated(ring, 2, [1]), migrated(full, 6, [1, 2, 3])
    assert_array_equal(found["ring"], ring)
    assert_array_equal(found["full"], full)
    assert_array_equal(found["scores"], gain(full))
    assert_array_equal(found["violations"], violation(full))


def test_the_history_and_the_result_are_of_all_islands(migrating):
    result = migrating.run(seed=3)
    first, last = result.outputs["first"], result.outputs["ring"]
    for generation, genes in enumerate((first, last)):
        found = [result.history[name][generation] for name in ("best", "mean", "spread", "nans")]
        values = gain(genes)
        assert_allclose(
            found, [values[ranked(genes)[0]], np.nanmean(values), np.nanstd(values), np.isnan(values).sum()]
        )
    assert_array_equal(result.best.genome, first[ranked(first)[0]])
    assert result.evaluations == ISLANDS * SIZE


def test_a_gpu_migrates_alike(migrating):
    settings = {"seed": 2, "generations": 4, "every": 2}
    assert_same(run_on_gpu(build(MIGRATING, target="cuda"), **settings), migrating.run(**settings))


def test_a_gap_between_migrations_must_be_positive(migrating):
    with pytest.raises(UserError, match="`every` must be at least 1, but is 0"):
        migrating.run(every=0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evolve pop for 2:\n    pop = ga.migrate(pop, 1, 4, 'full')", "12 migrants would arrive on an island of 10"),
        ("evolve pop for 2:\n    pop = ga.migrate(pop, 1, 1, 'star')", "`topology`"),
        ("evolve pop for 2:\n    pop = ga.migrate(ga.mutate(pop))", "needs a scored population"),
        ("evolve pop for 2:\n    pop = ga.migrate(pop, 2.5)", "`every`"),
        ("pop = ga.migrate(pop)", "belongs in the `evolve` loop"),
    ],
)
def test_a_wrong_migration_is_refused(line, message):
    start = "pop = ga.init(10, ga.binary(4), islands=4) |> ga.evaluate_population(maximize=sum)\n"
    with pytest.raises(UserError, match=message):
        pipeline.check(Source("test.ga", start + line), {})


def test_an_island_is_the_same_without_the_others():
    """Code for one island cannot read another, so any operator that did would show here."""
    text = """
        def gain(x):
            ga.require(x[1] <= 0.7)
            return x[0] + rng.uniform(0, 0.1)
        def both(x):
            return x[0], x[1], x[2]
        pop = ga.init(40, ga.real(3, low=0, high=1), islands=3) |> ga.evaluate_population(maximize=gain)
        evolve pop for 3:
            mothers = ga.roulette_select(ga.fitness_sharing(pop, radius=0.3))
            fathers = ga.rank_select(pop, pressure=1.5, unlike=mothers)
            children = ga.blend_crossover(mothers, fathers, alpha=0.5) |> ga.evaluate_population(maximize=gain)
            pop = ga.best_select(ga.concat(pop, children), count=40)
            spread = ga.evaluate_population(children, minimize=both) |> ga.nsga2_select(count=10)
            pop = ga.steady_state_replacement(pop, ga.evaluate_population(ga.mutate(spread), maximize=gain))
            pop = ga.pairwise_replacement(pop, ga.tournament_select(children, size=12))
    """
    together = run(text, seed=4, threads=2).population.table().reshape(3, 40, 3)
    alone = pipeline.compile_source(Source("test.ga", textwrap.dedent(text)), {}, Options(single_island_of=3))
    for island, expected in enumerate(together):
        with Session(alone, seed=4) as session:
            session.device.write(manifest.ISLAND, island)
            assert session.setup() and session.advance()
            assert_array_equal(session.population.table(), expected)
    assert len(np.unique(together[:, 0], axis=0)) == 3
