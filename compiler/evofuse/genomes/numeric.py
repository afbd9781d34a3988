"""A numeric genome as one vector of floats: the genes of its fields, one field after another."""

from itertools import accumulate

import numpy as np

from evofuse.builder.ops import F32, F64, DType
from evofuse.genomes.groups import FieldGroup
from evofuse.genomes.registry import kind_of
from evofuse_dialects.ga.types import Genome
from evofuse_runtime.errors import UserError


def is_numeric(genome: Genome) -> bool:
    return all(kind_of(field).is_numeric for field in genome.fields)


def require_numeric(genome: Genome, what: str) -> None:
    if not is_numeric(genome):
        advice = "those are `ga.real`, `ga.integer`, `nn.mlp` and records of them"
        raise UserError(f"{what} needs a numeric genome, not {genome}", help=advice)


def size(genome: Genome) -> int:
    return sum(field.length for field in genome.fields)


def float_type(genome: Genome) -> DType:
    """The narrowest that holds every gene exactly."""
    return F32 if all(field.dtype == F32.name for field in genome.fields) else F64


def starts(genome: Genome, group: FieldGroup) -> np.ndarray:
    """Where each field of the group begins in the vector."""
    return np.array(list(accumulate((field.length for field in genome.fields), initial=0)))[group.numbers]
