"""Scans, sorts and compaction of arrays, along the last axis, as ops that a later pass schedules."""

import math
from dataclasses import replace
from typing import Any

from evofuse.builder.array import Array, capacity, unravel
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Scalar, lift, select
from evofuse.builder.sorting import key_type, narrow_key
from evofuse_dialects import collectives
from evofuse_dialects.mlir import ir


def cumsum(array: Array) -> Array:
    return _apply(collectives.Scan, array, "source", _like(array))


def sort(array: Array) -> Array:
    numbers = array if array.dtype.kind == "f" else array.astype(key_type(array.dtype))
    return _apply(collectives.Sort, numbers, "source", _like(numbers)).astype(array.dtype)


def argsort(array: Array) -> Array:
    keys = array.astype(key_type(array.dtype))
    if array.dtype.kind == "f":
        keys = replace(keys, element=lambda index: narrow_key(array.element(index)))
    return _apply(collectives.Argsort, keys, "keys", _indices(array)).astype(I64)


def nonzero(mask: Array) -> Array:
    """The indices at which a vector of booleans holds."""
    indices, count = _indices(mask), Buffer.local(I32, 1)
    indices[0] = 0  # A failed check of an index reads this, even if there is none.
    chosen = _apply(collectives.Compact, mask, "flags", indices, counts=count.memref)
    most = capacity(mask.shape)
    length = count[0].to(I64).within(0, most).weakened() if most else 0
    return chosen.remap([length], lambda index: index).astype(I64)


def _like(array: Array) -> Buffer:
    return Buffer.local(array.dtype, max(capacity(array.shape), 1))


def _indices(array: Array) -> Buffer:
    return Buffer.local(I32, max(capacity(array.shape), 1), (0, max(capacity(array.shape[-1:]) - 1, 0)))


def _apply(op: type[collectives.Ragged], array: Array, operand: str, destination: Buffer, **others: Any) -> Array:
    """The op's destination, in the shape of `array`."""
    if capacity(array.shape):
        others |= {operand: _at_capacity(array).memref, "lengths": None if array.is_fixed else _lengths(array)}
        op.build(destination=destination.memref, lines=capacity(array.shape[:-1]), **others)
    return _spaced(destination, array)


def _spaced(buffer: Buffer, like: Array, writable: bool = False) -> Array:
    """An array in the shape of `like`, with its lines as far apart as the longest would be."""
    whole = Array.over(buffer, [lift(dim).high for dim in like.shape], writable)
    return whole if like.is_fixed else whole.remap(like.shape, lambda index: index)


def _at_capacity(array: Array) -> Buffer:
    if array.is_fixed:
        return array.buffer()
    _spaced(buffer := _like(array), array, writable=True).assign(array)
    return buffer


def _lengths(array: Array) -> ir.Value:
    *outer, length = array.shape
    most = [lift(dim).high for dim in outer]

    def of_line(line: Scalar) -> Scalar:
        result = lift(length)
        for part, dim in zip(unravel(line, most), outer, strict=True):
            result = select(part < dim, result, 0)
        return result

    return Buffer.local(I32, math.prod(most)).fill(of_line).memref
