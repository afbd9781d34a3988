"""Sine, cosine and tangent."""

import math

from evofuse.builder.control import choose, rarely
from evofuse.builder.math.formats import format_of, negated_if_odd, polynomial, unless
from evofuse.builder.math.huge_angles import HUGE_FROM, reduce_huge
from evofuse.builder.ops import F32
from evofuse.builder.scalar import Scalar, clip, fma, select


def _is_huge(x: Scalar) -> Scalar:
    return abs(x) >= 2.0 ** HUGE_FROM[x.dtype]


def _less_multiple(x: Scalar, count: Scalar, of_pi: float) -> Scalar:
    """`x - count * of_pi * pi`. The parts of pi are all positive, which keeps the sign of a zero."""
    for part in format_of(x).constants["pi"]:
        x = fma(count, -of_pi * part, x)
    return x


def _sine_after_half_turns(r: Scalar, shifted: Scalar) -> Scalar:
    """`sin(r + n * pi)`, given `n + rounder`, for `abs(r) <= pi/2`."""
    square = r * r
    signed = negated_if_odd(r, format_of(r).bits(shifted))
    # Near the peaks, rounding can carry the product past 1.
    return clip(signed * fma(square, polynomial("sin_half_turn", square), 1), -1, 1)


def _sincos_after_quarter_turns(r: Scalar, n: Scalar) -> tuple[Scalar, Scalar]:
    """The sine and cosine of `r + n * pi/2`, for `abs(r) <= pi/4`."""
    square = r * r
    sine = r * fma(square, polynomial("sin_quarter_turn", square), 1)
    cosine = fma(square, polynomial("cos_quarter_turn", square), 1)
    odd = (n & 1) != 0
    return negated_if_odd(select(odd, cosine, sine), n >> 1), negated_if_odd(select(odd, sine, cosine), (n + 1) >> 1)


def _huge_sine(x: Scalar, quarter_turns: int, often_huge: bool) -> Scalar:
    """`sin(x + quarter_turns * pi/2)`. A call takes one lane at a time, so where that would be common it is inlined."""

    def body(angle: Scalar, ahead: Scalar) -> Scalar:
        r, n = reduce_huge(angle)
        return _sincos_after_quarter_turns(r, n + ahead)[0]

    ahead = Scalar(quarter_turns, format_of(x).unsigned)
    return body(x, ahead) if often_huge and x.dtype == F32 else rarely("huge_sine", body, x, ahead)


def sin(x: Scalar, often_huge: bool = False) -> Scalar:
    rounder = format_of(x).rounder
    shifted = fma(x, 1 / math.pi, rounder)
    usual = _sine_after_half_turns(_less_multiple(x, shifted - rounder, 1), shifted)
    return unless(_is_huge(x), lambda: _huge_sine(x, 0, often_huge), usual)


def cos(x: Scalar, often_huge: bool = False) -> Scalar:
    rounder, size = format_of(x).rounder, abs(x)
    shifted = fma(size, 1 / math.pi, 0.5) + rounder
    usual = _sine_after_half_turns(_less_multiple(size, (shifted - rounder) - 0.5, 1), shifted)
    return unless(_is_huge(x), lambda: _huge_sine(x, 1, often_huge), usual)


def sincos(x: Scalar, often_huge: bool = False) -> tuple[Scalar, Scalar]:
    """Both from one reduction. The last bits can differ from those of `sin` and `cos`."""
    form = format_of(x)
    shifted = fma(x, 2 / math.pi, form.rounder)
    usual = _sincos_after_quarter_turns(_less_multiple(x, shifted - form.rounder, 0.5), form.bits(shifted))
    sine, cosine = choose(_is_huge(x), lambda: [_huge_sine(x, ahead, often_huge) for ahead in (0, 1)], lambda: usual)
    return sine, cosine


def sincos_turns(u: Scalar) -> tuple[Scalar, Scalar]:
    """The sine and cosine of `2 * pi * u`, for `u` from 0 to 1."""
    form = format_of(u)
    shifted = fma(u, 4, form.rounder)
    return _sincos_after_quarter_turns(fma(shifted - form.rounder, -0.25, u) * math.tau, form.bits(shifted))


def tan(x: Scalar, often_huge: bool = False) -> Scalar:
    sine, cosine = sincos(x, often_huge)
    return sine / cosine
