"""Making, joining, transforming and scoring populations."""

import dataclasses
import functools

from evofuse_dialects.constraints import I32, MEMREF, memref
from evofuse_dialects.declare import Body, Count, InvalidOp, Operand, Operands, Static, require_types
from evofuse_dialects.ga.base import (
    Breeder,
    Function,
    Operator,
    PopulationOperand,
    PopulationOperands,
    joined,
    require_same_count,
    require_same_genome,
)
from evofuse_dialects.ga.structure import yielded_by
from evofuse_dialects.ga.types import Population

GROUP_SIZE = "group_size"  # On a `ga.read` of the genes of groups, one after another: how many members each has.


class Init(Breeder, name="init"):
    """`count` random genomes on each island. `start` gives the first one, or the first several.

    Several are the rows of an array, or a list of genomes. For a record, `start` is a record, a table with a column for
    each field, or an array of all its genes, field after field. A gene that the genome does not allow is an error.
    A `count` of None is as many as `start` has.

    pop = ga.init(100, ga.real(30, low=0, high=1))
    """

    count = Count()
    start = Operands((), of=MEMREF)
    islands = Count(1)

    def infer(self) -> Population:
        population = Population.of(self.result)
        if self.start and (given := self.start[0].type.shape[0] // population.genome.fields[0].length) > self.count:
            raise InvalidOp(f"`start` has {given} genomes, but the population only {self.count}", "start")
        return Population(self.count, population.genome, islands=self.islands)


class Concat(Operator, name="concat"):
    """The individuals of several populations, in order. It is scored if all parts are.

    everyone = ga.concat(pop, children)
    """

    parts = PopulationOperands()

    def infer(self) -> Population:
        parts = [Population.of(part) for part in self.parts]
        if len({part.islands for part in parts}) != 1:
            raise InvalidOp("`ga.concat` needs at least one population, and all with the same number of islands")
        return functools.reduce(lambda first, second: joined(first, second, first.count + second.count, None), parts)


class Map(Breeder, name="map"):
    """Child i is what `function` makes of the i-th genome of each population.

    The function comes last. What it returns is clipped to the genome's bounds. A NaN, a value that is not one of the
    choices, and a permutation that is none are errors.

    trials = ga.map(pop, ga.random_select(pop), trial)
    """

    may_leave_bounds = True
    parents = PopulationOperands()
    function = Function()

    def infer(self) -> Population:
        first, *others = map(Population.of, self.parents)
        for other in others:
            require_same_count(first, other, None)
            require_same_genome(first, other, None)
            if other.islands != first.islands:
                raise InvalidOp("these populations have different numbers of islands")
        return first.unscored()


class Unflatten(Breeder, name="unflatten"):
    """A population of a numeric genome, from the rows of a matrix such as `ga.flatten` gives. A vector is one row.

    Integer genes are rounded, and all are brought within their bounds. A NaN is an error.

    children = ga.unflatten(ga.real(3, low=0, high=1), rng.normal(0.5, 0.1, size=(20, 3)))
    """

    may_leave_bounds = True
    count = Count()
    row = Body()  # From an individual's number, its floats for each group of like fields.

    def infer(self) -> Population:
        return Population(self.count, Population.of(self.result).genome)


class EvaluatePopulation(Operator, name="evaluate_population"):
    """Scores everyone. Give `minimize`, `maximize` or both; a function that returns a tuple has several objectives.

    With `where`, a mask, the others are neither evaluated nor counted. Their fitness is NaN, which ranks last, and
    they fail any constraint.

    pop = ga.evaluate_population(pop, minimize=cost)
    """

    per_individual = True
    population = PopulationOperand()
    function = Function()
    where = Operand(None, of=memref(I32))
    directions = Static[tuple[str, ...]]()
    constrained = Static[bool]()
    behaviours = Static[int](0)

    def infer(self) -> Population:
        unscored = Population.of(self.population).unscored()
        return dataclasses.replace(
            unscored, directions=self.directions, constrained=self.constrained, behaviours=self.behaviours
        )

    def check(self) -> None:
        super().check()
        scores = len(self.directions) + self.behaviours + 1  # The last is the violation.
        require_types("the scores that its function yields", yielded_by(self.function), ["f64"] * scores)
