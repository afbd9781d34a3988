"""Genomes that do not come from parents' genes: random ones, and those that a user gives or computes."""

import functools
import math
import operator
from itertools import pairwise

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.control import Var, check, loop
from evofuse.builder.genes import wide_dtype
from evofuse.builder.memory import Buffer, Combine, reduce
from evofuse.builder.ops import BOOL, F32, I32, I64, U8, inline
from evofuse.builder.scalar import Scalar, clip, floor, is_nan, lift, minimum, select
from evofuse.lowering.breeding import Breeding, Genes, bounds, clipped, per_gene, pick
from evofuse.lowering.random import Draws
from evofuse.lowering.rules import breeding_rule
from evofuse_dialects.ga.populations import Init, Map
from evofuse_dialects.ga.types import Field
from evofuse_dialects.mlir import ir


def random_weights(field: Field, init: str, draws: Draws) -> Array:
    """Biases start at 0."""
    uniform = init == "uniform"
    noise = (draws.uniforms if uniform else draws.normals)(field.length, F32)

    def weight(j: Scalar) -> Scalar:
        scale, start = Scalar(0, F32), 0
        for inputs, outputs in pairwise(field.layers):
            spread = 1.0 if uniform else math.sqrt(2 / (inputs + outputs * (init == "xavier")))
            scale = select((j >= start) & (j < start + inputs * outputs), spread, scale)
            start += (inputs + 1) * outputs
        return scale * (2 * noise[j] - 1 if uniform else noise[j]) + 0.0

    return per_gene(field, weight)


def _shuffled(length: int, draws: Draws) -> Array:
    places, order = draws.integers(length, lambda j: j + 1).snapshot(), Buffer.local(I32, length, (0, length - 1))
    with loop(length) as j:
        place = places[j]
        order[j] = j
        order[j] = order[place]
        order[place] = j
    return Array.over(order)


def random_genes(field: Field, draws: Draws, needed: Array | None = None) -> Array:
    """Genes drawn afresh from all that the field allows."""
    dtype, length = np.dtype(field.dtype), field.length
    match field.kind:
        case "mlp":
            return random_weights(field, field.init, draws)
        case "binary":
            return draws.chances(length, lift(0.5))
        case "permutation":
            return _shuffled(length, draws)
        case "real":
            unit = draws.uniforms(length, dtype, needed)

            def real(j: Scalar) -> Scalar:
                low, high = bounds(field, j)
                return minimum(low + (high - low) * unit[j], high)

            return per_gene(field, real)
        case "integer":
            step = draws.integers(
                length, lambda j: -operator.sub(*(side.to(I64) for side in bounds(field, j))) + 1, needed
            )
            return per_gene(field, lambda j: (bounds(field, j)[0] + step[j]).to(dtype))
    values, index = (
        Array.of_constants(np.array(field.values, dtype)),
        draws.integers(length, lambda _: lift(len(field.values)), needed),
    )
    return per_gene(field, lambda j: values[index[j]])


def _is_choice(field: Field, gene: Scalar) -> Scalar:
    values = Array.of_constants(np.array(field.values, wide_dtype(field)))
    if len(field.values) <= 32:
        return functools.reduce(operator.or_, (gene == value for value in values.items()))
    found = Var(False)
    with loop(len(field.values)) as k:
        found.set(found.get() | (gene == values[k]))
    return found.get()


def validate(field: Field, genes: Array, source: str, within_bounds: bool) -> None:
    """Checks the genes that a user supplies. The fault names the first gene that is wrong."""
    length, name = field.length, f" of `{field.name}`" if field.name else ""

    def require(problem: str, is_wrong: object) -> None:
        first = reduce(Combine.MIN, length, I32, lambda j: select(is_wrong(genes[j], j), j, length))  # type: ignore[operator]
        check(first == length, f"gene {{}}{name} {source} {problem}", first)

    if genes.dtype.kind == "f":
        require("is NaN", lambda gene, _: is_nan(gene))
        if wide_dtype(field).kind != "f":
            require("is not a whole number", lambda gene, _: floor(gene) != gene)
    if field.values:
        require(
            f"is not {'in the alphabet' if field.kind == 'text' else 'one of the choices'}",
            lambda gene, _: ~_is_choice(field, gene),
        )
    elif field.kind == "binary" and within_bounds and genes.dtype != BOOL:
        require("is neither 0 nor 1", lambda gene, _: (gene != 0) & (gene != 1))
    elif field.kind != "binary" and (within_bounds or field.kind == "permutation"):
        # A float32 bound was rounded inwards, so a start on the bound that the user wrote is one step outside.
        slack = 2.0**-23 * (np.dtype(field.dtype) == F32)

        def is_outside(gene: Scalar, j: Scalar) -> Scalar:
            low, high = bounds(field, j)
            return (
                (gene < low - abs(low) * slack) | (gene > high + abs(high) * slack)
                if slack and field.low
                else (gene < low) | (gene > high)
            )

        require("is outside its bounds", is_outside)
    if field.kind == "permutation":
        seen = Buffer.local(BOOL, length).fill(lambda _: False)
        with loop(length) as j:
            place = clip(genes[j], 0, length - 1).to(I64)
            check(~seen[place], f"gene {{}}{name} {source} repeats an earlier one, so this is no permutation", j)
            seen[place] = True


def _as_array(memref: ir.Value) -> Array:
    buffer = Buffer.of(memref)
    return Array.over(Buffer(memref, BOOL) if buffer.dtype == U8 else buffer)


@breeding_rule(Init)
def _init(op: Init, breeding: Breeding, i: Scalar) -> Genes:
    genes = [random_genes(field, breeding.draws(op, i, number)) for number, field in enumerate(breeding.fields)]
    for number, (field, memref) in enumerate(zip(breeding.fields, op.start, strict=False)):
        table = _as_array(memref)
        count = len(table.buffer()) // field.length
        given = table.reshape([count, field.length]).row(minimum(i, count - 1))
        validate(field, given, "in `start`", within_bounds=True)
        genes[number] = pick(field, i < count, genes[number], clipped(field, given))
    return genes


@breeding_rule(Map)
def _map(op: Map, breeding: Breeding, i: Scalar) -> Genes:
    parents = [genes.buffer().memref for parent in op.parents for genes in breeding.genes(parent, i)]
    child = [_as_array(memref) for memref in inline(op.function, [breeding.number(op, i).to(I64).ir, *parents])]
    for field, genes in zip(breeding.fields, child, strict=True):
        validate(field, genes, "from this function", within_bounds=False)
    return child
