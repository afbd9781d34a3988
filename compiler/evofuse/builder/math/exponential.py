"""`exp` and the hyperbolic functions."""

import math

from evofuse.builder.math.coefficients import TANH_SATURATION
from evofuse.builder.math.formats import format_of, polynomial, unless
from evofuse.builder.math.logarithm import LOG2_E
from evofuse.builder.ops import F32, F64
from evofuse.builder.scalar import Scalar, clip, copysign, fma, minimum, select

_NORMAL_BELOW = {F32: 86.0, F64: 707.0}  # Up to this magnitude of x, exp(x) is a normal number.
_SATURATED_FROM = {F32: 110.0, F64: 750.0}  # From this one, it is zero or infinite.
_ONE_SIDED_FROM = 20.0  # From here, exp(-x) is lost beside exp(x).


def split_by_ln2(x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """For the `k` nearest to `x / ln2`: `k + rounder`, `k`, and exactly `x - k * (the first part of ln2)`."""
    form = format_of(x)
    shifted = fma(x, LOG2_E, form.rounder)
    k = shifted - form.rounder
    return shifted, k, fma(k, -form.constants["ln2"][0], x)


def _reduced(x: Scalar) -> tuple[Scalar, Scalar]:
    """`k + rounder` and `q`, where `exp(x) = 2**k * (1 + q)`."""
    shifted, k, rough = split_by_ln2(x)
    r = fma(k, -format_of(x).constants["ln2"][1], rough)
    return shifted, fma(r * r, polynomial("expm1", r), r)


def scale_normal(value: Scalar, shifted: Scalar) -> Scalar:
    """`value * 2**k`, given `k + rounder`, if that is a normal number."""
    form = format_of(value)
    return (form.bits(value) + (form.bits(shifted) << form.fraction_bits)).bits_as(value.dtype)


def _power_of_two(shifted: Scalar) -> Scalar:
    return scale_normal(Scalar(1, shifted.dtype), shifted)


def leaves_normal_range(x: Scalar) -> Scalar:
    """Whether `exp(x)` may need `scale_anywhere`."""
    return ~(abs(x) < _NORMAL_BELOW[x.dtype])


def scale_anywhere(value: Scalar, shifted: Scalar, x: Scalar) -> Scalar:
    """As `scale_normal`, for a result near `exp(x)` with any `x`. Two steps let it underflow gradually."""
    rounder = format_of(x).rounder
    half = fma(shifted - rounder, 0.5, rounder)
    scaled = scale_normal(value, half) * _power_of_two(shifted - (half - rounder))
    return select(abs(x) < _SATURATED_FROM[x.dtype], scaled, select(x < 0, 0.0, x * math.inf))


def _scale(value: Scalar, shifted: Scalar, x: Scalar) -> Scalar:
    return unless(leaves_normal_range(x), lambda: scale_anywhere(value, shifted, x), scale_normal(value, shifted))


def _minus_one(shifted: Scalar, q: Scalar) -> Scalar:
    """`exp(x) - 1` from `_reduced(x)`."""
    scale = _power_of_two(shifted)
    return fma(scale, q, scale - 1)


def exp(x: Scalar) -> Scalar:
    shifted, q = _reduced(x)
    return _scale(1 + q, shifted, x)


def exp_normal(x: Scalar) -> Scalar:
    """`exp(x)` without a branch, which stops at the ends of the normal numbers."""
    limit = _NORMAL_BELOW[x.dtype]
    shifted, q = _reduced(clip(x, -limit, limit))
    return scale_normal(1 + q, shifted)


def cosh(x: Scalar) -> Scalar:
    size = abs(x)
    shifted, q = _reduced(size)
    half = _scale(1 + q, shifted - 1, size)
    return half + 0.25 / half


def sinh(x: Scalar) -> Scalar:
    size = abs(x)
    shifted, q = _reduced(size)
    grown = _minus_one(shifted, q)
    two_sided = 0.5 * (grown + grown / (grown + 1))
    return copysign(unless(size >= _ONE_SIDED_FROM, lambda: scale_anywhere(1 + q, shifted - 1, size), two_sided), x)


def tanh(x: Scalar) -> Scalar:
    if x.dtype == F32:
        # Past the cap on the square the ratio grows with x, and the clip makes it exactly 1.
        square = minimum(x * x, TANH_SATURATION**2)
        return clip(x * polynomial("tanh_numerator", square) / polynomial("tanh_denominator", square), -1, 1)
    grown = _minus_one(*_reduced(2 * minimum(abs(x), _ONE_SIDED_FROM)))
    return copysign(grown / (grown + 2), x)
