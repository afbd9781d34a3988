"""Moving individuals between islands."""

from evofuse_dialects.constraints import I64
from evofuse_dialects.declare import Count, InvalidOp, Operand, Word
from evofuse_dialects.ga.base import Operator, PopulationOperand
from evofuse_dialects.ga.types import Population

RING, FULL = "ring", "full"


class Migrate(Operator, name="migrate"):
    """Once in `every` generations, copies of each island's best `count` replace the worst on other islands.

    In a `"ring"` they go to the next island, and with `"full"` to all the others. They keep their scores. With one
    island, nothing happens.

    pop = ga.migrate(pop, every=20, count=2, topology="ring")
    """

    population = PopulationOperand(scored=True)
    every = Operand(10, of=I64)
    generation = Operand(of=I64, hidden=True)
    count = Count(1, low=0)
    topology = Word(RING, choices=(RING, FULL))

    def senders(self, islands: int) -> int:
        """How many islands send to each one: those just before it, round the ring."""
        return islands - 1 if self.topology == FULL else min(islands - 1, 1)

    def infer(self) -> Population:
        population = Population.of(self.population)
        if (arrivals := self.count * self.senders(population.islands)) > population.count:
            advice = "lower `count`" + (', or use `topology="ring"`' if self.topology == FULL else "")
            raise InvalidOp(f"{arrivals} migrants would arrive on an island of {population.count}", "count", advice)
        return population
