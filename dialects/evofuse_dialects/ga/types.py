"""What a genome and a population are, in Python and as MLIR types."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

from evofuse_dialects.attributes import from_attribute, to_attribute
from evofuse_dialects.constraints import Constraint
from evofuse_dialects.mlir import ext, ir

MINIMIZE, MAXIMIZE = "min", "max"


class GA(ext.Dialect, name="ga"):  # type: ignore[call-arg]
    pass


@dataclass(frozen=True)
class Field:
    """A run of genes of one kind, such as real, permutation or tree."""

    kind: str
    dtype: str
    length: int
    scalar: bool = False  # One number, not an array of one.
    shape: tuple[int, ...] = ()  # Only with several axes. The genes are stored row by row.
    name: str = ""  # Empty outside a record.
    low: tuple[float, ...] = ()  # One bound for all genes, or one for each. Those of reals may be infinite.
    high: tuple[float, ...] = ()
    bounds: str = "clip"  # How a real gene is brought back within them.
    mean: tuple[float, ...] = ()  # Of first genes that are normal. Where `std` is 0, they are uniform.
    std: tuple[float, ...] = ()
    integrality: tuple[bool, ...] = ()  # Which real genes take whole numbers only.
    values: tuple[float, ...] = ()  # All that a gene of a text or a choice may hold.
    labels: tuple[str, ...] = ()  # What the values of a choice between strings stand for.
    layers: tuple[int, ...] = ()
    activation: str = ""
    output: str = ""
    init: str = ""
    recurrent: bool = False
    functions: tuple[str, ...] = ()  # Of a tree, in order of arity: built-in ones, and the names of the user's.
    arities: tuple[int, ...] = ()
    variables: tuple[str, ...] = ()  # Their names in a formula.
    weighted: bool = False  # Each use of a variable has a factor.
    constants: tuple[float, ...] = ()  # The range of new ones, if there are any.
    max_depth: int = 0
    init_limits: tuple[int, ...] = ()  # On the size and the depth of a first tree.
    items: tuple["Field", ...] = ()  # Of a list: the fields of each item,
    limits: tuple[int, ...] = ()  # and the least and the greatest number of items.

    def __str__(self) -> str:
        if self.items:
            return f"{self.kind}({Genome(self.items)}, {self.limits[0]}, {self.limits[1]})"
        if self.functions:
            return f"{self.kind}({' '.join((*self.functions, *self.variables))}, max_size={self.length - 1})"
        network = [*self.layers, self.activation, self.output, *["recurrent"] * self.recurrent]
        return f"{self.kind}({', '.join(map(str, network)) if self.layers else self.shape or self.length})"


@dataclass(frozen=True)
class Genome:
    fields: tuple[Field, ...]

    @property
    def is_record(self) -> bool:
        return bool(self.fields[0].name)

    def __str__(self) -> str:
        parts = [f"{field.name}{'=' * bool(field.name)}{field}" for field in self.fields]
        return f"record({', '.join(parts)})" if self.is_record else parts[0]


@dataclass(frozen=True)
class Population:
    """`count` individuals on each island. With `directions`, one for each objective, they are scored."""

    count: int
    genome: Genome
    directions: tuple[str, ...] = ()
    constrained: bool = False
    islands: int = 1
    shared: bool = False  # Each has a niche count, by which its fitness counts for less.
    behaviours: int = 0  # How many numbers say how each one behaves.
    cells: tuple[int, ...] = ()  # Only of an archive: the shape of its cells, each of which counts as an individual.

    @property
    def total(self) -> int:
        return self.count * self.islands

    def resized(self, count: int) -> Self:
        return dataclasses.replace(self, count=count, cells=())

    def merged(self) -> Self:
        """The same individuals, as one island."""
        return dataclasses.replace(self, count=self.total, islands=1)

    def unscored(self) -> "Population":
        return Population(self.count, self.genome, islands=self.islands)

    @property
    def type(self) -> ir.Type:
        return _to_type(self)

    @staticmethod
    def of(value: ir.Value) -> "Population":
        return _from_type(value.type)


class PopulationType(GA.Type, name="population"):  # type: ignore[name-defined,call-arg]
    count: Any
    genome: Any
    scoring: Any


POPULATION = Constraint("a population", lambda kind: isinstance(kind, PopulationType))


def is_population(value: ir.Value) -> bool:
    return isinstance(value.type, PopulationType)


def _non_defaults(record: Field | Population, *, optional_only: bool = False) -> dict[str, Any]:
    parts = [part for part in dataclasses.fields(record) if not optional_only or part.default != dataclasses.MISSING]
    return {part.name: getattr(record, part.name) for part in parts if getattr(record, part.name) != part.default}


def _settings(field: Field) -> dict[str, Any]:
    return _non_defaults(field) | ({"items": list(map(_settings, field.items))} if field.items else {})


def _field(settings: dict[str, Any]) -> Field:
    return dataclasses.replace(Field(**settings), items=tuple(map(_field, settings.get("items", ()))))


def _to_type(population: Population) -> ir.Type:
    fields = list(map(_settings, population.genome.fields))
    scoring = _non_defaults(population, optional_only=True)
    return PopulationType.get(*map(to_attribute, (population.count, fields, scoring)))


@functools.lru_cache(maxsize=1024)
def _from_type(population: PopulationType) -> Population:
    count, fields, scoring = map(from_attribute, population.params)
    return Population(count, Genome(tuple(map(_field, fields))), **scoring)
