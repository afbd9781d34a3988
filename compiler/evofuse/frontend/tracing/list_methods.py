"""What Python's lists and deques can do."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from evofuse.builder.array import Array, Dim, Index, as_dim
from evofuse.builder.control import Var, loop, loop_while
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Like, Scalar, clip, lift, maximum, minimum, select
from evofuse.frontend.tracing import arithmetic, expressions, indexing, list_storage, lists
from evofuse.frontend.tracing.aliasing import allocation_of
from evofuse.frontend.tracing.constants import static_shape
from evofuse.frontend.tracing.conversions import as_array, as_condition, as_integer, stack
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.list_storage import Contents, ListStorage, current, note_contents, storage_of
from evofuse.frontend.tracing.sequences import as_sequence
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import ListTag, SequenceValue, Value, describe, is_empty_list
from evofuse_runtime.errors import UserError


def _note_write(tracer: Tracer, array: Array) -> None:
    tracer.aliasing.write(array, tracer.context.operator, tracer.context.generation is not None, array.rank > 1)


def will_resize(tracer: Tracer, array: Array, added: Dim = 0, exact: int | None = 0) -> ListStorage | None:
    """The storage of a list whose length changes here. It is None if the program will be traced again."""
    _note_write(tracer, array)
    if not list_storage.is_whole_list(array):
        advice = "keep a count for each row, or make the inner list on its own"
        raise UserError("a list within a list keeps its length", help=advice)
    list_storage.note_resize(array, tracer.context.trips, added, exact)
    return storage_of(array)


@contextmanager
def keeping_length(tracer: Tracer, node: ast.For, sequence: SequenceValue) -> Iterator[None]:
    """Around a loop, which takes the length of its sequence once, where Python looks again in each iteration."""
    start = len(tracer.aliasing.resizes)
    yield
    if any(resize.allocation in sequence.reads for resize in tracer.aliasing.resizes[start:]):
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


def splice(tracer: Tracer, array: Array, start: Scalar | None, removed: Dim, items: Array | None = None) -> None:
    """Puts `items` in the place of so many from `start` on or, without a `start`, at the end."""
    items = None if items is None or is_empty_list(items) else items
    added = items.shape[0] if items else 0
    exact = added - removed if isinstance(added, int) and isinstance(removed, int) else None
    storage = will_resize(tracer, array, added, exact)
    if items and items.rank > 1:
        static_shape(items.row(lift(0)), "each item of a list that grows")
    if items and not storage:
        list_storage.learn_items(array, items)
    if not storage or (items and not storage.takes(items)):
        return
    if items and items.reads & storage.room.reads:
        items = items.snapshot()
    old = storage.length.get()
    new = storage.resize(maximum(old - removed, 0) + added)
    fits = old - removed + added == new
    if start is not None:
        _move(storage, start + removed, select(fits, old, 0), lift(added) - removed)
    if items and lift(added).low <= storage.capacity:
        count = as_dim(minimum(added, storage.capacity))
        place = new - count if start is None else select(fits, start, 0)
        _part(storage, place, count).assign(items.remap((count, *items.shape[1:]), lambda index: index))


def _insert(tracer: Tracer, array: Array, start: Scalar | None, item: Value) -> None:
    if not lists.is_numeric(item):
        raise UserError(f"a list that grows holds numbers, or tuples or arrays of them, and not {describe(item)}")
    single = stack([item])
    if isinstance(item, Scalar) and item.weak and item.is_float and array.dtype.kind == "f" and storage_of(array):
        single = single.astype(array.dtype)
    splice(tracer, array, start, 0, replace(single, tag=ListTag.of([item])))
    if allocation := allocation_of(array):
        tracer.aliasing.insert(allocation, item)


def replace_part(tracer: Tracer, array: Array, start: Scalar | None, removed: Dim, iterable: Value) -> None:
    splice(tracer, array, start, removed, lists.items_as_array(iterable))
    if allocation := allocation_of(array):
        tracer.aliasing.insert(allocation, iterable, spread=isinstance(iterable, Array))


def append(array: Array, tracer: Tracer, item: Value, /) -> None:
    _insert(tracer, array, None, item)


def appendleft(array: Array, tracer: Tracer, item: Value, /) -> None:
    _insert(tracer, array, lift(0), item)


def insert(array: Array, tracer: Tracer, index: Value, item: Value, /) -> None:
    place, length = as_integer(index, "an index"), current(array).shape[0]
    _insert(tracer, array, clip(select(place < 0, place + length, place), 0, length), item)


def extend(array: Array, tracer: Tracer, iterable: Value, /) -> None:
    replace_part(tracer, array, None, 0, iterable)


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
    array = current(array)
    length = lift(as_sequence(array).length)
    if length.high == 0:
        raise UserError("an empty list has no item to find")
    first, last = (
        default if edge is None else clip(as_integer(edge, "an index") + select(edge < 0, length, 0), 0, length)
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
    _note_write(tracer, array)


def reverse(array: Array, tracer: Tracer) -> None:
    array = current(array)
    _rearrange(tracer, array, array.remap(array.shape, lambda at: [array.shape[0] - 1 - at[0], *at[1:]]))


def rotate(array: Array, tracer: Tracer, n: Value = None, /) -> None:
    array, steps = current(array), lift(1) if n is None else as_integer(n, "`n`")

    def source(at: Index) -> Index:
        return [(at[0] - steps) % maximum(array.shape[0], 1), *at[1:]]

    _rearrange(tracer, array, array.remap(array.shape, source))


def sort(array: Array, tracer: Tracer, *, key: Value = None, reverse: Value = None) -> None:
    array, root = current(array), tracer.frame
    while root.parent:
        root = root.parent
    options = {"key": key, "reverse": lift(False) if reverse is None else reverse}
    _rearrange(tracer, array, expressions.call(tracer, root.find("sorted"), [array], options))


SEARCHES: dict[str, Callable[..., Value]] = {"index": index, "count": count}
RESIZES: dict[str, Callable[..., Value]] = {
    method.__name__: method for method in (append, appendleft, insert, extend, pop, popleft, remove, clear)
}
METHODS: dict[str, Callable[..., Value]] = SEARCHES | RESIZES | {"reverse": reverse, "rotate": rotate, "sort": sort}
