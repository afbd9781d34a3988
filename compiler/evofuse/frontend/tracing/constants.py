"""Values that must be known while compiling, such as shapes.

Params, data and loop counters start out as run-time values. When one turns out to decide a shape, `NotConstant` says
which, and the tracer goes back to fix that param or to unroll that loop.
"""

import math
from collections.abc import Iterable

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.scalar import Scalar
from evofuse.frontend.tracing.conversions import as_array, as_scalar
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.values import String, Text, Value, describe, leaves
from evofuse_runtime.errors import UserError

MAX_LISTED = 2**20


def static_number(value: Value, what: str) -> float:
    number = as_scalar(value, what)
    if not number.is_constant:
        raise NotConstant(f"{what} must be known when compiling", [number.ir])
    return number.constant


def static_int(value: Value, what: str, low: int = 0, high: int = 2**30) -> int:
    number = static_number(value, what)
    if isinstance(number, float):
        raise UserError(f"{what} must be an integer, but is {number}", help="use `//` or `int(…)`")
    if not low <= number <= high:
        raise UserError(f"{what} must be from {low} to {high}, but is {number}")
    return int(number)


def static_bool(value: Value, what: str) -> bool:
    return bool(static_int(value, what, high=1))


def static_string(value: Value, what: str, choices: Iterable[str] = ()) -> str:
    if isinstance(value, String | Text):
        parts = [item for leaf in leaves(value) for item in ([leaf[0]] if isinstance(leaf, Array) else [leaf])]
        raise NotConstant(f"{what} must be known when compiling", [part.ir for part in parts])
    if not isinstance(value, str):
        raise UserError(f"{what} must be a string, not {describe(value)}")
    if choices and value not in choices:
        raise UserError(f"{what} must be one of {', '.join(map(repr, choices))}, but is {value!r}")
    return value


def static_array(value: Value, what: str) -> np.ndarray:
    if isinstance(value, Scalar):
        return np.array(static_number(value, what))
    array = as_array(value, what)
    shape = static_shape(array, what)
    if math.prod(shape) > MAX_LISTED:
        raise UserError(
            f"{what} has {math.prod(shape):,} numbers, over the limit of {MAX_LISTED:,}", help="give one for all"
        )
    return np.array([static_number(item, what) for item in array.items()], array.dtype).reshape(shape)


def static_shape(array: Array, what: str) -> tuple[int, ...]:
    return tuple(dim if isinstance(dim, int) else static_int(dim, f"the shape of {what}") for dim in array.shape)
