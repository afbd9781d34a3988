"""`ga.evaluate_groups`, as two evaluations: one of the groups, and one that gives each individual its mean."""

import ast
import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from evofuse.builder import collectives
from evofuse.builder.array import Array
from evofuse.builder.control import Var, loop
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I32, I64
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.builtins.genes import present_rows
from evofuse.frontend.builtins.operators import (
    MAX_INDIVIDUALS,
    as_population,
    begin,
    call_function,
    finish,
    require_top_level,
    trace_function,
)
from evofuse.frontend.builtins.random import uniform
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.builtins.scores import read
from evofuse.frontend.tracing import callbacks
from evofuse.frontend.tracing.constants import static_int
from evofuse.frontend.tracing.conversions import as_array, as_scalar, differ, fit
from evofuse.frontend.tracing.operator_state import Grouping, Scorer
from evofuse.frontend.tracing.sequences import items_of
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import PopulationValue, PythonFunction, SequenceValue, Value, describe, is_list
from evofuse.genomes.groups import groups_of
from evofuse_dialects.attributes import to_attribute
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.populations import GROUP_SIZE, EvaluatePopulation
from evofuse_dialects.ga.types import MAXIMIZE, MINIMIZE
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

MAX_GROUP = 256


class Group(SequenceValue):
    noun = "a group"


@dataclass
class _Side:
    """One population's part in the groups.

    Each island is shuffled for each round, and fills that round's `groups` in turn, beginning again if it runs out.
    """

    population: PopulationValue
    size: int
    is_single: bool  # The function takes a genome and gives a number, in place of a group and an array.
    rounds: int
    groups: int

    def __post_init__(self) -> None:
        self.count, self.seats = self.population.type.count, self.groups * self.size
        self.shuffles = self.population.type.islands * self.rounds

    def draw(self, tracer: Tracer) -> None:
        """One sort makes all the shuffles, since the keys of each lie below those of the next."""
        count, total = self.count, self.shuffles * self.count
        units = uniform(tracer, size=lift(total))
        order = collectives.argsort(Array.generate([total], lambda at: units.element(at) + at[0] // count))
        self.first_seats = Buffer.local(I64, total)
        with loop(total, parallel=True) as j:
            self.first_seats[order[j]] = j % count
        seated = Array.generate(
            [self.shuffles, self.seats], lambda at: (order[at[0] * count + at[1] % count] % count).to(I32)
        )
        self.members = PopulationValue(structure.Take.of(self.population.value, seated.copy().buffer().memref))

    def in_seat(self, seat: int) -> PopulationValue:
        """One member of each group."""
        shape = [self.population.type.islands, self.rounds * self.groups]
        places = Array.generate(shape, lambda at: (at[1] * self.size + seat).to(I32))
        return PopulationValue(structure.Take.of(self.members.value, places.copy().buffer().memref))

    def read_genes(self) -> None:
        self.genes = []
        for number, fields in enumerate(groups_of(self.population.type.genome)):
            genes = Buffer.local(fields.kind.dtype, self.shuffles * self.seats * fields.length)
            op = structure.Read.build(
                population=self.members.value, destination=genes.memref, what="genes", group=number
            )
            op.attributes[GROUP_SIZE] = to_attribute(self.size)
            self.genes.append(genes)

    def argument(self, group: Scalar) -> Value:
        genome, own = self.population.type.genome, []
        for fields, genes in zip(groups_of(genome), self.genes, strict=True):
            length = self.size * fields.length
            own.append(fields.kind.for_reading(genes.view(group * length, length)))

        def member(seat: Scalar) -> Value:
            rows = [genes.view(seat * (length := len(genes) // self.size), length) for genes in own]
            return present_rows(genome, rows, None)

        if self.is_single:
            return member(lift(0))
        together = present_rows(genome, own, self.size)
        return together if isinstance(together, Array) else Group(self.size, member)

    def scores(self, value: Value, name: str) -> list[Scalar]:
        what = f"what the `{name}` function returns"
        if self.is_single:
            return [as_scalar(value, what)]
        scores = None if isinstance(value, Scalar) else as_array(value, what)
        if scores is None or scores.rank != 1 or differ(scores.shape[0], self.size):
            raise UserError(
                f"the `{name}` function must return a score for each of the {self.size} members, not {describe(value)}",
                help=f"if they share one, return `[score] * {self.size}`",
            )
        return list(fit(scores, [self.size]).items())

    def mean(self, scores: Array, column: int, individual: Scalar) -> Scalar:
        """Over all of an individual's seats, in order. `scores` has a row for each group."""
        total, taken = Var(Scalar(0, F64)), Var(Scalar(0, I64))
        with loop(self.rounds) as number:
            shuffle = individual // self.count * self.rounds + number
            first = self.first_seats[shuffle * self.count + individual % self.count].within(0, self.count - 1)
            turns = (self.seats - first + self.count - 1) // self.count if self.seats > self.count else 1
            with loop(turns) as turn:
                seat = first + turn * self.count
                total.set(total.get() + scores[shuffle * self.groups + seat // self.size, column + seat % self.size])
            taken.set(taken.get() + turns)
        return total.get() / taken.get().to(F64)


def _sizes(size: Value, sides: int) -> tuple[int | None, ...]:
    if size is None and sides == 1:
        raise UserError("say how many individuals a group has", help="such as `size=2`")
    given = items_of(size, "the length of `size`") if is_list(size) else [size] * sides
    if len(given) != sides:
        raise UserError(f"`size` must be one number, or one for each population, but is {describe(size)}")
    return tuple(None if one is None else static_int(one, "`size`", 1, MAX_GROUP) for one in given)


def _sides(populations: Sequence[PopulationValue], sizes: Sequence[int | None], rounds: int) -> list[_Side]:
    pairs = [(population, size or 1) for population, size in zip(populations, sizes, strict=True)]
    if len({population.type.islands for population in populations}) > 1:
        raise UserError("these populations have different numbers of islands")
    groups = max(-(-population.type.count // size) for population, size in pairs)
    for population, size in pairs:
        if size > population.type.count:
            raise UserError(f"a group of {size} cannot be drawn from {describe(population)}")
        if (seats := population.type.islands * rounds * groups * size) > MAX_INDIVIDUALS:
            raise UserError(f"these groups have {seats:,} members in all, over the limit of {MAX_INDIVIDUALS:,}")
    return [_Side(*pair, size is None, rounds, groups) for pair, size in zip(pairs, sizes, strict=True)]


def _score_groups(tracer: Tracer, sides: Sequence[_Side], name: str, function: Value) -> Array:
    """A row for each group. Its first member stands for it, and has each member's score as an objective."""
    first, width = sides[0], sum(side.size for side in sides)
    count, requirements = first.shuffles * first.groups, tracer.requirements
    tracer.evaluations.set(tracer.evaluations.get() + count * width)
    tracer.note_cross_island_read("`ga.evaluate_groups`")
    if isinstance(function, PythonFunction):
        tracer.site()  # As the evaluation below takes one, so that later draws are the same with either function.
        seats = [side.in_seat(seat) for side in sides for seat in range(side.size)]
        sizes = tuple(0 if side.is_single else side.size for side in sides)
        return Array.over(callbacks.group_scores(tracer, function, seats, sizes), [count, width])
    leaders = first.in_seat(0)
    for side in sides:
        side.read_genes()
    op = begin(tracer, EvaluatePopulation, population=leaders, directions=(MINIMIZE,) * width, constrained=False)

    def score(_: Value) -> list[ir.Value]:
        arguments = [side.argument(tracer.context.individual.within(0, count - 1)) for side in sides]
        value = call_function(tracer, function, arguments, f"`{name}`")
        parts = [value] if len(sides) == 1 else [] if isinstance(value, Scalar) else items_of(value, "the scores")
        if len(parts) != len(sides):
            message = f"the `{name}` function must return scores for each of the {len(sides)} populations"
            raise UserError(f"{message}, not {describe(value)}", help="such as `return gain, -gain`")
        return [one.to(F64).ir for side, part in zip(sides, parts, strict=True) for one in side.scores(part, name)]

    trace_function(tracer, op, [leaders.type.genome], score, scored=True)
    if tracer.requirements > requirements:
        raise UserError("`ga.require` cannot tell which member of a group it is about", help="lower that one's score")
    return Array.over(read(tracer, finish(tracer, op), "fitness", F64, count * width), [count, width])


def _hand_out(tracer: Tracer, side: _Side, scores: Array, column: int, direction: str) -> EvaluatePopulation:
    op = begin(tracer, EvaluatePopulation, population=side.population, directions=(direction,), constrained=False)
    genomes = [side.population.type.genome]
    trace_function(tracer, op, genomes, lambda _: [side.mean(scores, column, tracer.context.individual).ir], True)
    assert isinstance(op, EvaluatePopulation)
    return op


def score_in_groups(
    tracer: Tracer, grouping: Grouping, minimize: Value = None, maximize: Value = None
) -> tuple[PopulationValue, ...]:
    if (minimize is None) == (maximize is None):
        raise UserError("say which way is better", help="pass one function, as `minimize=` or as `maximize=`")
    name, direction, function = (
        ("minimize", MINIMIZE, minimize) if maximize is None else ("maximize", MAXIMIZE, maximize)
    )
    sides, path = _sides(grouping.populations, grouping.sizes, grouping.rounds), (*tracer.context.path, tracer.node)
    for number, side in enumerate(sides):
        with tracer.inside(path=(*path, "draw", number)):
            side.draw(tracer)
    scores, ops = _score_groups(tracer, sides, name, function), []
    for side, column in zip(sides, itertools.accumulate((side.size for side in sides), initial=0), strict=False):
        with tracer.inside(path=(*path, "mean", column)):
            ops.append(_hand_out(tracer, side, scores, column, direction))
    calls = tuple(part for part in path if isinstance(part, ast.AST))
    for number, op in enumerate(ops):
        own = dataclasses.replace(grouping, sites=tuple(op.site for op in ops), side=number)
        tracer.memory.scorers[op.site] = Scorer(calls, tracer.context.calls, {name: function}, own)
    return tuple(finish(tracer, op) for op in ops)


@builtin("ga.evaluate_groups", traced=True)
def _evaluate_groups(
    tracer: Tracer,
    *populations: Value,
    size: Value = None,
    rounds: Value = 1,
    minimize: Value = None,
    maximize: Value = None,
) -> Value:
    """Scores individuals in random groups of `size`. The function takes a group, and returns a score for each member.

    An individual's fitness is the mean of its scores in `rounds` draws. Given several populations, the function takes a
    group from each, or without `size` one genome from each, and all come back scored.
    See [coevolution](coevolution.md).

    pop = ga.evaluate_groups(pop, size=4, rounds=2, maximize=lambda group: group[:, 0] - mean(group[:, 0]))
    """
    require_top_level(tracer)
    if not populations:
        raise UserError("`ga.evaluate_groups` takes one or more populations")
    given = tuple(as_population(one, "each argument before `size=`") for one in populations)
    grouping = Grouping(given, _sizes(size, len(given)), static_int(rounds, "`rounds`", 1, MAX_INDIVIDUALS))
    scored = score_in_groups(tracer, grouping, minimize, maximize)
    return scored if len(scored) > 1 else scored[0]
