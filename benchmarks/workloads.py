"""The rows of the table: who runs what, and the ratio that evofuse should reach."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.inputs import DataFiles
from benchmarks.others import PROBLEMS
from benchmarks.regression import TABLES


class Call:
    """A function of this package, as "module:name", to be called in another process."""

    def __init__(self, target: str, **arguments: Any) -> None:
        self.target = target
        self.arguments = arguments


@dataclass(frozen=True)
class Goal:
    ratio: float  # the peer's time over evofuse's
    against: str | None = None  # the fastest peer, unless one is named


@dataclass(frozen=True)
class Workload:
    name: str
    unit: str
    must: Goal
    aim: Goal
    ours: Call
    peers: dict[str, Call]
    setup: Call | None = None
    cold: bool = False
    quality: str | None = None  # the name of what the contenders reach, if the table is to show it


def peers(problem: str, tools: str, function: str = "whole_run", **arguments: Any) -> dict[str, Call]:
    return {tool: Call(f"peers.{problem}_{tool.lower()}:{function}", **arguments) for tool in tools.split()}


def whole_run(name: str, example: str, tools: str, must: float, aim: float, **params: Any) -> Workload:
    ours = Call("ours:whole_run", example=example, has_best=example != "zdt1", **params)
    return Workload(name, "generation", Goal(must), Goal(aim), ours, peers(example, tools, **params))


def racing(cars: int, must: float, aim: float, circuit: str, scratch: Path) -> Workload:
    """The work depends on how well the cars drive, so every side evaluates the same evolved genomes."""
    file = str(scratch / f"drivers-{cars}.npy")
    ours = Call("ours:racing_evaluation", circuit=circuit, genomes=file)
    others = peers("racing", "Numba JAX", "evaluation", circuit=circuit, genomes=file)
    setup = Call("peers.racing_numba:save_evolved", file=file, circuit=circuit, population=cars)
    return Workload(f"racing-{cars}", "car step", Goal(must), Goal(aim), ours, others, setup)


def few_cars(circuit: str, scratch: Path) -> Workload:
    """Each of 16 cores has four of 64 cars. The peer is evofuse itself with full vectors."""
    file = str(scratch / "drivers-64.npy")
    four, many = (Call("ours:lasting_cars", circuit=circuit, genomes=file, cars=cars) for cars in (4, 64))
    setup = Call("peers.racing_numba:save_evolved", file=file, circuit=circuit, population=64)
    return Workload("racing-4", "car step", Goal(1 / 2.5), Goal(1 / 1.7), four, {"64 cars": many}, setup)


def cartpole(scratch: Path) -> Workload:
    file = str(scratch / "brains.npy")
    ours = Call("ours:cartpole_evaluation", genomes=file, rounds=10)
    others = peers("cartpole", "Numba JAX", "evaluation", genomes=file, rounds=10)
    setup = Call("peers.cartpole_numba:save_evolved", file=file)
    return Workload("cartpole", "pole step", Goal(7), Goal(12), ours, others, setup)


def other(name: str) -> Workload:
    twin = peers("others", "Numba", name=name)
    must, aim = (1.2, 2) if name == "grid_world" else (1, 3)
    return Workload(f"other-{name}", "generation", Goal(must), Goal(aim), Call("ours:other", name=name), twin)


def cma_es(genes: int, **sizes: int) -> Workload:
    """Each run ends before its first restart, so both sides keep the default population."""
    ours, others = Call("ours:cma_es", genes=genes, **sizes), peers("ellipsoid", "modcma", genes=genes, **sizes)
    return Workload(f"cma-es-{genes}", "evaluation", Goal(2), Goal(4), ours, others)


def nsga3(problem: str, genes: int) -> Workload:
    settings: dict[str, Any] = {"problem": problem, "genes": genes, "population": 212, "generations": 349}
    ours, others = Call("ours:nsga3", **settings), {"pymoo": Call("peers.dtlz_pymoo:whole_run", **settings)}
    return Workload(f"nsga3-{problem}", "generation", Goal(20), Goal(100), ours, others, quality="hypervolume")


def arm(algorithm: str, generations: int, must: float, aim: float, scratch: Path) -> Workload:
    """pyribs runs for `generations`, and evofuse until it has as high a QD score."""
    file = str(scratch / f"{algorithm}.json")
    ours = Call("arm:to_score", algorithm=algorithm, score_file=file)
    others = peers("arm", "pyribs", algorithm=algorithm, generations=generations)
    setup = Call("peers.arm_pyribs:save_score", file=file, algorithm=algorithm, generations=generations)
    return Workload(f"arm-{algorithm}", "search", Goal(must), Goal(aim), ours, others, setup, quality="QD score")


def symbolic(table: str, scratch: Path) -> Workload:
    settings: dict[str, Any] = {"name": table, "population": 500, "generations": 100}
    ours = Call("ours:symbolic", file=str(scratch / f"{table}.csv"), **settings)
    others = peers("symbolic", "Operon", **settings)
    return Workload(f"symbolic-{table}", "generation", Goal(2), Goal(3), ours, others, quality="median R²")


def long_sum(length: int) -> Workload:
    ours, numpy = (Call(f"sums:{side}", length=length, generations=500) for side in ("ours", "numpy"))
    return Workload(f"sum-{length}", "sum", Goal(1), Goal(2), ours, {"NumPy": numpy})


def product(size: int) -> Workload:
    ours, numpy = (Call(f"products:{side}", size=size, generations=50) for side in ("ours", "numpy"))
    return Workload(f"product-{size}", "product", Goal(2 / 3), Goal(1), ours, {"NumPy": numpy})


def sort(length: int) -> Workload:
    ours, numpy = (Call(f"sorting:{side}", length=length) for side in ("ours", "numpy"))
    return Workload(f"sort-{length}", "sort", Goal(1 / 2), Goal(1), ours, {"NumPy": numpy})


def python_sphere(**sizes: int) -> Workload:
    ours, others = Call("ours:python_sphere", **sizes), peers("sphere", "pymoo PyGAD", **sizes)
    return Workload(f"python-{sizes['population']}x{sizes['genes']}", "generation", Goal(3), Goal(3), ours, others)


def first_compile(example: str, **params: Any) -> Workload:
    ours, others = Call("ours:whole_run", example=example, **params), peers(example, "Numba JAX", **params)
    return Workload(f"compile-{example}", "compile", Goal(1, "JAX"), Goal(2, "JAX"), ours, others, cold=True)


def start(name: str, ours: Call) -> Workload:
    return Workload(name, "process", Goal(1 / 2.5), Goal(1 / 1.5), ours, {"import numpy": Call("starts:import_numpy")})


def workloads(data: DataFiles, scratch: Path) -> list[Workload]:
    rastrigin = "rastrigin", "evosax Numba JAX"
    return [
        few_cars(data.circuit, scratch),
        racing(64, 4, 6, data.circuit, scratch),
        racing(1024, 5, 8, data.circuit, scratch),
        whole_run("rastrigin-1024x1000", *rastrigin, 15, 25, population=1024, genes=1000, generations=50),
        whole_run("rastrigin-128x30", *rastrigin, 5, 10, population=128, genes=30, generations=2000),
        cartpole(scratch),
        whole_run("tour", "tour", "Numba", 1.2, 2, cities=data.cities, population=128, generations=100),
        whole_run("curve_fit", "curve_fit", "Numba", 4, 6, measurements=data.measurements, generations=2000),
        whole_run("knapsack", "knapsack", "Numba", 3, 6, items=data.items, capacity=995, generations=1000),
        whole_run("zdt1-100", "zdt1", "pygmo pymoo", 16, 30, population=100, generations=250),
        whole_run("zdt1-2000", "zdt1", "pygmo pymoo", 127, 250, population=2000, generations=15),
        nsga3("dtlz1", genes=9),
        nsga3("dtlz2", genes=14),
        whole_run("xor-150", "xor", "neat", 100, 200, population=150, generations=30, seeds=3),
        whole_run("xor-5000", "xor", "neat", 100, 200, population=5000, generations=5, seeds=1),
        cma_es(10, evaluations=5000, seeds=20),
        cma_es(40, evaluations=40_000, seeds=2),
        cma_es(200, evaluations=30_000, seeds=1),
        arm("map-elites", 1000, 100, 300, scratch),
        arm("iso-line", 1000, 10, 20, scratch),
        arm("cma-mae", 500, 20, 40, scratch),
        *(symbolic(table, scratch) for table in TABLES),
        *map(other, PROBLEMS),
        product(512),
        long_sum(1_000_000),
        sort(1_000_000),
        python_sphere(population=128, genes=30, generations=100),
        python_sphere(population=1024, genes=1000, generations=3),
        first_compile("racing", circuit=data.circuit, population=64, generations=1),
        first_compile("rastrigin", population=1024, genes=1000, generations=2),
        start("start-cached", Call("starts:cached", circuit=data.circuit)),
        start("start-evx", Call("starts:compiled", circuit=data.circuit, file=str(scratch / "racing.evx"))),
    ]
