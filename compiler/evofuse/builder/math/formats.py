"""The layout of the two float formats, and the steps that the functions share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from evofuse.builder.control import choose
from evofuse.builder.math import coefficients
from evofuse.builder.ops import F32, F64, U32, U64, DType
from evofuse.builder.scalar import Like, Scalar, fma, lift

_LONGEST_CHAIN = 5  # Up to this many coefficients, Horner's rule is short enough.


@dataclass(frozen=True)
class Format:
    dtype: DType
    unsigned: DType
    fraction_bits: int
    bias: int
    constants: Mapping[str, Sequence[float]]

    @property
    def sign_position(self) -> int:
        return 8 * self.dtype.itemsize - 1

    @property
    def rounder(self) -> float:
        """Adding this rounds a small number to an integer, which is then in the low bits of the sum."""
        return 1.5 * 2.0**self.fraction_bits

    def bits(self, value: Like) -> Scalar:
        return lift(value).to(self.dtype).bits_as(self.unsigned)


_FORMATS = {
    F32: Format(F32, U32, 23, 127, coefficients.FLOAT32),
    F64: Format(F64, U64, 52, 1023, coefficients.FLOAT64),
}


def format_of(x: Scalar) -> Format:
    return _FORMATS[x.dtype]


def polynomial(name: str, x: Scalar) -> Scalar:
    """The fitted polynomial of this name, at `x`."""
    terms = format_of(x).constants[name]
    if len(terms) <= _LONGEST_CHAIN:
        return _horner(terms, x)
    # The constant term comes last, so that the sum is rounded at full size only once.
    return fma(_estrin(terms[1:], x), x, terms[0])


def _horner(terms: Sequence[Like], x: Scalar) -> Scalar:
    return lift(terms[0]) if len(terms) == 1 else fma(_horner(terms[1:], x), x, terms[0])


def _estrin(terms: Sequence[Like], x: Scalar) -> Scalar:
    if len(terms) <= 3:
        return _horner(terms, x)
    return _estrin([_horner(terms[i : i + 2], x) for i in range(0, len(terms), 2)], x * x)


def unless(unusual: Scalar, instead: Callable[[], Scalar], usual: Scalar) -> Scalar:
    """`usual`, or `instead()` behind a branch that is skipped when no lane needs it."""
    return choose(unusual, lambda: [instead()], lambda: [usual])[0]


def negated_if_odd(x: Scalar, count: Scalar) -> Scalar:
    """`x * (-1)**count`, for an unsigned `count` as wide as `x`."""
    form = format_of(x)
    return (form.bits(x) ^ (count << form.sign_position)).bits_as(x.dtype)


def has_sign_bit(x: Scalar) -> Scalar:
    form = format_of(x)
    return form.bits(x) >= form.bits(-0.0)
