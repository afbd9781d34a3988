"""Callables and SciPy's constraints, as calls of `ga.require` around the user's function."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from evofuse import ga
from evofuse_runtime.errors import UserError, require_whole

EQUALITY_TOLERANCE = 1e-4  # No search hits an equality exactly.
MAX_RETURNED = 2**16

Function = Callable[..., Any]


def with_arguments(function: Function, args: Any) -> Function:
    """As in SciPy, anything but a tuple or a list is one argument."""
    extra = tuple(args) if isinstance(args, tuple | list) else (args,)
    return (lambda x: function(x, *extra)) if extra else function


def with_constraints(function: Function, constraints: Any) -> tuple[Function, int]:
    """Also gives the number of constraints that the function itself returns."""
    if isinstance(constraints, int | np.integer):
        return function, require_whole("`constraints`", constraints, 0, MAX_RETURNED)
    if not isinstance(constraints, list | tuple):
        constraints = [] if constraints is None else [constraints]
    for constraint in constraints:
        function = _bounded(function, *_limits(constraint))
    return function, 0


def _limits(constraint: Any) -> tuple[Function, Any, Any]:
    """A function, and the least and the most that it may give."""
    if isinstance(constraint, Mapping):
        kind = str(constraint.get("type")).lower()
        if kind not in ("eq", "ineq") or not callable(constraint.get("fun")):
            raise UserError("a constraint's dict needs a function as `fun`, and 'eq' or 'ineq' as `type`")
        return with_arguments(constraint["fun"], constraint.get("args", ())), 0, 0 if kind == "eq" else np.inf
    if callable(constraint):
        return constraint, -np.inf, 0
    if not hasattr(constraint, "lb"):
        advice = "`constraints=` takes functions that must give at most 0, SciPy's constraints, or a count"
        raise UserError(f"{constraint!r} is not a constraint", help=advice)
    if hasattr(constraint, "A"):
        matrix = np.array(constraint.A.toarray() if hasattr(constraint.A, "toarray") else constraint.A, float)
        return (lambda x: x @ matrix.T), constraint.lb, constraint.ub
    return getattr(constraint, "fun", lambda x: x), constraint.lb, constraint.ub


def _bounded(function: Function, constraint: Function, least: Any, most: Any) -> Function:
    slack = np.where(np.equal(least, most), EQUALITY_TOLERANCE, 0.0)
    low, high = np.squeeze(least - slack)[()], np.squeeze(most + slack)[()]

    def constrained(x: Any) -> Any:
        values = np.array(constraint(x))
        ga.require(values >= low)
        ga.require(values <= high)
        return function(x)

    return constrained
