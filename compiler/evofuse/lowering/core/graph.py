"""Lowering the ops on populations, in order, to loops over buffers. This owns the pools and the loop's state."""

import functools
import itertools
from collections import Counter
from collections.abc import Container, Sequence

from evofuse.builder.array import Array
from evofuse.builder.control import LOOPS, convert_loop, is_parallel
from evofuse.builder.locations import labelled, routine
from evofuse.builder.memory import ARGUMENT, Buffer
from evofuse.builder.ops import I64, ancestors, blocks_of, defining_op, descendants, dtype_of, inline, ops_of, replace
from evofuse.builder.scalar import Like, Scalar, lift
from evofuse.lowering.core.archive import ArchiveState
from evofuse.lowering.core.carried_ranks import CarriedRanks, are_worth_carrying
from evofuse.lowering.core.parallel import Column, Parallel
from evofuse.lowering.core.pareto import CARRIED, carry_ranks
from evofuse.lowering.core.pool import Pool
from evofuse.lowering.core.populations import PopulationColumns, column_types, concatenate, new_columns
from evofuse.lowering.core.rules import population_rule
from evofuse.lowering.core.survivors import USUALLY_SORTED
from evofuse_dialects import kernel
from evofuse_dialects.declare import PACK
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.archive import Archive, Offer
from evofuse_dialects.ga.base import Breeder, GaOp, Operator
from evofuse_dialects.ga.islands import Migrate
from evofuse_dialects.ga.selection import BestSelect, Truncation
from evofuse_dialects.ga.types import Genome, Population, is_population
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest

SINGLE_ISLAND_OF = "single_island_of"  # On a pipeline in single-island mode: how many islands the run has.


def _bred(ops: Sequence[ir.OpView], single_island_of: int = 0) -> Counter[Genome]:
    """How many new genomes of each kind these ops make."""
    counts = Counter[Genome]()
    for op in (inner for outer in ops for inner in (outer, *descendants(outer))):
        if isinstance(op, structure.Fused) and any(isinstance(inner, Breeder) for inner in op.body.operations):
            counts[Population.of(op.result).genome] += Population.of(op.result).total
        elif isinstance(op, Migrate):
            population = Population.of(op.result)
            counts[population.genome] += (
                population.islands * op.count * op.senders(single_island_of or population.islands)
            )
    return counts


def _populations_from_outside(ops: Sequence[ir.OpView], own: Sequence[ir.Value]) -> list[ir.Value]:
    everything = [inner for outer in ops for inner in (outer, *descendants(outer))]
    inside = {*own, *(value for op in everything for value in op.results)}
    return list(
        {value: None for op in everything for value in op.operands if is_population(value) and value not in inside}
    )


def _is_archive(value: ir.Value) -> bool:
    """All such values are the pipeline's one archive, which is never copied."""
    return is_population(value) and bool(Population.of(value).cells)


def _label(op: GaOp) -> None:
    """What an operator is lowered to takes its location, so dumps can say where each one begins."""
    label = op.name
    if isinstance(op, structure.Fused):
        parts = [part for part in ops_of(op.body)[:-1] if isinstance(part, GaOp)]
        steps = (part.name for part in parts if not isinstance(part, structure.Gather))
        label += f": {' |> '.join(steps)}"
        for part in parts:
            _label(part)
    op.location = labelled(label, op.location)


class Lowering:
    """One pass over a pipeline. What the runtime must know of it is left in the public attributes."""

    archive: ArchiveState  # Only if the pipeline has one.

    def __init__(self, block: ir.Block, has_blocks: bool = False) -> None:
        """With `has_blocks`, as on a GPU, extra work is worth it if it saves a launch or a sequential loop."""
        self.has_blocks = has_blocks
        marks = block.owner.attributes
        self.single_island_of: int = marks[SINGLE_ISLAND_OF].value if SINGLE_ISLAND_OF in marks else 0
        self.names = itertools.count()
        self.parallels: dict[int, Parallel] = {}
        self.members: dict[ir.Value, PopulationColumns] = {}
        self.variables: dict[ir.Value, dict[str, Column]] = {}
        self.lowered: list[GaOp] = []
        self.columns: tuple[str, ...] = ()
        self.carried: dict[str, str] = {}
        self.populations: dict[str, manifest.PopulationLayout] = {}
        self.pinned: list[manifest.PopulationLayout] = []
        self.last: manifest.PopulationLayout | None = None
        self.winners: manifest.PopulationLayout | None = None
        self._plan_pools(ops_of(block))
        self.lower(ops_of(block))
        for op in reversed(self.lowered):
            op.remove()

    def _plan_pools(self, ops: list[ir.OpView]) -> None:
        split = next((number for number, op in enumerate(ops) if isinstance(op, structure.Evolve)), len(ops))
        needs = _bred(ops[:split])
        self.outliving: list[ir.Value] = []
        if archive := next((op for op in ops if isinstance(op, Archive)), None):
            offers = [op for loop in ops[split : split + 1] for op in descendants(loop) if isinstance(op, Offer)]
            with ir.InsertionPoint(archive):
                self.archive = ArchiveState(archive, offers, self.parallel())
        if split < len(ops):
            loop, rest = ops[split], ops[split + 1 :]
            self.outliving = _populations_from_outside([*ops_of(loop.body), *rest], [*loop.body.arguments, *loop.given])
            self.outliving = [value for value in self.outliving if not _is_archive(value)]
            kept = Counter[Genome]()
            for population in map(Population.of, [*self.outliving, *filter(is_population, loop.initial)]):
                kept[population.genome] += population.total
            genome = Population.of(loop.initial[0]).genome
            if _is_archive(loop.initial[0]) and (bred := _bred([loop])[genome]):
                kept[genome] += (self.archive.generations_per_collection(bred) - 1) * bred
            needs |= kept + (_bred([loop], self.single_island_of) | _bred(rest))
            self.breeds = {"step": _bred([loop], self.single_island_of), "finish": _bred(rest)}
        self.pools = {genome: Pool(f"pool.{number}", genome, needs[genome]) for number, genome in enumerate(needs)}

    def parallel(self, islands: int = 1) -> Parallel:
        return self.parallels.setdefault(
            islands, Parallel(islands, self.names, bool(self.single_island_of), self.has_blocks)
        )

    def __getitem__(self, value: ir.Value) -> PopulationColumns:
        return self.archive.members() if _is_archive(value) else self.members[value]

    def lower(self, ops: Sequence[ir.OpView]) -> None:
        for op in ops:
            if isinstance(op, GaOp):
                self.lowered.append(op)
                if isinstance(op, Operator | structure.Fused):
                    _label(op)
                with ir.InsertionPoint(op), op.location:
                    if (members := population_rule[type(op)](op, self)) is not None:
                        self.members[op.result] = members
            elif op.name in ("scf.if", *LOOPS):
                before = len(self.lowered)
                for block in blocks_of(op):
                    self.lower(ops_of(block))
                if len(self.lowered) > before and is_parallel(op):  # Its iterations share their columns.
                    convert_loop(op, "scf.for")

    def layout(self, population: Population, columns: dict[str, Column]) -> manifest.PopulationLayout:
        pool, names = self.pools[population.genome], {name: column.name for name, column in columns.items()}
        return manifest.PopulationLayout(
            population.total,
            pool.capacity,
            pool.layout(),
            names,
            population.directions,
            population.islands,
            population.cells,
        )

    def published(self, name: str, members: PopulationColumns) -> manifest.PopulationLayout:
        """Stores a population where the runtime can read it."""
        columns = _named_columns(name, members.type, members.parallel, halves=1, half=0)
        members.store(columns)
        return self.layout(members.type, columns)


def _named_columns(name: str, population: Population, parallel: Parallel, halves: int, half: Like) -> dict[str, Column]:
    def column(part: str, dtype: object) -> Column:
        buffer = Buffer.named(f"{name}.{part}", dtype, halves * population.total)  # type: ignore[arg-type]
        return Column(parallel, f"{name}.{part}", buffer, population.count, lift(half) * population.total)

    return {part: column(part, dtype) for part, dtype in column_types(population).items()}


class _State:
    """The carried values, in buffers of two halves."""

    def __init__(self, op: structure.Evolve, lowering: Lowering) -> None:
        self.lowering = lowering
        self.types = {f"state.{name}": value for name, value in zip(op.names, op.initial, strict=True)}

    def _columns(self, name: str, half: Like) -> dict[str, Column]:
        population = Population.of(self.types[name])
        if population.cells:
            columns = self.lowering.archive.columns()
            self.lowering.carried |= self.lowering.archive.carried()
        else:
            columns = _named_columns(name, population, self.lowering.parallel(population.islands), 2, half)
        self.lowering.populations[name.removeprefix("state.")] = self.lowering.layout(population, columns)
        return columns

    def _half(self, name: str, half: Like) -> Buffer:
        kind = self.types[name].type
        element, length = (kind.element_type, kind.shape[0]) if isinstance(kind, ir.MemRefType) else (kind, 1)
        self.lowering.carried[name.removeprefix("state.")] = name
        return Buffer.named(name, dtype_of(element), 2 * length).view(lift(half) * length, length)

    def place(self, values: Sequence[ir.Value], half: Like) -> list[str]:
        """Lets the arrays that a generation makes for the next one lie in the state at once. Gives their names."""
        made = {
            name: local
            for name, value in zip(self.types, values, strict=True)
            if isinstance(local := defining_op(value), kernel.Local)
            and local.operation.parent.name == "ga.evolve"
            and values.count(value) == 1
        }
        for name, local in made.items():
            replace(local, [self._half(name, half).memref])
        return list(made)

    @routine("store_state")
    def write(self, values: Sequence[ir.Value], half: Like, placed: Container[str] = ()) -> None:
        for name, value in zip(self.types, values, strict=True):
            if _is_archive(value):
                self._columns(name, half)
            elif is_population(value):
                self.lowering[value].store(self._columns(name, half))
            elif name in placed:
                continue
            elif isinstance(value.type, ir.MemRefType):
                Array.over(self._half(name, half), writable=True).assign(Array.over(Buffer.of(value)))
            else:
                self._half(name, half)[0] = Scalar.of(value)

    def read(self, phase: str, stand_ins: Sequence[ir.Value]) -> Scalar:
        """Begins a phase, in which `stand_ins` are the current values. Gives the half that holds them."""
        lowering = self.lowering
        kernel.Phase.build(phase=phase)
        for members in lowering.members.values():
            members.known.clear()
        half = Buffer.named(manifest.GENERATION, I64, 1, **{ARGUMENT: None})[0] & 1
        if archive := lowering.archive if _is_archive(stand_ins[0]) else None:
            archive.half = half
        for name, value in zip(self.types, stand_ins, strict=True):
            if is_population(value):
                population = Population.of(value)
                lowering.members[value] = PopulationColumns.stored(
                    population, lowering.parallel(population.islands), self._columns(name, half)
                )
            else:
                current = self._half(name, half)
                value.replace_all_uses_with(current.memref if isinstance(value.type, ir.MemRefType) else current[0].ir)
        survivors = [lowering[value] for value in (*lowering.outliving, *filter(is_population, stand_ins))]
        bred = lowering.breeds[phase].copy()
        alive = {genome: [part for part in survivors if part.type.genome == genome] for genome in lowering.pools}
        if archive and phase == "step":
            genome = archive.type.genome
            archive.begin_generation(lowering.pools[genome], bred.pop(genome, 0), alive[genome])
        for genome in bred:
            lowering.pools[genome].collect(lowering.parallel(), alive[genome])
        return half


@population_rule(structure.Evolve)
def _evolve(op: structure.Evolve, lowering: Lowering) -> None:
    state = _State(op, lowering)
    Buffer.named(manifest.LIMIT, I64, 1)[0] = Scalar.of(op.generations)
    lowering.pinned += [
        lowering.published(f"pinned.{i}", lowering[value]) for i, value in enumerate(lowering.outliving)
    ]
    state.write(op.initial, 0)
    for genome in lowering.breeds["step"] if lowering.has_blocks and not _is_archive(op.initial[0]) else ():
        lowering.pools[genome].keep_flags(lowering.parallel())
    arguments, yielded = list(op.body.arguments), list(ops_of(op.body)[-1].yielded)[:-1]
    half = state.read("step", arguments)
    carried = {
        number: lowering[value].derive(CARRIED, functools.partial(CarriedRanks, lowering[value]))
        for number, (value, following) in enumerate(zip(arguments, yielded, strict=True))
        if isinstance(defining_op(following), Truncation) and are_worth_carrying(lowering[value])
    }
    for value, following in zip(arguments, yielded, strict=True):
        if isinstance(chooser := defining_op(following), BestSelect) and chooser.reads_scores():
            lowering[value].derive(USUALLY_SORTED, lambda: True)
    placed = state.place(yielded, half ^ 1)
    body = [inner for inner in ops_of(op.body)[:-1] if inner.name != PACK]
    *results, stopped = inline(op.body, arguments)
    lowering.lower(body)
    state.write(results, half ^ 1, placed)
    for number, ranks in carried.items():
        carry_ranks(lowering[results[number]], ranks)
    Buffer.named(manifest.STOPPED, I64, 1)[0] = Scalar.of(stopped)
    state.read("finish", op.given)


@population_rule(structure.Variable)
def _variable(op: structure.Variable, lowering: Lowering) -> None:
    population = Population.of(op.result)
    if not population.cells:
        lowering.variables[op.result] = new_columns(population, lowering.parallel(population.islands))


@population_rule(structure.Assign)
def _assign(op: structure.Assign, lowering: Lowering) -> None:
    if not _is_archive(op.variable):
        lowering[op.population].store(lowering.variables[op.variable])


@population_rule(structure.Current)
def _current(op: structure.Current, lowering: Lowering) -> PopulationColumns:
    if (population := Population.of(op.result)).cells:
        return lowering[op.result]
    members = PopulationColumns.stored(
        population, lowering.parallel(population.islands), lowering.variables[op.variable]
    )
    # Columns are read lazily, and a loop assigns to its variables while their old values are still in use.
    in_loop = any(outer.name in LOOPS for outer in ancestors(op))
    return concatenate(population, [members]) if in_loop else members
