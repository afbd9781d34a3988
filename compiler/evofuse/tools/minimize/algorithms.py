"""Choosing an algorithm of the standard library for a problem, and writing the pipeline that calls it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evofuse import ga
from evofuse.tools.minimize.budget import Budget
from evofuse.tools.minimize.problem import Problem
from evofuse_runtime.errors import WrongSetting, suggest


@dataclass(frozen=True)
class Algorithm:
    """`function` is its name in `stdlib/algorithms`."""

    function: str
    genes: str = "numeric"
    is_multi_objective: bool = False


ALGORITHMS = {
    "portfolio": Algorithm("portfolio"),
    "cma-es": Algorithm("cma_es"),
    "lq-cma-es": Algorithm("lq_cma_es"),
    "polish": Algorithm("polish"),
    "de": Algorithm("differential_evolution"),
    "l-shade": Algorithm("l_shade"),
    "pso": Algorithm("particle_swarm"),
    "es": Algorithm("evolution_strategy"),
    "ga": Algorithm("genetic", "any"),
    "memetic": Algorithm("memetic", "permutation"),
    "nsga2": Algorithm("nsga2", "any", is_multi_objective=True),
    "nsga3": Algorithm("nsga3", "any", is_multi_objective=True),
    "moead": Algorithm("moead", "any", is_multi_objective=True),
}


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower())).replace("iii", "3").replace("ii", "2")


def checked_options(options: Any) -> Mapping[str, Any]:
    if options is None:
        return {}
    if not isinstance(options, Mapping) or not all(isinstance(name, str) and name.isidentifier() for name in options):
        raise WrongSetting(f"`options` must be a dict of the algorithm's arguments, but is {options!r}")
    for name in (name for name in options if name in ("population", "generations", "max_evaluations", "start")):
        raise WrongSetting(f"`{name}` does not belong in `options`", help=f"pass `{name}=` as a keyword of its own")
    return options


@dataclass(frozen=True)
class Plan:
    """`asked` is the user's choice of algorithm, and `options` are more arguments for it."""

    problem: Problem
    budget: Budget
    asked: str | None
    options: Mapping[str, Any]

    def algorithm(self, is_constrained: bool) -> str:
        if self.asked is not None:
            return self._checked(self.asked)
        problem, is_sized = self.problem, self.budget.population is not None or self.budget.generations is not None
        if problem.objectives > 1:
            return "nsga2" if problem.objectives == 2 else "nsga3"
        if problem.is_continuous:
            return "de" if is_sized else "l-shade" if is_constrained else "portfolio"
        return "memetic" if problem.is_permutation and not is_sized else "ga"

    def _checked(self, asked: str) -> str:
        spellings = {_plain(spelt): name for name, one in ALGORITHMS.items() for spelt in (name, one.function)}
        if not isinstance(asked, str) or (name := spellings.get(_plain(asked))) is None:
            advice = suggest(str(asked), ALGORITHMS) or f"the algorithms are {', '.join(ALGORITHMS)}"
            raise WrongSetting(f"there is no algorithm {asked!r}", help=advice)
        problem, algorithm, advice = self.problem, ALGORITHMS[name], "leave out `algorithm`, to get one that suits"
        if algorithm.is_multi_objective != (problem.objectives > 1):
            takes = "several objectives" if algorithm.is_multi_objective else "one objective"
            raise WrongSetting(f"{name!r} is for {takes}, but `objectives` is {problem.objectives}", help=advice)
        if not {"numeric": problem.is_numeric, "permutation": problem.is_permutation, "any": True}[algorithm.genes]:
            needs = "a permutation" if algorithm.genes == "permutation" else "real or integer genes"
            raise WrongSetting(f"{name!r} needs {needs}", help=advice)
        return name

    def pipeline(self, definitions: list[str], function: str, is_constrained: bool, sizes: Mapping[str, int]) -> str:
        space, algorithm = self.problem.space, ALGORITHMS[self.algorithm(is_constrained)].function
        arguments = {self.problem.direction: function} | {name: name for name in sizes}
        arguments |= {"start": space.start} if space.start != "None" else {}
        arguments |= {"objectives": str(self.problem.objectives)} if algorithm in ("nsga3", "moead") else {}
        arguments |= {name: ga.literal(value) for name, value in self.options.items()}
        lines = [
            f"from algorithms.{algorithm} import {algorithm}",  # The short form would find an `algorithms.ga` first.
            "",
            *definitions,
            *(f"param {name} = {size}" for name, size in sizes.items()),
            *(f'param {name} = path("{name}.npy")' for name in space.params),
            f"pop = {algorithm}({space.genome}, {', '.join(f'{name}={value}' for name, value in arguments.items())})",
        ]
        return "\n".join(lines) + "\n"
