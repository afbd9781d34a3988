"""Sort keys: integers that compare as numbers, or as individuals, are ranked."""

import functools
import operator
from collections.abc import Sequence

from evofuse.builder.folding import limits
from evofuse.builder.locations import routine
from evofuse.builder.ops import F32, F64, I32, I64, DType
from evofuse.builder.scalar import Like, Scalar, is_nan, lift, select

Key = Sequence[Scalar]  # Signed integers, compared from left to right.

LAST = limits(I64)[1]


def key_type(dtype: DType) -> DType:
    """The narrowest type of key that tells all numbers of this type apart."""
    return I32 if dtype in (F32, I32) or dtype.itemsize < 4 else I64


def _flip_negative(bits: Scalar) -> Scalar:
    return select(bits < 0, bits ^ limits(bits.dtype)[1], bits)


def narrow_key(value: Scalar) -> Scalar:
    """An integer of `key_type` that sorts as the number does, with NaN last and -0 as 0."""
    dtype = key_type(value.dtype)
    if not value.is_float:
        return value.to(dtype)
    return select(is_nan(value), limits(dtype)[1], _flip_negative((value + 0.0).bits_as(dtype)))


@routine("order_key")
def order_key(value: Scalar) -> Scalar:
    """As `narrow_key`, but always an int64."""
    return narrow_key(value.to(F64 if value.is_float else I64))


def from_key(key: Scalar, dtype: DType) -> Scalar:
    """The number that a key stands for. Only the sign of a zero and the payload of a NaN are lost."""
    return _flip_negative(key).bits_as(dtype) if dtype.kind == "f" else key.to(dtype)


def ranking_key(costs: Sequence[Scalar], violation: Scalar | None) -> Key:
    """The order of individuals: NaN in any cost last, then less violation first, then less of each cost in turn."""
    missing = functools.reduce(operator.or_, map(is_nan, costs))
    level = [] if violation is None else [select(missing, LAST, violation.bits_as(I64))]
    keys = [order_key(cost) for cost in costs]
    return [*level, *(keys if len(keys) == 1 else (select(missing, LAST, key) for key in keys))]


def precedes(first: Key, second: Key, tie: Like = False) -> Scalar:
    result = lift(tie)
    for a, b in reversed(list(zip(first, second, strict=True))):
        result = a <= b if result.constant is True else (a < b) | ((a == b) & result)
    return result
