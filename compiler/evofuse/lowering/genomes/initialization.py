"""Genomes that do not come from parents' genes: random ones, and those that a user gives or computes."""

import functools
import math
import operator
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.control import Var, check, loop
from evofuse.builder.memory import Buffer, Combine
from evofuse.builder.ops import BOOL, F32, I32, I64, U8, inline
from evofuse.builder.random import Draws
from evofuse.builder.scalar import Scalar, floor, is_nan, lift, minimum, select
from evofuse.genomes.genes import wide_dtype
from evofuse.lowering.core.breeding import Breeding, Genes, bounds, clipped, per_gene, pick
from evofuse.lowering.core.rules import breeding_rule
from evofuse.lowering.genomes.neat import minimal_network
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
        case "neat":
            return minimal_network(field, draws)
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


def _is_outside(field: Field, gene: Scalar, j: Scalar) -> Scalar:
    low, high = bounds(field, j)
    if field.kind == "real" and np.dtype(field.dtype) == F32:
        # The bounds were rounded inwards, so a gene on the bound that the user wrote is one step outside.
        low, high = low - abs(low) * 2.0**-22, high + abs(high) * 2.0**-22
    return (gene < low) | (gene > high)


def _first_repeat(order: Array, length: int) -> Scalar:
    """The place of the first item that an earlier place has too, or `length`."""
    seen, first = Buffer.local(BOOL, length).fill(lambda _: False), Var(Scalar(length, I64))
    with loop(length) as j:
        item = order[j]
        first.set(select(seen[item], minimum(first.get(), j), first.get()))
        seen[item] = True
    return first.get()


def validated(field: Field, genes: Array, source: str, within_bounds: bool) -> Array:
    """Checks the genes that a user supplies. The fault names the first gene that is wrong.

    A kernel goes on after a fault, so what is no permutation is replaced by one that other operators can index with.
    """
    if field.kind == "neat":  # A pipeline cannot reach the words of a network.
        return genes
    length, name = field.length, f" of `{field.name}`" if field.name else ""

    def report(problem: str, first: Scalar) -> None:
        check(first == length, f"gene {{}}{name} {source} {problem}", first)

    def require(problem: str, is_wrong: Callable[[Scalar, Scalar], Scalar]) -> None:
        report(problem, per_gene(field, lambda j: select(is_wrong(genes[j], j), j, length)).reduce(Combine.MIN, I32))

    if genes.dtype.kind == "f":
        require("is NaN", lambda gene, _: is_nan(gene))
        if wide_dtype(field).kind != "f":
            require("is not a whole number", lambda gene, _: floor(gene) != gene)
    if field.values:
        among = "in the alphabet" if field.kind == "text" else "one of the choices"
        require(f"is not {among}", lambda gene, _: ~_is_choice(field, gene))
    elif field.kind == "binary":
        if within_bounds and genes.dtype != BOOL:
            require("is neither 0 nor 1", lambda gene, _: (gene != 0) & (gene != 1))
    elif within_bounds or field.kind == "permutation":
        require("is outside its bounds", functools.partial(_is_outside, field))
    if field.kind != "permutation":
        return genes
    order = clipped(field, genes)
    report("repeats an earlier one, so this is no permutation", repeat := _first_repeat(order, length))
    return per_gene(field, lambda j: select(repeat == length, order[j], j))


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
        given = validated(field, given, "in `start`", within_bounds=True)
        genes[number] = pick(field, i < count, genes[number], clipped(field, given))
    return genes


@breeding_rule(Map)
def _map(op: Map, breeding: Breeding, i: Scalar) -> Genes:
    parents = [genes.buffer().memref for parent in op.parents for genes in breeding.genes(parent, i)]
    child = [_as_array(memref) for memref in inline(op.function, [breeding.number(op, i).to(I64).ir, *parents])]
    fields = zip(breeding.fields, child, strict=True)
    return [validated(field, genes, "from this function", within_bounds=False) for field, genes in fields]
