"""Mutation: a changed copy of each individual."""

from evofuse_dialects.declare import Number
from evofuse_dialects.ga.base import NUMERIC, Members, Variation
from evofuse_dialects.ga.types import Population


class Mutation(Variation):
    """An individual is mutated with `probability`. A `rate` is the chance for each gene."""

    family = "mutation"
    population = Members()
    probability = Number(1.0, low=0, high=1)

    def infer(self) -> Population:
        population = Population.of(self.population)
        self.check_fields(population)
        return population.unscored()


class GaussianMutate(Mutation, name="gaussian_mutate"):
    """Adds normal noise with standard deviation `std`.

    children = ga.gaussian_mutate(children, rate=0.1, std=0.05)
    """

    suits = NUMERIC
    strays = True
    rate = Number(low=0, high=1)
    std = Number(low=0)
