"""Arithmetic on constants, with the bits that the compiled code would give."""

import functools
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from evofuse.builder.ops import F32, DType

Constant = bool | int | float


@functools.cache
def limits(dtype: DType) -> tuple[int, int]:
    bits = 8 * dtype.itemsize
    if dtype.kind == "i":
        return -(1 << bits - 1), (1 << bits - 1) - 1
    return (0, 1) if dtype.kind == "b" else (0, (1 << bits) - 1)


def narrow(value: Any, dtype: DType) -> Constant:
    """The value of this dtype that a conversion gives: integers wrap and floats round."""
    if dtype.kind == "b":
        return bool(value)
    if dtype == F32:
        with np.errstate(over="ignore"):
            return float(np.array(value).astype(F32))
    if dtype.kind == "f":
        return float(value)
    low, high = limits(dtype)
    return (int(value) - low) % (high - low + 1) + low if math.isfinite(value) else 0


def reinterpret(value: Constant, source: DType, target: DType) -> Constant:
    return np.array(value, source).view(target).item()


def _in_numpy(function: Callable[..., Any]) -> Callable[..., float]:
    def apply(*values: float) -> float:
        with np.errstate(all="ignore"):
            return float(function(*map(np.float64, values)))

    return apply


def _extreme(pick: Callable[..., float]) -> Callable[[float, float], float]:
    return lambda a, b: math.nan if a != a or b != b else pick(a, b, key=lambda x: (x, math.copysign(1, x)))


def fma(a: float, b: float, c: float, dtype: DType) -> float:
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return narrow(a * b + c, dtype)
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if abs(exact) >= 2**1024 - 2**970:
        return math.inf if exact > 0 else -math.inf
    nearest = float(exact)
    if dtype == F32 and nearest != exact and not np.float64(nearest).view(np.int64) & 1:
        # Rounding to odd keeps the second rounding, to float32, from going wrong.
        nearest = math.nextafter(nearest, math.inf if exact > nearest else -math.inf)
    return narrow(nearest, dtype)


# Done in float64 and then rounded, each of these gives the correctly rounded float32 too.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "arith.addi": operator.add,
    "arith.addf": operator.add,
    "arith.subi": operator.sub,
    "arith.subf": operator.sub,
    "arith.muli": operator.mul,
    "arith.mulf": operator.mul,
    "arith.divf": _in_numpy(operator.truediv),
    "arith.divui": operator.floordiv,
    "arith.remui": operator.mod,
    "arith.divsi": lambda a, b: int(Fraction(a, b)),
    "arith.remsi": lambda a, b: a - b * int(Fraction(a, b)),
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": lambda a, b: a << b % 64,
    "arith.shrsi": lambda a, b: a >> b % 64,
    "arith.shrui": lambda a, b: a >> b % 64,
    "arith.negf": operator.neg,
    "arith.minsi": min,
    "arith.minui": min,
    "arith.maxsi": max,
    "arith.maxui": max,
    "arith.minimumf": _extreme(min),
    "arith.maximumf": _extreme(max),
    "math.absf": abs,
    "math.copysign": math.copysign,
    "math.sqrt": _in_numpy(np.sqrt),
    "math.floor": _in_numpy(np.floor),
    "math.ceil": _in_numpy(np.ceil),
    "math.trunc": _in_numpy(np.trunc),
    "math.roundeven": _in_numpy(np.rint),
    "math.ctpop": int.bit_count,
}
