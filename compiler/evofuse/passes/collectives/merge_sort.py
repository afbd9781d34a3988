"""A stable merge sort. Short runs are ranked by counting, and each merge is cut into chunks that need no other."""

import math
from collections.abc import Sequence

from evofuse.builder.control import Var, branches, loop, when
from evofuse.builder.ops import I32
from evofuse.builder.scalar import Scalar, lift, maximum, minimum, select
from evofuse.builder.sorting import Key, precedes
from evofuse.lowering.core.parallel import Column
from evofuse.passes.collectives.workers import Workers

RUN = 64  # Runs of this length are sorted by counting, which has no branch, and then merged.
SINGLE_RUN = 256
NEIGHBOURS = 16


def argsort(workers: Workers, keys: Sequence[Column], destination: Column) -> None:
    count = destination.length
    if count <= SINGLE_RUN:
        _rank_runs(workers, keys, count, [destination])
        return
    # Each merge goes from one half of these to the other, and the last to the destination.
    order = workers.column(I32, 2 * count)
    merged = [workers.column(part.buffer.dtype, 2 * count) for part in keys]
    _rank_runs(workers, keys, RUN, [order, *merged])
    merges, chunk = math.ceil(math.log2(count / RUN)), workers.tuning.merge_chunk
    with workers.rounds(merges, -(-count // chunk)) as (number, item), when(item * chunk < workers.length(count)):
        _merge_chunk(
            order, merged, destination, workers.length(count), number, number == merges - 1, item * chunk, chunk
        )


def _rank_runs(workers: Workers, keys: Sequence[Column], run: int, outputs: Sequence[Column]) -> None:
    """Each element counts those before it in its run. `outputs` get the indices, and then any parts of the keys."""
    count = keys[0].length
    with workers.elements(count) as i:
        start = (i >> run.bit_length() - 1) * run if run < count else lift(0)
        own, place = [column[i] for column in keys], Var(start.to(I32))
        # Only among neighbours does a tie need the indices compared, and lanes are neighbours.
        end, near = minimum(workers.length(count), start + run), (i >> NEIGHBOURS.bit_length() - 1) * NEIGHBOURS
        far = minimum(near + NEIGHBOURS, end)
        for first, last, tie in ((start, near, True), (near, far, None), (far, end, False))[count <= NEIGHBOURS :]:
            with loop(last, first) as j:
                before = precedes([column[j] for column in keys], own, j < i if tie is None else tie)
                place.set(place.get() + before.to(I32))
        for column, part in zip(outputs, (i, *own), strict=False):
            column[place.get()] = part


def _merge_chunk(
    order: Column,
    keys: Sequence[Column],
    destination: Column,
    count: Scalar,
    number: Scalar,
    is_last: Scalar,
    first: Scalar,
    chunk: int,
) -> None:
    """Writes `chunk` places from `first` on, of the merge of the two runs that hold them."""
    source, target = (number & 1) * destination.length, (~number & 1) * destination.length
    run = lift(RUN) << number
    left = first & -(2 * run)
    middle = minimum(left + run, count)
    end = minimum(middle + run, count)

    def key(place: Scalar) -> Key:
        return [column[source + minimum(place, count - 1)] for column in keys]

    def heads(place: Scalar) -> tuple[Var, Var]:
        """The next of each run at this place: a bisection for how many of those before it came from the left one."""
        before = place - left
        low, high = Var(maximum(before - (end - middle), 0)), Var(minimum(before, middle - left))
        with loop(number + RUN.bit_length()), when(low.get() < high.get()):
            guess = (low.get() + high.get()) >> 1
            too_few = precedes(key(left + guess), key(middle + before - guess - 1), tie=True)
            low.set(select(too_few, guess + 1, low.get()))
            high.set(select(too_few, high.get(), guess))
        return Var(left + low.get()), Var(middle + before - low.get())

    def take(place: Scalar, a: Var, b: Var) -> None:
        i, j = a.get(), b.get()
        ours, theirs = key(i), key(j)
        from_left = (j >= end) | ((i < middle) & precedes(ours, theirs, tie=True))
        index = order[source + select(from_left, i, j)]
        least = [select(from_left, x, y) for x, y in zip(ours, theirs, strict=True)]
        a.set(i + from_left)
        b.set(j + ~from_left)
        last, earlier = branches(is_last)
        with last:
            destination[place] = index
        with earlier:
            for column, part in zip((order, *keys), (index, *least), strict=True):
                column[target + place] = part

    # Each step waits for the one before, so the chunk's two halves take turns.
    halves = [(start, heads(start)) for start in (first, first + chunk // 2)]
    with loop(chunk // 2) as step:
        for start, own in halves:
            with when(start + step < count):
                take(start + step, *own)
