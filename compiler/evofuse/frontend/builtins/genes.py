"""Genomes as users' functions see them and return them."""

import dataclasses
import itertools
from collections.abc import Sequence

from evofuse.builder.array import Array
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BIT, BOOL
from evofuse.builder.scalar import lift
from evofuse.frontend.builtins import list_genomes
from evofuse.frontend.builtins.data import Table
from evofuse.frontend.tracing.constants import static_int, static_string
from evofuse.frontend.tracing.conversions import at_least_1d, concatenate, differ, fit
from evofuse.frontend.tracing.values import Label, Record, Structure, Value, describe
from evofuse.genomes.groups import FieldGroup, by_field
from evofuse.genomes.kind import StructuredKind
from evofuse.genomes.registry import kind_of
from evofuse_dialects.ga.types import Field, Genome
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError


def _present(genome: Genome, stored: Sequence[Array]) -> Value:
    """What a function sees, from the genes of each field."""

    def part(field: Field, genes: Array) -> Value:
        if field.items:
            return list_genomes.present(field, genes)
        kind = kind_of(field)
        if isinstance(kind, StructuredKind):
            return Structure({"words": genes}, field)
        genes = dataclasses.replace(genes.astype(kind.wide_dtype), tag=None if field.labels else field)
        value = genes if genes.shape else genes[()]
        return Label({"index": value}, field.labels) if field.labels else value

    parts = {field.name: part(field, genes) for field, genes in zip(genome.fields, stored, strict=True)}
    return Record(parts) if genome.is_record else parts[""]


def present_arguments(genome: Genome, memrefs: Sequence[ir.Value]) -> Value:
    """One genome, from a memref for each field."""
    kinds = zip(map(kind_of, genome.fields), memrefs, strict=True)
    rows = (
        (Buffer(own, BIT if kind.dtype == BOOL else kind.dtype, kind.value_range), kind.shape) for kind, own in kinds
    )
    return _present(genome, [Array.over(*row) for row in rows])


def present_rows(genome: Genome, buffers: Sequence[Buffer], count: int | None) -> Value:
    """`count` genomes along a first axis, or else one, from a buffer of rows for each group of like fields."""

    def part(group: FieldGroup, buffer: Buffer, position: int) -> Array:
        kind = kind_of(genome.fields[group.numbers[position]])
        buffer = dataclasses.replace(buffer, bounds=kind.value_range)
        if count is None:
            return Array.over(group.view(buffer, position), kind.shape)
        if len(group.fields) == 1:
            return Array.over(buffer, [count, *kind.shape])
        rows = Array.over(buffer, [count, len(group.fields), *kind.shape])
        return rows.remap([count, *kind.shape], lambda index: [index[0], lift(position), *index[1:]])

    return _present(genome, by_field(genome, buffers, part))


def accept(genome: Genome, value: Value, what: str, several: bool = False) -> list[Array]:
    """The genes of each field, with one row for each genome. Only with `several` may there be more than one."""
    if not genome.is_record:
        return [_genes(genome.fields[0], value, what, several)]
    names = [field.name for field in genome.fields]
    if several and isinstance(value, tuple) and value and all(isinstance(part, Record) for part in value):
        records = [accept(genome, part, what, several) for part in value]
        return [concatenate(parts) for parts in zip(*records, strict=True)]
    if several and isinstance(value, Array | tuple):
        return _split(genome, value, what)
    if several and isinstance(value, Table):
        value = Record({name: value.subscript(name) for name in names})
    if not isinstance(value, Record) or value.fields.keys() != set(names):
        found = f"one of {', '.join(value.fields)}" if type(value) is Record else describe(value)
        advice = f"make one with `ga.record({names[0]}=…)`, or from another with `.replace(…)`"
        raise UserError(f"{what} must be a record of {', '.join(names)}, not {found}", help=advice)
    return [_genes(field, value.fields[field.name], f"the field `{field.name}`", several) for field in genome.fields]


def _split(genome: Genome, value: Value, what: str) -> list[Array]:
    """The fields of records whose genes stand in rows, one field after another."""
    *starts, total = itertools.accumulate((field.length for field in genome.fields), initial=0)
    table = _genes(Field("real", "float64", total), value, what, several=True)

    def columns(start: int, count: int) -> Array:
        return table.remap([table.shape[0], count], lambda index: [index[0], index[1] + start])

    return [columns(start, field.length) for start, field in zip(starts, genome.fields, strict=True)]


def _unlabelled(field: Field, value: Value, what: str) -> Value:
    """The number that stands for a string that was chosen."""
    if isinstance(value, tuple):
        return tuple(_unlabelled(field, item, what) for item in value)
    if isinstance(value, Label) and value.fixed == field.labels:
        return value.fields["index"]
    return lift(field.labels.index(static_string(value, what, field.labels))) if isinstance(value, str) else value


def _structures(kind: StructuredKind, value: Value, what: str, several: bool) -> Array:
    given = value if several and isinstance(value, tuple) and value else (value,)
    parsed = [kind.parse(one) if isinstance(one, str) else None for one in given]
    given = tuple(
        one if words is None else Structure({"words": words}, kind.field)
        for one, words in zip(given, parsed, strict=True)
    )
    for one in given:
        if not isinstance(one, Structure) or dataclasses.replace(one.fixed, name=kind.field.name) != kind.field:
            message = f"{what} must be {kind.noun} of this population's kind, not {describe(one)}"
            raise UserError(message, help=f"write one out with `{kind.constructor}`")
    if several and len(given) == 1 and given[0].fields["words"].rank == 2:
        return given[0].fields["words"]
    rows = Array.empty([len(given), kind.length], kind.dtype)
    for number, one in enumerate(given):
        rows.row(lift(number)).assign(Array.over(one.words()))
    return rows


def _unshaped(field: Field, genes: Array, what: str, several: bool) -> Array:
    """Rows of genes from arrays of the field's shape. Only among `several` may they be rows already."""
    outer, inner = genes.shape[: -len(field.shape)], genes.shape[-len(field.shape) :]
    if len(inner) == len(field.shape) and len(outer) <= several and not any(map(differ, inner, field.shape)):
        return fit(genes, [*outer, *field.shape]).reshape([*outer, field.length])
    if not several or genes.rank > 2 or differ(genes.shape[-1], field.length):
        raise UserError(f"{what} must have the shape {field.shape}, but is {describe(genes)}")
    return genes


def _genes(field: Field, value: Value, what: str, several: bool) -> Array:
    if field.items:
        return list_genomes.accept(field, value, what, several, accept)
    if isinstance(kind := kind_of(field), StructuredKind):
        return _structures(kind, value, what, several)
    value = _unlabelled(field, value, what) if field.labels else value
    genes = at_least_1d(value, what)
    if field.scalar and genes.rank == 1:
        genes = genes.remap([genes.shape[0], 1], lambda index: index[:1])
    if field.shape:
        genes = _unshaped(field, genes, what, several)
    rows = genes.shape[0] if several and genes.rank == 2 else 1
    if genes.rank > 2 or differ(genes.shape[-1], field.length) or (genes.rank == 2 and differ(genes.shape[0], rows)):
        raise UserError(f"{what} must have {field.length} gene{'s' * (field.length > 1)}, but is {describe(value)}")
    if genes.dtype.kind == "f" and kind.dtype.kind != "f" and not several:
        raise UserError(
            f"{what} has floats, but {field.kind} genes are whole numbers", help="convert with `int(round(…))`"
        )
    return fit(genes, [static_int(rows, f"the number of genomes in {what}", 1), field.length])
