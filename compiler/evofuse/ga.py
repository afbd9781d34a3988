"""Genomes and constraints for `evofuse.minimize` and `evofuse.maximize`, as a pipeline writes them."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from evofuse_runtime.errors import UserError

Shape = int | tuple[int, ...] | None
Recorder = Callable[[FrameType, Any, Any, Any], None]  # It takes the caller's frame and the arguments of `require`.
RECORDER: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


@dataclass(frozen=True)
class Genome:
    """`text` is how a pipeline writes it."""

    text: str


def literal(value: Any) -> str:
    """A plain value, as a pipeline writes it."""
    if isinstance(value, Genome):
        return value.text
    if isinstance(value, np.ndarray | np.generic):
        return literal(value.tolist())
    if isinstance(value, tuple):
        return f"({''.join(f'{literal(item)}, ' for item in value)})"
    if isinstance(value, builtins.list | range):
        return f"[{', '.join(map(literal, value))}]"
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    raise UserError(f"a pipeline cannot hold a value of the type {type(value).__name__}", help="use numbers or strings")


def _genome(kind: str, /, **arguments: Any) -> Genome:
    given = (f"{name}={literal(value)}" for name, value in arguments.items() if value is not None)
    return Genome(f"ga.{kind}({', '.join(given)})")


def real(
    n: Shape = None,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    dtype: DTypeLike = float,
    *,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    bounds: str | None = None,
    integrality: ArrayLike | None = None,
) -> Genome:
    details = {"mean": mean, "std": std, "bounds": bounds, "integrality": integrality}
    return _genome("real", n=n, low=low, high=high, dtype=np.dtype(dtype).name, **details)


def integer(n: Shape = None, low: ArrayLike | None = None, high: ArrayLike | None = None) -> Genome:
    return _genome("integer", n=n, low=low, high=high)


def binary(n: Shape = None) -> Genome:
    return _genome("binary", n=n)


def permutation(n: int) -> Genome:
    return _genome("permutation", n=n)


def text(n: int, alphabet: str) -> Genome:
    return _genome("text", n=n, alphabet=alphabet)


def choice(values: ArrayLike, n: int | None = None) -> Genome:
    if isinstance(values, builtins.list | tuple) and not any(
        all(isinstance(value, kind) for value in values) for kind in (str, (int, float, np.number, np.bool_))
    ):
        advice = f"search `ga.integer(low=0, high={len(values) - 1})`, and look the value up in your function"
        raise UserError("the values of `ga.choice` must be all numbers or all strings", help=advice)
    return _genome("choice", values=values, n=n)


def list(genome: Genome, min: int, max: int) -> Genome:
    """A function gets a list of the items."""
    return _genome("list", genome=genome, min=min, max=max)


def record(**fields: Genome) -> Genome:
    """A function gets a dict of the fields."""
    return _genome("record", **fields)


def require(holds: Any, /, *, tolerance: ArrayLike = 0, scale: ArrayLike = 1) -> None:
    """A constraint, such as `ga.require(weight <= capacity)`. Outside a search it does nothing."""
    if recorder := RECORDER.get():
        recorder(sys._getframe(1), holds, tolerance, scale)
