"""The rule of each selection."""

from collections.abc import Callable

from evofuse.builder.control import Var, loop
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Scalar, clip, lift, minimum, select
from evofuse.builder.sorting import argsort, precedes
from evofuse.lowering.graph import Lowering
from evofuse.lowering.grid import Reader
from evofuse.lowering.members import ROW, Members
from evofuse.lowering.order import best, order_of
from evofuse.lowering.random import Draws, below
from evofuse.lowering.rules import population_rule
from evofuse_dialects.ga import selection
from evofuse_dialects.ga.types import Population

DIRECT_TOURNAMENT = 8  # A larger one draws a rank in the sorted population.


def _places(lowering: Lowering, others: Members, source: Members) -> Reader:
    """Where each of the others stands in the source, or the source's count if it is not there."""
    if others is source or source in others.origins:
        return others.origins.get(source, lift)
    grid = source.grid
    place_of_row = grid.column(I32, lowering.pools[source.type.genome].capacity)
    with grid.once(), loop(source.count) as i:
        place_of_row[source.read(ROW, i)] = i

    def place(i: object) -> Scalar:
        row = others.read(ROW, i)  # type: ignore[arg-type]
        guess = clip(place_of_row[row].to(I64), 0, source.count - 1)
        return select(source.read(ROW, guess) == row, guess, source.count)

    return place


def picks(op: selection.RandomSelection, lowering: Lowering, pick: Callable[[Draws, Scalar], Scalar]) -> Members:
    """`pick(draws, barred)` gives an index other than `barred`, which is the population's count if all are allowed."""
    source, count = lowering[op.population], Population.of(op.result).count
    grid = source.grid
    barred = _places(lowering, lowering[op.unlike], source) if op.unlike is not None else lambda _: lift(source.count)

    def one(i: Scalar) -> Scalar:
        return pick(Draws(Scalar.of(op.key), op.site, grid.number(i, count)), barred(i).within(0, source.count))

    chosen = grid.tabulate(I32, count, one)
    return source.take(count, lambda i: chosen[i].to(I64).within(0, source.count - 1))


@population_rule(selection.TournamentSelect)
def _tournament(op: selection.TournamentSelect, lowering: Lowering) -> Members:
    source = lowering[op.population]
    count, key = source.count, order_of(source)
    size = min(op.size, count - (op.unlike is not None))

    def direct(draws: Draws, barred: Scalar) -> Scalar:
        # Floyd's sample: a draw that is already taken is replaced by the one number that no earlier draw could be.
        words, allowed, drawn = draws.words(), count - (barred < count), list[Scalar]()
        for remaining in range(size, 0, -1):
            entrant = fresh = below(words, allowed - remaining + 1)
            for earlier in drawn:
                entrant = select(fresh == earlier, allowed - remaining, entrant)
            drawn.append(entrant)
        winner, *rivals = (entrant + (entrant >= barred) for entrant in drawn)
        winning = key(winner)
        for rival in rivals:
            wins = precedes(challenge := key(rival), winning, tie=rival < winner)
            winner, *winning = (
                select(wins, a, b) for a, b in zip((rival, *challenge), (winner, *winning), strict=True)
            )
        return winner

    if size <= DIRECT_TOURNAMENT:
        return picks(op, lowering, direct)
    ranked = argsort(source.grid, count, key)

    def by_rank(draws: Draws, barred: Scalar) -> Scalar:
        # The least of Floyd's sample is the least of its raw draws.
        stream, allowed, rank = draws.stream(), count - (barred < count), Var(count)
        with loop(size) as entrant:
            rank.set(minimum(rank.get(), below(iter(stream(entrant)), allowed - entrant)))
        winner, outsider = ranked(rank.get()), minimum(barred, count - 1)
        passed = (barred < count) & precedes(key(outsider), key(winner), tie=outsider <= winner)
        return ranked(rank.get() + passed)

    return picks(op, lowering, by_rank)


@population_rule(selection.BestSelect)
def _best_select(op: selection.BestSelect, lowering: Lowering) -> Members:
    return best(lowering[op.population], Population.of(op.result).count)


@population_rule(selection.Best)
def _best(op: selection.Best, lowering: Lowering) -> Members:
    return best(lowering[op.population].merged(lowering.grid()), 1)
