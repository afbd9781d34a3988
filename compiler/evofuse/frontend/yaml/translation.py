"""From a configuration to a pipeline, and the way to run it."""

import math
from dataclasses import dataclass
from pathlib import Path

from evofuse.frontend.syntax.nodes import Source
from evofuse.frontend.yaml import reader
from evofuse.frontend.yaml.problems import read_problem
from evofuse.frontend.yaml.reader import Section
from evofuse_runtime.errors import Span, UserError

MAX_POPULATION = 2**27
LOGGED = {"log_best_fitness": "best", "log_mean_fitness": "mean", "log_diversity": "diversity"}

# For each method, its own keys with their defaults and their least values.
Methods = dict[str, dict[str, tuple[float, float]]]
SELECTIONS: Methods = {"tournament": {}, "roulette": {}, "rank": {"pressure": (2.0, 1)}, "sus": {}, "random": {}}
CROSSOVERS: Methods = {
    **{name: {} for name in ("uniform", "single_point", "two_point", "layer", "order", "pmx")},
    "blend": {"alpha": (0.5, 0)},
    "sbx": {"eta": (20.0, 0)},
}
MUTATIONS: Methods = {
    "gaussian": {"std": (0.05, 0)},
    "creep": {"step": (0.1, 0)},
    "polynomial": {"eta": (20.0, 0)},
    **{name: {} for name in ("uniform", "neuron_reinit", "bit_flip", "swap", "inversion")},
}
REPLACEMENTS = ("generational", "steady_state")

_PIPELINE = """\
{params}
{problem}
pop = ga.init(population_size, genome) |> ga.evaluate_population({direction}=fitness)

evolve pop for generations:
    mothers = {selection}
    fathers = {selection}
    children = (
        {crossover}
        |> {mutation}
        |> ga.evaluate_population({direction}=fitness)
    )
    pop = {replacement}
"""


@dataclass(frozen=True)
class Config:
    """`logged` are the columns of the history to print as the run goes."""

    source: Source
    parallel: bool
    gpu: bool
    logged: tuple[str, ...]
    checkpoint_interval: int | None


def translate(path: Path) -> Config:
    file = reader.read(path)
    root = file.section("ga_config")
    if "ga_config" not in file:
        raise UserError(
            "this file has no `ga_config`", Span(str(path), 1), "put the settings under a line `ga_config:`"
        )
    size = root.count("population_size", 64, 1, MAX_POPULATION)
    params = _Params(population_size=size, generations=root.count("generations", 200, 0))
    evaluation, logging = root.section("evaluation"), root.section("logging")
    folder, problem, direction = read_problem(path, root, evaluation)
    operators = {
        "selection": _selection(root.section("selection"), params, size, direction),
        "crossover": _crossover(root.section("crossover"), params),
        "mutation": _mutation(root.section("mutation"), params),
        "replacement": _replacement(root.section("replacement"), params, size),
    }
    declared = "\n".join(f"param {name} = {value!r}" for name, value in params.items())
    text = _PIPELINE.format(params=declared, problem=problem, direction=direction, **operators)
    config = Config(
        Source(str(folder / f"{path.name}.ga"), text),
        evaluation.flag("parallel", True),
        evaluation.flag("gpu", False),
        tuple(column for key, column in LOGGED.items() if logging.flag(key, False)),
        logging.count("checkpoint_interval", 0, 1) or None,
    )
    file.require_all_read()
    return config


class _Params(dict[str, float]):
    def argument(self, name: str, param: str, value: float) -> str:
        self[param] = value
        return f"{name}={param}"

    def of_method(self, section: Section, prefix: str, keys: dict[str, tuple[float, float]]) -> list[str]:
        return [self.argument(key, f"{prefix}_{key}", section.number(key, *keys[key], math.inf)) for key in keys]


def _selection(section: Section, params: _Params, size: int, direction: str) -> str:
    method = section.choice("method", SELECTIONS, "tournament")
    arguments = params.of_method(section, "selection", SELECTIONS[method])
    if method == "tournament":
        arguments = [
            params.argument("size", "tournament_size", section.count("tournament_size", min(4, size), 1, size))
        ]
    if method in ("roulette", "sus"):
        arguments = [f"window={section.flag('window', direction == 'minimize')}"]
    return f"ga.{method}_select({', '.join(['pop', *arguments])})"


def _crossover(section: Section, params: _Params) -> str:
    method = section.choice("method", CROSSOVERS, "uniform")
    name, default = ("rate", 0.5) if method == "uniform" else ("probability", 1.0)
    rate = params.argument(name, "crossover_rate", section.number("rate", default, 0, 1))
    arguments = ["mothers, fathers", rate, *params.of_method(section, "crossover", CROSSOVERS[method])]
    return f"ga.{method}_crossover({', '.join(arguments)})"


def _mutation(section: Section, params: _Params) -> str:
    method = section.choice("method", MUTATIONS, "gaussian")
    name = "probability" if method in ("swap", "inversion") else "rate"
    rate = params.argument(name, "mutation_rate", section.number("rate", 0.1, 0, 1))
    arguments = [rate, *params.of_method(section, "mutation", MUTATIONS[method])]
    if section.flag("adaptive", False):
        if method != "gaussian":
            raise section.fault("adaptive", f"{method} mutation cannot be adaptive", "use `method: gaussian`")
        method, arguments = "adaptive", [*arguments, "watch=pop"]
    return f"ga.{method}_mutate({', '.join(arguments)})"


def _replacement(section: Section, params: _Params, size: int) -> str:
    if section.choice("method", REPLACEMENTS, "generational") == "steady_state":
        return "ga.steady_state_replacement(pop, children)"
    elitism = params.argument("elitism", "elitism", section.count("elitism", 0, 0, size))
    return f"ga.generational_replacement(pop, children, {elitism})"
