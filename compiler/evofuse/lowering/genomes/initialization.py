"""Genomes that do not come from parents' genes: random ones, and those that a user gives or computes."""

from evofuse.builder.array import Array
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BOOL, I64, U8, inline
from evofuse.builder.scalar import Scalar, minimum, round_even
from evofuse.genomes.arrays import ArrayKind
from evofuse.genomes.groups import by_group
from evofuse.genomes.kind import Kind
from evofuse.lowering.core.breeding import Breeding, Genes, pick
from evofuse.lowering.core.rules import breeding_rule
from evofuse_dialects.ga.populations import Init, Map, Unflatten
from evofuse_dialects.mlir import ir


def _as_array(memref: ir.Value) -> Array:
    buffer = Buffer.of(memref)
    return Array.over(Buffer(memref, BOOL) if buffer.dtype == U8 else buffer)


@breeding_rule(Init)
def _init(op: Init, breeding: Breeding, i: Scalar) -> Genes:
    drawn = [group.map(lambda kind: kind.random(breeding.draws(op, i, kind.number))) for group in breeding.groups]
    if not op.start:
        return drawn
    fields = breeding.genome.fields
    count = len(Buffer.of(op.start[0])) // fields[0].length
    rows = [
        _as_array(table).reshape([count, field.length]).row(minimum(i, count - 1))
        for field, table in zip(fields, op.start, strict=True)
    ]

    def start(kind: Kind, random: Array, given: Array) -> Array:
        return pick(i < count, random, kind.clip(kind.validate(given, "in `start`", within_bounds=True)))

    groups = zip(breeding.groups, drawn, by_group(breeding.genome, rows), strict=True)
    return [group.map(start, random, given) for group, random, given in groups]


@breeding_rule(Map)
def _map(op: Map, breeding: Breeding, i: Scalar) -> Genes:
    parents = [
        argument
        for parent in op.parents
        for argument in breeding.pool.arguments([genes.buffer() for genes in breeding.genes(parent, i)])
    ]
    child = [_as_array(memref) for memref in inline(op.function, [breeding.number(op, i).to(I64).ir, *parents])]
    return [
        group.map(lambda kind, own: kind.validate(own, "from this function", within_bounds=False), genes)
        for group, genes in zip(breeding.groups, by_group(breeding.genome, child), strict=True)
    ]


@breeding_rule(Unflatten)
def _unflatten(op: Unflatten, breeding: Breeding, i: Scalar) -> Genes:
    def genes(kind: ArrayKind, floats: Array) -> Array:
        nearest = kind.per_gene(lambda j: round_even(floats[j])) if kind.is_whole else floats
        return kind.validate(nearest, "given to `ga.unflatten`", within_bounds=False)

    rows = inline(op.row, [breeding.number(op, i).to(I64).ir])
    return [group.map(genes, _as_array(row)) for group, row in zip(breeding.groups, rows, strict=True)]
