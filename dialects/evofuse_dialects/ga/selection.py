"""Selection. It yields references to individuals, never copies."""

from evofuse_dialects.declare import Count, InvalidOp
from evofuse_dialects.ga.base import Members, Operator, require_same_genome
from evofuse_dialects.ga.types import Population


class Selection(Operator):
    population = Members(scored=True)
    count = Count(None)

    def infer(self) -> Population:
        source = Population.of(self.population)
        return source.resized(self.count or source.count)


class RandomSelection(Selection):
    """With `unlike=parents`, pick i is never the same individual as `parents[i]`."""

    unlike = Members(None)

    def infer(self) -> Population:
        source, picks = Population.of(self.population), super().infer()
        if self.unlike is not None:
            others = Population.of(self.unlike)
            require_same_genome(source, others, "unlike")
            if others.count != picks.count:
                message = f"`unlike` has {others.count} individuals, but {picks.count} are picked"
                raise InvalidOp(message, "unlike", f"pass `count={others.count}`")
            if source.count == 1:
                raise InvalidOp("`unlike` needs at least two individuals to pick from", "unlike")
        return picks


class TournamentSelect(RandomSelection, name="tournament_select"):
    """Each pick is the best of `size` distinct individuals.

    mothers = ga.tournament_select(pop, size=4)
    """

    size = Count(2)

    def infer(self) -> Population:
        available = Population.of(self.population).count
        if self.size > available:
            raise InvalidOp(f"`size` must be from 1 to {available}, the population's size, but is {self.size}", "size")
        return super().infer()


class BestSelect(Selection, name="best_select"):
    """The best `count` individuals, the best first.

    survivors = ga.best_select(pop, count=20)
    """

    def infer(self) -> Population:
        picks, available = super().infer(), Population.of(self.population).count
        if picks.count > available:
            message = f"`count` must be from 1 to {available}, the population's size, but is {picks.count}"
            raise InvalidOp(message, "count")
        return picks


class Best(Operator, name="best"):
    """The best individual of now, over all islands, with its `.genome`, `.fitness` and `.violation`.

    stop when ga.best(pop).fitness < 1e-6
    """

    population = Members(scored=True)

    def infer(self) -> Population:
        return Population.of(self.population).merged().resized(1)
