"""NEAT networks: their structure under any mutation, their outputs, and their growth."""

import functools
import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evofuse
from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, run_on_gpu
from reference import neat
from support import build, run

CHURN = """
param generations = 30
param recurrent = False
param capacity = 250
param add_node = 0.3
param add_connection = 0.8
param remove_connection = 0.2

cases = [[0.5, -1, 0.25], [-0.3, 0.8, 1], [0.1, 0.2, -0.7]]
kind = nn.neat(3, 2, activation="tanh", output="sigmoid", recurrent=recurrent, capacity=capacity)

def score(genome):
    total = 0.0
    if recurrent:
        state = nn.state(genome)
    for case in range(3):
        if recurrent:
            outputs, state = nn.forward(genome, cases[case], state)
        else:
            outputs = nn.forward(genome, cases[case])
        total += (case + 1) * (outputs[0] - 2 * outputs[1])
    return total

pop = ga.init(37, kind) |> ga.evaluate_population(maximize=score)
elder = ga.best(pop).genome
evolve pop for generations:
    if generation == 3:
        elder = ga.best(pop).genome
    species = ga.speciate(pop, threshold=1, target=5)
    mothers, fathers = ga.species_select(species, survival=0.8, interspecies=0.3)
    children = (
        ga.neat_crossover(mothers, fathers, disabled="paper", probability=0.8)
        |> ga.neat_mutate_weights(limit=1.5)
        |> ga.neat_mutate_topology(add_node, add_connection, remove_connection, enable_rate=0.1, disable_rate=0.02)
        |> ga.evaluate_population(maximize=score)
    )
    pop = ga.species_replacement(species, children)
    log newest_species = max(species.ids)
output elder = elder
output best = ga.best(pop).genome
output sizes = (ga.best(pop).genome.hidden, ga.best(pop).genome.connections)
"""
CASES = [[0.5, -1, 0.25], [-0.3, 0.8, 1], [0.1, 0.2, -0.7]]
chances = st.sampled_from([0.0, 0.1, 0.5, 1.0])


@functools.cache
def churn(recurrent):
    return evofuse.compile(CHURN, recurrent=recurrent)


def score(network):
    state = {} if network["recurrent"] else None
    return sum((number + 1) * np.dot(neat.forward(network, case, state), [1, -2]) for number, case in enumerate(CASES))


@pytest.mark.parametrize("recurrent", [False, True])
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), add_node=chances, add_connection=chances, remove_connection=chances)
def test_networks_stay_sound_and_evaluate_as_exported(recurrent, seed, **rates):
    for individual in churn(recurrent).run(seed, 1, **rates).population.individuals():
        network = json.loads(json.dumps(individual.genome))
        assert neat.flaws(network) == []
        assert score(network) == pytest.approx(individual.fitness, abs=1e-4)


def test_a_recurrent_network_gets_loops_and_connections_back():
    networks = [individual.genome for individual in churn(True).run(0, 1).population.individuals()]
    assert any(source == target for network in networks for source, target in neat.links(network))
    orders = [[node["id"] for node in network["nodes"]] for network in networks]
    backward = [{(b, a) for a, b in itertools.combinations(order, 2)} for order in orders]
    assert any(pairs & neat.links(network).keys() for network, pairs in zip(networks, backward, strict=True))


def test_a_network_is_an_output_and_tells_its_size():
    outputs = churn(False).run(3, 1).outputs
    enabled = sum(link["enabled"] for link in outputs["best"]["connections"])
    assert outputs["sizes"] == (len(outputs["best"]["nodes"]) - 2, enabled)
    assert outputs["sizes"][0] > 0


def test_threads_widths_and_fusion_change_nothing():
    expected = churn(False).run(5, 1).digest
    assert churn(False).run(5, 3).digest == expected
    assert run(CHURN, seed=5, threads=2, fuse=False, cpu="x86-64-v3").digest == expected
    assert churn(False).run(6, 1).digest != expected


def test_cuda_gives_the_cpus_bits():
    assert_same(run_on_gpu(build(CHURN, target="cuda", generations=6), seed=5), churn(False).run(5, 1, generations=6))


def test_a_run_that_outgrows_its_rows_goes_on_and_resumes_as_if_it_had_had_room(tmp_path):
    whole, cramped = churn(False).run(2, 1, generations=16), evofuse.compile(CHURN, capacity=36)
    first = cramped.run(2, 1, generations=15, out=tmp_path / "run")
    assert first.population.genes[0][:, 0].max() > 36
    resumed = evofuse.resume(tmp_path / "run", threads=1, generations=16)
    assert resumed.digest == whole.digest
    assert resumed.outputs == whole.outputs
    assert resumed.evaluations == whole.evaluations
    np.testing.assert_equal(resumed.history, whole.history)


def test_a_compiled_file_has_more_room_and_says_when_that_runs_out(tmp_path):
    evofuse.compile("""
        pop = ga.init(1, nn.neat(1, 1, capacity=2)) |> ga.evaluate_population(maximize=lambda net: net.hidden)
        evolve pop for 20:
            pop = ga.neat_mutate_topology(pop, add_node=1) |> ga.evaluate_population(maximize=lambda net: net.hidden)
    """).save(tmp_path / "cramped.evx")
    with pytest.raises(UserError, match="outgrown its capacity of 32 nodes and connections") as caught:
        evofuse.load(tmp_path / "cramped.evx").run(2, 1)
    assert "capacity=" in caught.value.help


def test_networks_written_by_hand():
    outputs = run("""
        kind = nn.neat(1, 1, activation="identity")
        unfed = nn.network(kind, [[0, 1, 1], [2, 1, 1]], biases=[[2, 0.5]])
        output unfed = nn.forward(unfed, [1])[0]
        output disabled = nn.forward(nn.network(kind, [[0, 1, 1, 0]], biases=[[1, 3]]), [nan])[0]
        output bare = nn.forward(nn.network(kind, []), [1])[0]
        output out_of_order = nn.forward(nn.network(kind, [[2, 1, 2], [3, 2, 3], [0, 3, 5]]), [1])[0]

        pop = ga.init(3, kind, start=[unfed, nn.network(kind, [[0, 1, 7]])])
        scores = ga.fitness(ga.evaluate_population(pop, maximize=lambda net: nn.forward(net, [1])[0]))
        output started = (scores[0], scores[1])

        adder = nn.network(nn.neat(1, 1, activation="identity", recurrent=True), [[0, 1, 1], [1, 1, 1]])
        state = nn.state(adder)
        for number in range(101):
            total, state = nn.forward(adder, [number], state)
        output summed = total[0]
    """).outputs
    assert outputs == {"unfed": 1.5, "disabled": 3, "bare": 0, "out_of_order": 30, "started": (1.5, 7), "summed": 5050}


def test_a_network_in_a_record_through_the_default_operators_and_a_map():
    result = build("""
        def error(g):
            return abs(g.gain * nn.forward(g.net, [1])[0] - 3) + abs(g.gain * nn.forward(g.net, [-1])[0] + 1)
        kind = ga.record(gain=ga.real(low=0, high=5), net=nn.neat(1, 1, activation="tanh"))
        pop = ga.init(40, kind) |> ga.evaluate_population(minimize=error)
        evolve pop for 60:
            children = (
                ga.crossover(ga.tournament_select(pop), ga.tournament_select(pop), field="net")
                |> ga.mutate(field="net")
                |> ga.map(ga.random_select(pop), lambda ours, theirs: ours.replace(gain=theirs.gain))
                |> ga.mutate(field="gain")
                |> ga.evaluate_population(minimize=error)
            )
            pop = ga.generational_replacement(pop, children, elitism=2)
    """).run(0, 1)
    networks = [individual.genome["net"] for individual in result.population.individuals()]
    assert result.best.fitness < result.history["best"][0] / 2
    assert [flaw for network in networks for flaw in neat.flaws(network)] == []
    assert any(len(network["nodes"]) > 1 for network in networks)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nn.network(kind, [[0, 3, 1], [3, 2, 1], [2, 3, 1]])", "form a cycle"),
        ("nn.network(kind, [[0, 2, 1], [0, 2, 2]])", "same connection twice"),
        ("nn.network(kind, [[2, 1, 1]])", "node 1 is an input"),
        ("nn.network(kind, [[0, 2.5, 1]])", "whole numbers"),
        ("nn.network(kind, [0, 2, 1])", "list of rows"),
        ("nn.neat(2, 1, capacity=2)", "`capacity` must be"),
        ("nn.neat(0, 1)", "`inputs` must be"),
        ("nn.neat(10000, 10000)", "over the limit"),
        ("nn.state(one)", "recurrent network"),
        ("nn.forward(one, [1])", "takes 2 inputs"),
        ("nn.forward(nn.network(nn.neat(1, 1, recurrent=True), []), [1])", "needs its state"),
        ("ga.init(3, kind, start=[1, 2, 3])", "must be a NEAT network"),
        ("ga.init(3, nn.neat(3, 1), start=one)", "of this population's kind"),
        ("ga.gaussian_mutate(pop, rate=0.1, std=1)", "neat_mutate_weights"),
        ("ga.neat_crossover(pop, pop)", "needs a scored population"),
        ("ga.neat_mutate_weights(ga.init(3, ga.binary(4)))", "does not suit a binary genome"),
        ("ga.neat_mutate_topology(pop, add_node=2)", "`add_node` must be from 0 to 1"),
        ("sum(one)", "NEAT network"),
    ],
)
def test_faults_are_explained(line, message):
    with pytest.raises(UserError) as caught:
        evofuse.check(f"kind = nn.neat(2, 1)\none = nn.network(kind, [])\npop = ga.init(3, kind)\nx = {line}\n")
    assert message in str(caught.value)
    assert caught.value.span.line == 4
