"""`ga.require` in a function that runs as Python."""

import ast
import functools
import itertools
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from evofuse import ga
from evofuse.tools.minimize.sources import syntax_of
from evofuse_runtime.errors import UserError


class Unannounced(BaseException):
    """A search without constraints has met one. It is no Exception, so that it passes through the user's handlers."""

    given = 0  # At most so many genomes had been evaluated by then.


@contextmanager
def _recording(record: ga.Recorder) -> Iterator[None]:
    token = ga.RECORDER.set(record)
    try:
        yield
    finally:
        ga.RECORDER.reset(token)


@contextmanager
def unconstrained() -> Iterator[None]:
    """In this block, `ga.require` raises Unannounced."""

    def refuse(*_: object) -> None:
        raise Unannounced

    with _recording(refuse):
        yield


@dataclass(frozen=True)
class Unconstrained:
    """The same function, for a worker process, which is not within the search's `unconstrained` block."""

    function: Callable[..., Any]

    def __call__(self, genome: Any) -> Any:
        with unconstrained():
            return self.function(genome)


@dataclass
class Counted:
    """The same function, with the number of calls that it has had in this process."""

    function: Callable[..., Any]
    calls: int = 0

    def __call__(self, genome: Any) -> Any:
        self.calls += 1
        return self.function(genome)


@dataclass(frozen=True)
class WithViolation:
    """Gives what the function gives, and then the total shortfall of its calls of `ga.require`."""

    function: Callable[..., Any]
    batch: bool = False

    def __call__(self, genome: Any) -> tuple[Any, ...]:
        totals = []

        def record(frame: types.FrameType, holds: Any, tolerance: Any, scale: Any) -> None:
            if not (np.all(np.greater(scale, 0)) and np.all(np.greater_equal(tolerance, 0))):
                raise UserError("`scale` must be above 0, and `tolerance` at least 0")
            if not np.all(holds):
                short = _shortfall(frame, holds, tolerance) / scale
                totals.append(np.sum(short, axis=tuple(range(self.batch, np.ndim(short)))))

        with _recording(record):
            answer = self.function(genome)
        parts = answer if isinstance(answer, tuple) else (answer,)
        return *parts, sum(totals, np.zeros(np.shape(parts[0])[:1]) if self.batch else 0.0)


def _shortfall(frame: types.FrameType, holds: Any, tolerance: Any) -> Any:
    """Python passes only the truth of a comparison, so its sides are evaluated again, in the caller's frame."""
    if not (comparison := _comparison(frame.f_code, frame.f_lasti)):
        if np.any(tolerance):
            raise UserError("`tolerance` needs a comparison with `<=`, `>=` or `==`, in a function that has a source")
        return np.logical_not(holds)
    relations, code = comparison
    total: Any = 0.0
    sides = itertools.pairwise(eval(code, {**frame.f_globals, **frame.f_locals}))
    for relation, (left, right) in zip(relations, sides, strict=True):
        a, b = np.asarray(left, float), np.asarray(right, float)
        with np.errstate(invalid="ignore"):
            gap = np.where(a == b, 0, b - a if isinstance(relation, ast.GtE) else a - b)
        excess = np.maximum((abs(gap) if isinstance(relation, ast.Eq) else gap) - tolerance, 0)
        total = total + np.where(np.isnan(excess), np.inf, excess)
    return total


@functools.lru_cache(256)
def _comparison(code: types.CodeType, offset: int) -> tuple[list[ast.cmpop], types.CodeType] | None:
    """The relations in the call at this offset, and the code of a tuple of its sides."""
    try:
        function = syntax_of(code)
    except UserError:
        return None
    _, line, _, column = next(itertools.islice(code.co_positions(), offset // 2, None))
    for node in ast.walk(function):
        match node:
            case ast.Call(args=[ast.Compare() as test]) if (node.end_lineno, node.end_col_offset) == (line, column):
                if all(isinstance(relation, ast.LtE | ast.GtE | ast.Eq) for relation in test.ops):
                    sides = ast.copy_location(ast.Tuple([test.left, *test.comparators], ast.Load()), test)
                    return test.ops, compile(ast.Expression(sides), code.co_filename, "eval")
    return None
