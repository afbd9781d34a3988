"""Choosing a pipeline for a function and a genome, and compiling the function where that gives Python's values."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from evofuse import api, ga
from evofuse_runtime.errors import UserError
from evofuse_runtime.populations import Individual
from evofuse_runtime.results import Result
from evofuse_runtime.session import Session, require_whole

CHECKED_GENOMES = 5
TOLERANCE = 1e-4  # Of the largest fitness that is compared. It allows for float32, and for another order of sums.

_PIPELINE = """\
param population = 50
param generations = 1000
{definitions}
pop = ga.init(population, {genome}, start={start}) |> ga.evaluate_population({goal})
{loop}"""

_DIFFERENTIAL = """
def trial(x, base, a, b):
    weight = rng.uniform(0.4, 0.9)
    rate = 0.1 if rng.uniform() < 0.5 else 0.95  # The one suits genes that act alone, the other those that interact.
    always = rng.integer(len(x))
    return [base[j] + weight * (a[j] - b[j]) if j == always or rng.uniform() < rate else x[j] for j in range(len(x))]

evolve pop for generations:
    others = ga.random_select(pop)
    trials = ga.map(pop, ga.tournament_select(pop, size=3), others, ga.random_select(pop, unlike=others), trial)
    pop = ga.pairwise_replacement(pop, ga.evaluate_population(trials, {goal}))
"""

_GENETIC = """
evolve pop for generations:
    mothers = ga.tournament_select(pop, size=2)
    fathers = ga.tournament_select(pop, size=2, unlike=mothers)
    children = ga.crossover(mothers, fathers, probability=0.9) |> ga.mutate() |> ga.evaluate_population({goal})
    pop = {survivors}
"""

GenomeLike = ga.Genome | str | Sequence[tuple[float, float]] | np.ndarray


@dataclass
class Outcome(Result):
    """`compiled` says whether the function ran as native code, and `reason` why not. `pipeline` is what ran."""

    compiled: bool = False
    reason: str | None = None
    pipeline: str = field(default="", repr=False)


class Choices(TypedDict, total=False):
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


def minimize(f: Callable[..., Any], genome: GenomeLike, **choices: Unpack[Choices]) -> Outcome:
    """The genome with the least `f`. `genome` is one of `evofuse.ga`, or a (low, high) for each real gene.

    `f` is compiled if it is within the language, and otherwise called as Python. `compile=True` insists on the one,
    and `compile=False` on the other.
    """
    return _search("minimize", f, genome, **choices)


def maximize(f: Callable[..., Any], genome: GenomeLike, **choices: Unpack[Choices]) -> Outcome:
    """As `minimize`, for the greatest `f`."""
    return _search("maximize", f, genome, **choices)


def _genome_text(genome: GenomeLike) -> str:
    if isinstance(genome, ga.Genome | str):
        return genome if isinstance(genome, str) else genome.text
    try:
        low, high = np.array(genome, float).T
        return ga.real(len(low), low, high).text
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
    kind = _genome_text(genome)
    sizes = {"population": require_whole("`population`", population, 4, 2**27), "generations": generations}

    def pipeline(definitions: str, name: str) -> str:
        goal = f"{direction}={name}"
        survivors = "ga.generational_replacement(pop, children, elitism=2)"
        if objectives > 1:
            survivors = "ga.concat(pop, children) |> ga.nsga2_select(count=population)"
        is_vector = kind.startswith("ga.real(") and not kind.startswith("ga.real(low")
        loop = (_DIFFERENTIAL if is_vector and objectives == 1 else _GENETIC).format(goal=goal, survivors=survivors)
        return _PIPELINE.format(definitions=definitions, genome=kind, start=ga.literal(start), goal=goal, loop=loop)

    def outcome(result: Result, text: str, reason: str | None) -> Outcome:
        parts = {part.name: getattr(result, part.name) for part in dataclasses.fields(result)}
        return Outcome(**parts, compiled=reason is None, reason=reason, pipeline=text)

    asked = {"compile=False": compile is False, "batch=True": batch, "constraints=": constraints}
    if (reason := next((f"`{option}` was given" for option, given in asked.items() if given), None)) is None:
        from evofuse.common_case.lifting import Lifted

        try:
            lifted = Lifted(f)
            program = api.compile(text := pipeline("\n".join(lifted.lines), lifted.name), params=lifted.params | sizes)
            first = program.run(running.get("seed", 0), generations=0).population
            assert first is not None
            _require_agreement(f, first.individuals()[:CHECKED_GENOMES], objectives)
        except UserError as error:
            reason = error.message
        else:
            return outcome(program.run(**running), text, None)
    if compile:
        raise UserError(f"the function cannot be compiled: {reason}", help="leave out `compile=True`")
    options = f"batch={bool(batch)}, cache={bool(cache)}, objectives={objectives}, constraints={constraints}"
    text = pipeline(f"param f = python({options})", "f")
    return outcome(api.compile(text, params=sizes | {"f": f}).run(**running), text, reason)


def _require_agreement(f: Callable[..., Any], individuals: Sequence[Individual], objectives: int) -> None:
    """A name may mean a little more in Python than in the language, as the built-in `sum` of a matrix does."""
    native = np.array([individual.fitness for individual in individuals]).reshape(len(individuals), -1)
    try:
        own = np.array([f(individual.genome) for individual in individuals], float).reshape(
            len(individuals), objectives
        )
    except Exception as error:
        raise UserError(f"trying it in Python raised {type(error).__name__}") from error
    scale = np.abs(own[np.isfinite(own)]).max(initial=0)
    if own.shape != native.shape or not np.allclose(native, own, 0, TOLERANCE * scale, equal_nan=True):
        raise UserError("compiled, it gives other values than in Python")
