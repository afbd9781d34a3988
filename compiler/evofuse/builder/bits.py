"""Sets of bits in a word, and hashing one."""

from evofuse.builder.ops import I64, U64
from evofuse.builder.scalar import Scalar, count_ones, lift

SPLITMIX_INCREMENT = 0x9E3779B97F4A7C15


def single_bit(number: Scalar) -> Scalar:
    return lift(1).to(U64) << number.to(U64)


def trailing_zeros(bits: Scalar) -> Scalar:
    return count_ones(~bits & (bits - 1)).to(I64)


def mix(bits: Scalar) -> Scalar:
    """A bijection of 64 bits in which every input bit reaches every output bit (SplitMix64's)."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> shift)) * Scalar(factor, U64)
    return bits ^ (bits >> 31)
