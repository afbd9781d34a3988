"""`asin`, `acos`, `atan` and `atan2`."""

import math

from evofuse.builder.math.formats import has_sign_bit, polynomial
from evofuse.builder.scalar import Scalar, copysign, fma, select, sqrt


def _odd_series(name: str, x: Scalar, square: Scalar) -> Scalar:
    return fma(x * square, polynomial(name, square), x)


def _small_arcsine(x: Scalar) -> tuple[Scalar, Scalar]:
    """Whether `abs(x) <= 1/2`, and then `asin(abs(x))`, or else `acos(abs(x)) / 2`."""
    size = abs(x)
    small = size <= 0.5
    square = select(small, x * x, fma(size, -0.5, 0.5))
    return small, _odd_series("asin", select(small, size, sqrt(square)), square)


def asin(x: Scalar) -> Scalar:
    small, angle = _small_arcsine(x)
    return copysign(select(small, angle, fma(angle, -2, math.pi / 2)), x)


def acos(x: Scalar) -> Scalar:
    small, angle = _small_arcsine(x)
    return select(small, math.pi / 2 - copysign(angle, x), select(x < 0, fma(angle, -2, math.pi), 2 * angle))


def _first_quadrant(ratio: Scalar, steep: Scalar) -> Scalar:
    """`atan(1 / ratio)` if `steep`, or else `atan(ratio)`, for a ratio from 0 to 1."""
    angle = _odd_series("atan", ratio, ratio * ratio)
    return select(steep, math.pi / 2 - angle, angle)


def atan(x: Scalar) -> Scalar:
    size = abs(x)
    steep = size > 1
    return copysign(_first_quadrant(select(steep, 1 / size, size), steep), x)


def atan2(y: Scalar, x: Scalar) -> Scalar:
    rise, run = abs(y), abs(x)
    steep = rise > run
    # Two zeros or two infinities would divide to NaN.
    ratio = select(rise == run, select(run == 0, run, 1.0), select(steep, run, rise) / select(steep, rise, run))
    angle = _first_quadrant(ratio, steep)
    return copysign(select(has_sign_bit(x), math.pi - angle, angle), y)
