"""What a pipeline can ask of a kind of genome. All of it is known when compiling."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.ops import BOOL, DType
from evofuse.builder.scalar import lift
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.values import Value
from evofuse.genomes import numeric
from evofuse.genomes.registry import kind_of
from evofuse_dialects.ga.types import Field, Genome
from evofuse_runtime.errors import UserError


def _size(genome: Genome) -> Value:
    for kind in map(kind_of, genome.fields):
        if not kind.has_fixed_size:
            raise UserError(f"{kind.plural} have no fixed `size`")
    return lift(numeric.size(genome))


def _shape(genome: Genome) -> Value:
    return (_size(genome),) if genome.is_record else tuple(map(lift, kind_of(genome.fields[0]).shape))


def _dtype(genome: Genome) -> Value:
    numeric.require_numeric(genome, "`dtype`")
    return BUILTINS[numeric.float_type(genome).name]


def _per_gene(genome: Genome, name: str, of_field: Callable[[Field], Sequence[float]], dtype: DType) -> Array:
    """`of_field` gives one value for all the genes of a field, or one for each."""
    numeric.require_numeric(genome, f"`{name}`")
    values = np.concatenate([np.broadcast_to(np.array(of_field(f), dtype), f.length) for f in genome.fields])
    if (values == values[0]).all():  # A large network then needs no table.
        same = Array.of_constants(values[:1]).remap(values.shape, lambda _: [lift(0)])
        return replace(same, unrolled=Array.of_constants(values).unrolled)
    return Array.of_constants(values)


def _scale(field: Field) -> Sequence[float]:
    """The width of the bounds. Without two, it is the `std` of the first genes, and for a network 1."""
    width = np.subtract(field.high or math.inf, field.low or -math.inf, dtype=float)
    return list(np.where(np.isfinite(width), width, field.std or [1.0]))


def _integrality(field: Field) -> Sequence[bool]:
    return field.integrality or [np.dtype(field.dtype).kind == "i"]


def _is_float_vector(genome: Genome) -> bool:
    """Whether a function sees the genes just as `ga.flatten` gives them, and not as a network."""
    kind = kind_of(genome.fields[0])
    is_plain = kind.is_numeric and not (genome.is_record or kind.field.layers)
    return is_plain and kind.dtype.kind == "f" and len(kind.shape) == 1


def of(genome: Genome) -> dict[str, Callable[[], Value]]:
    floats = numeric.float_type(genome)
    return {
        "kind": lambda: "record" if genome.is_record else genome.fields[0].kind,
        "size": lambda: _size(genome),
        "shape": lambda: _shape(genome),
        "is_record": lambda: lift(genome.is_record),
        "is_numeric": lambda: lift(numeric.is_numeric(genome)),
        "is_float_vector": lambda: lift(_is_float_vector(genome)),
        "has_bounds": lambda: lift(any(bool(np.isfinite(f.low + f.high).any()) for f in genome.fields)),
        "dtype": lambda: _dtype(genome),
        "low": lambda: _per_gene(genome, "low", lambda field: field.low or [-math.inf], floats),
        "high": lambda: _per_gene(genome, "high", lambda field: field.high or [math.inf], floats),
        "scale": lambda: _per_gene(genome, "scale", _scale, floats),
        "is_integer": lambda: _per_gene(genome, "is_integer", _integrality, BOOL),
    }
