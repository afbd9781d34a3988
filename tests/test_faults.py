"""Whoever acts on a fault goes by its code, and a manifest of release 0.1.0 gets codes when it is read."""

import json
from dataclasses import replace

import pytest

import evofuse
from evofuse_runtime.abi.faults import FaultCode, KernelFault
from evofuse_runtime.abi.manifest import Manifest
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.run.growth import GrowingSession
from evofuse_runtime.run.loop import run_to_end

GROWING = """
    param at = 0
    pop = ga.init(8, nn.neat(2, 1, capacity=8)) |> ga.evaluate_population(maximize=lambda net: [1, 2][at] * net.hidden)
    evolve pop for 6:
        pop = ga.neat_mutate_topology(pop, add_node=1) |> ga.evaluate_population(maximize=lambda net: net.hidden)
"""


@pytest.fixture(scope="module")
def growing():
    return evofuse.compile(GROWING)


def test_a_fault_has_its_code_and_its_value(growing):
    with pytest.raises(KernelFault) as caught:
        growing.run(at=5)
    assert (caught.value.code, caught.value.value) == (FaultCode.CHECK, 5)
    with pytest.raises(KernelFault) as caught:
        Experiment(growing.artifact).run()  # It has no source to compile again.
    assert (caught.value.code, caught.value.value) == (FaultCode.CAPACITY, 8)


def test_genomes_grow_whatever_the_message_says(growing):
    sites = tuple(replace(site, message="ce réseau est trop grand") for site in growing.manifest.sites)
    artifact = replace(growing.artifact, manifest=replace(growing.manifest, sites=sites))
    with GrowingSession(artifact, growing.grown) as session:
        assert run_to_end(session).digest == growing.run().digest
        assert session.capacity_factor > 1


def test_sites_without_codes_get_them_from_the_messages_of_their_release(growing):
    content = json.loads(json.dumps(growing.manifest.to_json()))
    assert Manifest.from_json(content).sites == growing.manifest.sites
    messages = {
        "a network has outgrown its room for {} nodes and connections": FaultCode.CAPACITY,
        "this island waits for migrants from the others": FaultCode.AWAITS_MIGRANTS,
        "division by zero": FaultCode.CHECK,
    }
    content["sites"] = [{"span": content["sites"][0]["span"], "message": text, "help": ""} for text in messages]
    assert {site.message: site.code for site in Manifest.from_json(content).sites} == messages
