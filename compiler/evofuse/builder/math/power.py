"""`pow`, as `exp(y * log(x))` with each step held as a sum of two floats.

Whenever the true result is representable, the error before the last rounding is under half an ULP, so it is exact.
"""

import math

from evofuse.builder.math.exponential import leaves_normal_range, scale_anywhere, scale_normal, split_by_ln2
from evofuse.builder.math.formats import format_of, has_sign_bit, polynomial, unless
from evofuse.builder.math.logarithm import decompose
from evofuse.builder.scalar import Scalar, fma, round_even, select


def _product(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    """`a * b` and its rounding error."""
    high = a * b
    return high, fma(a, b, -high)


def _long_log_near_one(m: Scalar) -> tuple[Scalar, Scalar]:
    """`log(m) = u + u**3 / 12 + u**5 / 80 + ...`, where `u = 2 * (m - 1) / (m + 1)`."""
    twelfth, twelfth_low = format_of(m).constants["twelfth"]
    f, inverse = m - 1, 1 / fma(m, 0.5, 0.5)
    u = f * inverse
    u_low = fma(u, -0.5 * f, f - u) * inverse
    square, square_low = _product(u, u)
    cube, cube_low = _product(u, square)
    rest = polynomial("log_ratio", square)
    factor = fma(square, rest, twelfth)
    factor_low = fma(square, rest, twelfth - factor) + twelfth_low
    high = fma(cube, factor, u)
    slope = fma(square, fma(square, 1 / 16, 1 / 4), 1)
    inherited = fma(cube, factor_low, fma(fma(u, square_low, cube_low), factor, u_low * slope))
    return high, fma(cube, factor, u - high) + inherited


def _long_log(x: Scalar) -> tuple[Scalar, Scalar]:
    ln2, ln2_low = format_of(x).constants["ln2"]
    exponent, mantissa = decompose(x)
    near, near_low = _long_log_near_one(mantissa)
    high = fma(exponent, ln2, near)
    return high, (fma(exponent, ln2, -high) + near) + fma(exponent, ln2_low, near_low)


def _long_exp(t: Scalar, t_low: Scalar) -> tuple[Scalar, Scalar]:
    """`value` and `k + rounder`, where `exp(t + t_low) = value * 2**k`."""
    shifted, k, r = split_by_ln2(t)
    r_low = fma(k, -format_of(t).constants["ln2"][1], t_low)
    high = 1 + r
    low = fma(r * r, polynomial("expm1", r), (1 - high) + r)
    return high + fma(r_low, high + low, low), shifted


def _with_special_cases(x: Scalar, y: Scalar, magnitude: Scalar) -> Scalar:
    magnitude = select((y == 0) | (abs(x) == 1), 1.0, magnitude)
    whole = round_even(y) == y
    odd = whole & (round_even(0.5 * y) != 0.5 * y)
    signed = select(odd & has_sign_bit(x), -magnitude, magnitude)
    return select(~whole & (x < 0) & (x > -math.inf), math.nan, signed)


def power(x: Scalar, y: Scalar) -> Scalar:
    logarithm, logarithm_low = _long_log(abs(x))
    t, t_low = _product(y, logarithm)
    value, shifted = _long_exp(t, fma(y, logarithm_low, t_low))
    return unless(
        leaves_normal_range(t) | (x < 0),
        lambda: _with_special_cases(x, y, scale_anywhere(value, shifted, t)),
        scale_normal(value, shifted),
    )
