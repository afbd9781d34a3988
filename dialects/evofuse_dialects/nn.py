"""The `nn` dialect: networks whose weights are a genome."""

from collections.abc import Sequence
from itertools import pairwise

from evofuse_dialects.constraints import F32, I64, memref
from evofuse_dialects.declare import InvalidOp, Op, Operand, Static, Word
from evofuse_dialects.mlir import ext

ACTIVATIONS = ("tanh", "relu", "sigmoid", "steep_sigmoid", "identity")
INITS = ("xavier", "he", "uniform")


class NN(ext.Dialect, name="nn"):  # type: ignore[call-arg]
    pass


def weight_count(layers: Sequence[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(layers))


class Forward(Op, dialect=NN, name="forward"):
    """Fills `outputs` with what a multilayer perceptron makes of `inputs`.

    `weights` holds, layer by layer, the weights as [input][output] and then the biases.
    """

    returns = False
    sequential = True
    weights = Operand(of=memref(F32))
    inputs = Operand(of=memref(F32))
    outputs = Operand(of=memref(F32), written=True)
    layers = Static[tuple[int, ...]]()
    activation = Word(choices=ACTIVATIONS)
    output = Word(choices=ACTIVATIONS)

    def check(self) -> None:
        given = self.inputs.type.shape[0]
        if given != self.layers[0]:
            raise InvalidOp(f"this network takes {self.layers[0]} inputs, but is given {given}", "inputs")
        for name, wanted in (("weights", weight_count(self.layers)), ("outputs", self.layers[-1])):
            if (length := getattr(self, name).type.shape[0]) != wanted:
                raise InvalidOp(f"this network has {wanted} {name}, but is given {length}", name)


class Propagate(Op, dialect=NN, name="propagate"):
    """Evaluates the nodes of a NEAT network in turn, and fills `outputs`.

    `activity` has a value for each input and gene. It comes with the inputs and, if the network is recurrent, with
    what the last step left.
    """

    returns = False
    sequential = True
    network = Operand(of=memref(I64))
    activity = Operand(of=memref(F32), written=True)
    outputs = Operand(of=memref(F32), written=True)
    inputs = Static[int]()
    activation = Word(choices=ACTIVATIONS)
    output = Word(choices=ACTIVATIONS)
