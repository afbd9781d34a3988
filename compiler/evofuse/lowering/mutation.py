"""The rule of each mutation."""

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.scalar import Scalar, fma, minimum, select
from evofuse.lowering.breeding import per_gene
from evofuse.lowering.random import Draws
from evofuse.lowering.rules import mutation_rule
from evofuse_dialects.ga import mutation
from evofuse_dialects.ga.types import Field


@mutation_rule(mutation.GaussianMutate)
def _gaussian(op: mutation.GaussianMutate, field: Field, genes: Array, draws: Draws) -> Array:
    hit = draws.chances(field.length, Scalar.of(op.rate))
    noise = draws.normals(field.length, genes.dtype, needed=hit)
    std = minimum(Scalar.of(op.std), float(np.finfo(genes.dtype).max)).to(genes.dtype)

    def gene(j: Scalar) -> Scalar:
        old = genes[j]
        return select(hit[j], fma(std, noise[j], old), old)

    return per_gene(field, gene)
