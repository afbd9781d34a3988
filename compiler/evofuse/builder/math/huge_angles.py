"""Payne and Hanek's reduction of an angle too large for a few parts of pi. It works in float64."""

import math
from fractions import Fraction

from evofuse.builder.math.coefficients import FLOAT64, TWO_OVER_PI
from evofuse.builder.math.formats import format_of
from evofuse.builder.ops import F32, F64, I64, U32, U64
from evofuse.builder.scalar import Scalar, fma, select

HUGE_FROM = {F32: 17, F64: 40}  # Below 2 to this power, three parts of pi are enough.
_LOW_HALF = 2**32 - 1
_BAND = 23  # So many binades of float32 share their bits of 2/pi.


def _high_product(a: Scalar, b: Scalar) -> Scalar:
    """The upper 64 bits of `a * b`."""
    a_high, a_low, b_high, b_low = a >> 32, a & _LOW_HALF, b >> 32, b & _LOW_HALF
    middle = a_high * b_low + (a_low * b_low >> 32)
    return a_high * b_high + (middle >> 32) + ((a_low * b_high + (middle & _LOW_HALF)) >> 32)


def _window(start: Scalar, last_start: int) -> list[Scalar]:
    """Three words of 2/pi from the bit `start`, the most significant first."""
    index, offset = start >> 6, start & 63
    words = [Scalar(word, U64) for word in TWO_OVER_PI[:4]]
    for first in range(1, last_start // 64 + 1):
        here = index == first
        words = [select(here, Scalar(TWO_OVER_PI[first + i], U64), word) for i, word in enumerate(words)]
    return [(words[i] << offset) | (words[i + 1] >> 1 >> (63 - offset)) for i in range(3)]


def _parts_for(exponent: int) -> tuple[float, float]:
    """2/pi as a sum, without the bits that only add whole turns to a float32 of at least `2**exponent`."""
    bits = int.from_bytes(b"".join(word.to_bytes(8) for word in TWO_OVER_PI))
    rest = Fraction(bits, 1 << bits.bit_length()) % (4 / Fraction(2) ** (exponent - 23))
    return float(rest), float(rest - Fraction(float(rest)))


def _reduce_single(x: Scalar) -> tuple[Scalar, Scalar]:
    """The product with the first part is exact, once its whole quarter turns are gone."""
    wide = x.to(F64)
    parts = [Scalar(part, F64) for part in _parts_for(HUGE_FROM[F32])]
    for exponent in range(HUGE_FROM[F32] + _BAND, 128, _BAND):
        beyond = abs(x) >= 2.0**exponent
        parts = [select(beyond, new, old) for new, old in zip(_parts_for(exponent), parts, strict=True)]
    rounder = format_of(wide).rounder
    shifted = fma(wide, parts[0], rounder)
    fraction = fma(wide, parts[1], fma(wide, parts[0], rounder - shifted))
    nearest = shifted + fraction
    return ((fraction - (nearest - shifted)) * (math.pi / 2)).to(F32), nearest.bits_as(U64).to(U32)


def reduce_huge(x: Scalar) -> tuple[Scalar, Scalar]:
    """`r` and `n`, where `x = r + n * pi/2` modulo `2 * pi` and `abs(r) <= pi/4`."""
    return _reduce_single(x) if x.dtype == F32 else _reduce_double(x)


def _reduce_double(x: Scalar) -> tuple[Scalar, Scalar]:
    bits = abs(x).bits_as(U64)
    mantissa = (bits & (2**52 - 1)) | 2**52
    # Earlier bits only add whole turns. This start puts the product's binary point two bits from its top.
    top, middle, bottom = _window((bits >> 52) - (1023 - 10), format_of(x).bias + 10)
    carried = _high_product(mantissa, bottom)
    low = mantissa * middle + carried
    # `low` is read as signed below, so its top bit is paid back here.
    high = mantissa * top + _high_product(mantissa, middle) + (low < carried).to(U64) + (low >> 63)
    quarters = (high + 2**61) >> 62
    fraction = (high - (quarters << 62)).to(I64)
    head = fraction.to(F64)
    tail = fma(low.to(I64).to(F64), 2.0**-64, (fraction - head.to(I64)).to(F64))
    unit, unit_low = (part * 2.0**-63 for part in FLOAT64["pi"][:2])
    r = fma(head, unit, fma(tail, unit, head * unit_low)) + (x - x)  # NaN unless x is finite.
    return select(x < 0, -r, r), select(x < 0, -quarters, quarters).to(U64)
