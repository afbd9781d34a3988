"""What all genetic operators declare. Fusion works from these declarations alone."""

import dataclasses
from collections.abc import Iterator

from evofuse_dialects.constraints import I64, MEMREF
from evofuse_dialects.declare import Body, InvalidOp, Op, Operand, Operands, Static, Word
from evofuse_dialects.ga.types import GA, POPULATION, Field, Population

NUMERIC = ("real", "mlp")
# Any mix of valid genes is a valid genome.
INDEPENDENT: tuple[str, ...] = (*NUMERIC, "integer", "binary", "text", "choice")
EVERY_KIND = (*INDEPENDENT, "permutation")


class PopulationOperand(Operand):
    """A population. A `scored` one has been evaluated."""

    def __init__(self, *default: None, scored: bool = False) -> None:
        super().__init__(*default, of=POPULATION)
        self.scored = scored


class PopulationOperands(Operands):
    """Any number of populations."""

    def __init__(self) -> None:
        super().__init__(of=POPULATION)


class Function(Body):
    """A user's function of genomes. Its block takes the individual's number and one memref for each field."""

    def check(self, op: Op) -> None:
        number, *fields = [argument.type for argument in self.read(op).arguments] or [None]
        if not (I64.allows(number) and fields and all(map(MEMREF.allows, fields))):
            raise InvalidOp(f"`{self.name}` must take an i64 and then memrefs", self.name)


class GaOp(Op, dialect=GA):
    pass


class Operator(GaOp):
    """An op that users call as `ga.<name>`, and that gives a population."""

    per_individual = False  # Whether each result needs only its own parents, so that the op can be fused.
    takes_archive: tuple[str, ...] = ()  # The arguments that may be one.
    gives = (POPULATION,)
    key = Operand(of=I64, hidden=True)
    site = Static[int](hidden=True)

    def infer(self) -> Population:
        """The result's type. Raises InvalidOp if the arguments do not suit one another."""
        raise NotImplementedError

    def reads_scores(self) -> bool:
        """Whether its `scored` operands must be so."""
        return True

    def inferred(self) -> Population:
        populations = []
        for name, argument in self.arguments.items():
            if isinstance(argument, PopulationOperand | PopulationOperands) and name not in self.takes_archive:
                given = getattr(self, name) if isinstance(argument, PopulationOperands) else [getattr(self, name)]
                if any(part is not None and Population.of(part).cells for part in given):
                    advice = "draw one from it with `ga.elites(archive, count=…)`"
                    raise InvalidOp(f"`{self.name}` needs a population, not an archive", name, advice)
            if isinstance(argument, PopulationOperand) and (value := getattr(self, name)) is not None:
                populations.append(Population.of(value))
                if argument.scored and not populations[-1].directions and self.reads_scores():
                    advice = "pass it through `ga.evaluate_population` first"
                    raise InvalidOp(f"`{self.name}` needs a scored population", name, advice)
                if populations[-1].islands != populations[0].islands:
                    raise InvalidOp("these populations have different numbers of islands", name)
        return self.infer()

    def check(self) -> None:
        if self.inferred() != Population.of(self.result):
            raise InvalidOp("has a result type that does not follow from its operands")


class Breeder(Operator):
    """An operator that makes new genomes. One that `may_leave_bounds` is followed by a clip."""

    per_individual = True
    may_leave_bounds = False


class Variation(Breeder):
    """A crossover or a mutation. It acts on each field that it `suits`, or on the one named by `field`."""

    suits = INDEPENDENT
    family = ""
    field = Word("")

    def acts_on(self, field: Field) -> bool:
        return self.field in ("", field.name)

    def check_fields(self, population: Population) -> None:
        fields = [field for field in population.genome.fields if self.acts_on(field)]
        if not fields:
            raise InvalidOp(f"the genome {population.genome} has no field `{self.field}`", "field")
        for field in fields:
            if field.kind not in self.suits:
                what = f"the {field.kind} field `{field.name}`" if field.name else f"a {field.kind} genome"
                advice = f"use one of {', '.join(self._alternatives(field.kind))}"
                if field.name:
                    advice += ", or name the field to change with `field=`"
                raise InvalidOp(f"`{self.name}` does not suit {what}", help=advice)

    def _alternatives(self, kind: str) -> Iterator[str]:
        for op in GA.operations:
            if issubclass(op, Variation) and op.family == self.family and kind in op.suits:
                yield f"`{op.OPERATION_NAME}`"


def require_same_genome(first: Population, second: Population, argument: str | None) -> None:
    if first.genome != second.genome:
        raise InvalidOp(f"these populations have different genomes: {first.genome} and {second.genome}", argument)


def require_same_count(first: Population, second: Population, argument: str | None) -> None:
    if first.count != second.count:
        raise InvalidOp(f"these populations must be of one size, but have {first.count} and {second.count}", argument)


def joined(first: Population, second: Population, count: int, argument: str | None) -> Population:
    """The type of `count` individuals that come from either population."""
    require_same_genome(first, second, argument)
    if not (first.directions and second.directions):
        return first.unscored().resized(count)
    if first.directions != second.directions:
        raise InvalidOp("these populations were scored with different objectives or directions", argument)
    if first.behaviours != second.behaviours:
        raise InvalidOp(f"these populations' behaviours have {first.behaviours} and {second.behaviours} axes", argument)
    return dataclasses.replace(first if first.constrained else second, count=count, shared=False)
