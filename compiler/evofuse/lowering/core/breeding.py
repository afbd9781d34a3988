"""A fused kernel: one loop over the children, in which each gene goes from its parents to its row in one expression."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.ops import BOOL, F32, F64, I32, I64, defining_op, inline, terminator
from evofuse.builder.random import Draws
from evofuse.builder.scalar import Like, Scalar, maximum, minimum, select
from evofuse.genomes.genes import store_genes
from evofuse.lowering.core.graph import Lowering
from evofuse.lowering.core.populations import ROW, PopulationColumns, column_types
from evofuse.lowering.core.rules import breeding_rule, crossover_rule, mutation_rule, population_rule
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.base import Operator
from evofuse_dialects.ga.crossover import Crossover
from evofuse_dialects.ga.mutation import Mutation
from evofuse_dialects.ga.populations import EvaluatePopulation
from evofuse_dialects.ga.types import Field, Population
from evofuse_dialects.mlir import ir

Genes = list[Array]

STREAMS = 64  # For each field of a genome.


def per_gene(field: Field, gene: Callable[[Scalar], Scalar]) -> Array:
    """Genes that are computed where they are needed. `gene` should read each parent's gene once."""
    return Array.generate([field.length], lambda index: gene(index[0]))


def bounds(field: Field, j: Scalar) -> tuple[Scalar, Scalar]:
    dtype = np.dtype(field.dtype)
    if field.kind == "mlp":
        return -(largest := Scalar(float(np.finfo(F32).max), F32)), largest
    sides = ([min(field.values)], [max(field.values)]) if field.values else (field.low, field.high)
    low, high = (Array.of_constants(np.array(side, dtype))[j if len(side) > 1 else 0] for side in sides)
    return low, high


class Breeding:
    """The inside of one kernel."""

    def __init__(self, lowering: Lowering, population: Population) -> None:
        self.lowering = lowering
        self.grid = lowering.grid(population.islands)
        self.pool = lowering.pools[population.genome]
        self.fields = population.genome.fields

    def genes(self, population: ir.Value, i: Scalar) -> Genes:
        op = defining_op(population)
        rule = next(breeding_rule[kind] for kind in type(op).__mro__ if kind in breeding_rule)
        with op.location:  # type: ignore[union-attr]
            return rule(op, self, i)

    def number(self, op: Operator, i: Scalar) -> Scalar:
        return self.grid.number(i, Population.of(op.result).count)

    def draws(self, op: Operator, i: Scalar, field: int = -1) -> Draws:
        return Draws(Scalar.of(op.key), op.site, self.number(op, i), STREAMS * (field + 1))


@population_rule(structure.Fused)
def _fused(op: structure.Fused, lowering: Lowering) -> PopulationColumns:
    population, (result,) = Population.of(op.result), terminator(op.body).yielded
    breeding = Breeding(lowering, population)
    grid, pool, last = breeding.grid, breeding.pool, defining_op(result)
    evaluation = last if isinstance(last, EvaluatePopulation) else None
    source = evaluation.population if evaluation else result
    gather = defining_op(source) if isinstance(defining_op(source), structure.Gather) else None
    if gather:
        # Stored, so that every evaluation with one function is the same code, which is then compiled once.
        row = grid.tabulate(I32, population.count, lowering[gather.population].columns[ROW]).__getitem__
    else:
        fresh = pool.allot(population.total)
        row = lambda i: fresh(grid.slot(i, population.count))  # noqa: E731
    scores = {
        name: grid.column(dtype, population.count) for name, dtype in column_types(population).items() if name != ROW
    }
    with grid.each(population.count, of_individuals=True) as i:
        genes = None if gather else breeding.genes(source, i)
        rows = pool.rows(row(i), written=not gather)
        for field, stored, child in zip(breeding.fields, rows, genes or (), strict=False):
            store_genes(field, stored, child)
        if evaluation:
            values = inline(
                evaluation.function, [breeding.number(evaluation, i).to(I64).ir, *(part.memref for part in rows)]
            )
            for column, value in zip(scores.values(), values, strict=False):
                column[i] = Scalar(value, F64)
    return PopulationColumns(
        population, grid, {ROW: row} | {name: column.__getitem__ for name, column in scores.items()}
    )


@breeding_rule(structure.Gather)
def _gather(op: structure.Gather, breeding: Breeding, i: Scalar) -> Genes:
    return [Array.over(row) for row in breeding.pool.rows(breeding.lowering[op.population].read(ROW, i))]


def clipped(field: Field, genes: Array) -> Array:
    if field.kind == "neat":
        return genes
    """Genes that are safe to store. NaN, which is a fault where it enters, becomes the lower bound."""
    dtype = np.dtype(field.dtype)
    if dtype == BOOL:
        return genes.astype(BOOL)

    def gene(j: Scalar) -> Scalar:
        low, high = bounds(field, j)
        return minimum(maximum(low, genes[j]), high).to(dtype)

    return per_gene(field, gene)


@breeding_rule(structure.Clip)
def _clip(op: structure.Clip, breeding: Breeding, i: Scalar) -> Genes:
    fields = zip(breeding.fields, breeding.genes(op.population, i), strict=True)
    return [clipped(field, genes) if op.field in ("", field.name) else genes for field, genes in fields]


def pick(field: Field, takes_second: Like, first: Array, second: Array) -> Array:
    """All the genes of the one or of the other."""
    if not isinstance(takes_second, Scalar) or takes_second.is_constant:
        return second if takes_second else first
    return per_gene(field, lambda j: select(takes_second, second[j], first[j]))


def _happens(op: Crossover | Mutation, draws: Draws) -> Like:
    probability = Scalar.of(op.probability)
    return True if probability.constant == 1 else draws.unit() < probability


@dataclass(frozen=True)
class Pair:
    """What a crossover has to work with, in one field.

    The second of two children has the parents the other way round, and the same `draws`. `own_draws` are its alone.
    The field starts at gene `offset` of all that are crossed, and `cuts` are the same draws in each of their fields.
    """

    field: Field
    first: Array
    second: Array
    is_second_child: Scalar
    draws: Draws
    own_draws: Draws
    offset: int
    cuts: Draws


@breeding_rule(Crossover)
def _crossover(op: Crossover, breeding: Breeding, i: Scalar) -> Genes:
    pair, is_second = i >> op.children - 1, i & op.children - 1 == 1
    elder = pair * op.children
    crossed = _happens(op, breeding.draws(op, elder))
    parents = zip(breeding.fields, breeding.genes(op.mothers, pair), breeding.genes(op.fathers, pair), strict=True)
    children, offset, fields = [], 0, len(breeding.fields)
    for number, (field, *both) in enumerate(parents):
        mother, father = (genes.stored() for genes in both)
        first, second = pick(field, is_second, mother, father), pick(field, is_second, father, mother)
        if op.acts_on(field):
            shared, own = breeding.draws(op, elder, number), breeding.draws(op, i, fields + number)
            given = Pair(field, first, second, is_second, shared, own, offset, breeding.draws(op, elder, 2 * fields))
            first = pick(field, crossed, first, crossover_rule[type(op)](op, given))
            offset += field.length
        children.append(first)
    return children


@breeding_rule(Mutation)
def _mutation(op: Mutation, breeding: Breeding, i: Scalar) -> Genes:
    mutated, children = _happens(op, breeding.draws(op, i)), []
    for number, (field, genes) in enumerate(zip(breeding.fields, breeding.genes(op.population, i), strict=True)):
        if op.acts_on(field):
            genes = genes if mutated is True else genes.stored()
            genes = pick(
                field, mutated, genes, mutation_rule[type(op)](op, field, genes, breeding.draws(op, i, number))
            )
        children.append(genes)
    return children
