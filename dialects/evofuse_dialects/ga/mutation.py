"""Mutation: a changed copy of each individual.

An individual is mutated with `probability`, and `rate` is then the chance for each gene. In a record, a mutation acts
on every field, or with `field="name"` on that one. Genes are then brought within their bounds.
"""

import math

from evofuse_dialects.declare import Count, InvalidOp, Number, Word
from evofuse_dialects.ga.base import EVERY_KIND, NUMERIC, PopulationOperand, Variation
from evofuse_dialects.ga.types import Population
from evofuse_dialects.nn import INITS


class Mutation(Variation):
    family = "mutation"
    population = PopulationOperand()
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
    may_leave_bounds = True
    rate = Number(low=0, high=1)
    std = Number(low=0)


class AdaptiveMutate(Mutation, name="adaptive_mutate"):
    """`ga.gaussian_mutate` with a rate that starts at `rate` and then follows the progress of the run.

    In each later generation the rate is multiplied by 0.9 if the best of `watch` set a record within the last `window`
    generations, and otherwise by 1.1. It stays from 0.01 to 0.5, and is the column `mutation_rate` of the history.
    Without `watch`, it follows the population that evolves.

    children = ga.adaptive_mutate(children, rate=0.1, std=0.05, watch=pop)
    """

    suits = NUMERIC
    may_leave_bounds = True
    rate = Number(low=0, high=1)
    std = Number(0.05, low=0)
    watch = PopulationOperand(None, scored=True)
    window = Count(5)


class UniformMutate(Mutation, name="uniform_mutate"):
    """Replaces a gene with one drawn evenly from `low` to `high`, or without them from all that the genome allows.

    Without `low` and `high`, genes are drawn as `ga.init` draws them, also those that have no bounds.

    children = ga.uniform_mutate(children, rate=0.02)
    """

    rate = Number(low=0, high=1)
    low = Number(None)
    high = Number(None)

    def infer(self) -> Population:
        population = super().infer()
        given = [name for name in ("low", "high") if getattr(self, name) is not None]
        for field in filter(self.acts_on, population.genome.fields if given else ()):
            if not (field.low or field.layers):
                raise InvalidOp(f"{field.kind} genes have no `{given[0]}`", given[0], "leave it out")
            if not field.low and len(given) == 1:
                raise InvalidOp("a network has no bounds of its own", given[0], "give both `low` and `high`")
            if len(given) == 1 and any(map(math.isinf, field.high if given == ["low"] else field.low)):
                raise InvalidOp("these genes have no bound on the other side", given[0], "give both `low` and `high`")
        return population


class CreepMutate(Mutation, name="creep_mutate"):
    """Adds uniform noise from `-step` to `step`. For integers it is a whole number in that range.

    children = ga.creep_mutate(children, rate=0.1, step=0.01)
    """

    suits = (*NUMERIC, "integer")
    may_leave_bounds = True
    rate = Number(low=0, high=1)
    step = Number(low=0)


class NeuronReinitMutate(Mutation, name="neuron_reinit_mutate"):
    """Draws all the weights into a neuron afresh, and keeps its bias. Here `rate` is the chance for each neuron.

    Without `init`, the weights are drawn as the network's first ones were.

    children = ga.neuron_reinit_mutate(children, rate=0.01, init="he")
    """

    suits = ("mlp",)
    rate = Number(low=0, high=1)
    init = Word(None, choices=INITS)


class PolynomialMutate(Mutation, name="polynomial_mutate"):
    """Polynomial mutation, in the bounded form of NSGA-II. A larger `eta` makes smaller steps.

    For integers the step is rounded away from zero. In place of a missing bound, a step may reach three times the
    genome's `std`, plus the gene's distance from its `mean`.

    children = ga.polynomial_mutate(children, rate=1 / 30, eta=20)
    """

    suits = ("real", "integer")
    may_leave_bounds = True
    rate = Number(low=0, high=1)
    eta = Number(20.0, low=0)


class BitFlipMutate(Mutation, name="bit_flip_mutate"):
    """Turns a 0 into a 1, and a 1 into a 0.

    children = ga.bit_flip_mutate(children, rate=0.01)
    """

    suits = ("binary",)
    rate = Number(low=0, high=1)


class Rearrangement(Mutation):
    """A mutation that moves genes to other places."""

    suits = ("real", "integer", "binary", "text", "choice", "permutation")


class SwapMutate(Rearrangement, name="swap_mutate"):
    """Exchanges the genes at two different random places.

    children = ga.swap_mutate(children, probability=0.2)
    """


class InversionMutate(Rearrangement, name="inversion_mutate"):
    """Reverses a random stretch of two or more genes.

    children = ga.inversion_mutate(children, probability=0.3)
    """


class DefaultMutate(Mutation, name="mutate"):
    """A mutation that suits the genome, chosen field by field.

    The rate is one over the number of genes in the genome, and at most one half. Reals and integers get
    `ga.polynomial_mutate` with `eta=20`, bits `ga.bit_flip_mutate`, and text and choices `ga.uniform_mutate`. A network
    gets `ga.gaussian_mutate` with `std=0.1` and a rate of at least 0.1. A permutation gets `ga.inversion_mutate` with
    probability one half. A NEAT network gets `ga.neat_mutate_weights` and then `ga.neat_mutate_topology`; in a record,
    it must be named with `field=`. A list gets `ga.list_mutate`, and a tree `ga.tree_mutate`.
    A real gene never moves onto a bound.

    children = ga.mutate(children)
    """

    suits = (*EVERY_KIND, "list", "tree")
    may_leave_bounds = True
