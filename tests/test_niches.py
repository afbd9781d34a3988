"""Species and fitness sharing, against plain statements of them."""

from collections import Counter

import numpy as np
import pytest

import evofuse
from evofuse_runtime.errors import UserError
from reference import neat
from support import build, run

# Each genome is a place and a fitness, which the test gives. Children are copies of their mothers or fathers.
PLACED = """
param people = path("people.npy")
param threshold = 1.0
param survival = 0.5
param interspecies = 0.0

kind = ga.real(2, low=-1000, high=1000)
pop = ga.init(20, kind, start=data.array(people))
pop = ga.evaluate_population(pop, maximize=lambda g: g[1] if g[1] > -999 else nan)
species = ga.speciate(pop, threshold=threshold, distance=lambda g: g[0])
mothers, fathers = ga.species_select(species, survival=survival, interspecies=interspecies)
children = ga.map(mothers, lambda g: [g[0], -500 - rng.uniform()]) |> ga.evaluate_population(maximize=lambda g: g[1])
output ids = species.ids
output sizes = species.sizes
output count = len(species)
output mothers = ga.genomes(mothers)
output fathers = ga.genomes(fathers)
output children = ga.genomes(children)
output following = ga.genomes(ga.species_replacement(species, children, elitism=2, min_size=6))
"""
PLACES = np.array([0, 10, 20, 0] * 5) + np.linspace(0, 0.5, 20)
HOMES = np.array([0, 1, 2, 0] * 5)


@pytest.fixture(scope="module")
def placed():
    program = build(PLACED, people=np.zeros((20, 2)))
    return lambda fitness, seed=0, places=PLACES, **params: (
        program.run(seed, 1, people=np.stack([places, fitness], axis=1), **params).outputs
    )


def homes(genomes):
    return np.round(genomes[:, 0] / 10).astype(int)


def first_fit(individuals, is_near):
    founders, labels = [], []
    for one in individuals:
        labels.append(next((number for number, other in enumerate(founders) if is_near(one, other)), len(founders)))
        founders += [one] * (labels[-1] == len(founders))
    return labels


def test_each_joins_the_first_species_that_is_near(placed):
    places = np.random.default_rng(0).uniform(0, 10, 20)
    for threshold in (0.0, 0.7, 2.0, 50.0):
        outputs = placed(np.ones(20), places=places, threshold=threshold)
        labels = first_fit(places, lambda a, b, threshold=threshold: abs(a - b) < threshold)
        assert outputs["ids"].tolist() == labels
        assert outputs["count"] == len(set(labels))
        assert outputs["sizes"].tolist() == [labels.count(label) for label in labels]


@pytest.mark.parametrize(
    ("levels", "shares"),
    [
        ([1, 2, 5], [1 / 8, 2 / 8, 5 / 8]),
        ([-7, -5, -1], [0, 2 / 8, 6 / 8]),
        ([-1000, 1, 3], [0, 1 / 4, 3 / 4]),  # NaN
        ([0, 0, 0], [2 / 4, 1 / 4, 1 / 4]),
    ],
)
def test_a_species_gets_children_by_its_mean_fitness(placed, levels, shares):
    runs = [placed(np.array(levels, float)[HOMES], seed) for seed in range(60)]
    broods = np.array([np.bincount(homes(outputs["mothers"]), minlength=3) for outputs in runs])
    expected = 19 * np.array(shares) + (np.arange(3) == np.argmax(levels))
    assert (abs(broods - expected) < 1).all()
    np.testing.assert_allclose(broods.mean(axis=0), expected, atol=0.2)


def test_parents_are_the_best_of_one_species_but_for_strays(placed):
    fitness = 100.0 + np.arange(20)
    runs = [placed(fitness, seed) for seed in range(20)]
    assert all((homes(outputs["mothers"]) == homes(outputs["fathers"])).all() for outputs in runs)
    for side in ("mothers", "fathers"):
        picked = {int(value) - 100 for outputs in runs for value in outputs[side][:, 1]}
        assert picked == {19, 16, 15, 12, 11} | {17, 13, 9} | {18, 14, 10}
    runs = [placed(fitness, seed, interspecies=0.3) for seed in range(50)]
    strays = np.concatenate([own["fathers"][homes(own["mothers"]) != homes(own["fathers"]), 1] for own in runs])
    assert len(strays) == pytest.approx(300, abs=50)
    assert set(strays) == {117, 118, 119}


def test_elites_take_the_places_of_their_species_worst_children(placed):
    outputs = placed(100.0 + np.arange(20) + 50 * (np.arange(20) == 1))
    children, following = outputs["children"], outputs["following"]
    changed = (children != following).any(axis=1)
    assert sorted(following[changed, 1]) == [116, 117, 119, 151]  # The third species is small, and lacks the best.
    assert (homes(children) == homes(following)).all()
    for home in (0, 1):
        own = homes(children) == home
        assert children[own & changed, 1].max() < children[own & ~changed, 1].min()


LASTING = """
param population = 30
param islands = 1
param threshold = 0.5
param stagnation = 4
param std = 0.0

def height(x):
    return 1 + floor(x)

pop = ga.init(population, ga.real(low=0, high=2.9), start=[0.5, 1.5, 2.5][:population], islands=islands)
pop = ga.map(pop, lambda x: floor(x) + 0.5) |> ga.evaluate_population(maximize=height)
evolve pop for 12:
    species = ga.speciate(pop, threshold=threshold)
    mothers, _ = ga.species_select(species, stagnation=stagnation)
    children = ga.gaussian_mutate(mothers, rate=1, std=std) |> ga.evaluate_population(maximize=height)
    pop = ga.species_replacement(species, children)
    log count = len(species)
    log newest = max(species.ids)
    log stagnant = min(species.stagnant)
"""


@pytest.mark.parametrize("islands", [1, 3])
def test_species_last_until_they_stagnate_and_the_best_one_survives(islands):
    program = build(LASTING, islands=islands)
    result = program.run(0, 1)
    assert result.history["count"][1:].tolist() == [3 * islands] * 5 + [islands] * 7
    assert result.history["newest"][1:].tolist() == [2] * 12
    assert result.history["stagnant"][1:].tolist() == list(range(12))
    assert result.population.fitness.tolist() == [3] * 30 * islands
    for threshold in (0.0, 1e-12):
        splintered = program.run(0, 2, threshold=threshold, std=0.5, stagnation=1)
        assert splintered.history["count"][-1] > 20 * islands
        assert splintered.history["best"].tolist() == [3] * 13
        assert len(splintered.population) == 30 * islands


def test_a_population_of_one():
    result = run(LASTING, population=1, std=0.1)
    assert result.history["count"][1:].tolist() == [1] * 12
    assert len(result.population) == 1


def test_the_threshold_moves_towards_a_target():
    program = build("""
        param threshold = 0.01
        pop = ga.init(100, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=sum)
        evolve pop for 120:
            species = ga.speciate(pop, threshold=threshold, target=10)
            pop = ga.init(100, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=sum)
            log count = len(species)
    """)
    for threshold in (0.01, 5.0):
        counts = program.run(0, 1, threshold=threshold).history["count"]
        assert abs(counts[1] - 10) > 8
        assert counts[60:].mean() == pytest.approx(10, abs=1.5)


def test_the_distance_between_networks():
    program = build("""
        param generations = 6
        param threshold = 4.0
        pop = ga.init(40, nn.neat(2, 2)) |> ga.evaluate_population(maximize=lambda _: 1 + rng.uniform())
        evolve pop for generations:
            pop = ga.neat_mutate_topology(pop, 0.4, 0.7, 0.2)
            pop = ga.evaluate_population(pop, maximize=lambda _: 1 + rng.uniform())
        output ids = ga.speciate(pop, threshold=threshold, c1=0.7, c2=0.5, c3=0.3, normalize=True).ids
        pop = ga.fitness_sharing(pop, radius=3 * threshold, c1=0.7, c2=0.5, c3=0.3)
        output order = ga.fitness(ga.best_select(pop))
    """)
    for generations, threshold in ((2, 1.6), (6, 3.2), (16, 1.1)):
        result = program.run(1, 1, generations=generations, threshold=threshold)
        networks = [individual.genome for individual in result.population.individuals()]
        table, normalized = (
            np.array([[neat.distance(a, b, 0.7, 0.5, 0.3, normalize) for b in networks] for a in networks])
            for normalize in (False, True)
        )
        labels = first_fit(range(40), lambda a, b, near=normalized < threshold: near[a, b])
        assert 2 < len(set(labels)) < 38, generations
        assert result.outputs["ids"].tolist() == labels
        fitness = result.population.fitness
        shared = fitness / np.maximum(1 - table / (3 * threshold), 0).sum(axis=1)
        assert result.outputs["order"].tolist() == fitness[np.argsort(-shared)].tolist()


def test_sharing_changes_the_order_and_keeps_the_raw_fitness():
    result = run("""
        kind = ga.record(x=ga.real(2, low=-1, high=1), bits=ga.binary(3), order=ga.permutation(3))
        pop = ga.init(50, kind) |> ga.evaluate_population(minimize=lambda g: g.x[0] + sum(g.bits) - 1)
        output by_behaviour = ga.fitness(ga.best_select(ga.fitness_sharing(pop, 0.8, lambda g: [g.x, 2 * g.x[::-1]])))
        evolve pop for 1:
            pop = ga.fitness_sharing(pop, radius=2)
        output by_genes = ga.fitness(ga.best_select(pop))
        output best = ga.best(pop).fitness
        output picks = ga.fitness(ga.sus_select(pop, count=5000, window=True))
    """)
    (x, bits, order), cost = result.population.genes, result.population.fitness
    squares = ((x[:, None] - x) ** 2).sum(axis=2)
    genomic = np.sqrt(squares + (bits[:, None] != bits).sum(axis=2) + (order[:, None] != order).sum(axis=2))
    for name, apart in (("by_behaviour", 1.5 * np.sqrt(squares) / 0.8), ("by_genes", genomic / 2)):
        crowd = np.maximum(1 - apart, 0).sum(axis=1)
        shared = np.where(cost > 0, cost * crowd, cost / crowd)
        assert result.outputs[name].tolist() == cost[np.argsort(shared)].tolist() != sorted(cost)
    assert result.outputs["best"] == result.best.fitness == result.history["best"][-1] == cost.min()
    picks, lead = Counter(result.outputs["picks"]), shared.max() - shared
    np.testing.assert_allclose([picks[value] for value in cost], 5000 * lead / lead.sum(), atol=1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('ga.speciate(pop, distance="behavioral")', "genomic"),
        ("ga.speciate(pop, distance=3)", "must be a function"),
        ("ga.speciate(pop, threshold=-1)", "`threshold` must be at least 0"),
        ("ga.speciate(ga.init(3, ga.binary(2)))", "needs a scored population"),
        ("ga.fitness_sharing(ga.evaluate_population(pop, minimize=sum, maximize=sum), 1)", "needs one objective"),
        ("ga.species_select(pop)", "must come from `ga.speciate`"),
        ("ga.species_replacement(ga.speciate(pop), ga.concat(pop, pop))", "must be of one size"),
    ],
)
def test_faults_are_explained(line, message):
    with pytest.raises(UserError) as caught:
        evofuse.check(f"pop = ga.init(3, ga.binary(2)) |> ga.evaluate_population(maximize=sum)\nx = {line}\n")
    assert message in str(caught.value)
    assert caught.value.span.line == 2
