"""Reading from a population, and `ga.require`."""

import ast
import functools
import itertools
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from evofuse.analysis.scores import carried_at, lineage
from evofuse.builder.array import Array, capacity
from evofuse.builder.control import LOOPS, check
from evofuse.builder.memory import Buffer, Combine, reduce
from evofuse.builder.ops import BOOL, F64, I32, I64, DType, ancestors, defining_op
from evofuse.builder.scalar import Scalar, is_nan, lift, maximum, select
from evofuse.builder.sorting import order_key
from evofuse.frontend.builtins.genes import present_rows
from evofuse.frontend.builtins.keys import keys_of
from evofuse.frontend.builtins.operators import MAX_INDIVIDUALS, as_population, begin, finish, require_top_level
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing import expressions
from evofuse.frontend.tracing.arithmetic import total
from evofuse.frontend.tracing.conversions import as_array, elementwise, sized
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.indexing import Slice, checked_index, subscript, view
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Opaque, PopulationValue, Value
from evofuse.genomes.groups import groups_of
from evofuse_dialects.ga import populations, selection, structure
from evofuse_dialects.ga.types import MAXIMIZE
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError, suggest


def _outermost(tracer: Tracer, population: Value) -> ir.OpView | None:
    """The outermost loop or individual's function around here that the population comes from outside of."""
    inner, outermost = tracer.context.operator or ir.InsertionPoint.current.block.owner, tracer.context.operator
    source = defining_op(population.value) if isinstance(population, PopulationValue) else None
    homes = [] if source is None else list(ancestors(source))
    for op in itertools.takewhile(lambda op: op not in homes, (inner, *ancestors(inner))):
        outermost = op if op.name in (*LOOPS, "linalg.generic") else outermost
    return outermost


def _hoisted(tracer: Tracer, population: Value) -> AbstractContextManager[object]:
    """What an individual's function or a loop reads from a population is read once, before it."""
    return nullcontext() if (outermost := _outermost(tracer, population)) is None else ir.InsertionPoint(outermost)


def read(tracer: Tracer, population: PopulationValue, what: str, dtype: DType, length: int, group: int = 0) -> Buffer:
    if not isinstance(defining_op(population.value), selection.Best):
        tracer.note_cross_island_read()
    with _hoisted(tracer, population):
        buffer = Buffer.local(dtype, capacity(sized([length])))
        structure.Read.build(population=population.value, destination=buffer.memref, what=what, group=group)
    return buffer


def read_genes(tracer: Tracer, population: PopulationValue) -> list[Buffer]:
    """Everyone's genes, in a buffer for each group of like fields."""
    return [
        read(tracer, population, "genes", group.kind.dtype, population.type.total * group.length, number)
        for number, group in enumerate(groups_of(population.type.genome))
    ]


def _scored(value: Value) -> PopulationValue:
    population = as_population(value, "the argument")
    if not population.type.directions:
        raise UserError("this population has not been scored", help="pass it through `ga.evaluate_population` first")
    return population


def _genomes(tracer: Tracer, population: PopulationValue, count: int | None, index: Scalar | None = None) -> Value:
    kind = population.type
    buffers = read_genes(tracer, population)
    if index is not None and kind.total > 1:
        buffers = [rows.view(index * (length := len(rows) // kind.total), length) for rows in buffers]
    return present_rows(kind.genome, buffers, count)


@builtin("ga.genomes", traced=True)
def _all_genomes(tracer: Tracer, population: Value) -> Value:
    """All the genomes, one in each row. For a record, each field is such an array.

    centre = mean(ga.genomes(pop), axis=0)
    """
    return _genomes(tracer, as_population(population, "the argument"), population.type.total)


@builtin("ga.fitness", traced=True)
def _fitness(tracer: Tracer, population: Value) -> Array:
    """The fitness of each individual. With several objectives, each has a row.

    log worst = max(ga.fitness(pop))
    """
    kind = _scored(population).type
    shape = [kind.total, len(kind.directions)][: 1 + (len(kind.directions) > 1)]
    return Array.over(read(tracer, population, "fitness", F64, math.prod(shape)), shape)


@builtin("ga.costs", traced=True)
def _costs(tracer: Tracer, population: Value) -> Array:
    """`ga.fitness`, with the sign of each maximised objective turned, so that less is always better.

    improved = ga.costs(trials) < ga.costs(pop)
    """
    fitness, directions = _fitness(tracer, population), population.type.directions
    if MAXIMIZE not in directions:
        return fitness
    signs = Array.of_items([-1.0 if direction == MAXIMIZE else 1.0 for direction in directions])
    return Array.generate(fitness.shape, lambda at: fitness.element(at) * signs[at[1] if at[1:] else 0]).snapshot()


@builtin("ga.argsort", traced=True)
def _argsort(tracer: Tracer, population: Value) -> Array:
    """The indices of the individuals, the best first, in the order of `ga.best_select`. Equals keep their order.

    elite = pop[ga.argsort(pop)[:5]]
    """
    count = _scored(population).type.total
    return Array.over(replace(read(tracer, population, "order", I64, count), bounds=(0, count - 1)))


@builtin("ga.duplicates", traced=True)
def _duplicates(tracer: Tracer, population: Value) -> Array:
    """A mask of the individuals whose genome is exactly that of an earlier one.

    children = ga.evaluate_population(children, minimize=cost, where=~ga.duplicates(children))
    """
    count = as_population(population, "the argument").type.total
    return Array.over(read(tracer, population, "duplicates", BOOL, count))


@builtin("ga.evaluations", traced=True)
def _evaluations(tracer: Tracer) -> Scalar:
    """How many individuals have been evaluated so far.

    stop when ga.evaluations() >= 10_000
    """
    tracer.note_cross_island_read("`ga.evaluations`")
    with ir.InsertionPoint(tracer.context.operator) if tracer.context.operator else nullcontext():
        return tracer.evaluations.get().within(0, 2**62).weakened()


def _column(what: str, dtype: DType, meaning: str) -> Callable[[Tracer, Value], Array]:
    @builtin(f"ga.{what}", traced=True)
    def column(tracer: Tracer, population: Value) -> Array:
        return Array.over(read(tracer, _scored(population), what, dtype, population.type.total))

    column.__doc__ = f"{meaning}\n\noutput {what} = ga.{what}(pop)"
    return column


_violation = _column("violation", F64, "The total shortfall of each individual from `ga.require`. 0 is feasible.")
_column("pareto_rank", I64, "The Pareto front of each individual. The first is 0.")
_column("crowding_distance", F64, "The crowding distance of each individual within its front, as in NSGA-II.")


@builtin("ga.diversity", traced=True)
def _diversity(tracer: Tracer, population: Value) -> Scalar:
    """How far apart the genomes are, estimated from a sample of fixed size.

    stop when ga.diversity(pop) < 1e-9
    """
    return read(tracer, as_population(population, "the argument"), "diversity", F64, 1)[0]


class Individual(Opaque):
    """The population of one in the field `one`, or its individual at the field `index`. `fixed` is the tracer."""

    noun = "an individual"

    def attributes(self) -> dict[str, Callable[[], Value]]:
        tracer, one, index = self.fixed, self.fields["one"], self.fields.get("index", lift(0))
        return {
            "genome": lambda: _genomes(tracer, one, None, index),
            "fitness": lambda: subscript(_fitness(tracer, one), index),
            "violation": lambda: _violation(tracer, one)[index],
            "feasible": lambda: _violation(tracer, one)[index] == 0,
        }


@builtin("ga.take", traced=True)
def _take(tracer: Tracer, population: Value, indices: Value) -> PopulationValue | Individual:
    """`population[indices]`: for an array of indices or a slice, a population of those, with their scores.

    How many they are must be known when compiling. One index gives an individual, as `ga.best` does. With islands,
    the indices count within each, and only arrays and slices can be used.

    neighbours = ga.take(pop, (arange(len(pop)) + 1) % len(pop))
    """
    kind = as_population(population, "`population`").type
    if isinstance(indices, Scalar):
        if kind.islands > 1:
            raise UserError("with islands, one index names no one individual", help="use `ga.genomes(…)[index]`")
        return _individual(tracer, population, checked_index(indices, kind.count))
    if isinstance(indices, tuple):
        raise UserError("a population takes one index", help="put several in a list, as in `pop[[0, 1]]`")
    require_top_level(tracer)
    everyone = Array.generate([kind.count], lambda index: index[0])
    places = view(everyone, [indices if isinstance(indices, Slice) else as_array(indices, "an index")])
    if places.rank != 1:
        raise UserError(f"the indices into a population must have one axis, not {places.rank}")
    if not places.is_fixed:
        message = "the size of a population must be known when compiling"
        advice = "index with a fixed number of integers, or evaluate only some with `where=`"
        raise NotConstant(message, [lift(places.shape[0]).ir], advice)
    if not 1 <= places.fixed_shape[0] * kind.islands <= MAX_INDIVIDUALS:
        raise UserError(f"a population must have from 1 to {MAX_INDIVIDUALS:,} individuals, not {places.shape[0]:,}")
    return _taken(population, places)


def _individual(tracer: Tracer, population: PopulationValue, index: Scalar) -> Individual:
    """Where no op on populations can take it out, everyone is read."""
    if population.type.islands > 1 or (not index.is_constant and _outermost(tracer, population)):
        return Individual({"one": population, "index": index}, tracer)
    with _hoisted(tracer, population):
        return Individual({"one": _taken(population, Array.of_items([index]))}, tracer)


def _taken(population: PopulationValue, places: Array) -> PopulationValue:
    on_islands = places.remap([population.type.islands, *places.shape], lambda index: index[1:])
    return PopulationValue(structure.Take.of(population.value, on_islands.astype(I32).copy().buffer().memref))


def _least(tracer: Tracer, population: PopulationValue, keys: Array) -> Individual:
    tracer.note_cross_island_read("`ga.best`")
    count = population.type.total
    least = reduce(Combine.MIN, count, I64, lambda i: order_key(keys[i]))
    first = reduce(Combine.MIN, count, I64, lambda i: select(order_key(keys[i]) == least, i, count - 1))
    return _individual(tracer, population, first.within(0, count - 1))


@builtin("ga.best", traced=True)
def _best(tracer: Tracer, population: Value, *, key: Value = None) -> Individual:
    if key is not None:
        return _least(tracer, population, keys_of(tracer, as_population(population, "`population`"), key))
    if tracer.node not in tracer.closing or len(as_population(population, "`population`").type.directions) > 1:
        tracer.note_cross_island_read("`ga.best`")
    with _hoisted(tracer, population):
        return Individual({"one": finish(tracer, begin(tracer, selection.Best, population=population))}, tracer)


def _evolves(tracer: Tracer, population: PopulationValue) -> bool:
    """Whether this is the evolving population, or descends from it."""
    carried = [found for found in map(carried_at, lineage(population.value)) if found]
    if tracer.memory.evolving() is population or any(place == 0 for _, place in carried):
        return True
    if carried:
        raise UserError(
            "only the population that the loop evolves has its best ever kept",
            help="use `ga.best`, or carry the record: `record = ga.best_select(ga.concat(record, other), count=1)`",
        )
    return False


@builtin("ga.best_ever", traced=True)
def _best_ever(tracer: Tracer, population: Value) -> Individual:
    """The best individual that the evolving population has held, with its `.genome`, `.fitness` and `.violation`.

    It goes by the scores as they were given, even if the fitness has changed since. Of a population that the loop does
    not change, it is `ga.best`.

    output record = ga.best_ever(pop).fitness
    """
    tracer.note_cross_island_read("`ga.best_ever`")
    now = _best(tracer, population)
    if len(population.type.directions) > 1:
        raise UserError("with several objectives there is no one best individual", help="use `ga.pareto_rank`")
    if tracer.champion is None or not _evolves(tracer, population):
        return now
    with _hoisted(tracer, population):
        both = finish(tracer, begin(tracer, populations.Concat, parts=(tracer.champion, now.fields["one"])))
    return _best(tracer, both)


def _shortfall(relation: ast.cmpop, a: Scalar, b: Scalar, tolerance: Scalar, scale: Scalar) -> Scalar:
    gap = select(a == b, 0, (b - a if isinstance(relation, ast.GtE) else a - b).to(F64))
    check(scale > 0, "`scale` must be above 0, but is {}", scale)
    check(tolerance >= 0, "`tolerance` must be at least 0, but is {}", tolerance)
    excess = maximum((abs(gap) if isinstance(relation, ast.Eq) else gap) - tolerance, 0)
    return select(is_nan(excess), math.inf, excess / scale)


@builtin("ga.require", on_syntax=True)
def _require(tracer: Tracer, call: ast.Call) -> None:
    """A constraint: `ga.require(a <= b, tolerance=0, scale=1)`, with `<=`, `>=` or `==`, of numbers or arrays.

    In a fitness function, the shortfall beyond `tolerance`, divided by `scale`, adds to the individual's violation.
    Less violation ranks before better fitness. Outside an evaluation it does nothing.

    ga.require(weight <= capacity)
    """
    test = call.args[0] if len(call.args) == 1 else None
    if not isinstance(test, ast.Compare) or not all(isinstance(op, ast.LtE | ast.GtE | ast.Eq) for op in test.ops):
        message = "`ga.require` takes one comparison with `<=`, `>=` or `==`, so that it can measure the shortfall"
        raise UserError(message, help="such as `ga.require(weight <= capacity)`")
    options: dict[str, Value] = {"tolerance": lift(0), "scale": lift(1)}
    for keyword in call.keywords:
        if keyword.arg not in options:
            raise UserError(f"`ga.require` has no argument `{keyword.arg}`", help=suggest(str(keyword.arg), options))
        options[keyword.arg] = expressions.evaluate(tracer, keyword.value)
    sides = [expressions.evaluate(tracer, side) for side in (test.left, *test.comparators)]
    if violation := tracer.context.violation:
        tracer.requirements += 1
        for relation, (left, right) in zip(test.ops, itertools.pairwise(sides), strict=True):
            short = elementwise(functools.partial(_shortfall, relation), left, right, *options.values())
            violation.set(violation.get() + (total(short) if isinstance(short, Array) else short))
