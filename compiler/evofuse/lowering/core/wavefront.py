"""The sweep of two objectives, shared among a few cores.

The points are cut into chunks along the sweep, and into strips by their violation and second objective. A strip needs
to know only when the strips below it opened each front, so it can follow them one chunk behind.
"""

from evofuse.builder.control import Var, loop, loop_while, when
from evofuse.builder.memory import Combine, reduce
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Like, Scalar, lift, maximum, minimum, select
from evofuse.builder.search import bisect
from evofuse.builder.sorting import Key, precedes
from evofuse.lowering.core.parallel import Column, Reader
from evofuse.lowering.core.points import Points

LEAST_COUNT = 8192  # With fewer points, the cores would mostly wait for each other.
STRIPS, CHUNKS = 8, 16
SAMPLES = 16 * STRIPS


def ranks_by_wavefront(points: Points) -> Reader:
    """The front of each point, from 0."""
    parallel, count = points.parallel, points.count
    (members, ends), ranks = _tiles(points), parallel.column(I32, count)
    # For each strip and front: its latest cost, and the first point of it in this strip or a lower one.
    tails, openers = parallel.column(I64, STRIPS * count), parallel.column(I32, STRIPS * count)
    # What each tile leaves: the fronts of the strips below, those with its own, those of lower levels, and its level.
    states = [parallel.column(I64, CHUNKS * STRIPS) for _ in range(4)]
    with (
        parallel.rounds(STRIPS + CHUNKS - 1, STRIPS) as (number, strip),
        when(((chunk := number - strip) >= 0) & (chunk < CHUNKS)),
    ):
        tile, own = chunk * STRIPS + strip, strip * count
        state = [Var(select(chunk > 0, column[maximum(tile - STRIPS, 0)], 0), (0, count)) for column in states[:3]]
        below, end, first = state
        level = Var(select(chunk > 0, states[3][maximum(tile - STRIPS, 0)], 0))
        opened_below = select(strip > 0, states[1][maximum(tile - 1, 0)], 0)

        def catch_up(point: Like) -> None:
            def opener() -> Scalar:
                return openers[maximum(own - count + below.get(), 0)]

            with loop_while(lambda: (below.get() < opened_below) & (opener() < point), trips=1):
                openers[own + end.get()] = opener()  # This counts only if it opens a front here too.
                below.set(below.get() + 1)
                end.set(maximum(end.get(), below.get()))

        with loop(ends[tile].to(I64), select(tile > 0, ends[maximum(tile - 1, 0)], 0).to(I64)) as place:
            point = members[place].to(I64).within(0, count - 1)
            cost, previous = points.cost(1, point), maximum(point - 1, 0)
            catch_up(point)
            first.set(select(points.level(point) == level.get(), first.get(), end.get()))
            level.set(points.level(point))
            front = Var(bisect(maximum(below.get(), first.get()), end.get(), lambda front: tails[own + front] <= cost))
            with when((point > 0) & points.same(point, previous)):
                front.set(ranks[previous])
            tails[own + front.get()], openers[own + end.get()], ranks[point] = cost, point, front.get()
            end.set(maximum(end.get(), front.get() + 1))
        catch_up(count)
        for column, variable in zip(states, (*state, level), strict=True):
            column[tile] = variable.get()
    return ranks.indices(count)


def _tiles(points: Points) -> tuple[Column, Column]:
    """The points, chunk by chunk and within one strip by strip, and where each such tile ends."""
    parallel, count, length = points.parallel, points.count, -(-points.count // CHUNKS)

    def height(point: Like) -> Key:
        return [*([points.level(point)] if points.constrained else []), points.cost(1, point)]

    def sample(number: Like) -> Scalar:
        return lift(number) * count // SAMPLES

    ordered = parallel.argsort(SAMPLES, lambda number: height(sample(number)))
    floors = parallel.tabulate(I32, STRIPS - 1, lambda strip: sample(ordered((strip + 1) * (SAMPLES // STRIPS))))
    strips = parallel.column(I32, count)
    with parallel.each(count) as point:
        passed = (precedes(height(floors[strip].to(I64)), height(point)).to(I32) for strip in range(STRIPS - 1))
        strips[point] = sum(passed, lift(0).to(I32))
    members, ends = parallel.column(I32, count), parallel.column(I32, CHUNKS * STRIPS)
    with parallel.each(CHUNKS) as chunk:
        start = minimum(chunk * length, count)
        size = minimum(count - start, length)
        with loop(STRIPS) as strip:
            ends[chunk * STRIPS + strip] = start + reduce(Combine.SUM, size, I32, lambda j: strips[start + j] < strip)
        with loop(size) as j:
            tile = chunk * STRIPS + strips[start + j]
            members[place := ends[tile]] = start + j
            ends[tile] = place + 1
    return members, ends
