"""Naming and reordering the axes of an array."""

from evofuse.builder.array import Array
from evofuse.builder.scalar import Scalar
from evofuse.frontend.tracing.constants import static_int
from evofuse.frontend.tracing.sequences import items_of
from evofuse.frontend.tracing.values import Value
from evofuse_runtime.errors import UserError


def axis_of(axis: Value, rank: int) -> int:
    return static_int(axis, "`axis`", -rank, rank - 1) % rank


def axes_of(axes: Value, rank: int) -> list[int]:
    """From one axis, several, or None for all."""
    if axes is None:
        return list(range(rank))
    numbers = [axis_of(axis, rank) for axis in ([axes] if isinstance(axes, Scalar) else items_of(axes, "`axis`"))]
    if len(set(numbers)) < len(numbers):
        raise UserError("an axis is named twice")
    return numbers


def permuted(array: Array, axes: list[int]) -> Array:
    shape = [array.shape[axis] for axis in axes]
    return array.remap(shape, lambda index: [index[axes.index(axis)] for axis in range(array.rank)])


def swapped(array: Array, first: int, second: int) -> Array:
    if first == second:
        return array
    return permuted(array, [{first: second, second: first}.get(axis, axis) for axis in range(array.rank)])
