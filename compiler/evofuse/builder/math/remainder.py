"""C's `fmod`, which is exact."""

import math

from evofuse.builder.control import Var, loop_while, rarely, when
from evofuse.builder.math.formats import format_of, unless
from evofuse.builder.scalar import Scalar, copysign, fma, select, trunc


def _longest_quotient(x: Scalar) -> float:
    return 2.0 ** (format_of(x).fraction_bits - 1)


def _short_remainder(dividend: Scalar, divisor: Scalar, quotient: Scalar) -> Scalar:
    """Exact up to `_longest_quotient`, where rounding can at worst make the whole part one too large."""
    left = fma(-trunc(quotient), divisor, dividend)
    return select(left < 0, left + divisor, left)


def _long_remainder(dividend: Scalar, divisor: Scalar) -> Scalar:
    """Long division of magnitudes, with `_longest_quotient` as the base."""
    defined = (dividend < math.inf) & (divisor > 0)
    if dividend.is_constant and divisor.is_constant:
        return Scalar(math.fmod(dividend.constant, divisor.constant) if defined else math.nan, dividend.dtype)
    base = _longest_quotient(dividend)
    left, place = Var(dividend), Var(divisor)
    with when(defined & (divisor <= dividend)):
        with loop_while(lambda: place.get() * base <= dividend):
            place.set(place.get() * base)
        with loop_while(lambda: place.get() >= divisor):
            left.set(_short_remainder(left.get(), place.get(), left.get() / place.get()))
            place.set(place.get() / base)
    return select(defined, left.get(), math.nan)


def fmod(x: Scalar, y: Scalar) -> Scalar:
    dividend, divisor = abs(x), abs(y)
    quotient = dividend / divisor
    short = (quotient <= _longest_quotient(x)) & (divisor < math.inf)
    usual = _short_remainder(dividend, divisor, quotient)
    return copysign(unless(~short, lambda: rarely("long_remainder", _long_remainder, dividend, divisor), usual), x)
