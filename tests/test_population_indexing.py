"""`pop[indices]`, the order and the costs of a population, `key=`, and duplicates, against NumPy."""

import numpy as np
import pytest

import evofuse
from evofuse import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build, run

START = """
def f(x):
    ga.require(x[0] <= 2)
    return nan if x[1] == 0 else sum(x)
pop = ga.init(20, ga.integer(3, low=0, high=3)) |> ga.evaluate_population(maximize=f)
"""
INDEXING = f"""{START}
param last = -1
first = pop
picks = ga.genomes(pop)[:6, 0] * 5 - 3
evolve pop for 3:
    if generation % 2 == 0:
        pop = pop[::-1]
    else:
        pop = ga.concat(pop[3:], pop[[0, 1, 2]])
keys = ga.genomes(first)[:, 2] * 1.0
keys[0] = nan
unscored = ga.map(first, lambda x: x)
output genomes = ga.genomes(first)
output fitness = ga.fitness(first)
output costs = ga.costs(first)
output order = ga.argsort(first)
output turned = ga.genomes(pop)
output picked = ga.fitness(first[picks])
output one = first[last].genome
output each = [first[i].genome for i in picks]
output within = ga.genomes(ga.map(first[:2], lambda x: first[x[0]].genome))
output least = ga.best(first, key=keys).genome
output by_array = ga.genomes(ga.best_select(unscored, key=keys))
output by_function = ga.fitness(ga.best_select(first, count=5, key=lambda x: -x[0]))
output winners = ga.genomes(ga.tournament_select(first, size=20, count=2, key=keys))
output evaluations = ga.evaluations()
"""


@pytest.fixture(scope="module")
def indexing():
    return build(INDEXING)


@pytest.fixture(scope="module")
def found(indexing):
    return indexing.run(seed=1, threads=1).outputs


def test_indices_pick_as_in_numpy(found):
    genomes = found["genomes"]
    picks = genomes[:6, 0] * 5 - 3
    np.testing.assert_equal(found["turned"], np.roll(np.roll(genomes, -3, 0)[::-1], -3, 0))
    np.testing.assert_equal(found["picked"], found["fitness"][picks])
    np.testing.assert_equal(found["one"], genomes[-1])
    np.testing.assert_equal(found["each"], genomes[picks])
    np.testing.assert_equal(found["within"], genomes[genomes[:2, 0]])


def test_the_order_puts_nan_last_and_violation_before_fitness(found):
    costs, missing = -found["fitness"], np.isnan(found["fitness"])
    assert missing.any()
    np.testing.assert_equal(found["costs"], costs)
    np.testing.assert_equal(found["order"], np.lexsort((costs, ~missing & (found["genomes"][:, 0] > 2), missing)))


def test_a_key_ranks_in_place_of_the_scores(found):
    genomes = found["genomes"]
    order = np.argsort([np.nan, *genomes[1:, 2]], kind="stable")
    np.testing.assert_equal(found["least"], genomes[order[0]])
    np.testing.assert_equal(found["winners"], genomes[order[[0, 0]]])
    np.testing.assert_equal(found["by_array"], genomes[order])
    np.testing.assert_equal(found["by_function"], found["fitness"][np.argsort(-genomes[:, 0], kind="stable")[:5]])
    assert found["evaluations"] == 20


def test_an_index_out_of_range_is_an_error(indexing):
    with pytest.raises(UserError, match="index 20 is out of range for length 20"):
        indexing.run(params={"last": 20})


def test_on_islands_a_key_picks_as_the_same_fitness_would():
    outputs = run("""
        genes = ga.init(12, ga.real(2, low=0, high=1), islands=2)
        pop = ga.evaluate_population(genes, maximize=lambda x: x[0])
        keys = ga.genomes(pop)[:, 1]
        output genomes = ga.genomes(pop)
        output heads = ga.genomes(pop[:2])
        output least = ga.best(pop, key=keys).genome
        output picks = ga.genomes(ga.rank_select(pop, pressure=12, count=4000, key=keys))[:, 1]
    """).outputs
    islands = outputs["genomes"].reshape(2, 12, 2)
    np.testing.assert_equal(outputs["heads"], islands[:, :2].reshape(4, 2))
    np.testing.assert_equal(outputs["least"], min(outputs["genomes"], key=lambda x: x[1]))
    for island, picks in zip(islands, outputs["picks"].reshape(2, -1), strict=True):
        shares = [np.mean(picks == key) for key in np.sort(island[:, 1])]
        np.testing.assert_allclose(shares, np.arange(12, 0, -1) / 78, atol=0.025)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("pop[ga.fitness(pop) > 0]", "size of a population must be known when compiling"),
        ("pop[5:5]", "from 1 to"),
        ("pop[20]", "out of range"),
        ("pop[[0.5]]", "must be an integer"),
        ("pop[[[0], [1]]]", "one axis"),
        ("pop[0, 1]", "one index"),
        ("ga.best_select(pop, key=zeros(3))", "each of the 20 individuals"),
        ("ga.best_select(pop, key=lambda x: x)", "must be a number"),
        ("ga.evaluate_population(pop, maximize=f, where=arange(20))", "must hold booleans"),
    ],
)
def test_bad_arguments_are_named(tmp_path, expression, message):
    (path := tmp_path / "bad.ga").write_text(f"{START}other = {expression}\n")
    with pytest.raises(UserError, match=message) as caught:
        evofuse.check(path)
    assert caught.value.span.line == 6


DUPLICATES = """
def repeats(genome):
    return ga.duplicates(ga.init(6, genome)[[0, 1, 0, 2, 2, 3, 1]] |> ga.concat(ga.init(1, genome)))
pop = ga.init(60, ga.record(a=ga.integer(2, low=0, high=2), b=ga.binary(1)))
one = ga.evaluate_population(pop, minimize=lambda x: x.a[0] + x.b[0])
two = ga.evaluate_population(pop, minimize=lambda x: (x.a[0] + x.b[0], 2 - x.a[0] + x.a[1]))
def table(pop):
    return np.hstack([ga.genomes(pop).a, ga.genomes(pop).b])
output genomes = table(pop)
output repeated = ga.duplicates(pop)
output survivors = table(ga.unique_select(one, count=25))
output spread = table(ga.unique_select(two, count=8))
output zeros = ga.duplicates(ga.init(3, ga.real(2, low=-1, high=1), start=[[0.0, 1.0], [1.0, 0.0], [-0.0, 1.0]]))
output networks = repeats(nn.neat(inputs=2, outputs=1))
"""


def test_duplicates_are_found_and_come_last():
    result = run("import numpy as np" + DUPLICATES)
    outputs, genomes = result.outputs, result.outputs["genomes"]
    firsts = np.sort(np.unique(genomes, axis=0, return_index=True)[1])
    repeated = ~np.isin(np.arange(60), firsts)
    np.testing.assert_equal(outputs["repeated"], repeated)
    np.testing.assert_equal(outputs["survivors"], genomes[np.lexsort((genomes[:, 0] + genomes[:, 2], repeated))[:25]])
    spread = outputs["spread"]
    assert len(np.unique(spread, axis=0)) == 8
    front = [genome for genome in genomes[firsts].tolist() if genome[1:] == [0, 0]]
    assert sorted(spread[: len(front)].tolist()) == sorted(front)
    assert outputs["zeros"].tolist() == [False, False, True]
    assert np.flatnonzero(outputs["networks"]).tolist() == [2, 4, 6]


def test_a_gpu_agrees():
    text = f"""{START}
evolve pop for 2:
    both = ga.concat(pop, ga.tournament_select(pop, key=ga.costs(pop))[ga.argsort(pop)[:4]])
    pop = ga.unique_select(ga.evaluate_population(both, maximize=f, where=~ga.duplicates(both)), count=20)
"""
    assert_same(run_on_gpu(build(text, target="cuda"), seed=0), run(text))
