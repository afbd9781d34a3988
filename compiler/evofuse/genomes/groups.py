"""Like fields of a record share a buffer and a loop, so that its code does not grow with their number."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.control import Var, loop
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64
from evofuse.builder.scalar import Like, Scalar, lift
from evofuse.genomes.kind import Kind
from evofuse.genomes.registry import kind_of
from evofuse_dialects.ga.types import Field, Genome
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.manifest import ValueLayout

Whole = TypeVar("Whole")
Part = TypeVar("Part")

FEW_FIELDS = 8  # Up to this many, each field has code of its own, in which its bounds are constants.


class FieldGroup:
    """Like fields, keyed by their numbers in the genome. The group's genes are theirs, one field after another."""

    def __init__(self, fields: dict[int, Field]) -> None:
        self.fields, self.numbers = fields, list(fields)
        self.kind = type(kind_of(next(iter(fields.values()))))(fields)  # For what they have in common.
        self.length = len(fields) * self.kind.length
        self.stride = self.kind.stride(self.length)

    def at(self, position: Like) -> Kind:
        return type(self.kind)(self.fields, position)

    def view(self, row: Buffer, position: Like) -> Buffer:
        """One field's part of the group's genes."""
        return row if len(self.fields) == 1 else row.view(position * self.kind.length, self.kind.length)

    def part(self, genes: Array, position: Like) -> Array:
        return (
            genes if len(self.fields) == 1 else genes.reshape([len(self.fields), self.kind.length]).row(lift(position))
        )

    def join(self, parts: Sequence[Array]) -> Array:
        """The group's genes, from those of each field."""
        if len(parts) == 1:
            return parts[0]
        genes = Array.empty([self.length], np.result_type(*{part.dtype for part in parts}))
        for position, part in enumerate(parts):
            self.part(genes, position).assign(part)
        return genes

    def map(self, rule: Callable[..., Array], *inputs: Array) -> Array:
        """The genes that `rule(kind, *its part of each input)` gives for each field. The rule is built once."""
        if len(self.fields) == 1:
            return rule(self.kind, *inputs)
        with loop(len(self.fields), parallel=True) as position:
            new = rule(self.at(position), *(self.part(genes, position) for genes in inputs))
            with ir.InsertionPoint(position.ir.owner.owner):
                result = Array.empty([self.length], new.dtype)
            self.part(result, position).assign(new)
        return result

    def update(self, name: str, rule: Callable[..., Array], genes: Array, *others: Array) -> Array:
        """As `map`, but given a `name`, only the field of that name changes. `genes` are used up."""
        if not name:
            return self.map(rule, genes, *others)
        for position, (number, field) in enumerate(self.fields.items()):
            if field.name == name:
                new = rule(kind_of(field, number), *(self.part(each, position) for each in (genes, *others)))
                return new if len(self.fields) == 1 else self._with_part(genes, position, new.snapshot())
        return genes

    def _with_part(self, genes: Array, position: int, new: Array) -> Array:
        genes = genes.astype(np.result_type(genes.dtype, new.dtype))  # Until its clip, a gene may need a wider type.
        genes = genes if genes.put else genes.copy()
        self.part(genes, position).assign(new)
        return genes


@functools.lru_cache(maxsize=64)
def groups_of(genome: Genome) -> tuple[FieldGroup, ...]:
    alike: dict[Hashable, dict[int, Field]] = {}
    for number, field in enumerate(genome.fields):
        alike.setdefault(kind_of(field).likeness if len(genome.fields) > FEW_FIELDS else number, {})[number] = field
    return tuple(map(FieldGroup, alike.values()))


def by_field(genome: Genome, wholes: Sequence[Whole], part: Callable[[FieldGroup, Whole, int], Part]) -> list[Part]:
    """From something for each group, the `part(group, whole, position)` of each field, in the genome's order."""
    parts = {
        number: part(group, whole, position)
        for group, whole in zip(groups_of(genome), wholes, strict=True)
        for position, number in enumerate(group.fields)
    }
    return [parts[number] for number in range(len(genome.fields))]


def by_group(genome: Genome, parts: Sequence[Array]) -> list[Array]:
    """The genes of each group, from those of each field."""
    return [group.join([parts[number] for number in group.fields]) for group in groups_of(genome)]


def sum_over_fields(genome: Genome, term: Callable[..., Scalar], *genomes: Sequence[Buffer]) -> Scalar:
    """Adds `term(kind, *its genes in each genome)` in the order of the fields, however they are grouped."""
    groups = list(zip(groups_of(genome), *genomes, strict=True))
    if len(groups) == len(genome.fields):
        return sum((term(group.kind, *rows) for group, *rows in groups), lift(0.0))
    terms, total = Buffer.local(F64, len(genome.fields)), Var(0.0)
    for group, *rows in groups:
        with loop(len(group.fields)) as position:
            kind = group.at(position)
            terms[kind.number] = term(kind, *(group.view(row, position) for row in rows))
    with loop(len(terms)) as number:
        total.set(total.get() + terms[number])
    return total.get()


def layout_of(genome: Genome, buffers: Sequence[str], wide: bool = False) -> ValueLayout:
    """How the runtime reads one genome, from a buffer for each group. `wide` genes are as functions see them."""

    def part(group: FieldGroup, buffer: str, position: int) -> ValueLayout:
        kind = group.kind
        dtype = kind.wide_dtype if wide else kind.dtype
        return ValueLayout("array", buffer, dtype.name, kind.shape, offset=position * kind.length)

    arrays = by_field(genome, buffers, part)
    parts = {field.name: kind_of(field).layout(array) for field, array in zip(genome.fields, arrays, strict=True)}
    return ValueLayout("record", parts=parts) if genome.is_record else parts[""]
