"""NEAT networks: their kind of genome, networks written out by hand, and the forward pass."""

import graphlib
from dataclasses import replace

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.control import check
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F32, I64
from evofuse.builder.scalar import Scalar, lift, minimum
from evofuse.frontend.builtins.genomes import field_of
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing.constants import static_array, static_bool, static_int, static_string
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import GenomeValue, Structure, Value, describe
from evofuse.genomes.kind import short_loop
from evofuse.genomes.neat import Neat
from evofuse.genomes.network import Network
from evofuse_dialects import nn
from evofuse_dialects.ga.types import Field, Genome
from evofuse_runtime.abi import neat
from evofuse_runtime.errors import UserError

LEAST_CAPACITY = 64
CAPACITY_FACTOR = 4
STATE = "state"  # The tag of a recurrent network's state.


@builtin("nn.neat", traced=True)
def _neat(
    tracer: Tracer,
    inputs: Value,
    outputs: Value,
    activation: Value = "steep_sigmoid",
    recurrent: Value = False,
    output: Value = None,
    capacity: Value = None,
) -> GenomeValue:
    """Networks whose topology evolves. Each begins with every input joined to every output.

    `capacity` is the number of nodes and connections that a run begins with, and never changes a result.

    network = nn.neat(inputs=2, outputs=1, activation="steep_sigmoid")
    """
    layers = static_int(inputs, "`inputs`", 1), static_int(outputs, "`outputs`", 1)
    if (genes := (layers[0] + 1) * layers[1]) > neat.MAX_GENES:
        raise UserError(f"this network starts with {genes:,} genes, over the limit of {neat.MAX_GENES:,}")
    usual = min(max(LEAST_CAPACITY, CAPACITY_FACTOR * genes), neat.MAX_GENES)
    initial = usual if capacity is None else static_int(capacity, "`capacity`", genes, neat.MAX_GENES)
    hidden = static_string(activation, "`activation`", nn.ACTIVATIONS)
    field = Field(
        "neat",
        I64.name,
        neat.used_words(initial),
        layers=layers,
        activation=hidden,
        output=static_string(hidden if output is None else output, "`output`", nn.ACTIVATIONS),
        recurrent=static_bool(recurrent, "`recurrent`"),
    )
    return GenomeValue(Genome((replace(field, length=Neat({0: field}).grown_length(tracer.inputs.capacity_factor)),)))


def _rows(value: Value, what: str, ids: int, widths: tuple[int, ...], example: str) -> list[list[float]]:
    """A table whose first `ids` columns are node ids, which together name a row."""
    table = (
        static_array(value, what).astype(float)
        if value is not None and not (isinstance(value, tuple) and not value)
        else np.empty((0, widths[0]))
    )
    if table.size and (table.ndim != 2 or table.shape[1] not in widths):
        raise UserError(f"{what} must be a list of rows such as `{example}`")
    table = table if table.size else np.empty((0, widths[0]))
    if not (np.abs(table) <= np.finfo(F32).max).all():
        raise UserError(f"the numbers in {what} must be finite as float32")
    if (table[:, :ids] % 1).any() or (table[:, :ids] < 0).any() or (table[:, :ids] >= neat.SOURCE_MASK).any():
        raise UserError(f"the node ids in {what} must be whole numbers from 0 to {neat.SOURCE_MASK - 1:,}")
    if len(np.unique(table[:, :ids], axis=0)) < len(table):
        raise UserError(f"{what} has the same {'connection' if ids == 2 else 'node'} twice")
    return table.tolist()


@builtin("nn.network")
def _network(kind: Value, connections: Value, biases: Value = None) -> Structure:
    """One NEAT network, from rows of `[source, target, weight]`, perhaps with `enabled`, and of `[node, bias]`.

    start = nn.network(network, [[0, 2, 1.0], [1, 3, 0.5], [3, 2, -1.0]], biases=[[3, 0.5]])
    """
    field = field_of(kind, "neat", "nn.neat")
    inputs, outputs = field.layers
    links = [
        (int(source), int(target), weight, all(enabled))
        for source, target, weight, *enabled in _rows(
            connections, "`connections`", 2, (3, 4), "[source, target, weight]"
        )
    ]
    nodes = {int(node): bias for node, bias in _rows(biases, "`biases`", 1, (2,), "[node, bias]")}
    for node in (*nodes, *(target for _, target, *_ in links)):
        if node < inputs:
            raise UserError(f"node {node} is an input, which has no bias and takes no connection")
    hidden = sorted({node for link in links for node in link[:2] if node >= inputs + outputs})
    nodes |= {node: 0.0 for node in (*hidden, *range(inputs, inputs + outputs)) if node not in nodes}
    if not field.recurrent:
        sorter = graphlib.TopologicalSorter[int](dict.fromkeys(nodes, ()))
        for source, target, *_ in links:
            sorter.add(target, source)
        try:
            nodes = {node: nodes[node] for node in sorter.static_order() if node >= inputs}
        except graphlib.CycleError as cycle:
            path = " → ".join(map(str, cycle.args[1]))
            raise UserError(f"these connections form a cycle: {path}", help="pass `recurrent=True`") from None
    words = neat.encode(inputs, nodes, links)
    if len(words) > field.length:
        raise UserError(f"this network has {words[0]} genes", help="give `nn.neat` a `capacity=` of at least that")
    return Structure({"words": Array.of_constants(np.pad(words, (0, field.length - len(words))))}, field)


def _network_of(genome: Structure) -> Network:
    return Neat({0: genome.fixed}).network(genome.words())


def _state_length(network: Network) -> Scalar:
    return (network.count + network.inputs).weakened()


def _activity(network: Network) -> Buffer:
    return Buffer.local(F32, network.inputs + network.capacity)


@builtin("nn.state")
def _state(genome: Value) -> Array:
    """The state of a recurrent network at rest, for `outputs, state = nn.forward(genome, inputs, state)`.

    state = nn.state(genome)
    """
    if not isinstance(genome, Structure) or not genome.fixed.recurrent:
        message = f"`nn.state` needs the genome of a recurrent network, not {describe(genome)}"
        raise UserError(message, help="make its kind with `nn.neat(…, recurrent=True)`")
    network = _network_of(genome)
    activity, length = _activity(network), _state_length(network)
    with short_loop(length, parallel=True) as slot:
        activity[slot] = 0
    return replace(Array.over(activity, [length]), tag=STATE)


def propagate(genome: Structure, inputs: Array, state: Value) -> Value:
    """The outputs or, of a recurrent network, the outputs and the next state."""
    field, network = genome.fixed, _network_of(genome)
    if field.recurrent and not (isinstance(state, Array) and state.tag == STATE):
        advice = "begin with `state = nn.state(genome)`, and write `outputs, state = nn.forward(genome, inputs, state)`"
        raise UserError("a recurrent network needs its state", help=advice)
    activity, outputs, length = _activity(network), Buffer.local(F32, field.layers[1]), _state_length(network)
    if field.recurrent:
        check(lift(state.shape[0]) == length, "this is the state of another network", advice="use `nn.state(genome)`")
        with short_loop(minimum(length, state.shape[0]), parallel=True) as slot:
            activity[slot] = state[slot]
    Array.over(activity.view(0, network.inputs), writable=True).assign(inputs)
    nn.Propagate.build(
        network=network.words.memref,
        activity=activity.memref,
        outputs=outputs.memref,
        inputs=network.inputs,
        activation=field.activation,
        output=field.output,
    )
    following = replace(Array.over(activity, [length]), tag=STATE)
    return (Array.over(outputs), following) if field.recurrent else Array.over(outputs)
