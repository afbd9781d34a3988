"""Putting each individual in the first species that is near. A stray is near none of the old ones."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evofuse.builder.control import Var, choose, loop, loop_while, when
from evofuse.builder.memory import Combine, reduce
from evofuse.builder.ops import BOOL, I32, I64
from evofuse.builder.scalar import Like, Scalar, lift, minimum, select
from evofuse.lowering.core.parallel import Column, Parallel
from evofuse.lowering.core.populations import PopulationColumns

USUAL_SPECIES = 8
NO_SPECIES = -1
SEARCH_LANES = 32
FOUNDING_THREADS = 256
TABLED_STRAYS = 512  # Where threads are many, so many strays are all compared with each other at once.

IsNear = Callable[[Scalar, Scalar], Scalar]


def lanes_of(parallel: Parallel) -> int:
    """How many threads share a search."""
    return SEARCH_LANES if parallel.has_blocks else 1


@contextmanager
def each_of_few(members: PopulationColumns, number: Callable[[], Scalar]) -> Iterator[Scalar]:
    """A parallel loop up to `number()`, which may be that of the members, but is usually far less."""
    items = -(-members.count // (16 if members.parallel.has_blocks else 256))
    with members.parallel.each(items) as first, loop(number(), first, items) as index:
        yield index


def _first(start: Like, stop: Scalar, holds: Callable[[Scalar], Scalar], lanes: int = 1) -> Scalar:
    """The first index at which `holds`, or `stop`. It tries `lanes` at a time."""
    index, end = Var(lift(start).to(I64)), Var(stop)
    with loop_while(lambda: index.get() < end.get(), trips=USUAL_SPECIES):
        here, limit = index.get(), end.get()

        def found(lane: Like) -> Scalar:
            tried = minimum(here + lane, limit - 1)
            return select(holds(tried), tried, limit)

        end.set(reduce(Combine.MIN, lanes, I64, found) if lanes > 1 else select(holds(here), here, limit))
        index.set(here + lanes)
    return end.get()


def assign(members: PopulationColumns, known: Callable[[], Scalar], is_near: IsNear) -> Column:
    """Each individual's species, before those that died out are dropped. Representatives follow the members."""
    parallel, count = members.parallel, members.count
    labels, is_stray = parallel.column(I32, count), parallel.column(BOOL, count)
    with parallel.each(count) as i:
        label = _first(0, known(), lambda species: is_near(i, count + species))
        labels[i], is_stray[i] = select(label == known(), NO_SPECIES, label), label == known()
    strays, total = parallel.compact(is_stray)

    def stray(number: Scalar) -> Scalar:
        return strays[number].to(I64).within(0, count - 1)

    def stray_count() -> Scalar:
        return total[0].to(I64).within(0, count)

    def is_left(number: Scalar) -> Scalar:
        return labels[stray(number)] == NO_SPECIES

    def compare(later: Scalar, earlier: Scalar) -> Scalar:
        return is_near(stray(later), stray(earlier))

    joins = _tabled(members, stray_count, compare) if parallel.has_blocks else compare
    in_one_kernel = parallel.has_blocks or parallel.islands > 1
    # The first stray founds a species, which all that are near it join, and so on with the rest.
    with parallel.tiles(1, FOUNDING_THREADS) if parallel.has_blocks else parallel.once():
        first, founded = Var(0, (0, count)), Var(known())
        with loop_while(lambda: first.get() < stray_count(), trips=2):
            founder, species = first.get(), founded.get()
            labels[stray(founder)] = species
            others = stray_count() - founder - 1
            with (
                loop(others, parallel=parallel.has_blocks)
                if in_one_kernel
                else each_of_few(members, lambda: others) as step,
                when(is_left(number := founder + 1 + step)),
                when(joins(number, founder)),
            ):
                labels[stray(number)] = species
            first.set(_first(founder + 1, stray_count(), is_left, lanes_of(parallel)))
            founded.set(species + 1)
    return labels


def _tabled(members: PopulationColumns, stray_count: Callable[[], Scalar], compare: IsNear) -> IsNear:
    """`compare`, with the answers among the first strays at hand, so that no founding has to wait for a distance."""
    parallel, side = members.parallel, min(members.count, TABLED_STRAYS)
    table = parallel.column(BOOL, side * side)
    with parallel.each(members.count) as first:
        used = minimum(stray_count(), side)
        with loop(used * used, first, members.count) as pair:
            later, earlier = pair % used, pair // used
            with when(later > earlier):
                table[earlier * side + later] = compare(later, earlier)
    return lambda later, earlier: choose(
        later < side, lambda: [table[earlier * side + later]], lambda: [compare(later, earlier)]
    )[0]
