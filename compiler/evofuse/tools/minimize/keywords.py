"""The keywords of `minimize` and `maximize`, which include those that SciPy's users know."""

import inspect
import os
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from evofuse_runtime.errors import WrongSetting, suggest
from evofuse_runtime.run.loop import Observer
from evofuse_runtime.run.session import Session

SCIPY_TOLERANCE = 0.01  # What SciPy's `convergence` is relative to.

_OUR_NAMES = {
    "generations": ("maxiter", "max_iter", "niter", "iterations", "n_gen", "ngen", "num_generations"),
    "population": ("popsize", "pop_size", "sol_per_pop"),
    "max_evaluations": ("maxfev", "maxfun", "maxfevals", "max_evals", "max_nfev", "budget", "n_trials", "n_calls"),
    "algorithm": ("method", "strategy", "optimizer"),
    "start": ("init",),
    "seed": ("rng", "random_state"),
    "batch": ("vectorized",),
    "workers": ("n_jobs",),
    "time_limit": ("timeout", "maxtime"),
    "target": ("device",),
}


class SearchOptions(TypedDict, total=False):
    args: Any
    bounds: Any
    integrality: ArrayLike | None
    algorithm: str | None
    options: Mapping[str, Any]
    max_evaluations: int | None
    population: int | None
    generations: int | None
    start: Any
    x0: Any
    objectives: int
    constraints: Any
    batch: bool
    cache: bool
    compile: bool | None
    target: str
    seed: int | None
    threads: int
    workers: int
    time_limit: float
    callback: Callable[..., object]
    out: str | os.PathLike[str]
    checkpoint_every: int
    profile: bool
    observers: Sequence[Observer]


def require_known(caller: str, keywords: Mapping[str, Any]) -> None:
    known = SearchOptions.__annotations__
    for name in (name for name in keywords if name not in known):
        ours = next((f"did you mean `{own}`?" for own, others in _OUR_NAMES.items() if name in others), None)
        advice = ours or suggest(name, known) or f"leave it out; the keywords are {', '.join(known)}"
        raise WrongSetting(f"`{caller}` has no keyword `{name}`", help=advice)


def run_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """As `run` takes them."""
    options = {"seed": 0, **keywords}
    if options["seed"] is None:
        options["seed"] = int.from_bytes(os.urandom(4))
    if options.get("workers") == -1:
        from evofuse_runtime.devices.processor import core_count

        options["workers"] = core_count()
    if isinstance(callback := options.get("callback"), types.FunctionType | types.MethodType):
        options["callback"] = _taking_a_session(callback)
    return options


def _taking_a_session(callback: Callable[..., object]) -> Callable[[Session], object]:
    """SciPy tells the forms of a callback apart by the names of its parameters."""
    names = list(inspect.signature(callback).parameters)
    if names[:1] not in (["intermediate_result"], ["xk"]) and "convergence" not in names:
        return callback

    def adapted(session: Session) -> bool:
        best = session.best
        if names[0] == "intermediate_result":
            so_far = types.SimpleNamespace(x=best.genome, fun=best.fitness, nit=session.generation)
            answer = callback(intermediate_result=so_far)
        elif "convergence" in names:
            fitness = session.population.fitness
            with np.errstate(all="ignore"):
                answer = callback(best.genome, convergence=SCIPY_TOLERANCE * abs(fitness.mean()) / fitness.std())
        else:
            answer = callback(best.genome)
        return answer is True or answer is np.True_

    return adapted
