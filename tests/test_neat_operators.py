"""How often NEAT's operators do each thing."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from evofuse_runtime.errors import UserError
from reference import neat
from support import build

COUNT = 3000

# Connections from the inputs 0 to 3: both parents have it enabled, the fitter disabled, the weaker, and both.
CROSSING = f"""
param disable_if_fitter = 0.0
param enable_if_fitter = 0.0
param disable_if_weaker = 0.0
param enable_if_weaker = 0.0
param enable_if_both = 0.0
param weaker_score = 0.0

kind = nn.neat(5, 1, capacity=12)
first = nn.network(kind, [[0, 5, 1, 1], [1, 5, 1, 0], [2, 5, 1, 1], [3, 5, 1, 0], [6, 5, 1, 1], [0, 6, 1, 1]])
second = nn.network(kind, [[0, 5, 2, 1], [1, 5, 2, 1], [2, 5, 2, 0], [3, 5, 2, 0], [4, 5, 2, 1], [7, 5, 2, 1]])
def clones(network, score):
    one = ga.init(1, kind, start=network) |> ga.evaluate_population(maximize=lambda _: score)
    return ga.random_select(one, count={COUNT})
fitter, weaker = clones(first, 1), clones(second, weaker_score)

output settings = ga.genomes(ga.neat_crossover(
    weaker, fitter, "weight", disable_if_fitter, enable_if_fitter, disable_if_weaker, enable_if_weaker, enable_if_both
))
output default = ga.genomes(ga.neat_crossover(fitter, weaker))
output paper = ga.genomes(ga.neat_crossover(fitter, weaker, disabled="paper"))
output pairs = ga.genomes(ga.neat_crossover(weaker, fitter, "weight", probability=0.7, children=2))
"""

MUTATING = f"""
param shared = 0.2
param own = 0.3
param reset = 0.1
param add_node = 0.0
param add_connection = 0.0
param remove_connection = 0.0
param enable = 0.0
param disable = 0.0

kind = nn.neat(2, 1, capacity=12)
start = nn.network(kind, [[0, 2, 100, 1], [1, 2, 100, 0], [0, 3, 100, 1], [3, 2, 100, 1]], [[2, 100], [3, 100]])
pop = ga.init(1, kind, start=start) |> ga.evaluate_population(maximize=lambda _: 0) |> ga.random_select(count={COUNT})
output weights = ga.genomes(ga.neat_mutate_weights(pop, shared, own, reset, std=0.5, reset_std=2, limit=1000))
output limited = ga.genomes(ga.neat_mutate_weights(pop, probability=0.6))
output topology = ga.genomes(ga.neat_mutate_topology(pop, add_node, add_connection, remove_connection, enable, disable))
"""
START = {(0, 2), (1, 2), (0, 3), (3, 2)}


@pytest.fixture(scope="module")
def crossing():
    return build(CROSSING)


@pytest.fixture(scope="module")
def mutating():
    return build(MUTATING)


@pytest.fixture(scope="module")
def children(crossing):
    return crossing.run(0, 1).outputs


def happens(events, chance):
    events = list(events)
    return stats.binomtest(sum(map(bool, events)), len(events), chance).pvalue > 1e-4


def enabled(networks, source):
    return [neat.links(network)[source, 5]["enabled"] for network in networks]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"disable_if_fitter": 0.6}, [1, 0.2, 0.5, 0]),
        ({"enable_if_fitter": 0.6}, [1, 0.8, 0.5, 0]),
        ({"disable_if_weaker": 0.4}, [1, 0.5, 0.3, 0]),
        ({"enable_if_weaker": 0.4}, [1, 0.5, 0.7, 0]),
        ({"enable_if_both": 0.3}, [1, 0.5, 0.5, 0.3]),
        ({"disable_if_fitter": 0.7, "enable_if_fitter": 0.1}, [1, 0.2, 0.5, 0]),
    ],
)
def test_each_setting_for_inheriting_disabled_connections(crossing, settings, expected):
    networks = crossing.run(1, 1, **settings).outputs["settings"]
    assert [happens(enabled(networks, source), chance) for source, chance in enumerate(expected)] == [True] * 4


def test_the_presets(children):
    for name, expected in {"default": [1, 0, 1, 0], "paper": [1, 0.25, 0.25, 0.25]}.items():
        assert all(happens(enabled(children[name], source), chance) for source, chance in enumerate(expected))
    for links in map(neat.links, children["settings"]):
        assert links[1, 5]["enabled"] == (links[1, 5]["weight"] == 2)
        assert links[2, 5]["enabled"] == (links[2, 5]["weight"] == 1)


def test_the_fitter_parent_gives_the_structure_and_either_a_shared_weight(children):
    for name in ("settings", "default"):
        links = [neat.links(network) for network in children[name]]
        assert {frozenset(own) for own in links} == {frozenset([(0, 5), (1, 5), (2, 5), (3, 5), (6, 5), (0, 6)])}
        assert happens((own[0, 5]["weight"] == own[3, 5]["weight"] == 2 for own in links), 0.25)
        assert all(own[6, 5]["weight"] == 1 for own in links)


def test_on_equal_fitness_the_mother_counts_as_the_fitter(crossing):
    outputs = crossing.run(0, 1, weaker_score=1.0).outputs
    assert all((4, 5) in neat.links(network) and (6, 5) not in neat.links(network) for network in outputs["settings"])
    assert all((6, 5) in neat.links(network) for network in outputs["default"])


def test_a_pair_that_is_not_crossed_is_copied(children):
    elder, younger = children["pairs"][::2], children["pairs"][1::2]
    copied = [(4, 5) in neat.links(network) for network in elder]
    assert happens(copied, 0.3)
    assert {link["weight"] for i in np.flatnonzero(copied) for link in younger[i]["connections"]} == {1}


def test_chances_that_exclude_one_another_cannot_pass_1(crossing, mutating):
    with pytest.raises(UserError, match="`disable_if_weaker` and `enable_if_weaker` must add up to at most 1"):
        crossing.run(0, 1, disable_if_weaker=0.6, enable_if_weaker=0.6)
    with pytest.raises(UserError, match=r"add up to 1\.3"):
        mutating.run(0, 1, shared=0.9)


def weight_table(networks):
    return np.array([list(neat.weights(network).values()) for network in networks])


def test_the_three_kinds_of_weight_mutation(mutating):
    outputs = mutating.run(0, 1).outputs
    weights = weight_table(outputs["weights"])
    assert happens((weights == 100).ravel(), 0.4)
    assert happens((weights < 50).ravel(), 0.1)
    assert stats.kstest(weights[weights < 50], "norm", (0, 2)).pvalue > 1e-4
    first, second = weights[:, :2].T
    assert happens((first == second) & (first != 100), 0.2**2)
    assert stats.kstest(first[(first > 50) & (first != 100)], "norm", (100, 0.5)).pvalue > 1e-4
    limited = weight_table(outputs["limited"])
    assert happens(abs(limited).max(axis=1) == 5, 0.6)


def mutants(mutating, **rates):
    networks = mutating.run(0, 1, **rates).outputs["topology"]
    return networks, [neat.links(network) for network in networks]


def test_enabling_and_disabling_by_mutation(mutating):
    _, links = mutants(mutating, enable=0.3, disable=0.1)
    assert happens((own[1, 2]["enabled"] for own in links), 0.3)
    assert happens((not own[ends]["enabled"] for own in links for ends in START - {(1, 2)}), 0.1)


def test_a_new_node_splits_an_enabled_connection_and_the_same_split_gets_the_same_numbers(mutating):
    networks, links = mutants(mutating, add_node=0.4)
    assert happens((len(network["nodes"]) == 3 for network in networks), 0.4)
    changes = Counter()
    for own in (own for own in links if len(own) > len(START)):
        (split,) = [ends for ends in START - {(1, 2)} if not own[ends]["enabled"]]
        (node,) = {end for ends in own for end in ends} - {0, 1, 2, 3}
        into, out_of = own[split[0], node], own[node, split[1]]
        assert (into["weight"], out_of["weight"], len(own)) == (1, 100, len(START) + 2)
        changes[split, node, into["innovation"], out_of["innovation"]] += 1
    assert len(changes) == len({change[1] for change in changes}) == 3
    assert stats.chisquare(list(changes.values())).pvalue > 1e-4


def test_adding_and_removing_connections(mutating):
    _, links = mutants(mutating, add_connection=0.25)
    assert {ends for own in links for ends in own} - START == {(1, 3)}  # The one that closes no cycle.
    assert happens(((1, 3) in own for own in links), 0.25)
    _, links = mutants(mutating, remove_connection=0.6)
    assert all(happens((ends not in own for own in links), 0.15) for ends in START)
