"""Kinds of genome, and genomes as users' functions see them."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BIT, BOOL, F32, I32, I64
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.builtins.data import Table
from evofuse.frontend.builtins.numbers import as_dtype
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing.constants import static_array, static_int, static_string
from evofuse.frontend.tracing.conversions import as_array, concatenate, differ, fit
from evofuse.frontend.tracing.values import GenomeValue, Label, Record, Structure, Value, describe
from evofuse.genomes.groups import FieldGroup, by_field
from evofuse.genomes.kind import StructuredKind
from evofuse.genomes.registry import kind_of
from evofuse_dialects.ga.types import Field, Genome
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

MAX_GENES = 2**26


def as_genome(value: Value) -> Genome:
    if not isinstance(value, GenomeValue):
        advice = "such as `ga.real(10, low=0, high=1)`"
        raise UserError(f"`genome` must be a kind of genome, not {describe(value)}", help=advice)
    return value.genome


def _length(n: Value) -> int:
    return 1 if n is None else static_int(n, "the number of genes", 1, MAX_GENES)


def _genome(kind: str, dtype: np.dtype[Value], n: Value, **details: Value) -> GenomeValue:
    return GenomeValue(Genome((Field(kind, dtype.name, _length(n), scalar=n is None, **details),)))


def _bounds(n: Value, low: Value, high: Value) -> tuple[np.ndarray, np.ndarray]:
    if low is None or high is None:
        raise UserError("these genes need both `low` and `high`")
    lows, highs = (np.atleast_1d(static_array(bound, f"`{name}`")) for name, bound in (("low", low), ("high", high)))
    for name, bound in (("low", lows), ("high", highs)):
        if bound.shape not in ((1,), (_length(n),)):
            raise UserError(f"`{name}` must be one number, or {_length(n)} of them, but has shape {bound.shape}")
        if not (np.abs(bound) < 2.0**1022).all():
            raise UserError(f"`{name}` must be finite, and below 2**1022 in size")
    for gene in np.flatnonzero(lows > highs)[:1]:
        bounds = f"{lows[gene % len(lows)]} and {highs[gene % len(highs)]}"
        raise UserError(
            f"`low` must be at most `high`, but they are {bounds}"
            + f" for gene {gene}" * (max(len(lows), len(highs)) > 1)
        )
    return lows, highs


@builtin("ga.real")
def _real(n: Value = None, low: Value = None, high: Value = None, dtype: Value = "float64") -> GenomeValue:
    """`n` real genes from `low` to `high`, or without `n` one number.

    The bounds are inclusive. Each is one number, or one for each gene. `dtype` is `float64` or `float32`.

    genome = ga.real(30, low=-5, high=5)
    """
    kind, (lows, highs) = as_dtype(dtype), _bounds(n, low, high)
    if kind.kind != "f":
        raise UserError("real genes are float64 or float32", help="use `ga.integer` or `ga.binary`")
    if kind == F32:
        if max(np.abs(lows).max(), np.abs(highs).max()) >= 2.0**126:
            raise UserError("these bounds are too large for float32")
        # Round inwards, so that no gene lies outside what the user wrote, unless no float32 lies inside.
        near_low, near_high = lows.astype(F32), highs.astype(F32)
        inner_low = np.where(near_low < lows, np.nextafter(near_low, np.float32(np.inf)), near_low)
        inner_high = np.where(near_high > highs, np.nextafter(near_high, np.float32(-np.inf)), near_high)
        fits = inner_low <= inner_high
        lows, highs = np.where(fits, inner_low, near_low), np.where(fits, inner_high, near_low)
    return _genome("real", kind, n, low=tuple(map(float, lows)), high=tuple(map(float, highs)))


@builtin("ga.integer")
def _integer(n: Value = None, low: Value = None, high: Value = None) -> GenomeValue:
    """`n` whole numbers from `low` to `high`, or without `n` one number.

    The bounds are inclusive. Each is one number, or one for each gene.

    genome = ga.integer(8, low=1, high=6)
    """
    lows, highs = _bounds(n, low, high)
    largest = max(np.abs(lows.astype(float)).max(), np.abs(highs.astype(float)).max())
    if largest >= 2**53 or (lows % 1).any() or (highs % 1).any():
        raise UserError("the bounds of integer genes must be whole numbers, below 2**53 in size")
    return _genome(
        "integer", I32 if largest < 2**30 else I64, n, low=tuple(map(int, lows)), high=tuple(map(int, highs))
    )


@builtin("ga.binary")
def _binary(n: Value = None) -> GenomeValue:
    """`n` booleans, which count as 0 and 1, or without `n` one boolean.

    genome = ga.binary(100)
    """
    return _genome("binary", np.dtype(bool), n)


@builtin("ga.permutation")
def _permutation(n: Value) -> GenomeValue:
    """The numbers from 0 to `n - 1`, in some order.

    genome = ga.permutation(52)
    """
    return _genome("permutation", I32, n, low=(0,), high=(_length(n) - 1,))


@builtin("ga.text")
def _text(n: Value, alphabet: Value) -> GenomeValue:
    """`n` letters of `alphabet`. A function can compare them with a string, letter by letter.

    genome = ga.text(9, alphabet="ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    """
    letters = tuple(map(ord, dict.fromkeys(static_string(alphabet, "`alphabet`"))))
    if not letters:
        raise UserError("the alphabet is empty")
    return _genome("text", I32, n, values=letters)


@builtin("ga.choice")
def _choice(values: Value, n: Value = None) -> GenomeValue:
    """One of `values`, which are numbers or strings. With `n`, that many choices among numbers.

    genome = ga.choice(["steel", "wood", "glass"])
    """
    if isinstance(values, tuple) and any(isinstance(value, str) for value in values):
        labels = tuple(dict.fromkeys(static_string(value, "each of these choices") for value in values))
        if n is not None:
            raise UserError("a choice of strings is one gene", help="make a record of several, or choose among numbers")
        return _genome("choice", I32, None, values=tuple(range(len(labels))), labels=labels)
    numbers = static_array(values, "`values`")
    if numbers.ndim != 1 or not numbers.size or np.isnan(numbers).any():
        raise UserError("`values` must be a list of numbers or of strings, and not empty")
    return _genome("choice", numbers.dtype, n, values=tuple(dict.fromkeys(numbers.tolist())))


@builtin("ga.record")
def _record(**fields: Value) -> GenomeValue | Record:
    """Named fields, each a genome of its own. A function reads `r.name`, and `r.replace(name=…)` is a changed copy.

    With genes in place of genomes, this is one record, for `start=` or for a function of `ga.map` to return.

    genome = ga.record(teeth=ga.integer(low=12, high=60), radius=ga.real(low=1, high=9))
    """
    if not fields:
        raise UserError("a record needs at least one field", help="such as `ga.record(x=ga.real(low=0, high=1))`")
    if not any(isinstance(part, GenomeValue) for part in fields.values()):
        return Record(fields)
    for name, part in fields.items():
        if not isinstance(part, GenomeValue):
            raise UserError(f"the field `{name}` must be a kind of genome, not {describe(part)}")
        if part.genome.is_record:
            raise UserError("records cannot be nested", help=f"put the fields of `{name}` in the outer record")
    return GenomeValue(
        Genome(tuple(dataclasses.replace(part.genome.fields[0], name=name) for name, part in fields.items()))
    )


def _present(genome: Genome, stored: Sequence[Array]) -> Value:
    """What a function sees, from the genes of each field."""

    def part(field: Field, genes: Array) -> Value:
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


def _genes(field: Field, value: Value, what: str, several: bool) -> Array:
    if isinstance(kind := kind_of(field), StructuredKind):
        return _structures(kind, value, what, several)
    value = _unlabelled(field, value, what) if field.labels else value
    genes = Array.of_items([value]) if isinstance(value, Scalar) else as_array(value, what)
    if field.scalar and genes.rank == 1:
        genes = genes.remap([genes.shape[0], 1], lambda index: index[:1])
    rows = genes.shape[0] if several and genes.rank == 2 else 1
    if genes.rank > 2 or differ(genes.shape[-1], field.length) or (genes.rank == 2 and differ(genes.shape[0], rows)):
        raise UserError(f"{what} must have {field.length} gene{'s' * (field.length > 1)}, but is {describe(value)}")
    if genes.dtype.kind == "f" and kind.dtype.kind != "f" and not several:
        raise UserError(
            f"{what} has floats, but {field.kind} genes are whole numbers", help="convert with `int(round(…))`"
        )
    return fit(genes, [static_int(rows, f"the number of genomes in {what}", 1), field.length])
