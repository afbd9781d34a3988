"""Genomes and constraints for `evofuse.minimize` and `evofuse.maximize`, as a pipeline writes them."""

from __future__ import annotations

import builtins
import math
import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from evofuse_runtime.abi.tree import ARITIES
from evofuse_runtime.errors import UserError
from evofuse_runtime.genomes.formulas import ufunc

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
    if isinstance(value, str):
        return repr(str(value))
    if value is None or type(value) in (bool, int, float):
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


def tree(
    functions: Iterable[str | Callable[..., Any]],
    variables: int | Iterable[str],
    constants: bool | tuple[float, float] = True,
    max_size: int | None = None,
    max_depth: int | None = None,
    *,
    weighted: bool | None = None,
    init: str | None = None,
    init_size: int | None = None,
    init_depth: int | None = None,
) -> Genome:
    """A function gets a formula that it can call. `functions` are built-in ones, such as "+", "sin" or `np.sin`."""
    names = tuple(each if isinstance(each, str) else _built_in(each) for each in functions)
    given = variables if isinstance(variables, int | np.integer) else tuple(map(str, variables))
    limits = {"max_size": max_size, "max_depth": max_depth, "init_size": init_size, "init_depth": init_depth}
    return _genome(
        "tree", functions=names, variables=given, constants=constants, weighted=weighted, init=init, **limits
    )


def _built_in(function: Callable[..., Any]) -> str:
    for name in ARITIES:
        if function in (ufunc(name), getattr(math, name, name), getattr(builtins, name, name)):
            return name
    advice = f"use {' '.join(ARITIES)}, or write a pipeline, whose trees can use its own functions"
    raise UserError(f"{function!r} is not among the built-in functions of trees", help=advice)


def record(**fields: Genome) -> Genome:
    """A function gets a dict of the fields."""
    return _genome("record", **fields)


def require(holds: Any, /, *, tolerance: ArrayLike = 0, scale: ArrayLike = 1) -> None:
    """A constraint, such as `ga.require(weight <= capacity)`. Outside a search it does nothing."""
    if recorder := RECORDER.get():
        recorder(sys._getframe(1), holds, tolerance, scale)
