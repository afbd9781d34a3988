"""Replacement: who makes up the next generation."""

from evofuse_dialects.declare import Count, InvalidOp
from evofuse_dialects.ga.base import Operator, PopulationOperand, joined, require_same_count
from evofuse_dialects.ga.types import Population


class GenerationalReplacement(Operator, name="generational_replacement"):
    """The best `elitism` of the old population, and then the first of the new, up to the old size.

    pop = ga.generational_replacement(pop, children, elitism=2)
    """

    old = PopulationOperand(scored=True)
    new = PopulationOperand()
    elitism = Count(0, low=0)

    def infer(self) -> Population:
        old, new = Population.of(self.old), Population.of(self.new)
        if self.elitism > old.count:
            message = f"`elitism` must be from 0 to {old.count}, the population's size, but is {self.elitism}"
            raise InvalidOp(message, "elitism")
        if self.elitism + new.count < old.count:
            message = f"{self.elitism} elites and {new.count} children cannot fill {old.count} places"
            raise InvalidOp(message, "new", "breed more children, or use `ga.steady_state_replacement`")
        return joined(old, new, old.count, "new")


class SteadyStateReplacement(Operator, name="steady_state_replacement"):
    """Each child takes the place of the worst individual, if it is better. Everyone else stays in place.

    pop = ga.steady_state_replacement(pop, children)
    """

    population = PopulationOperand(scored=True)
    children = PopulationOperand(scored=True)

    def infer(self) -> Population:
        old = Population.of(self.population)
        return joined(old, Population.of(self.children), old.count, "children")


class PairwiseReplacement(Operator, name="pairwise_replacement"):
    """Individual i is the better of `old[i]` and `new[i]`. The new one wins a tie.

    pop = ga.pairwise_replacement(pop, trials)
    """

    old = PopulationOperand(scored=True)
    new = PopulationOperand(scored=True)

    def infer(self) -> Population:
        old, new = Population.of(self.old), Population.of(self.new)
        require_same_count(old, new, "new")
        return joined(old, new, old.count, "new")
