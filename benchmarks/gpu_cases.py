"""What is run on a GPU: the cases, their peers, and the ratios that evofuse must reach."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.inputs import EXAMPLES, PIPELINES
from benchmarks.workloads import Call, Goal

CIRCUIT = str(EXAMPLES / "data" / "harbour.csv")
CROWD = 65_536
ONE_CORE = "one core"
SHORT = {"generations": 10, "steps": 300}

# What is timed. A whole run includes the first population, and a loop starts after its first generation.
RACE, WHOLE_RUN, LOOP = "race", "whole run", "loop"


class Peer(Call):
    """It takes those of the case's params that `takes` names, and is skipped without the module that it `needs`."""

    def __init__(self, target: str, needs: str, takes: str = "population genes generations", **arguments: Any) -> None:
        super().__init__(target, **arguments)
        self.needs, self.takes = needs, takes.split()


@dataclass(frozen=True)
class Case:
    name: str
    file: Path
    params: Mapping[str, Any]
    timed: str | None = LOOP  # None if only its digest is compared.
    peers: Mapping[str, Peer] = field(default_factory=dict)
    must: Goal | None = None
    driver_generations: int = 0  # In a race, how long the drivers have evolved, which decides how many crash.


def _race(name: str, driver_generations: int, must: float) -> Case:
    jax = Peer("peers.racing_jax:evaluation", "jax", "steps", circuit=CIRCUIT)
    params = {"population": CROWD, "generations": 1, "steps": 4000}
    return Case(name, PIPELINES / "race.ga", params, RACE, {"JAX": jax}, Goal(must), driver_generations)


def _strategy(name: str, file: str, algorithm: str, population: int, genes: int, must: Goal | None = None) -> Case:
    evosax = Peer("peers.sphere_evosax:whole_run", "evosax", algorithm=algorithm)
    params = {"population": population, "genes": genes, "generations": 30}
    return Case(f"{name}-{population}x{genes}", PIPELINES / file, params, WHOLE_RUN, {"evosax": evosax}, must)


def _nsga2(population: int, generations: int, peer_generations: int, must: Goal | None = None) -> Case:
    peers = {
        ONE_CORE: Peer("gpu_trials:on_one_core", "evofuse_runtime", ""),
        "EvoX": Peer("peers.zdt1_evox:loop", "evox", "population", generations=peer_generations),
    }
    params = {"population": population, "generations": generations}
    return Case(f"zdt1-{population}", EXAMPLES / "zdt1.ga", params, LOOP, peers, must)


def _compared() -> list[Case]:
    rastrigin = {"population": CROWD, "genes": 1000, "generations": 50}
    genetic = {
        "JAX": Peer("peers.rastrigin_jax:whole_run", "jax"),
        "evosax": Peer("peers.rastrigin_evosax:whole_run", "evosax"),
    }
    neat = {"TensorNEAT": Peer("peers.xor_tensorneat:loop", "tensorneat", "population generations")}
    return [
        _race("racing-crashing", 20, must=8),
        _race("racing-good", 40, must=3),
        Case("rastrigin-whole-run", EXAMPLES / "rastrigin.ga", rastrigin, WHOLE_RUN, genetic, Goal(2.5)),
        _strategy("es", "sampled_strategy.ga", "Open_ES", 1024, 100_000, Goal(1)),
        Case("xor-10000", EXAMPLES / "xor.ga", {"population": 10_000, "generations": 50}, LOOP, neat, Goal(10)),
        _nsga2(20_000, 20, peer_generations=1, must=Goal(20, ONE_CORE)),
        _strategy("cma-es", "full_cma_es.ga", "CMA_ES", 256, 200, Goal(2)),
        _nsga2(2000, 50, peer_generations=10),
        _strategy("cma-es", "full_cma_es.ga", "CMA_ES", 4096, 1000),
    ]


def _sized(stem: str, generations: int, folder: Path = EXAMPLES, **sizes: int) -> Case:
    name = f"{stem}-{'x'.join(map(str, sizes.values()))}"
    return Case(name, folder / f"{stem}.ga", {**sizes, "generations": generations})


def _alone() -> list[Case]:
    others = {"job_shop": 32_768, "ode_fit": 32_768, "portfolio": 16_384, "grid_world": 32_768}
    others |= {"long_fit": 1024, "wide_network": 1024}
    return [
        _sized("racing", 20, population=64),
        _sized("racing", 15, population=4096),
        _sized("racing", 8, population=CROWD),
        _sized("rastrigin", 2000, population=128, genes=30),
        _sized("rastrigin", 1000, population=1024, genes=1000),
        _sized("rastrigin", 200, population=CROWD, genes=1000),
        _sized("rastrigin", 200, population=1 << 20, genes=30),
        _sized("cartpole", 10, population=CROWD),
        _sized("xor", 50, population=150),
        _sized("racing_neat", 8, population=8192),
        _sized("tour", 10, population=16_384),
        _sized("knapsack", 200, population=CROWD),
        _sized("curve_fit", 200, population=CROWD),
        _sized("strategy", 20, population=4096, genes=1000),
        _sized("swarm", 20, population=CROWD, genes=100),
        _sized("islands", 200, size=256, islands=256),
        _sized("five_peaks", 5, population=16_384),
        *(_sized(stem, 10, PIPELINES / "others", population=population) for stem, population in others.items()),
    ]


def _examples() -> list[Case]:
    cases = []
    for file in sorted(EXAMPLES.glob("*.ga")):
        if "python(" not in (text := file.read_text()):
            params = {name: value for name, value in SHORT.items() if re.search(rf"^param {name} =", text, re.M)}
            cases.append(Case(file.stem, file, params, timed=None))
    return cases


def all_cases() -> list[Case]:
    """Those with a goal come first, in case the time runs out."""
    return [*_compared(), *_alone(), *_examples()]
