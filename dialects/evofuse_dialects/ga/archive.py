"""Quality diversity: an archive with the best individual of each cell of a space of behaviours."""

import dataclasses
import math

from evofuse_dialects.constraints import F64, memref
from evofuse_dialects.declare import Count, InvalidOp, Number, Operand, Static, Word
from evofuse_dialects.ga.base import GaOp, Operator, PopulationOperand, require_same_genome
from evofuse_dialects.ga.types import POPULATION, Population


def require_archive(archive: Population) -> Population:
    if not archive.cells:
        raise InvalidOp("this must be an archive, but is a population", "archive", "make one with `ga.archive`")
    return archive


def require_candidates(archive: Population, population: Population) -> None:
    require_same_genome(require_archive(archive), population, "population")
    if population.cells or population.islands > 1:
        raise InvalidOp("an archive takes a population of one island", "population")
    if population.directions != archive.directions:
        raise InvalidOp("the population must be scored, and in the same direction as the archive", "population")
    if population.behaviours != archive.behaviours:
        message = f"the archive's behaviours have {archive.behaviours} axes, but these have {population.behaviours}"
        raise InvalidOp(message, "population", "call `ga.behaviour` in the fitness function")


class Archive(Operator, name="archive"):
    """Keeps the best individual of each cell of a space of behaviours, starting with those of `population`.

    The cells are a `grid` between `low` and `high`, whose edges take all that lies outside, or what is nearest to each
    row of `centroids`. The QD score sums by how much each elite is better than `offset`. With a `learning_rate`, each
    cell also has a threshold for `ga.improvement`, which starts at the fitness `floor`, as in CMA-MAE.

    archive = ga.archive(pop, grid=(20, 20), low=0, high=1)
    """

    population = PopulationOperand(scored=True)
    space = Operand(of=memref(F64), hidden=True)  # A grid's two corners, or the centroids.
    cells = Static[tuple[int, ...]](hidden=True)
    has_centroids = Static[bool](hidden=True)
    offset = Number(0.0, low=-math.inf)
    learning_rate = Number(None, low=0, high=1)
    floor = Number(None, low=-math.inf)

    def infer(self) -> Population:
        first = Population.of(self.population)
        if len(first.directions) > 1 or first.islands > 1:
            raise InvalidOp("an archive takes a population with one objective and one island", "population")
        if (self.learning_rate is None) != (self.floor is None):
            raise InvalidOp("thresholds need both a `learning_rate` and a `floor`")
        count = math.prod(self.cells)
        return dataclasses.replace(first, count=count, cells=self.cells, constrained=False, shared=False)


class Offer(Operator, name="offer"):
    """Gives each individual its cell if that is empty or holds a worse one. It changes the archive, and returns it.

    Of equals, the earlier stays. No one enters who is infeasible, has a NaN behaviour, or has no finite fitness.

    archive = ga.offer(archive, children)
    """

    takes_archive = ("archive",)
    archive = PopulationOperand()
    population = PopulationOperand(scored=True)
    empties = Static[bool](False, hidden=True)  # First, the cells are emptied and their thresholds put back.

    def infer(self) -> Population:
        require_candidates(archive := Population.of(self.archive), Population.of(self.population))
        return archive


class Elites(Operator, name="elites"):
    """`count` individuals, each drawn uniformly from the filled cells of an archive.

    parents = ga.elites(archive, count=100)
    """

    takes_archive = ("archive",)
    archive = PopulationOperand()
    count = Count()

    def infer(self) -> Population:
        return require_archive(Population.of(self.archive)).resized(self.count)


class ReadArchive(GaOp, name="read_archive"):
    """Fills a memref with a figure of an archive, or with the improvement on it of each of `population`."""

    returns = False
    archive = Operand(of=POPULATION)
    population = Operand(None, of=POPULATION)
    destination = Operand(of=memref(F64), written=True)
    what = Word(choices=("coverage", "qd_score", "improvement"))
