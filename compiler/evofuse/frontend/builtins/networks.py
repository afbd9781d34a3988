"""`nn.*`."""

from evofuse.builder.array import Array
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F32
from evofuse.frontend.builtins.genomes import MAX_GENES
from evofuse.frontend.builtins.neat import propagate
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing.constants import static_array, static_shape, static_string
from evofuse.frontend.tracing.conversions import at_least_1d
from evofuse.frontend.tracing.values import GenomeValue, Structure, Value, describe
from evofuse_dialects import nn
from evofuse_dialects.ga.types import Field, Genome
from evofuse_runtime.errors import UserError


@builtin("nn.mlp")
def _mlp(sizes: Value, activation: Value = "tanh", output: Value = None, init: Value = "xavier") -> GenomeValue:
    """The float32 weights of a network with layers of these `sizes`, the inputs first.

    The activations are `"tanh"`, `"relu"`, `"sigmoid"`, `"steep_sigmoid"` and `"identity"`. That of the last layer is
    `output`, if it is given. The first weights are normal with variance 2 / (inputs + outputs) for `"xavier"` or 2 /
    inputs for `"he"`, or from -1 to 1 for `"uniform"`, and the first biases are 0. The genes are, layer by layer, the
    weights as `[input][output]` and then the biases.

    genome = nn.mlp([4, 8, 1], activation="tanh")
    """
    given = static_array(sizes, "`sizes`")
    if given.ndim != 1 or len(given) < 2 or given.dtype.kind != "i" or given.min() < 1:
        raise UserError(
            "`sizes` must list at least two layers, each of at least one neuron", help="such as `[4, 8, 1]`"
        )
    layers = tuple(given.tolist())
    if nn.weight_count(layers) > MAX_GENES:
        raise UserError(f"this network has {nn.weight_count(layers):,} weights, over the limit of {MAX_GENES:,}")
    hidden = static_string(activation, "`activation`", nn.ACTIVATIONS)
    last = static_string(hidden if output is None else output, "`output`", nn.ACTIVATIONS)
    start = static_string(init, "`init`", nn.INITS)
    field = Field("mlp", "float32", nn.weight_count(layers), layers=layers, activation=hidden, output=last, init=start)
    return GenomeValue(Genome((field,)))


@builtin("nn.forward")
def _forward(genome: Value, inputs: Value, state: Value = None) -> Value:
    """The array of outputs that a network gives for `inputs`. A recurrent one takes a `state`, and gives the next too.

    push = nn.forward(network, [position, speed])[0]
    """
    field = genome.tag if isinstance(genome, Array) and genome.rank == 1 else getattr(genome, "fixed", None)
    if not isinstance(field, Field) or not field.layers:
        raise UserError(f"`nn.forward` needs the genome of a network, not {describe(genome)}")
    given = at_least_1d(inputs, "`inputs`")
    if static_shape(given, "`inputs`") != field.layers[:1]:
        raise UserError(f"this network takes {field.layers[0]} inputs, but is given {describe(given)}")
    if state is not None and not field.recurrent:
        raise UserError("only a recurrent network has a state", help="make one with `nn.neat(…, recurrent=True)`")
    if isinstance(genome, Structure):
        return propagate(genome, given, state)
    outputs = Buffer.local(F32, field.layers[-1])
    nn.Forward.build(
        weights=genome.buffer().memref,
        inputs=given.astype(F32).buffer().memref,
        outputs=outputs.memref,
        layers=field.layers,
        activation=field.activation,
        output=field.output,
    )
    return Array.over(outputs)
