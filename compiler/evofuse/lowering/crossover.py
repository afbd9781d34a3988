"""The rule of each crossover."""

from evofuse.builder.array import Array
from evofuse.builder.scalar import Scalar, select
from evofuse.lowering.breeding import Pair, per_gene
from evofuse.lowering.rules import crossover_rule
from evofuse_dialects.ga import crossover


@crossover_rule(crossover.UniformCrossover)
def _uniform(op: crossover.UniformCrossover, pair: Pair) -> Array:
    swapped = pair.draws.chances(pair.field.length, Scalar.of(op.rate))
    return per_gene(pair.field, lambda j: select(swapped[j], pair.second[j], pair.first[j]))
