"""Values that must be known while compiling, such as shapes.

Params, data and loop counters start out as run-time values. When one turns out to decide a shape, `NotConstant` says
which, and the tracer goes back to fix that param or to unroll that loop.
"""

from collections.abc import Iterable

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.ops import defining_op, descendants
from evofuse.builder.scalar import Scalar
from evofuse.frontend.conversions import as_array, as_scalar
from evofuse.frontend.values import Value, describe
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

_ADVICE = "it can depend on numbers, params and data, but not on genes, random draws or `generation`"


class NotConstant(UserError):
    """`sources` are all the values that this one depends on, and `globals` the params and data among them."""

    def __init__(self, message: str, values: Iterable[ir.Value], help: str | None = _ADVICE) -> None:
        super().__init__(message, help=help)
        self.globals: set[str] = set()
        self.sources: set[ir.Value] = set()
        pending = list(values)
        while pending:
            if (value := pending.pop()) in self.sources:
                continue
            self.sources.add(value)
            if (op := defining_op(value)) is None:
                continue
            if op.name == "memref.get_global":
                self.globals.add(op.attributes["name"].value)
            else:
                # What is in memory depends on whatever may have put it there.
                users = [use.owner for use in value.uses] if isinstance(value.type, ir.MemRefType) else []
                for source in (op, *users):
                    pending += [operand for inner in (source, *descendants(source)) for operand in inner.operands]
                    pending += source.results if source.name == "kernel.view" else []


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


def static_string(value: Value, what: str, choices: Iterable[str] = ()) -> str:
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
    return np.array([static_number(item, what) for item in array.items()], array.dtype).reshape(shape)


def static_shape(array: Array, what: str) -> tuple[int, ...]:
    return tuple(dim if isinstance(dim, int) else static_int(dim, f"the shape of {what}") for dim in array.shape)
