"""Amending a pipeline's graph, so that it leaves in named buffers what a report shows.

A probe only reads. The operators that are added have no part in the next generation.
"""

import itertools
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from evofuse.builder.control import when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I32, I64, after, blocks_of, defining_op, descendants, ops_of
from evofuse.frontend.program import PIPELINE
from evofuse_dialects.declare import PACK, users
from evofuse_dialects.ga import niches, structure
from evofuse_dialects.ga.base import Breeder, Operator, PopulationOperand, PopulationOperands
from evofuse_dialects.ga.populations import GROUP_SIZE, EvaluatePopulation
from evofuse_dialects.ga.selection import BestSelect, RandomSelection
from evofuse_dialects.ga.types import Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.devices.device import Device

SMALL = 64  # The largest population whose generations are recorded.
TRIAL_PICKS = 1 << 18

ARMED = "probe.armed"  # While it is not 0, each selection also makes its trial picks.
SPECIES_MEMORY, SPECIES_CENSUS = "probe.species_memory", "probe.species_census"


@dataclass(frozen=True)
class Tap:
    """The buffers of one population. `reached` is set whenever the others are written."""

    rows: str
    fitness: str | None
    reached: str
    violation: str | None = None


@dataclass(frozen=True)
class Stage:
    """An operator of the loop. `pickers` name the operators that gave its `inputs`."""

    name: str
    result: Tap
    inputs: tuple[Tap, ...] = ()
    pickers: tuple[str | None, ...] = ()


def inputs_of(op: Operator) -> list[ir.Value]:
    groups = [getattr(op, name) for name, part in op.arguments.items() if isinstance(part, PopulationOperands)]
    named = [
        (name, part)
        for name, part in op.arguments.items()
        if isinstance(part, PopulationOperand) and part.default is not None
    ]
    return [*itertools.chain(*groups), *(getattr(op, name) for name, _ in named)]


def _picker(population: ir.Value) -> str | None:
    op = defining_op(population)
    return op.name if isinstance(op, Operator) and not isinstance(op, Breeder | EvaluatePopulation) else None


def _is_only_read(population: ir.Value) -> bool:
    """Scores that no population keeps, such as those of a `key`, are no one's fitness."""
    return all(isinstance(user, structure.Read) for user in users(population))


class Recorder(Protocol):
    """Keeps what happens inside a fitness function."""

    def suits(self, evaluation: EvaluatePopulation) -> bool: ...

    def attach(self, evaluation: EvaluatePopulation) -> None: ...

    def scenery(self, device: Device) -> dict[str, Any]:
        """What all recordings share."""

    def rewind(self, device: Device) -> None: ...

    def recording(self, device: Device, in_group: bool) -> dict[str, Any]: ...


class Probes:
    """Is called with the graph, and then says what was added. The loop's `population` is None if there is no loop."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.replayed: Tap | None = None  # The champion, once `finish` has scored it again for the recorder.
        self.in_group = False  # The replay is of the best of the population, as one group.
        self.population: Population | None = None
        self.breeders: list[Stage] = []
        self.evaluations: list[Stage] = []
        self.selections: list[Stage] = []  # Their results are trial picks.
        self.speciated: Population | None = None
        self.scored_after_loop = False  # The result then has another population than the loop's last.
        self._taps: dict[ir.Value, Tap] = {}

    def __call__(self, module: ir.Module) -> None:
        *ops, end = ops_of(blocks_of(ir.SymbolTable(module.operation)[PIPELINE])[0])
        loop = next((op for op in ops if isinstance(op, structure.Evolve)), None)
        if loop is None:
            return
        self.population, place = Population.of(loop.initial[0]), ops.index(loop)
        self.scored_after_loop = any(isinstance(op, structure.Result) and op.population != loop.given[0] for op in ops)
        for op in reversed(ops[place + 1 :]):  # The outputs give way to the champion's replay.
            if op.name != PACK or op.operands[0] not in list(loop.results):
                op.erase()
        operators = [op for op in descendants(loop) if isinstance(op, Operator) and self._shares_genome(op.result)]
        if speciate := next((op for op in operators if isinstance(op, niches.Speciate)), None):
            self._tap_species(speciate)
        is_small = self.population.total <= SMALL and not self.population.cells  # The stepper shows no archive.
        if is_small and all(Population.of(op.result).total <= 8 * SMALL for op in operators):
            self._tap_operators(operators)
        evaluations = [
            op for op in ops[:place] if isinstance(op, EvaluatePopulation) and self._shares_genome(op.result)
        ]
        with ir.InsertionPoint(end):
            self._replay_champion(evaluations, *loop.given[:2])
        self._taps.clear()

    def _shares_genome(self, value: ir.Value) -> bool:
        return self.population is not None and Population.of(value).genome == self.population.genome

    def _tap(self, value: ir.Value, scored: bool = False) -> Tap:
        if value not in self._taps:
            population, name, op = Population.of(value), f"probe.{len(self._taps)}", defining_op(value)
            fitness = f"{name}.fitness" if scored else None
            violation = f"{name}.violation" if scored and population.constrained else None
            tap = self._taps[value] = Tap(f"{name}.rows", fitness, f"{name}.reached", violation)
            with ir.InsertionPoint.at_block_begin(value.owner) if op is None else after(op):
                rows = Buffer.named(tap.rows, I32, population.total)
                structure.Read.build(population=value, destination=rows.memref, what="row")
                if tap.fitness:
                    scores = Buffer.named(tap.fitness, F64, population.total * len(population.directions))
                    structure.Read.build(population=value, destination=scores.memref, what="fitness")
                if tap.violation:
                    shortfalls = Buffer.named(tap.violation, F64, population.total)
                    structure.Read.build(population=value, destination=shortfalls.memref, what="violation")
                Buffer.named(tap.reached, I64, 1)[0] = 1
        return self._taps[value]

    def _tap_operators(self, operators: list[Operator]) -> None:
        for op in operators:
            with op.location:
                if isinstance(op, EvaluatePopulation):
                    if not _is_only_read(op.result):
                        self.evaluations.append(Stage(op.name, self._tap(op.result, scored=True)))
                elif isinstance(op, Breeder):
                    inputs = inputs_of(op)
                    taps = tuple(map(self._tap, inputs))
                    self.breeders.append(Stage(op.name, self._tap(op.result), taps, tuple(map(_picker, inputs))))
                elif isinstance(op, RandomSelection) and op.unlike is None:
                    self._try_out(op)

    def _try_out(self, op: RandomSelection) -> None:
        """The operator itself says what chance each individual has, by picking very many times."""
        picks = Population.of(op.result)
        count = TRIAL_PICKS // picks.islands
        with after(op), when(Buffer.named(ARMED, I64, 1)[0] != 0):
            arguments = {name: getattr(op, name) for name in op.arguments} | {"count": count}
            trial = type(op).build([picks.resized(count).type], **arguments)
        self.selections.append(Stage(op.name, self._tap(trial.result)))

    def _tap_species(self, op: niches.Speciate) -> None:
        self.speciated = Population.of(op.population)
        with after(op), op.location:
            for name, table in ((SPECIES_MEMORY, Buffer.of(op.memory)), (SPECIES_CENSUS, Buffer.of(op.census))):
                Buffer.named(name, I64, len(table)).fill(table.__getitem__)

    def _replay_champion(self, evaluations: list[EvaluatePopulation], last: ir.Value, champion: ir.Value) -> None:
        """Gives a copy of the first population's evaluation the champion instead, and has it recorded."""
        if suited := list(filter(self.recorder.suits, evaluations)):
            with suited[-1].location:
                replay = suited[-1].clone()
                if replay.where is not None:
                    with ir.InsertionPoint(replay):
                        everyone = Buffer.table(np.ones(1, I32)).memref
                    replay.operands[replay.operand_groups.index(replay.arguments["where"])] = everyone
                replay.operands[replay.operand_groups.index(replay.arguments["population"])] = champion
                replay.result.set_type(replace(Population.of(replay.result), count=1, islands=1).type)
                self._seat_the_best(replay, last)
                self.recorder.attach(replay)
                self.replayed = self._tap(replay.result, scored=True)

    def _seat_the_best(self, replay: EvaluatePopulation, last: ir.Value) -> None:
        """If it scores groups, their members become the best of the last population, in order."""
        inner = list(descendants(replay))
        memrefs = (value for op in inner for value in op.operands if isinstance(value.type, ir.MemRefType))
        for genes in dict.fromkeys(memrefs):
            read = next((op for op in users(genes) if GROUP_SIZE in op.attributes), None)
            if read is None or not self._shares_genome(read.population):
                continue
            self.in_group, size = True, min(read.attributes[GROUP_SIZE].value, Population.of(last).count)
            with ir.InsertionPoint(replay):
                kind = Population.of(last).resized(size).type
                best = BestSelect.build([kind], population=last, count=size, key=replay.key, site=replay.site)
                places = Buffer.table(np.arange(Population.of(read.population).total, dtype=I32) % size)
                own, members = Buffer.of(genes), structure.Take.of(best.result, places.memref)
                fresh = Buffer.local(own.dtype, len(own)).memref
                structure.Read.build(population=members, destination=fresh, what="genes", group=read.group)
            for op in inner:
                for number in [number for number, value in enumerate(op.operands) if value == genes]:
                    op.operands[number] = fresh
