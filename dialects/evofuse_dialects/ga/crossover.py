"""Crossover: children from pairs of parents."""

from evofuse_dialects.declare import Count, Number
from evofuse_dialects.ga.base import Members, Variation, require_same_count, require_same_genome
from evofuse_dialects.ga.types import Population


class Crossover(Variation):
    """A pair is crossed with `probability`, and otherwise copied. It has 1 or 2 `children`, side by side."""

    family = "crossover"
    mothers = Members()
    fathers = Members()
    probability = Number(1.0, low=0, high=1)
    children = Count(1, high=2)

    def infer(self) -> Population:
        mothers, fathers = Population.of(self.mothers), Population.of(self.fathers)
        require_same_genome(mothers, fathers, "fathers")
        require_same_count(mothers, fathers, "fathers")
        self.check_fields(mothers)
        return mothers.unscored().resized(mothers.count * self.children)


class UniformCrossover(Crossover, name="uniform_crossover"):
    """Each gene comes from the second parent with chance `rate`.

    children = ga.uniform_crossover(mothers, fathers, rate=0.5)
    """

    rate = Number(0.5, low=0, high=1)
