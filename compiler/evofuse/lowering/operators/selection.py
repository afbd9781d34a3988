"""The rule of each selection."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from evofuse.builder.control import Var, branches, choose, loop, loop_while, when
from evofuse.builder.locations import position_of, routine
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BOOL, I32, I64
from evofuse.builder.random import Draws, below
from evofuse.builder.scalar import Like, Scalar, clip, lift, minimum, select
from evofuse.builder.sorting import Key, precedes
from evofuse.lowering.core.duplicates import duplicates
from evofuse.lowering.core.graph import Lowering
from evofuse.lowering.core.order import FEW, Order, best, first_places, order_of, ranking
from evofuse.lowering.core.parallel import Column, Reader
from evofuse.lowering.core.populations import PopulationColumns
from evofuse.lowering.core.rules import population_rule
from evofuse.lowering.core.survivors import USUALLY_SORTED, disorder_of
from evofuse.lowering.operators.roulette import Wheel, anyone, fitness_wheel, rank_wheel
from evofuse_dialects.ga import selection, structure
from evofuse_dialects.ga.types import MINIMIZE, Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.manifest import ROW, objective
from evofuse_runtime.errors import Span, UserError

DIRECT_TOURNAMENT = 8  # A larger one draws a rank in the sorted population.
SHUFFLE_STREAM, OFFSET_STREAM = 8, 9  # Past those that a spin of the wheel takes.


def _places(lowering: Lowering, others: PopulationColumns, source: PopulationColumns) -> Reader:
    """Where each of the others stands in the source, or the source's count if it is not there."""
    if others is source or source in others.origins:
        return others.origins.get(source, lift)
    if lowering.single_island_of and any(
        Population.of(kept).genome == source.type.genome for kept in lowering.outliving
    ):
        # An island's state does not say which of its individuals are also in a population from before the loop.
        here = position_of(ir.Location.current)
        raise UserError(
            "on a cluster, `unlike=` cannot tell who is who while the loop reads a population from before it",
            here and Span(here.filename, here.start_line, here.start_col),
            "pick both from the same population, or run without `--cluster`",
        )
    parallel = source.parallel
    # No two islands share a row, so one table serves them all.
    place_of_row = lowering.parallel().column(I32, lowering.pools[source.type.genome].capacity).buffer
    if lowering.has_blocks:  # The last place of each row counts, so only that is written.
        by_row, last = parallel.argsort(source.count, lambda i: [source.read(ROW, i)]), source.count - 1
        with parallel.each(source.count) as rank:
            row = source.read(ROW, by_row(rank))
            with when((rank == last) | (row != source.read(ROW, by_row(minimum(rank + 1, last))))):
                place_of_row[row] = by_row(rank)
    else:
        with parallel.once(), loop(source.count) as i:
            place_of_row[source.read(ROW, i)] = i

    def place(i: Like) -> Scalar:
        row = others.read(ROW, i)
        guess = clip(place_of_row[row].to(I64), 0, source.count - 1)
        return select(source.read(ROW, guess) == row, guess, source.count)

    return place


def _barred(op: selection.RandomSelection, lowering: Lowering) -> Reader:
    """The index that each pick must not be, which is the population's count if all are allowed."""
    source = lowering[op.population]
    if op.unlike is None:
        return lambda _: lift(source.count)
    places = _places(lowering, lowering[op.unlike], source)
    return lambda i: places(i).within(0, source.count)


def _draws(op: selection.RandomSelection, source: PopulationColumns, i: Like, first_stream: int = 0) -> Draws:
    return Draws(Scalar.of(op.key), op.site, source.parallel.number(i, Population.of(op.result).count), first_stream)


def _as_ranked(op: selection.Selection, lowering: Lowering) -> PopulationColumns:
    """The population or, if the op has keys, one with those for its fitness."""
    source = lowering[op.population]
    if op.reads_scores():
        return source
    keys = Column(source.parallel, "keys", Buffer.of(op.keys), source.count)
    kind = replace(source.type.unscored(), directions=(MINIMIZE,))
    return PopulationColumns(kind, source.parallel, {objective(0): keys.__getitem__})


def picks(
    op: selection.RandomSelection, lowering: Lowering, pick: Callable[[Draws, Scalar], Scalar]
) -> PopulationColumns:
    """`pick(draws, barred)` gives an index other than `barred`."""
    source, count, barred = lowering[op.population], Population.of(op.result).count, _barred(op, lowering)
    return source.at(source.parallel.tabulate(I32, count, lambda i: pick(_draws(op, source, i), barred(i))))


def _winner(entrants: Sequence[Scalar], key: Order) -> Scalar:
    winner, *rivals = entrants
    winning = key(winner)
    for rival in rivals:
        wins = precedes(challenge := key(rival), winning, tie=rival < winner)
        winner, *winning = (select(wins, a, b) for a, b in zip((rival, *challenge), (winner, *winning), strict=True))
    return winner


@population_rule(selection.TournamentSelect)
def _tournament(op: selection.TournamentSelect, lowering: Lowering) -> PopulationColumns:
    source = _as_ranked(op, lowering)
    count, key = source.count, order_of(source)
    size = min(op.size, count - (op.unlike is not None))

    @routine("tournament")
    def direct(draws: Draws, barred: Scalar) -> Scalar:
        # Floyd's sample: a draw that is already taken is replaced by the one number that no earlier draw could be.
        words, allowed, drawn = draws.words(), count - (barred < count), list[Scalar]()
        for remaining in range(size, 0, -1):
            entrant = fresh = below(words, allowed - remaining + 1)
            for earlier in drawn:
                entrant = select(fresh == earlier, allowed - remaining, entrant)
            drawn.append(entrant)
        entrants = [entrant + (entrant >= barred) for entrant in drawn]
        is_sorted = False if disorder is None else disorder() == 0
        return choose(is_sorted, lambda: [functools.reduce(minimum, entrants)], lambda: [_winner(entrants, key)])[0]

    if size <= DIRECT_TOURNAMENT:
        # Among sorted individuals the lowest index wins, which saves gathering their keys. On a GPU that is cheap.
        is_worth_asking = source.recall(USUALLY_SORTED) and count > FEW and not lowering.has_blocks
        disorder = disorder_of(source, count) if is_worth_asking and len(source.type.directions) == 1 else None
        return picks(op, lowering, direct)
    ranked = ranking(source, count)

    @routine("tournament")
    def by_rank(draws: Draws, barred: Scalar) -> Scalar:
        # The least of Floyd's sample is the least of its raw draws.
        stream, allowed, rank = draws.stream(), count - (barred < count), Var(count)
        with loop(size) as entrant:
            rank.set(minimum(rank.get(), below(iter(stream(entrant)), allowed - entrant)))
        winner, outsider = ranked(rank.get()), minimum(barred, count - 1)
        passed = (barred < count) & precedes(key(outsider), key(winner), tie=outsider <= winner)
        return ranked(rank.get() + passed)

    return picks(op, lowering, by_rank)


@population_rule(selection.RandomSelect)
def _random(op: selection.RandomSelect, lowering: Lowering) -> PopulationColumns:
    count = lowering[op.population].count
    return picks(op, lowering, lambda draws, barred: anyone(draws, count, barred))


@population_rule(selection.RouletteSelect)
def _roulette(op: selection.RouletteSelect, lowering: Lowering) -> PopulationColumns:
    return picks(op, lowering, fitness_wheel(lowering[op.population], op.window).spin)


@population_rule(selection.RankSelect)
def _rank(op: selection.RankSelect, lowering: Lowering) -> PopulationColumns:
    return picks(op, lowering, rank_wheel(_as_ranked(op, lowering), Scalar.of(op.pressure)).spin)


@population_rule(selection.SusSelect)
def _universal(op: selection.SusSelect, lowering: Lowering) -> PopulationColumns:
    source, count = lowering[op.population], Population.of(op.result).count
    parallel, wheel = source.parallel, fitness_wheel(source, op.window)

    def lot(i: Scalar) -> Key:
        return [_draws(op, source, i, SHUFFLE_STREAM).unit().bits_as(I64)]

    shuffled = parallel.argsort(count, lot)
    offset = parallel.tabulate(I64, 1, lambda _: below(_draws(op, source, 0, OFFSET_STREAM).words(), wheel.total()))

    def under_pointer(i: Scalar) -> Scalar:
        # (offset + pointer * total) // count, without overflow.
        pointer, total = shuffled(i), wheel.total()
        return wheel.owner(pointer * (total // count) + (offset[0] + pointer * (total % count)) // count)

    chosen = parallel.tabulate(I32, count, under_pointer)
    if op.unlike is not None:
        _swap_barred_picks(chosen, _barred(op, lowering), wheel, lambda i: _draws(op, source, i), lowering.has_blocks)
    return source.at(chosen)


def _swap_barred_picks(
    chosen: Column, barred: Reader, wheel: Wheel, draws: Callable[[Scalar], Draws], lists_barred: bool
) -> None:
    """Swaps each barred pick with another, which keeps the shares. Where no swap can help, it spins the wheel."""
    count, parallel = chosen.length, chosen.parallel
    if lists_barred:  # No swap makes a new one, so the other picks need no visit.
        places, found = parallel.compact(parallel.tabulate(BOOL, count, lambda i: chosen[i].to(I64) == barred(i)))

    @contextmanager
    def visits() -> Iterator[Scalar]:
        with loop(found[0] if lists_barred else count) as number:
            yield places[number].to(I64).within(0, count - 1) if lists_barred else number

    with parallel.once():
        partner, refusals = Var(0, (0, count - 1)), Var(0)
        with visits() as i, when((repeated := chosen[i].to(I64)) == barred(i)):
            # Once every place has refused, all of them hold or bar this individual, and no other is left to swap.
            with loop_while(
                lambda: (
                    (refusals.get() < count)
                    & ((chosen[partner.get()] == repeated) | (barred(partner.get()) == repeated))
                ),
                trips=2,
            ):
                partner.set((partner.get() + 1) % count)
                refusals.set(refusals.get() + 1)
            swap, spin = branches(refusals.get() < count)
            with swap:
                chosen[i], chosen[partner.get()] = chosen[partner.get()], repeated
                refusals.set(0)
            with spin:
                chosen[i] = wheel.spin(draws(i), barred(i))


@population_rule(selection.Nsga2Select)
@population_rule(selection.BestSelect)
def _truncation(op: selection.Truncation, lowering: Lowering) -> PopulationColumns:
    source, count = lowering[op.population], Population.of(op.result).count
    return best(source, count) if op.reads_scores() else source.take(count, ranking(_as_ranked(op, lowering), count))


@population_rule(selection.UniqueSelect)
def _unique(op: selection.UniqueSelect, lowering: Lowering) -> PopulationColumns:
    source, ranked, count = lowering[op.population], _as_ranked(op, lowering), Population.of(op.result).count
    repeated = duplicates(source, lowering.pools[source.type.genome], ranked.key)
    if len(ranked.type.directions) > 1:  # With NaN, a duplicate is in no front and crowds no one.
        first = ranked.columns[objective(0)]
        blanked = {objective(0): lambda i: select(repeated[i], math.nan, first(i))}
        ranked = PopulationColumns(ranked.type, ranked.parallel, ranked.columns | blanked)
    order = order_of(ranked)
    places = first_places(source.parallel, source.count, lambda i: [repeated[i].to(I64), *order(i)], count)
    return source.take(count, places)


@population_rule(structure.Take)
def _take(op: structure.Take, lowering: Lowering) -> PopulationColumns:
    members = lowering[op.population]
    return members.at(Column(members.parallel, "indices", Buffer.of(op.indices), Population.of(op.result).count))


@population_rule(selection.Best)
def _best(op: selection.Best, lowering: Lowering) -> PopulationColumns:
    return best(lowering[op.population].merged(lowering.parallel()).raw(), 1)
