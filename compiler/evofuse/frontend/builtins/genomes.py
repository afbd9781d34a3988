"""Kinds of genome."""

import dataclasses
import math

import numpy as np
from numpy.typing import ArrayLike

from evofuse.builder.array import Array
from evofuse.builder.ops import F32, F64, I32, I64
from evofuse.builder.scalar import lift
from evofuse.frontend.builtins.numbers import as_dtype
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing.constants import static_array, static_int, static_string
from evofuse.frontend.tracing.values import GenomeValue, Record, Value, describe
from evofuse.genomes.reals import LARGEST, WAYS_TO_KEEP_BOUNDS
from evofuse.genomes.registry import kind_of
from evofuse_dialects.ga.types import Field, Genome
from evofuse_runtime.errors import UserError

MAX_GENES = 2**26


def as_genome(value: Value) -> Genome:
    if not isinstance(value, GenomeValue):
        advice = "such as `ga.real(10, low=0, high=1)`"
        raise UserError(f"`genome` must be a kind of genome, not {describe(value)}", help=advice)
    return value.genome


def field_of(value: Value, kind: str, constructor: str) -> Field:
    """The one field of a genome that must be of this kind."""
    if not isinstance(value, GenomeValue) or value.genome.is_record or value.genome.fields[0].kind != kind:
        raise UserError(f"`kind` must come from `{constructor}`, but is {describe(value)}")
    return value.genome.fields[0]


def _shape(n: Value, several_axes: bool = False) -> tuple[int, ...]:
    """Empty for one number."""
    if not (several_axes and isinstance(n, tuple | Array)):
        return () if n is None else (static_int(n, "the number of genes", 1, MAX_GENES),)
    lengths = n if isinstance(n, tuple) else map(lift, static_array(n, "the shape").ravel().tolist())
    shape = tuple(static_int(length, "each length of the shape", 1, MAX_GENES) for length in lengths)
    if math.prod(shape) > MAX_GENES:
        raise UserError(f"this shape has {math.prod(shape):,} genes, over the limit of {MAX_GENES:,}")
    return shape


def _genome(kind: str, dtype: np.dtype[Value], shape: tuple[int, ...], **details: Value) -> GenomeValue:
    field = Field(kind, dtype.name, math.prod(shape), scalar=not shape, shape=shape * (len(shape) > 1), **details)
    return GenomeValue(Genome((field,)))


def _per_gene(value: Value, name: str, shape: tuple[int, ...], default: ArrayLike = ()) -> np.ndarray:
    """One number for all genes, or one for each."""
    if value is None:
        return np.atleast_1d(default)
    numbers, full = np.atleast_1d(static_array(value, f"`{name}`")), shape or (1,)
    if numbers.ndim > len(full) or any(a not in (1, b) for a, b in zip(numbers.shape[::-1], full[::-1], strict=False)):
        wanted = f"an array that broadcasts to {full}" if len(full) > 1 else f"{full[0]} of them"
        raise UserError(f"`{name}` must be one number, or {wanted}, but has shape {numbers.shape}")
    return numbers.ravel() if numbers.size == 1 else np.broadcast_to(numbers, full).ravel()


def _bounds(shape: tuple[int, ...], low: Value, high: Value) -> tuple[np.ndarray, np.ndarray]:
    lows, highs = _per_gene(low, "low", shape, -np.inf), _per_gene(high, "high", shape, np.inf)
    for name, bound, missing in (("low", lows, -np.inf), ("high", highs, np.inf)):
        if not ((np.abs(bound) < LARGEST[F64]) | (bound == missing)).all():
            raise UserError(f"`{name}` must be finite and below 2**1022 in size, or {missing} for no bound")
    for gene in np.flatnonzero(lows > highs)[:1]:
        bounds = f"{lows[gene % len(lows)]} and {highs[gene % len(highs)]}"
        raise UserError(
            f"`low` must be at most `high`, but they are {bounds}"
            + f" for gene {gene}" * (max(len(lows), len(highs)) > 1)
        )
    return lows, highs


def _first_genes(
    shape: tuple[int, ...], lows: np.ndarray, highs: np.ndarray, mean: Value, std: Value
) -> dict[str, np.ndarray]:
    """The `mean` and `std` of a field. It has none if all its genes start uniform."""
    is_open, is_given = np.isinf(lows) | np.isinf(highs), mean is not None or std is not None
    if not (is_given or is_open.any()):
        return {}
    width = np.where(is_open, 0, highs - lows)
    means = _per_gene(mean, "mean", shape, np.where(is_open, np.clip(0, lows, highs), lows + width / 2))
    stds = _per_gene(std, "std", shape, np.where(is_open, 1, is_given * width / 4))
    if not ((lows <= means) & (means <= highs) & (np.abs(means) < LARGEST[F64])).all():
        raise UserError("`mean` must be finite, and within the bounds")
    if std is not None and not ((stds > 0) & (stds < LARGEST[F64])).all():
        raise UserError("`std` must be finite, and above 0")
    return {"mean": means, "std": stds}


def _rounded_inwards(lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """So that no gene lies outside what the user wrote, unless no float32 lies inside."""
    near_low, near_high = lows.astype(F32), highs.astype(F32)
    inner_low = np.where(near_low < lows, np.nextafter(near_low, np.float32(np.inf)), near_low)
    inner_high = np.where(near_high > highs, np.nextafter(near_high, np.float32(-np.inf)), near_high)
    fits = inner_low <= inner_high
    return np.where(fits, inner_low, near_low), np.where(fits, inner_high, near_low)


@builtin("ga.real")
def _real(
    n: Value = None,
    low: Value = None,
    high: Value = None,
    dtype: Value = "float64",
    *,
    mean: Value = None,
    std: Value = None,
    bounds: Value = "clip",
    integrality: Value = None,
) -> GenomeValue:
    """`n` real genes from `low` to `high`. `n` may be a shape such as `(3, 4)`, and without it this is one number.

    The bounds are inclusive, and one that is left out or infinite is none. Each is one number, or one for each gene.
    `dtype` is `float64` or `float32`.

    First genes are uniform between two bounds. Without both, or with `mean` or `std`, they are normal, and are
    reflected at a bound. Then `mean` defaults to the middle and `std` to a quarter of the width, or without two bounds
    to the allowed number nearest 0, and 1.

    `bounds` says what becomes of a gene that an operator moves past a bound: `"clip"` puts it on the bound,
    `"reflect"` mirrors it there, and `"wrap"` brings it in at the other bound, as suits an angle.

    `integrality` marks the genes that take whole numbers only. They are rounded, and stay floats.

    genome = ga.real(30, low=-5, high=5)
    """
    kind, shape = as_dtype(dtype), _shape(n, several_axes=True)
    if kind.kind != "f":
        raise UserError("real genes are float64 or float32", help="use `ga.integer` or `ga.binary`")
    lows, highs = (bound.astype(float) for bound in _bounds(shape, low, high))
    way = static_string(bounds, "`bounds`", WAYS_TO_KEEP_BOUNDS)
    if way == "wrap" and (np.isinf(lows) | np.isinf(highs)).any():
        raise UserError("genes that wrap need both `low` and `high`")
    if (whole := _per_gene(integrality, "integrality", shape, False).astype(bool)).any():
        lows, highs = np.where(whole, np.ceil(lows), lows), np.where(whole, np.floor(highs), highs)
        for gene in np.flatnonzero(lows > highs)[:1]:
            raise UserError(f"gene {gene} must be a whole number, but there is none within its bounds")
    numbers = {"low": lows, "high": highs} | _first_genes(shape, lows, highs, mean, std)
    if kind == F32:
        for name, values in numbers.items():
            if (np.abs(values[np.isfinite(values)]) >= LARGEST[F32]).any():
                what = "these bounds are" if name in ("low", "high") else f"`{name}` is"
                raise UserError(f"{what} too large for float32")
        numbers["low"], numbers["high"] = _rounded_inwards(lows, highs)
    details = {name: tuple(map(float, each)) for name, each in numbers.items()}
    return _genome("real", kind, shape, bounds=way, integrality=tuple(whole.tolist()) if whole.any() else (), **details)


@builtin("ga.integer")
def _integer(n: Value = None, low: Value = None, high: Value = None) -> GenomeValue:
    """`n` whole numbers from `low` to `high`. `n` may be a shape, and without it this is one number.

    The bounds are inclusive. Each is one number, or one for each gene.

    genome = ga.integer(8, low=1, high=6)
    """
    if low is None or high is None:
        raise UserError("these genes need both `low` and `high`")
    lows, highs = _bounds(shape := _shape(n, several_axes=True), low, high)
    largest = max(np.abs(lows.astype(float)).max(), np.abs(highs.astype(float)).max())
    if largest >= 2**53 or (lows % 1).any() or (highs % 1).any():
        raise UserError("the bounds of integer genes must be whole numbers, below 2**53 in size")
    return _genome(
        "integer", I32 if largest < 2**30 else I64, shape, low=tuple(map(int, lows)), high=tuple(map(int, highs))
    )


@builtin("ga.binary")
def _binary(n: Value = None) -> GenomeValue:
    """`n` booleans, which count as 0 and 1. `n` may be a shape, and without it this is one boolean.

    genome = ga.binary(100)
    """
    return _genome("binary", np.dtype(bool), _shape(n, several_axes=True))


@builtin("ga.permutation")
def _permutation(n: Value) -> GenomeValue:
    """The numbers from 0 to `n - 1`, in some order.

    genome = ga.permutation(52)
    """
    return _genome("permutation", I32, shape := _shape(n), low=(0,), high=(math.prod(shape) - 1,))


@builtin("ga.text")
def _text(n: Value, alphabet: Value) -> GenomeValue:
    """`n` letters of `alphabet`. A function can compare them with a string, letter by letter.

    genome = ga.text(9, alphabet="ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    """
    letters = tuple(map(ord, dict.fromkeys(static_string(alphabet, "`alphabet`"))))
    if not letters:
        raise UserError("the alphabet is empty")
    return _genome("text", I32, _shape(n), values=letters)


@builtin("ga.choice")
def _choice(values: Value, n: Value = None) -> GenomeValue:
    """One of `values`, which are numbers or strings. With `n`, that many choices among numbers.

    genome = ga.choice(["steel", "wood", "glass"])
    """
    if isinstance(values, tuple) and any(isinstance(value, str) for value in values):
        labels = tuple(dict.fromkeys(static_string(value, "each of these choices") for value in values))
        if n is not None:
            raise UserError("a choice of strings is one gene", help="make a record of several, or choose among numbers")
        return _genome("choice", I32, (), values=tuple(range(len(labels))), labels=labels)
    numbers = static_array(values, "`values`")
    if numbers.ndim != 1 or not numbers.size or np.isnan(numbers).any():
        raise UserError("`values` must be a list of numbers or of strings, and not empty")
    return _genome("choice", numbers.dtype, _shape(n), values=tuple(dict.fromkeys(numbers.tolist())))


@builtin("ga.list")
def _list(genome: Value, min: Value, max: Value) -> GenomeValue:
    """From `min` to `max` items, each a `genome` of a fixed size: a number, a vector, a choice or a record of them.

    A function sees a list whose length is known at run time. First lists have any allowed length, at even odds.

    genome = ga.list(ga.record(x=ga.real(low=0, high=1), size=ga.integer(low=1, high=9)), min=1, max=20)
    """
    items = as_genome(genome).fields
    for kind in map(kind_of, items):
        if not kind.has_fixed_size:
            raise UserError(f"the items of a list must have a fixed size, which {kind.plural} do not")
        if (whole := kind.value_range) and not -(2**53) <= whole[0] <= whole[1] <= 2**53:
            raise UserError("the integers in a list must be at most 2**53 in size")
    least, most = static_int(min, "`min`", 0, MAX_GENES), static_int(max, "`max`", 1, MAX_GENES)
    if least > most:
        raise UserError(f"`min` must be at most `max`, but they are {least} and {most}")
    if (genes := most * sum(field.length for field in items)) > MAX_GENES:
        raise UserError(f"this list may have {genes:,} genes, over the limit of {MAX_GENES:,}")
    return _genome("list", F64, (1 + genes,), items=items, limits=(least, most))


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
