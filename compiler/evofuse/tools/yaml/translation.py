"""From a configuration to a pipeline, and the way to run it."""

import json
import keyword
import math
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from evofuse.frontend.syntax.nodes import Source, read_source
from evofuse.tools import examples
from evofuse.tools.yaml import reader
from evofuse.tools.yaml.reader import Section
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

_RACING = """\
param circuit = path({circuit})
param steps = 4000
param dt = 0.04

track = physics.track(circuit)
genome = nn.mlp([6, 24, 16, 3], activation="tanh", init="xavier")

def fitness(driver):
    car = physics.init_car(track)
    for _ in range(steps):
        rays = physics.raycast(car, track, rays=5, fov=180, reach=50)
        steer, throttle, brake = nn.forward(driver, [*rays, car.speed / 80])
        car = physics.car_update(car, track, steer, (throttle + 1) / 2, brake, dt=dt)
{leaving}    return car.progress
"""
_LEAVING = "        if car.crashed:\n            break\n"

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
    folder, problem, direction = _problem(path, root, evaluation)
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


def _problem(path: Path, root: Section, evaluation: Section) -> tuple[Path, str, str]:
    """The pipeline's folder, the lines that define `genome` and `fitness`, and which way is better."""
    leaves_early = evaluation.flag("early_termination", True)
    if (name := root.text("problem") or "racing") == "racing":
        circuit = root.text("circuit") or str(examples.folder() / "data" / "harbour.csv")
        text = _RACING.format(circuit=json.dumps(circuit, ensure_ascii=False), leaving=_LEAVING * leaves_early)
        return path.parent, text, "maximize"
    file = path.parent / name
    if file.suffix != ".ga" or not file.stem.isidentifier() or keyword.iskeyword(file.stem):
        advice = "write `racing`, or a file whose name has letters, digits and `_` and ends in .ga"
        raise root.fault("problem", f"`{name}` does not name a problem", advice)
    try:
        defined = read_source(file).text
    except UserError as error:
        raise root.fault("problem", error.message, error.help) from None
    if re.search(r"^evolve\b", defined, re.MULTILINE):
        advice = "run it as it is, or keep only its `genome` and `fitness`"
        raise root.fault("problem", f"`{name}` is a whole pipeline, with a loop of its own", advice)
    if "direction" not in root:
        raise root.fault("problem", "say which way is better", "add `direction: minimize` or `direction: maximize`")
    if "early_termination" in evaluation:
        warnings.warn(
            f"`early_termination` is for racing: `{name}` itself decides when an evaluation ends", stacklevel=1
        )
    direction = root.choice("direction", ("minimize", "maximize"), "")
    return file.parent, f"\nfrom {file.stem} import genome, fitness\n", direction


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
