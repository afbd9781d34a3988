"""Arithmetic that crossovers and mutations share."""

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.math import log_normal
from evofuse.builder.math.exponential import exp_normal
from evofuse.builder.ops import DType
from evofuse.builder.random import Draws, below
from evofuse.builder.scalar import Scalar, maximum, minimum, select
from evofuse.genomes.arrays import ArrayKind


def finite(number: Scalar, dtype: DType) -> Scalar:
    """A user's number that is not negative, in the genes' dtype, and small enough that no product is NaN."""
    return minimum(number, float(np.finfo(dtype).max) / 4).to(dtype)


def rough_power(base: Scalar, exponent: Scalar) -> Scalar:
    """`base ** exponent` for a finite base that is not negative, without the exact last bits that `pow` pays for."""
    return exp_normal(exponent * log_normal(maximum(base, float(np.finfo(base.dtype).tiny))))


def off_bounds(kind: ArrayKind, new: Array, old: Array) -> Array:
    """A real gene that rounding has put on a bound keeps its old value, since many functions fail there."""

    def gene(j: Scalar) -> Scalar:
        value, (low, high) = new[j], kind.bounds(j)
        return select((low < value) & (value < high), value, old[j])

    return new if kind.is_whole else kind.per_gene(gene)


def two_places(count: int, draws: Draws) -> tuple[Scalar, Scalar]:
    """Two different numbers below `count`, the lesser first. All pairs are equally likely."""
    words = draws.words()
    one, other = below(words, count), below(words, count - 1)
    other += other >= one
    return minimum(one, other), maximum(one, other)
