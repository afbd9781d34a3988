"""`ga.speciate`, the operators that take its species, and `ga.fitness_sharing`."""

import math
from collections.abc import Callable

from evofuse.builder.array import Array, Index
from evofuse.builder.memory import Buffer, Combine
from evofuse.builder.ops import F64, I32, I64
from evofuse.builder.scalar import Like, Scalar
from evofuse.frontend.builtins.operators import (
    apply,
    as_population,
    begin,
    call_function,
    finish,
    provide_operator,
    require_top_level,
    trace_function,
)
from evofuse.frontend.tracing.constants import static_shape, static_string
from evofuse.frontend.tracing.conversions import at_least_1d, sized
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Opaque, PopulationValue, Value, describe
from evofuse_dialects.attributes import to_attribute
from evofuse_dialects.ga import niches, structure
from evofuse_dialects.ga.base import Operator
from evofuse_dialects.ga.types import Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError


class Species(Opaque):
    """A population in the field `members`, with the tables `memory` and `census`. `fixed` is the tracer."""

    noun = "the species of a population"

    @property
    def population(self) -> Population:
        return self.fields["members"].type

    def _entry(self, table: str, name: str, island: Like, index: Like = 0) -> Scalar:
        self.fixed.note_cross_island_read()
        layout, count = niches.MEMORY if table == "memory" else niches.CENSUS, self.population.count
        start = island * niches.table_length(layout, count) + niches.table_offset(layout, count, name)
        return self.fields[table][start + index]

    def count_items(self) -> Scalar:
        counts = Array.generate([self.population.islands], lambda index: self._entry("memory", "count", index[0]))
        return counts.reduce(Combine.SUM).within(0, self.population.total).weakened()

    def _of_each(self, table: str, name: str) -> Array:
        """For each individual, an entry of its species."""
        count = self.population.count

        def element(index: Index) -> Scalar:
            island = index[0] // count
            return self._entry(table, name, island, self._entry("census", "species", island, index[0] % count))

        return Array.generate([self.population.total], element).snapshot()

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return {
            "ids": lambda: self._of_each("memory", "id"),
            "sizes": lambda: self._of_each("census", "size"),
            "stagnant": lambda: self._of_each("memory", "stagnant"),
        }

    def arguments(self) -> dict[str, Value]:
        tables = {name: self.fields[name].buffer().memref for name in ("memory", "census")}
        return {"species": self.fields["members"], **tables}


def _as_species(value: Value) -> Species:
    if not isinstance(value, Species):
        raise UserError(f"`species` must come from `ga.speciate`, but is {describe(value)}")
    return value


def _with_distance(tracer: Tracer, kind: type[Operator], **given: Value) -> PopulationValue:
    require_top_level(tracer)
    op, distance = begin(tracer, kind, **given), given.get("distance", "genomic")
    result = finish(tracer, op)

    def behave(genome: Value) -> list[ir.Value]:
        if isinstance(distance, str):
            static_string(distance, "`distance`, if it is not a function,", ["genomic"])
            return []
        response, what = call_function(tracer, distance, [genome], "`distance`"), "what the `distance` function returns"
        behaviour = at_least_1d(response, what)
        shape = static_shape(behaviour, what)
        if not math.prod(shape):
            raise UserError(f"{what} is empty")
        sized([2 * result.type.total, *shape])
        op.attributes["cases"] = to_attribute(shape[0] if len(shape) > 1 else 1)
        return [behaviour.astype(F64).copy().buffer().memref]

    trace_function(tracer, op, [result.type.genome], behave)
    return result


def _speciate(tracer: Tracer, kind: type[Operator], **given: Value) -> Species:
    require_top_level(tracer)
    members = as_population(given["population"], "`population`")
    population, name = members.type, f"call {tracer.site()}"
    lengths = (
        population.islands * niches.table_length(table, population.count) for table in (niches.MEMORY, niches.CENSUS)
    )
    memory, census = (Array.over(Buffer.local(I64, length)) for length in lengths)
    shape, vacant = memory.shape, population.unscored()
    old_memory = tracer.memory.storage(f"{name} species", lambda: Array.generate(shape, lambda _: Scalar(0, I64)))
    representatives = tracer.memory.storage(
        f"{name} representatives", lambda: PopulationValue(niches.Vacant.build([vacant.type]).result)
    )
    tables = {"old_memory": old_memory.get(), "memory": memory, "census": census}
    given |= {name: table.buffer().memref for name, table in tables.items()}
    representatives.put(_with_distance(tracer, kind, old_representatives=representatives.get().value, **given))
    old_memory.put(memory)
    return Species({"members": members, "memory": memory, "census": census}, tracer)


def _select(tracer: Tracer, kind: type[Operator], species: Value, **given: Value) -> tuple[Value, Value]:
    arguments = _as_species(species).arguments()
    fathers = Buffer.local(I32, species.population.total).memref
    mothers = apply(tracer, kind, fathers=fathers, **arguments, **given)
    return mothers, PopulationValue(structure.Take.of(arguments["species"].value, fathers))


def _replace(tracer: Tracer, kind: type[Operator], species: Value, **given: Value) -> PopulationValue:
    return apply(tracer, kind, **_as_species(species).arguments(), **given)


provide_operator(niches.Speciate, _speciate)
provide_operator(niches.SpeciesSelect, _select)
provide_operator(niches.SpeciesReplacement, _replace)
provide_operator(niches.FitnessSharing, _with_distance)
