"""A fused kernel: one loop over the children, in which each gene goes from its parents to its row in one expression."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import accumulate

from evofuse.builder.array import Array
from evofuse.builder.control import when
from evofuse.builder.locations import routine
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I32, I64, defining_op, inline, terminator
from evofuse.builder.random import Draws
from evofuse.builder.scalar import Like, Scalar, select
from evofuse.genomes.arrays import ArrayKind
from evofuse.lowering.core.graph import Lowering
from evofuse.lowering.core.populations import PopulationColumns, column_types
from evofuse.lowering.core.rules import breeding_rule, crossover_rule, mutation_rule, population_rule
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.base import Operator
from evofuse_dialects.ga.crossover import Crossover
from evofuse_dialects.ga.mutation import Mutation
from evofuse_dialects.ga.populations import EvaluatePopulation
from evofuse_dialects.ga.types import Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.manifest import ROW, VIOLATION

Genes = list[Array]  # For each group of like fields.

STREAMS = 64  # For each field of a genome.


class Breeding:
    """The inside of one kernel."""

    def __init__(self, lowering: Lowering, population: Population) -> None:
        self.lowering = lowering
        self.parallel = lowering.parallel(population.islands)
        self.pool = lowering.pools[population.genome]
        self.genome, self.groups = population.genome, self.pool.groups

    def genes(self, population: ir.Value, i: Scalar) -> Genes:
        op = defining_op(population)
        rule = next(breeding_rule[kind] for kind in type(op).__mro__ if kind in breeding_rule)
        with op.location:  # type: ignore[union-attr]
            return rule(op, self, i)

    def number(self, op: Operator, i: Scalar) -> Scalar:
        return self.parallel.number(i, Population.of(op.result).count)

    def draws(self, op: Operator, i: Scalar, field: Like = -1) -> Draws:
        return Draws(Scalar.of(op.key), op.site, self.number(op, i), STREAMS * (field + 1))


@population_rule(structure.Fused)
def _fused(op: structure.Fused, lowering: Lowering) -> PopulationColumns:
    population, (result,) = Population.of(op.result), terminator(op.body).yielded
    breeding = Breeding(lowering, population)
    parallel, pool, last = breeding.parallel, breeding.pool, defining_op(result)
    evaluation = last if isinstance(last, EvaluatePopulation) else None
    source = evaluation.population if evaluation else result
    gather = defining_op(source) if isinstance(defining_op(source), structure.Gather) else None
    if gather:
        # Stored, so that every evaluation with one function is the same code, which is then compiled once.
        row = parallel.tabulate(I32, population.count, lowering[gather.population].columns[ROW]).__getitem__
    else:
        fresh = pool.allot(population.total)
        row = lambda i: fresh(parallel.slot(i, population.count))  # noqa: E731
    scores = {
        name: parallel.column(dtype, population.count)
        for name, dtype in column_types(population).items()
        if name != ROW
    }

    def is_wanted(i: Scalar) -> Scalar:
        """Leaves the scores of one who is skipped."""
        assert evaluation
        for name, column in scores.items():
            column[i] = math.inf if name == VIOLATION else math.nan
        return Buffer.of(evaluation.where)[parallel.slot(i, population.count)] != 0

    def score(i: Scalar, rows: list[Buffer]) -> None:
        assert evaluation
        values = inline(evaluation.function, [breeding.number(evaluation, i).to(I64).ir, *pool.arguments(rows)])
        for column, value in zip(scores.values(), values, strict=False):
            column[i] = Scalar(value, F64)

    is_masked = evaluation is not None and evaluation.where is not None
    if gather and is_masked:
        with parallel.each_chosen(parallel.tabulate(I32, population.count, is_wanted)) as i:
            score(i, pool.rows(row(i)))
    else:
        with parallel.each(population.count, of_individuals=True) as i:
            genes = None if gather else breeding.genes(source, i)
            rows = pool.rows(row(i)) if genes is None else pool.store(row(i), genes)
            if evaluation:
                with when(is_wanted(i)) if is_masked else nullcontext():
                    score(i, rows)
    return PopulationColumns(
        population, parallel, {ROW: row} | {name: column.__getitem__ for name, column in scores.items()}
    )


@breeding_rule(structure.Gather)
def _gather(op: structure.Gather, breeding: Breeding, i: Scalar) -> Genes:
    with routine("row_of_parent"):
        parent = breeding.lowering[op.population].read(ROW, i)
    return [Array.over(row) for row in breeding.pool.rows(parent)]


@breeding_rule(structure.Clip)
def _clip(op: structure.Clip, breeding: Breeding, i: Scalar) -> Genes:
    groups = zip(breeding.groups, breeding.genes(op.population, i), strict=True)
    return [
        group.update(op.field, lambda kind, own: kind.clip(own), genes).astype(group.kind.dtype)
        for group, genes in groups
    ]


def pick(takes_second: Like, first: Array, second: Array) -> Array:
    """All the genes of the one or of the other."""
    if not isinstance(takes_second, Scalar) or takes_second.is_constant:
        return second if takes_second else first
    return Array.generate(first.shape, lambda index: select(takes_second, second.element(index), first.element(index)))


def pair_of(op: Crossover, i: Scalar) -> tuple[Scalar, Scalar]:
    """The number of child i's pair of parents, and whether it is their second child."""
    return i >> op.children - 1, i & op.children - 1 == 1


def happens(op: Crossover | Mutation, draws: Draws) -> Like:
    probability = Scalar.of(op.probability)
    return True if probability.constant == 1 else draws.unit() < probability


@dataclass(frozen=True)
class Pair:
    """What a crossover has to work with, in one field.

    The second of two children has the parents the other way round, and the same `draws`. `own_draws` are its alone.
    The field starts at gene `offset` of all that are crossed, and `cuts` are the same draws in each of their fields.
    """

    kind: ArrayKind
    first: Array
    second: Array
    is_second_child: Scalar
    draws: Draws
    own_draws: Draws
    offset: Scalar
    cuts: Draws
    has_blocks: bool  # Whether the target is a GPU.


@breeding_rule(Crossover)
def _crossover(op: Crossover, breeding: Breeding, i: Scalar) -> Genes:
    pair, is_second = pair_of(op, i)
    elder = pair * op.children
    crossed = happens(op, breeding.draws(op, elder))
    fields, name = breeding.genome.fields, op.field
    offsets = list(accumulate((field.length * op.acts_on(field) for field in fields), initial=0))

    def cross(kind: ArrayKind, first: Array, second: Array) -> Array:
        number, offset = kind.number, kind.per_field([offsets[number] for number in kind.fields])
        shared, own = breeding.draws(op, elder, number), breeding.draws(op, i, len(fields) + number)
        cuts = breeding.draws(op, elder, 2 * len(fields))
        given = Pair(kind, first, second, is_second, shared, own, offset, cuts, breeding.parallel.has_blocks)
        return pick(crossed, first, crossover_rule[type(op)](op, given))

    parents = zip(breeding.groups, breeding.genes(op.mothers, pair), breeding.genes(op.fathers, pair), strict=True)
    children = []
    for group, *both in parents:
        mother, father = (genes.stored() for genes in both)
        children.append(group.update(name, cross, pick(is_second, mother, father), pick(is_second, father, mother)))
    return children


@breeding_rule(Mutation)
def _mutation(op: Mutation, breeding: Breeding, i: Scalar) -> Genes:
    mutated = happens(op, breeding.draws(op, i))

    def mutate(kind: ArrayKind, genes: Array) -> Array:
        genes = genes if mutated is True else genes.stored()
        return pick(mutated, genes, mutation_rule[type(op)](op, kind, genes, breeding.draws(op, i, kind.number)))

    groups = zip(breeding.groups, breeding.genes(op.population, i), strict=True)
    return [group.update(op.field, mutate, genes) for group, genes in groups]
