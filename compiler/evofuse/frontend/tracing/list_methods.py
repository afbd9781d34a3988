"""What Python's lists and deques can do."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from evofuse.builder.array import Array, Dim, Index, as_dim
from evofuse.builder.control import Var, loop, loop_while
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Like, Scalar, lift, maximum, minimum, select
from evofuse.frontend.tracing import (
    arithmetic,
    expressions,
    indexing,
    list_storage,
    lists,
    string_lists,
    unrolled_lists,
)
from evofuse.frontend.tracing.aliasing import allocation_of
from evofuse.frontend.tracing.constants import static_shape
from evofuse.frontend.tracing.conversions import as_array, as_condition, as_integer, differ, stack
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.list_storage import Contents, ListStorage, current, note_contents, storage_of
from evofuse.frontend.tracing.ragged import IsRagged, Ragged, RowStorage
from evofuse.frontend.tracing.sequences import as_sequence
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import ListTag, SequenceValue, Value, describe, is_empty_list, is_list
from evofuse_runtime.errors import UserError


def note_write(tracer: Tracer, array: Array) -> None:
    tracer.aliasing.write(array, tracer.context.operator, tracer.context.generation is not None, array.rank > 1)


def will_resize(tracer: Tracer, array: Array, added: Dim = 0, exact: int | None = 0) -> ListStorage | None:
    """The storage of a list whose length changes here. It is None if the program will be traced again."""
    note_write(tracer, array)
    storage, reference = storage_of(array), array.base.owner  # type: ignore[union-attr]
    if isinstance(row := reference.storage, RowStorage) and row.room.rank == array.rank:
        note_write(tracer, row.lengths)
        list_storage.note_resize(row.allocation, tracer.context.trips, added, None)
    elif list_storage.is_whole_list(array):
        reference.allocation.first_length = storage.first_length if storage else lift(array.shape[0]).high
        list_storage.note_resize(reference.allocation, tracer.context.trips, added, exact)
    else:
        if array.rank + 1 == reference.rank <= 3:
            reference.allocation.learn(IsRagged())
        advice = "only a list of lists has inner lists that grow, and it must start as `[]` or `[[], …]`"
        raise UserError("this list within a list keeps its length", help=advice)
    return storage


@contextmanager
def keeping_length(tracer: Tracer, node: ast.For | ast.comprehension, sequence: SequenceValue) -> Iterator[None]:
    """Around a loop, which takes the length of its sequence once, where Python looks again in each iteration."""
    start = len(tracer.aliasing.resizes)
    yield
    if tracer.aliasing.has_resized(sequence.reads, start):
        advice = "go through a copy, as in `a[:]`, or write a `while` loop"
        raise UserError("this loop resizes the list that it goes through", tracer.frame.source.span(node.iter), advice)


def _part(storage: ListStorage, start: Like, count: Dim) -> Array:
    return storage.room.remap((count, *storage.row_shape), lambda index: [index[0] + start, *index[1:]])


def _move(storage: ListStorage, start: Scalar, stop: Scalar, distance: Scalar) -> None:
    """Moves the items from `start` up to `stop`, each before its place is taken."""
    with loop(stop - start) as step:
        place = select(distance > 0, stop - 1 - step, start + step)
        source, target = storage.room.row(place), storage.room.row(place + distance)
        target.assign(replace(source, reads=frozenset()))


def make_room(tracer: Tracer, array: Array, start: Scalar | None, removed: Dim, added: Dim) -> Scalar | None:
    """Takes out so many items from `start` on or, without a `start`, at the end. Gives the place for those added."""
    exact = added - removed if isinstance(added, int) and isinstance(removed, int) else None
    if (storage := will_resize(tracer, array, added, exact)) is None:
        return None
    old = storage.length.get()
    new = storage.resize(maximum(old - removed, 0) + added)
    if start is None:
        return new - minimum(added, storage.capacity)
    fits = old - removed + added == new
    _move(storage, start + removed, select(fits, old, 0), lift(added) - removed)
    return select(fits, start, 0)


def splice(tracer: Tracer, array: Array, start: Scalar | None, removed: Dim, items: Array | None = None) -> None:
    """Puts `items` in the place of those that are removed."""
    storage = storage_of(array)
    if items is None or is_empty_list(items):
        make_room(tracer, array, start, removed, 0)
        return
    if storage and items.reads & storage.room.reads:
        items = items.snapshot()
    place = make_room(tracer, array, start, removed, items.shape[0])
    if items.rank > 1:
        static_shape(items.row(lift(0)), "each item of a list that grows")
    if storage is None or place is None:
        list_storage.learn_items(array, items)
    elif storage.takes(items):
        count = as_dim(minimum(items.shape[0], storage.capacity))
        _part(storage, place, count).assign(items.remap((count, *items.shape[1:]), lambda index: index))


def _may_be_ragged(array: Array, item: Value) -> bool:
    """Whether a list is given one whose length varies, is not known yet, or is not that of its other items."""
    if not (isinstance(item, Array) and (item.rank == 1 or (item.rank == 2 and is_list(item)))):
        return False
    own = allocation_of(item)
    is_early = own and not own.storage and any(resize.allocation is own for resize in own.aliasing.resizes)
    differs = array.rank == item.rank + 1 and differ(array.shape[1], item.shape[0])
    return bool(not item.is_fixed or is_empty_list(item) or is_early or differs)


def _is_unlike(array: Array, item: Value) -> bool:
    """Whether no array can hold this item with the others, although its shape is known."""
    if array.rank > 1 and isinstance(item, Array) and item.is_fixed and not is_list(item):
        return item.rank != array.rank - 1 or any(map(differ, item.shape, array.shape[1:]))
    return not lists.is_numeric(item)


def _insert(tracer: Tracer, array: Array, start: Scalar | None, item: Value) -> None:
    tag = string_lists.tag_of(item) if string_lists.is_item(item) else ListTag.of([item])
    item, allocation = string_lists.encoded(item), allocation_of(array)
    if allocation and list_storage.is_whole_list(array):
        if tag.has_words and not string_lists.are_arrays(tracer.aliasing):  # They may have to be constants.
            tracer.aliasing.fallbacks.add((allocation.site, unrolled_lists.IsUnrolled()))
        if _is_unlike(array, item):
            tracer.aliasing.fallbacks.add((allocation.site, unrolled_lists.IsUnrolled()))
            raise UserError(f"this list cannot hold {describe(item)} with its other items")
        if _may_be_ragged(array, item):
            make_room(tracer, array, start, 0, 1)
            tracer.aliasing.last_resorts.add((allocation.site, IsRagged()))
            if allocation.facts(IsRagged):
                raise UserError("this list cannot hold lists that differ in length", help="begin it as `[]`")
            return
    if not lists.is_numeric(item):
        raise UserError(f"this list holds numbers, or tuples or arrays of them, and not {describe(item)}")
    single = stack([item])
    if isinstance(item, Scalar) and item.weak and item.is_float and array.dtype.kind == "f" and storage_of(array):
        single = single.astype(array.dtype)
    splice(tracer, array, start, 0, replace(single, tag=tag))
    if allocation and isinstance(storage_of(array), RowStorage):
        tracer.aliasing.insert_in_row(allocation, item)
    elif allocation:
        tracer.aliasing.insert(allocation, item)


def replace_part(tracer: Tracer, array: Array, start: Scalar | None, removed: Dim, iterable: Value) -> None:
    splice(tracer, array, start, removed, lists.items_as_array(iterable))
    if allocation := allocation_of(array):
        tracer.aliasing.insert(allocation, iterable, spread=isinstance(iterable, Array))


def _trim(tracer: Tracer, array: Array, start: Scalar | None) -> None:
    """A deque that is too long loses items from `start` on or, without a `start`, at its end."""
    if array.tag.maxlen is not None:
        splice(tracer, array, start, maximum(current(array).shape[0] - array.tag.maxlen, 0))


def append_unrolled(items: unrolled_lists.Items, tracer: Tracer, item: Value, /) -> None:
    unrolled_lists.changed(items, tracer.context.counters).append(tracer.named("an item", unrolled_lists.itself(item)))


def append(array: Array, tracer: Tracer, item: Value, /) -> None:
    _insert(tracer, array, None, item)
    _trim(tracer, array, lift(0))


def appendleft(array: Array, tracer: Tracer, item: Value, /) -> None:
    _insert(tracer, array, lift(0), item)
    _trim(tracer, array, None)


def insert(array: Array, tracer: Tracer, index: Value, item: Value, /) -> None:
    length = current(array).shape[0]
    _insert(tracer, array, indexing.insertion_index(index, length), item)
    if array.tag.maxlen is not None:
        require(lift(length) < array.tag.maxlen, "this deque is already at its greatest length")


def extend(array: Array, tracer: Tracer, iterable: Value, /) -> None:
    replace_part(tracer, array, None, 0, iterable)
    _trim(tracer, array, lift(0))


def pop(array: Array, tracer: Tracer, index: Value = None, /) -> Value:
    array = current(array)
    require(lift(array.shape[0]) > 0, "cannot pop from an empty list")
    place = indexing.checked_index(lift(-1) if index is None else index, array.shape[0])
    item = indexing.subscript(array, place)
    if isinstance(item, Array):
        item = lists.holding(tracer, item.snapshot(), item)
    splice(tracer, array, None if index is None else place, 1)
    return item


def popleft(array: Array, tracer: Tracer) -> Value:
    return pop(array, tracer, lift(0))


def delete(tracer: Tracer, array: Value, key: Value) -> None:
    """`del array[key]`."""
    if isinstance(array, Ragged):
        for part in array.fields.values():
            delete(tracer, part, key)
        return
    if not (isinstance(array, Array) and isinstance(array.tag, ListTag)):
        raise UserError(f"cannot delete an item of {describe(array)}")
    if not isinstance(key, indexing.Slice):
        will_resize(tracer, array)
        splice(tracer, array, indexing.checked_index(key, array.shape[0]), 1)
        return
    start, step, count = indexing.slice_range(key, array.shape[0])
    if step != 1:
        raise UserError("cannot delete a slice that has a step", help="keep the rest with a comprehension")
    splice(tracer, array, start, count)


def clear(array: Array, tracer: Tracer) -> None:
    splice(tracer, array, None, current(array).shape[0])


def _matches(array: Value, place: Scalar, item: Value) -> Scalar:
    return as_condition(arithmetic.compare(ast.Eq(), as_sequence(array).item(place), item))


def index(array: Value, tracer: Tracer, item: Value, start: Value = None, stop: Value = None, /) -> Scalar:
    array = string_lists.array_of(array) if string_lists.are_items(array) else current(array)
    length = lift(as_sequence(array).length)
    if length.high == 0:
        raise UserError("an empty list has no item to find")
    first, last = (
        default if edge is None else indexing.insertion_index(edge, length)
        for edge, default in ((start, lift(0)), (stop, length))
    )
    place = Var(first.to(I64), (0, length.high), weak=True)

    def safe() -> Scalar:
        return maximum(minimum(place.get(), length - 1), 0)

    with loop_while(lambda: (place.get() < last) & ~_unchecked_match(array, safe(), item), length.high // 2 + 1):
        place.set(place.get() + 1)
    require(place.get() < last, "this item is not in the list")
    return safe()


def _unchecked_match(array: Value, place: Scalar, item: Value) -> Scalar:
    """`place` is 0 in an empty list, whose room can still be read."""
    array = as_array(array)
    return _matches(replace(array, shape=(lift(array.shape[0]).high, *array.shape[1:])), place, item)


def count(array: Value, tracer: Tracer, item: Value, /) -> Scalar:
    if isinstance(array, tuple):
        return sum((_matches(array, lift(place), item).to(I64) for place in range(len(array))), lift(0)).weakened()
    array = as_array(current(array))
    if is_empty_list(array):
        return lift(0)
    matches = Array.generate(array.shape[:1], lambda place: _unchecked_match(array, place[0], item), array)
    return arithmetic.total(matches).within(0, lift(array.shape[0]).high).weakened()


def remove(array: Array, tracer: Tracer, item: Value, /) -> None:
    splice(tracer, array, index(array, tracer, item), 1)


def _rearrange(tracer: Tracer, array: Array, items: Array) -> None:
    if array.rank == 1:
        note_contents(array, Contents(None, array.dtype, replace(array.tag, integers=())))
    if array.put and not is_empty_list(array):
        indexing.overwrite(array, items)
    note_write(tracer, array)


def reverse(array: Array, tracer: Tracer) -> None:
    array = current(array)
    _rearrange(tracer, array, array.remap(array.shape, lambda at: [array.shape[0] - 1 - at[0], *at[1:]]))


def rotate(array: Array, tracer: Tracer, n: Value = None, /) -> None:
    array, steps = current(array), lift(1) if n is None else as_integer(n, "`n`")

    def source(at: Index) -> Index:
        return [(at[0] - steps) % maximum(array.shape[0], 1), *at[1:]]

    _rearrange(tracer, array, array.remap(array.shape, source))


def sort(array: Array, tracer: Tracer, *, key: Value = None, reverse: Value = None) -> None:
    array = current(array)
    options = {"key": key, "reverse": lift(False) if reverse is None else reverse}
    _rearrange(tracer, array, expressions.call(tracer, tracer.frame.builtins.find("sorted"), [array], options))


SEARCHES: dict[str, Callable[..., Value]] = {"index": index, "count": count}
RESIZES: dict[str, Callable[..., Value]] = {
    method.__name__: method for method in (append, appendleft, insert, extend, pop, popleft, remove, clear)
}
METHODS: dict[str, Callable[..., Value]] = SEARCHES | RESIZES | {"reverse": reverse, "rotate": rotate, "sort": sort}
