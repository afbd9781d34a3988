"""Choosing a pipeline for a function and a genome, and compiling the function where that gives Python's values."""

import dataclasses
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from evofuse import api, ga
from evofuse.tools.minimize.algorithms import Algorithm
from evofuse.tools.minimize.retry import Retry
from evofuse_runtime.errors import UserError, require_whole
from evofuse_runtime.results.result import Interrupted, Result
from evofuse_runtime.run.session import Session

GenomeLike = ga.Genome | str | Sequence[tuple[float, float]] | np.ndarray


@dataclass
class Outcome(Result):
    """`compiled` says whether the function ran as native code, and `reason` why not.

    `pipeline` is what ran, and `params` what its text cannot hold: a Python function, or large arrays.
    """

    compiled: bool = False
    reason: str | None = None
    pipeline: str = field(default="", repr=False)
    params: dict[str, Any] = field(default_factory=dict, repr=False)


class SearchOptions(TypedDict, total=False):
    """The keywords of `minimize` and `maximize`."""

    population: int
    generations: int
    start: ArrayLike
    objectives: int
    constraints: int
    batch: bool
    cache: bool
    compile: bool
    seed: int
    threads: int
    workers: int
    time_limit: float
    callback: Callable[[Session], object]
    out: str | os.PathLike[str]


def minimize(f: Callable[..., Any], genome: GenomeLike, **choices: Unpack[SearchOptions]) -> Outcome:
    """The genome with the least `f`. `genome` is one of `evofuse.ga`, or a (low, high) for each real gene.

    `f` is compiled if it is within the language, and otherwise called as Python. `compile=True` insists on the one,
    and `compile=False` on the other.
    """
    return _search("minimize", f, genome, **choices)


def maximize(f: Callable[..., Any], genome: GenomeLike, **choices: Unpack[SearchOptions]) -> Outcome:
    """As `minimize`, for the greatest `f`."""
    return _search("maximize", f, genome, **choices)


def _genome_text(genome: GenomeLike) -> str:
    if isinstance(genome, ga.Genome | str):
        return genome if isinstance(genome, str) else genome.text
    try:
        low, high = np.array(genome, float).T
        return ga.real(len(low), *(side[0] if len(set(side)) == 1 else side for side in (low, high))).text
    except (ValueError, TypeError):
        advice = "use one of `evofuse.ga`, such as `ga.real(10, low=-5, high=5)`, or a (low, high) for each gene"
        raise UserError(f"{genome!r} is not a genome", help=advice) from None


def _search(
    direction: str,
    f: Callable[..., Any],
    genome: GenomeLike,
    *,
    population: int = 50,
    generations: int = 1000,
    start: ArrayLike | None = None,
    objectives: int = 1,
    constraints: int = 0,
    batch: bool = False,
    cache: bool = False,
    compile: bool | None = None,
    **running: Any,
) -> Outcome:
    if not callable(f):
        raise UserError(f"`{direction}` takes a function first, not {f!r}", help="pass its name, without calling it")
    algorithm = Algorithm(direction, _genome_text(genome), ga.literal(start), objectives)
    sizes = {"population": require_whole("`population`", population, 4, 2**27), "generations": generations}
    asked = {"compile=False": compile is False, "batch=True": batch, "constraints=": constraints}
    reason = next((f"`{option}` was given" for option, given in asked.items() if given), None)
    retry = Retry(reason, running) if reason else _compiled_search(f, algorithm, sizes, running)
    if isinstance(retry, Outcome):
        return retry
    if compile:
        raise UserError(f"the function cannot be compiled: {retry.reason}", help="leave out `compile=True`")
    options = f"batch={bool(batch)}, cache={bool(cache)}, objectives={objectives}, constraints={constraints}"
    definitions = [f"param f = python({options})"]
    program = api.compile(algorithm.pipeline(definitions, "f"), params=sizes | {"f": f})
    text = algorithm.pipeline(definitions, "f", **sizes)
    return _outcome(lambda: retry.run(program), lambda: {"reason": retry.reason, "pipeline": text, "params": {"f": f}})


def _compiled_search(
    f: Callable[..., Any], algorithm: Algorithm, sizes: dict[str, int], running: dict[str, Any]
) -> Outcome | Retry:
    from evofuse.tools.minimize.lifting import Lifted
    from evofuse.tools.minimize.referee import FLOAT32, FLOAT64, Overruled, Referee

    try:
        lifted = Lifted(f, algorithm.has_bits)
        function = algorithm.as_python_calls(lifted.name)
        program = api.compile(algorithm.pipeline(lifted.lines, function), params=lifted.params | sizes)
    except UserError as error:
        return Retry(error.message, running)
    if (last := program.manifest.last) and len(last.directions) != algorithm.objectives:
        return Retry(f"`objectives` is {algorithm.objectives}, but it gives {len(last.directions)}", running)
    lines, params = lifted.written_out()
    text = algorithm.pipeline(lines, function, **sizes)
    is_single = "float32" in text or any(array.dtype == np.float32 for array in params.values())
    referee = Referee(f, lifted, FLOAT32 if is_single else FLOAT64, running.get("callback"))
    options: dict[str, Any] = running | {"callback": None, "observers": [*running.get("observers", ()), referee]}
    facts, began = {"compiled": True, "pipeline": text, "params": params}, time.monotonic()
    try:
        return _outcome(lambda: program.run(**options), lambda: facts | {"reason": referee.doubt})
    except Overruled as ruling:
        return Retry(ruling.reason, running, time.monotonic() - began, ruling.state, referee.rescore)
    except UserError as error:
        if error.span is None or error.span.file != api.UNNAMED:  # It is about the options, not the function.
            raise
        return Retry(f"compiled, it faults: {error.message}", running, time.monotonic() - began)


def _outcome(run: Callable[[], Result], facts: Callable[[], dict[str, Any]]) -> Outcome:
    def described(result: Result) -> Outcome:
        return Outcome(**{part.name: getattr(result, part.name) for part in dataclasses.fields(result)}, **facts())

    try:
        return described(run())
    except Interrupted as interruption:
        interruption.result = described(interruption.result)
        raise
