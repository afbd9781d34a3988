"""The forward pass of a NEAT network. It touches only the genes that the network has."""

from evofuse.builder.control import Var, choose, when
from evofuse.builder.memory import Buffer
from evofuse.builder.scalar import Scalar, fma, select
from evofuse.genomes.network import Network
from evofuse.lowering.core.rules import expansion
from evofuse.lowering.nn import ACTIVATIONS
from evofuse_dialects import nn


@expansion(nn.Propagate)
def _propagate(op: nn.Propagate) -> list[Scalar]:
    network, activity, outputs = (
        Network(Buffer.of(op.network), op.inputs),
        Buffer.of(op.activity),
        Buffer.of(op.outputs),
    )
    hidden, last = ACTIVATIONS[op.activation], ACTIVATIONS[op.output]
    with network.nodes() as node:
        total = Var(network.weight(node))
        with network.incoming(node) as gene:
            fed = fma(network.weight(gene), activity[network.link(gene)], total.get())
            total.set(select(network.enabled(gene), fed, total.get()))
        number = network.target(node) - op.inputs
        is_output = number < len(outputs)
        (value,) = choose(is_output | (hidden is last), lambda: [last(total.get())], lambda: [hidden(total.get())])
        activity[node + op.inputs] = value
        with when(is_output):
            outputs[number] = value
    return []
