"""A population is columns of references and scores. Selecting and joining change only these, never a genome."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from evofuse.builder.locations import routine
from evofuse.builder.ops import F64, I32, DType, ancestors
from evofuse.builder.scalar import Like, Scalar, lift, maximum, minimum, select
from evofuse.builder.sorting import Key, ranking_key
from evofuse.lowering.core.parallel import Column, Parallel, Reader
from evofuse_dialects.ga.types import MAXIMIZE, Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.archive import behaviour
from evofuse_runtime.abi.manifest import ROW, VIOLATION, objective

T = TypeVar("T")

NICHE = "niche"
UNLESS_STORED = {VIOLATION: 0, NICHE: 1}


def column_types(population: Population) -> dict[str, DType]:
    scores = [*map(objective, range(len(population.directions))), *map(behaviour, range(population.behaviours))]
    scores += [VIOLATION] * population.constrained + [NICHE] * population.shared
    return {ROW: I32} | dict.fromkeys(scores, F64)


@dataclass(frozen=True, eq=False)
class PopulationColumns:
    """`origins` gives, for each population that these were picked from, where each one stands in it."""

    type: Population
    parallel: Parallel
    columns: dict[str, Reader]
    origins: dict["PopulationColumns", Reader] = field(default_factory=dict)
    known: dict[Hashable, tuple[ir.Block, Any]] = field(default_factory=dict, init=False)  # Emptied with each phase.

    @staticmethod
    def stored(population: Population, parallel: Parallel, columns: dict[str, Column]) -> "PopulationColumns":
        return PopulationColumns(population, parallel, {name: column.__getitem__ for name, column in columns.items()})

    @property
    def count(self) -> int:
        return self.type.count

    def recall(self, what: Hashable) -> Any:
        """What `derive` has computed on every path to here, or None."""
        home, value = self.known.get(what, (None, None))
        here = ir.InsertionPoint.current.block
        around = (op.operation.block for op in (here.owner, *ancestors(here.owner))[:-1])
        return value if home is not None and home in (here, *around) else None

    def derive(self, what: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, which runs once however many operators need it."""
        if self.recall(what) is None:
            self.known[what] = ir.InsertionPoint.current.block, compute()
        return self.known[what][1]

    def read(self, name: str, i: Like) -> Scalar:
        return self.columns[name](i) if name in self.columns else Scalar(UNLESS_STORED[name], F64)

    def cost(self, i: Like, number: int = 0) -> Scalar:
        """An objective, turned so that less is better. Sharing a niche makes it worse, whatever its sign."""
        value = self.read(objective(number), i)
        cost = -value if self.type.directions[number] == MAXIMIZE else value
        if NICHE not in self.columns:
            return cost
        return select(cost > 0, cost * (crowd := self.read(NICHE, i)), cost / crowd)

    def raw(self) -> "PopulationColumns":
        """The same individuals, without any sharing of fitness."""
        if NICHE not in self.columns:
            return self
        columns = {name: column for name, column in self.columns.items() if name != NICHE}
        return PopulationColumns(self.type, self.parallel, columns, {self: lift} | self.origins)

    def key(self, i: Like) -> Key:
        """The order by one objective: a number before NaN, then less violation, then fitness."""
        return ranking_key([self.cost(i)], self.read(VIOLATION, i) if self.type.constrained else None)

    def take(self, count: int, place: Reader) -> "PopulationColumns":
        def through(reader: Reader) -> Reader:
            return lambda i: reader(place(i))

        columns = {name: through(column) for name, column in self.columns.items()}
        origins = {self: place} | {source: through(origin) for source, origin in self.origins.items()}
        return PopulationColumns(self.type.resized(count), self.parallel, columns, origins)

    def at(self, indices: Column) -> "PopulationColumns":
        return self.take(indices.length, indices.indices(self.count))

    def merged(self, parallel: Parallel) -> "PopulationColumns":
        """All islands as one, on a `Parallel` of one island."""

        def across(column: Reader) -> Reader:
            def read(i: Like) -> Scalar:
                with self.parallel.on_island(lift(i) // self.count):
                    return column(lift(i) % self.count)

            return read

        if self.type.islands == 1:
            return self
        columns = {name: across(column) for name, column in self.columns.items()}
        return self.derive("merged", lambda: PopulationColumns(self.type.merged(), parallel, columns))

    def store(self, columns: dict[str, Column], start: int = 0) -> None:
        with self.parallel.each(self.count) as i, routine("copy_individual"):
            for name, column in columns.items():
                column[start + i] = self.read(name, i)


def new_columns(population: Population, parallel: Parallel) -> dict[str, Column]:
    return {name: parallel.column(dtype, population.count) for name, dtype in column_types(population).items()}


def concatenate(population: Population, parts: Sequence[PopulationColumns]) -> PopulationColumns:
    columns, start = new_columns(population, parts[0].parallel), 0
    for part in parts:
        part.store(columns, start)
        start += part.count
    return PopulationColumns.stored(population, parts[0].parallel, columns)


def prepend(population: Population, few: PopulationColumns, rest: PopulationColumns) -> PopulationColumns:
    """As `concatenate`, but the rest are read where they are."""
    few = concatenate(few.type, [few])

    def column(name: str) -> Reader:
        return lambda i: select(
            lift(i) < few.count, few.read(name, minimum(i, few.count - 1)), rest.read(name, maximum(i - few.count, 0))
        )

    return PopulationColumns(population, few.parallel, {name: column(name) for name in column_types(population)})


def either(
    population: Population, first: PopulationColumns, second: PopulationColumns, takes_second: Callable[[Like], Scalar]
) -> PopulationColumns:
    """Individual i of the one or of the other."""
    columns = new_columns(population, first.parallel)
    with first.parallel.each(population.count) as i:
        chosen = takes_second(i)
        for name, column in columns.items():
            column[i] = select(chosen, second.read(name, i), first.read(name, i))
    return PopulationColumns.stored(population, first.parallel, columns)
