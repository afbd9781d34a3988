"""The forward pass of a multilayer perceptron."""

from collections.abc import Callable
from itertools import pairwise

from evofuse.builder.control import Var, loop
from evofuse.builder.math.calls import tanh
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F32
from evofuse.builder.scalar import Scalar, fma, maximum
from evofuse.lowering.core.rules import expansion
from evofuse_dialects import nn

ACTIVATIONS: dict[str, Callable[[Scalar], Scalar]] = {
    "tanh": tanh,
    "relu": lambda x: maximum(x, 0.0),
    "sigmoid": lambda x: fma(tanh(0.5 * x), 0.5, 0.5),
    "steep_sigmoid": lambda x: fma(tanh(2.45 * x), 0.5, 0.5),
    "identity": lambda x: x,
}
UNROLLED_INPUTS = 32


def _layer(weights: Buffer, start: int, inputs: Buffer, outputs: Buffer, activation: str) -> None:
    count, width = len(inputs), len(outputs)

    def neuron(j: Scalar) -> Scalar:
        total = weights[start + count * width + j]
        if count <= UNROLLED_INPUTS:
            for i in range(count):
                total = fma(inputs[i], weights[start + i * width + j], total)
            return ACTIVATIONS[activation](total)
        running = Var(total)
        with loop(count) as k:
            running.set(fma(inputs[k], weights[start + k * width + j], running.get()))
        return ACTIVATIONS[activation](running.get())

    outputs.fill(neuron)


@expansion(nn.Forward)
def _forward(op: nn.Forward) -> list[Scalar]:
    weights, values, start = Buffer.of(op.weights), Buffer.of(op.inputs).view(0, op.layers[0]), 0
    for number, (inputs, outputs) in enumerate(pairwise(op.layers), start=2):
        is_last = number == len(op.layers)
        following = Buffer.of(op.outputs) if is_last else Buffer.local(F32, outputs)
        _layer(weights, start, values, following, op.output if is_last else op.activation)
        values, start = following, start + (inputs + 1) * outputs
    return []
