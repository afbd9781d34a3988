"""Choosing a pipeline for a function and a genome, and compiling the function where that gives Python's values."""

import dataclasses
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from evofuse import api
from evofuse.tools.minimize.algorithms import Plan, checked_options
from evofuse.tools.minimize.budget import Budget, EvaluationLimit
from evofuse.tools.minimize.constraints import MAX_RETURNED, with_arguments, with_constraints
from evofuse.tools.minimize.keywords import SearchOptions, require_known, run_options
from evofuse.tools.minimize.outcome import Outcome
from evofuse.tools.minimize.problem import Problem
from evofuse.tools.minimize.requirements import Counted, Unannounced, Unconstrained, WithViolation, unconstrained
from evofuse.tools.minimize.retry import Retry
from evofuse.tools.minimize.space import GenomeLike, Space
from evofuse_runtime.abi.manifest import VIOLATION
from evofuse_runtime.errors import UserError, require_whole
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.results.result import Interrupted, Result

TIMED_POPULATION = 50  # L-SHADE begins with hundreds, which a slow function may not get through in time.


def minimize(f: Callable[..., Any], genome: GenomeLike = None, **choices: Unpack[SearchOptions]) -> Outcome:
    """The genome with the least `f`. `genome` is one of `evofuse.ga`, or a (low, high) for each real gene.

    `f` is compiled if it is within the language, and otherwise called as Python. `compile=True` insists on the one,
    and `compile=False` on the other.
    """
    require_known("minimize", choices)
    return _search("minimize", f, genome, **choices)


def maximize(f: Callable[..., Any], genome: GenomeLike = None, **choices: Unpack[SearchOptions]) -> Outcome:
    """As `minimize`, for the greatest `f`."""
    require_known("maximize", choices)
    return _search("maximize", f, genome, **choices)


def _search(
    direction: str,
    f: Callable[..., Any],
    genome: GenomeLike,
    *,
    args: Any = (),
    bounds: Any = None,
    integrality: ArrayLike | None = None,
    algorithm: str | None = None,
    options: Mapping[str, Any] | None = None,
    max_evaluations: int | None = None,
    population: int | None = None,
    generations: int | None = None,
    start: Any = None,
    x0: Any = None,
    objectives: int = 1,
    constraints: Any = 0,
    batch: bool = False,
    cache: bool = False,
    compile: bool | None = None,
    target: str | None = None,
    **running: Any,
) -> Outcome:
    if not callable(f):
        raise UserError(f"`{direction}` takes a function first, not {f!r}", help="pass its name, without calling it")
    starts = [given for given in (start, x0, None if bounds is None else genome) if given is not None]
    if len(starts) > 1:
        raise UserError("give only one of `start` and `x0`", help="with `bounds=`, the second argument is `x0`")
    space = Space.of(genome if bounds is None else bounds, integrality, starts[0] if starts else None)
    objective = with_arguments(f, args)
    f, returned = with_constraints(objective, constraints)
    problem = Problem(direction, space, require_whole("`objectives`", objectives, 1, MAX_RETURNED), returned)
    budget = Budget.of(population, generations, max_evaluations, running.get("time_limit"))
    plan = Plan(problem, budget, algorithm, checked_options(options))
    plan.algorithm(bool(returned))  # A wrong name is no reason to try Python.
    running = run_options(running)
    asked = {"compile=False": compile is False, "batch=True": batch}
    reason = next((f"`{option}` was given" for option, given in asked.items() if given), None)
    retry = Retry(reason, running) if reason else _compiled_search(f, plan, target, running)
    if isinstance(retry, Outcome):
        return retry
    if compile:
        raise UserError(f"the function cannot be compiled: {retry.reason}", help="leave out `compile=True`")
    if not reason:
        warnings.warn(f"the function runs as Python, which is slower: {retry.reason}", stacklevel=3)

    def python_search(function: Callable[..., Any], count: int, retry: Retry, spent: int = 0) -> Outcome:
        arguments = f"batch={bool(batch)}, cache={bool(cache)}, objectives={objectives}, constraints={count}"
        left, params = budget.less(spent), space.params | {"f": function}
        sizes, is_constrained = left.less(not cache).sizes, count > 0  # One call is kept for the check for noise.
        if running.get("time_limit") and plan.algorithm(is_constrained) == "l-shade" and space.start == "None":
            sizes.setdefault("population", TIMED_POPULATION)
        definitions = [f"param f = python({arguments})"]
        program = api.compile(
            plan.pipeline(definitions, "f", is_constrained, dict.fromkeys(sizes, 1)),
            target=target,
            params=sizes | params,
        )
        text = plan.pipeline(definitions, "f", is_constrained, sizes)
        facts = {"reason": retry.reason, "pipeline": text, "params": params, "seed": running["seed"]}
        limit = EvaluationLimit(left.max_evaluations)
        try:
            return _outcome(lambda: retry.run(program, limit), lambda: facts | {"algorithm": plan.algorithm(count > 0)})
        except Unannounced as constraint:
            constraint.given = function.calls if isinstance(function, Counted) else limit.given(program)
            raise

    spent = 0
    if f is objective and not retry.is_constrained:
        if running.get("workers") is not None:
            function: Callable[..., Any] = Unconstrained(f)
        else:
            function = f if batch or max_evaluations is None else Counted(f)
        try:  # Only a call can tell whether the function reaches `ga.require`.
            with unconstrained():
                return python_search(function, returned, retry)
        except Unannounced as constraint:
            retry, spent = Retry(retry.reason, running, retry.spent or 0.0), constraint.given
    return python_search(WithViolation(f, bool(batch)), returned + 1, retry, spent)


def _compiled_search(f: Callable[..., Any], plan: Plan, target: str | None, running: dict[str, Any]) -> Outcome | Retry:
    from evofuse.tools.minimize.lifting import Lifted
    from evofuse.tools.minimize.referee import FLOAT32, FLOAT64, Overruled, Referee

    problem, sizes = plan.problem, plan.budget.sizes
    try:
        lifted = Lifted(f, problem.has_bits)
    except UserError as error:
        return Retry(error.message, running)
    wrapper, function = problem.as_python_calls(lifted.name)

    def compiled(is_constrained: bool) -> Experiment:
        source = plan.pipeline(lifted.lines + wrapper, function, is_constrained, dict.fromkeys(sizes, 1))
        return api.compile(source, target=target, params=lifted.params | problem.space.params | sizes)

    try:
        program = compiled(guess := any("ga.require(" in line for line in lifted.lines + wrapper))
        if (is_constrained := VIOLATION in program.manifest.columns) != guess:
            program = compiled(is_constrained)
    except UserError as error:
        return Retry(lifted.explained(error), running)
    if (last := program.manifest.last) and len(last.directions) != problem.objectives:
        return Retry(f"`objectives` is {problem.objectives}, but it gives {len(last.directions)}", running)
    lines, params = lifted.written_out()
    text = plan.pipeline(lines + wrapper, function, is_constrained, sizes)
    is_single = "float32" in text or any(array.dtype == np.float32 for array in params.values())
    referee = Referee(f, lifted, FLOAT32 if is_single else FLOAT64, running.get("callback"))
    options: dict[str, Any] = running | {"callback": None, "observers": [*running.get("observers", ()), referee]}
    facts = {"compiled": True, "pipeline": text, "params": params | problem.space.params, "seed": running["seed"]}
    facts["algorithm"] = plan.algorithm(is_constrained)
    began = time.monotonic()
    try:
        return _outcome(lambda: program.run(**options), lambda: facts | {"reason": referee.doubt})
    except Overruled as ruling:
        return Retry(ruling.reason, running, time.monotonic() - began, ruling.state, referee.rescore, is_constrained)
    except UserError as error:
        if error.span is None or error.span.file != api.UNNAMED:  # It is about the options, not the function.
            raise
        return Retry(f"{lifted.explained(error)}, in compiled code", running, time.monotonic() - began)


def _outcome(run: Callable[[], Result], facts: Callable[[], dict[str, Any]]) -> Outcome:
    def described(result: Result) -> Outcome:
        return Outcome(**{part.name: getattr(result, part.name) for part in dataclasses.fields(result)}, **facts())

    try:
        return described(run())
    except Interrupted as interruption:
        interruption.result = described(interruption.result)
        raise
