"""Species and fitness sharing, which keep a population spread out. They suit every kind of genome."""

import dataclasses

from evofuse_dialects.constraints import I32, I64, memref
from evofuse_dialects.declare import Count, Flag, InvalidOp, Number, Operand, Static
from evofuse_dialects.ga.base import Function, GaOp, Operator, PopulationOperand, joined, require_same_count
from evofuse_dialects.ga.types import POPULATION, Population

# Species are kept in two int64 memrefs. In each, an island has one entry for each of the totals, and then one for each
# individual in each of the columns, as there may be as many species as individuals.
# The memory goes on to the next generation: each species' id, its best key ever, and the generations since then.
MEMORY = ("count", "founded", "scale"), ("id", "stagnant", "record0", "record1")
# The census holds for one generation. `order` lists the individuals by species, the best of each first, and a
# species has `size` of them from `start` on. Its children are `brood` in number, from `first_child` on.
CENSUS = ("champion",), ("species", "order", "start", "size", "first_child", "brood")

Layout = tuple[tuple[str, ...], tuple[str, ...]]


def table_length(layout: Layout, count: int) -> int:
    return len(layout[0]) + len(layout[1]) * count


def table_offset(layout: Layout, count: int, name: str) -> int:
    totals, columns = layout
    return totals.index(name) if name in totals else len(totals) + columns.index(name) * count


class Niching(Operator):
    """A `distance` is "genomic", or a function of one genome that gives its behaviour, one row for each test case.

    Between NEAT networks, `c1`, `c2` and `c3` weigh excess connections, disjoint ones and the mean difference of
    shared weights. With `normalize`, the first two are divided by the size once a network has 20 connections.
    """

    population = PopulationOperand(scored=True)
    distance = Function("genomic")
    c1 = Number(1.0, low=0)
    c2 = Number(1.0, low=0)
    c3 = Number(0.4, low=0)
    normalize = Flag(False)
    cases = Static[int](0, hidden=True)

    def infer(self) -> Population:
        population = Population.of(self.population)
        if len(population.directions) > 1:
            advice = "with several, `ga.nsga2_select` keeps the population spread out"
            raise InvalidOp(f"`{self.name}` needs one objective", "population", advice)
        return population


class Speciate(Niching, name="speciate"):
    """Puts each individual in the first species whose representative is nearer than `threshold`, or in a new one.

    Species last from one generation to the next. With a `target` number of them, the threshold adapts.

    species = ga.speciate(pop, threshold=3.0, distance="genomic")
    """

    threshold = Number(3.0, low=0)
    target = Number(None, low=1)
    old_representatives = Operand(of=POPULATION, hidden=True)
    old_memory = Operand(of=memref(I64), hidden=True)
    memory = Operand(of=memref(I64), written=True, hidden=True)
    census = Operand(of=memref(I64), written=True, hidden=True)

    def infer(self) -> Population:
        """The next representatives."""
        return super().infer().unscored()


class FitnessSharing(Niching, name="fitness_sharing"):
    """Makes each individual count for less, the more others lie within `radius`. Its raw fitness stays.

    mothers = ga.fitness_sharing(pop, radius=0.1) |> ga.sus_select()
    """

    radius = Number(low=0)

    def infer(self) -> Population:
        return dataclasses.replace(super().infer(), shared=True)


class SpeciesSelect(Operator, name="species_select"):
    """Mothers and fathers from the best `survival` of each species, which gets children by its mean fitness.

    A species that has not improved for `stagnation` generations gets none, unless it holds the best individual. A
    father is the best of another species with chance `interspecies`.

    mothers, fathers = ga.species_select(species, survival=0.2, stagnation=15)
    """

    species = PopulationOperand(scored=True)
    survival = Number(0.2, low=0, high=1)
    stagnation = Number(15, low=1)
    interspecies = Number(0.001, low=0, high=1)
    memory = Operand(of=memref(I64), written=True, hidden=True)
    census = Operand(of=memref(I64), written=True, hidden=True)
    fathers = Operand(of=memref(I32), written=True, hidden=True)

    def infer(self) -> Population:
        """The mothers. The fathers' indices go to a memref."""
        return Population.of(self.species)


class Vacant(GaOp, name="vacant"):
    """A population that only holds a place, as the representatives do before there is any species."""

    gives = (POPULATION,)


class SpeciesReplacement(Operator, name="species_replacement"):
    """The children, among which the best `elitism` of each species take the places of its worst.

    Only species of at least `min_size`, and the one with the best individual, have elites.

    pop = ga.species_replacement(species, children, elitism=1)
    """

    species = PopulationOperand(scored=True)
    children = PopulationOperand()
    elitism = Count(1, low=0)
    min_size = Count(1)
    memory = Operand(of=memref(I64), written=True, hidden=True)
    census = Operand(of=memref(I64), written=True, hidden=True)

    def infer(self) -> Population:
        old, new = Population.of(self.species), Population.of(self.children)
        require_same_count(old, new, "children")
        return joined(old, new, old.count, "children")
