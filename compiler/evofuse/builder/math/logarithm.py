"""Logarithms."""

import math

from evofuse.builder.control import choose
from evofuse.builder.math.formats import format_of, polynomial
from evofuse.builder.scalar import Scalar, fma, select

LOG2_E = 1.4426950408889634
_LOG10_E = 0.4342944819032518


def _decompose_normal(x: Scalar) -> tuple[Scalar, Scalar]:
    """`e` and `m`, where `x = 2**e * m` and `m` is between `sqrt(1/2)` and `sqrt(2)`."""
    form = format_of(x)
    least, unit = form.bits(math.sqrt(0.5)), 1 << form.fraction_bits
    moved = form.bits(x) + (form.bits(1.0) - least)
    exponent = ((moved >> form.fraction_bits) | form.bits(unit)).bits_as(x.dtype) - (unit + form.bias)
    return exponent, ((moved & (unit - 1)) + least).bits_as(x.dtype)


def decompose(x: Scalar) -> list[Scalar]:
    """As `_decompose_normal`, for any `x`. Where the logarithm is infinite or NaN, `e` is too, and carries it."""
    form = format_of(x)
    usual = _decompose_normal(x)

    def unusual() -> list[Scalar]:
        exponent, mantissa = _decompose_normal(x * 2.0**form.fraction_bits)
        positive = select(x < math.inf, exponent - form.fraction_bits, x)
        return [select(x > 0, positive, select(x == 0, Scalar(-math.inf, x.dtype), math.nan)), mantissa]

    least = form.bits(2.0 ** (1 - form.bias))
    return choose(form.bits(x) - least >= form.bits(math.inf) - least, unusual, lambda: usual)


def _log_near_one(mantissa: Scalar) -> Scalar:
    f = mantissa - 1
    return fma(f * f, polynomial("log1p", f), f)


def _natural(exponent: Scalar, mantissa: Scalar) -> Scalar:
    return fma(exponent, format_of(exponent).constants["ln2"][0], _log_near_one(mantissa))


def log_normal(x: Scalar) -> Scalar:
    """`log(x)` for a positive, finite, normal `x`."""
    return _natural(*_decompose_normal(x))


def log(x: Scalar) -> Scalar:
    return _natural(*decompose(x))


def log2(x: Scalar) -> Scalar:
    exponent, mantissa = decompose(x)
    return fma(_log_near_one(mantissa), LOG2_E, exponent)


def log10(x: Scalar) -> Scalar:
    exponent, mantissa = decompose(x)
    high, low = format_of(x).constants["log10_2"]
    return fma(exponent, high, fma(_log_near_one(mantissa), _LOG10_E, exponent * low))
