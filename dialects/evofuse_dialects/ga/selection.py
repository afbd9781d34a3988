"""Selection. It yields references to individuals, never copies.

A selection picks `count` individuals, by default as many as there are. With `unlike=parents`, pick i is never the same
individual as `parents[i]`.

A `key` ranks in place of the fitness and the constraints, so the population need not be scored. It is an array with a
number for each individual, or a function of a genome, whose calls count as no evaluations. Less is better, and NaN is
last.
"""

from evofuse_dialects.constraints import F64, memref
from evofuse_dialects.declare import Count, Flag, InvalidOp, Number, Operand
from evofuse_dialects.ga.base import Operator, PopulationOperand, require_same_genome
from evofuse_dialects.ga.types import MINIMIZE, Population

WINDOW_ADVICE = "use `ga.rank_select`, or pass `window=True`, which weighs by the distance from the worst"


class Selection(Operator):
    population = PopulationOperand(scored=True)
    count = Count(None)

    def reads_scores(self) -> bool:
        return getattr(self, "keys", None) is None

    def infer(self) -> Population:
        source = Population.of(self.population)
        return source.resized(self.count or source.count)


class RandomSelection(Selection):
    """With `unlike=parents`, pick i is never the same individual as `parents[i]`."""

    unlike = PopulationOperand(None)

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
    keys = Operand(None, of=memref(F64), hidden=True)

    def infer(self) -> Population:
        available = Population.of(self.population).count
        if self.size > available:
            raise InvalidOp(f"`size` must be from 1 to {available}, the population's size, but is {self.size}", "size")
        return super().infer()


class ProportionalSelection(RandomSelection):
    """An individual's weight is its fitness or, with `window=True`, its distance from the worst."""

    window = Flag(False)

    def infer(self) -> Population:
        directions = Population.of(self.population).directions
        if len(directions) > 1:
            message = f"`{self.name}` weighs by one fitness, but this population has {len(directions)} objectives"
            raise InvalidOp(message, help="use `ga.tournament_select` or `ga.rank_select`")
        if directions == (MINIMIZE,) and not self.window:
            message = f"`{self.name}` favours a higher fitness, but this population's is minimised"
            raise InvalidOp(message, help=WINDOW_ADVICE)
        return super().infer()


class RouletteSelect(ProportionalSelection, name="roulette_select"):
    """Each pick has a chance in proportion to fitness or, with `window=True`, to the distance from the worst.

    NaN has no chance, and neither has an infeasible individual once there is a feasible one.

    mothers = ga.roulette_select(pop)
    """


class SusSelect(ProportionalSelection, name="sus_select"):
    """Stochastic universal sampling: each is picked its share of times, rounded up or down, in shuffled order.

    The shares are those of `ga.roulette_select`.

    mothers = ga.sus_select(pop)
    """


class RankSelect(RandomSelection, name="rank_select"):
    """Each pick has a chance that rises in a line from 1 for the worst to `pressure` for the best.

    mothers = ga.rank_select(pop, pressure=2.0)
    """

    pressure = Number(2.0, low=1)
    keys = Operand(None, of=memref(F64), hidden=True)


class RandomSelect(RandomSelection, name="random_select"):
    """Each pick is anyone, with equal chance. The population need not be scored.

    others = ga.random_select(pop, unlike=pop)
    """

    population = PopulationOperand()


class LexicaseSelect(RandomSelection, name="lexicase_select"):
    """Each pick goes through the cases in a random order, and keeps those within `epsilon` of the least error left.

    `errors` is a function of a genome that gives an error for each case, or a matrix with a row for each individual.
    Less is better, and NaN counts as infinite. Fitness and constraints play no part, so the population need not be
    scored. Those who pass every case have equal chances.

    `epsilon="mad"`, which suits errors that are seldom equal, is each case's median absolute deviation.

    mothers = ga.lexicase_select(pop, errors=lambda x: abs(x - 1), epsilon="mad")
    """

    population = PopulationOperand()
    errors = Operand(of=memref(F64))
    epsilon = Number(0.0, low=0)
    adapts_epsilon = Flag(False, hidden=True)


class Truncation(Selection):
    """The first `count` in the population's order."""

    def infer(self) -> Population:
        picks, available = super().infer(), Population.of(self.population).count
        if picks.count > available:
            message = f"`count` must be from 1 to {available}, the population's size, but is {picks.count}"
            raise InvalidOp(message, "count")
        return picks


class BestSelect(Truncation, name="best_select"):
    """The best `count` individuals, the best first.

    survivors = ga.best_select(pop, count=20)
    """

    keys = Operand(None, of=memref(F64), hidden=True)


class UniqueSelect(Truncation, name="unique_select"):
    """The best `count` individuals with distinct genomes, the best first. Duplicates follow if those are too few.

    With several objectives it is `ga.nsga2_select` among the distinct genomes.

    pop = ga.concat(pop, children) |> ga.unique_select(count=100)
    """

    keys = Operand(None, of=memref(F64), hidden=True)


class Nsga2Select(Truncation, name="nsga2_select"):
    """The survivors of NSGA-II: whole Pareto fronts while they fit, and then the least crowded of the next.

    pop = ga.concat(pop, children) |> ga.nsga2_select(count=100)
    """


class Best(Operator, name="best"):
    """The best individual of now, over all islands, with its `.genome`, `.fitness` and `.violation`.

    With a `key`, it is the first of those with the least.

    stop when ga.best(pop).fitness < 1e-6
    """

    takes_archive = ("population",)
    population = PopulationOperand(scored=True)

    def infer(self) -> Population:
        return Population.of(self.population).merged().resized(1)
