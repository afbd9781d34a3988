"""What a list of lists that differ in length can do. Each method changes its rows and their lengths alike."""

from collections.abc import Callable

from evofuse.builder.array import Array, as_dim
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing import indexing, list_methods, lists
from evofuse.frontend.tracing.aliasing import Resize
from evofuse.frontend.tracing.conversions import as_array
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.list_storage import Contents, current, note_contents, storage_of
from evofuse.frontend.tracing.ragged import Ragged, RowStorage, row_room
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import ListTag, Value, describe, is_empty_list
from evofuse_runtime.errors import UserError


def store(tracer: Tracer, ragged: Ragged, key: Value, item: Value) -> None:
    """`ragged[key] = item`."""
    rows, lengths, row = ragged.rows, ragged.lengths, current(as_array(item, "each item of this list"))
    if row.rank > 2:
        raise UserError(f"{ragged.noun} cannot hold {describe(row)}")
    place = indexing.checked_index(key, rows.shape[0])
    list_methods.note_write(tracer, rows)
    list_methods.note_write(tracer, lengths)
    allocation = rows.base.owner.allocation  # type: ignore[union-attr]
    room = row_room(allocation)
    room.first_length = max(room.first_length, lift(row.shape[0]).high)
    tracer.aliasing.resizes.append(Resize(room, 0, None))
    storage = RowStorage(rows.row(place), lengths, place)
    shape = (as_dim(storage.resize(row.shape[0])), *row.shape[1:])
    given = Contents(None, row.dtype, ListTag.of([item]))
    if not is_empty_list(row) and storage.has_shape_for(row) and note_contents(rows, given) and rows.put:
        rows.remap(shape, lambda at: [place, *at]).assign(row.remap(shape, lambda at: at))
    tracer.aliasing.insert(allocation, item)


def _insert(tracer: Tracer, ragged: Ragged, start: Scalar | None, item: Value) -> None:
    if start is not None and isinstance(item, Array) and item.reads & ragged.rows.reads:
        item = lists.holding(tracer, item.snapshot(), item)  # The rows are about to move.
    for part in (ragged.rows, ragged.lengths):
        list_methods.make_room(tracer, part, start, 0, 1)
    if storage_of(ragged.rows) and storage_of(ragged.lengths):
        store(tracer, ragged, lift(-1) if start is None else start, item)


def append(ragged: Ragged, tracer: Tracer, item: Value, /) -> None:
    _insert(tracer, ragged, None, item)


def insert(ragged: Ragged, tracer: Tracer, index: Value, item: Value, /) -> None:
    _insert(tracer, ragged, indexing.insertion_index(index, ragged.rows.shape[0]), item)


def pop(ragged: Ragged, tracer: Tracer, index: Value = None, /) -> Value:
    now = Ragged({"rows": ragged.rows, "lengths": ragged.lengths})
    require(now.count_items() > 0, "cannot pop from an empty list")
    place = indexing.checked_index(lift(-1) if index is None else index, now.count_items())
    row = now.subscript(place)
    item = lists.holding(tracer, row.snapshot(), row)
    for part in now.fields.values():
        list_methods.splice(tracer, part, None if index is None else place, 1)
    return item


def popleft(ragged: Ragged, tracer: Tracer) -> Value:
    return pop(ragged, tracer, lift(0))


def clear(ragged: Ragged, tracer: Tracer) -> None:
    for part in ragged.fields.values():
        list_methods.clear(part, tracer)


def reverse(ragged: Ragged, tracer: Tracer) -> None:
    for part in ragged.fields.values():
        list_methods.reverse(part, tracer)


def copy(ragged: Ragged, tracer: Tracer) -> Ragged:
    return sharing_rows(tracer, Ragged({"rows": ragged.rows.snapshot(), "lengths": ragged.lengths.snapshot()}), ragged)


def sharing_rows(tracer: Tracer, new: Ragged, old: Ragged) -> Ragged:
    """A copy or a slice, in which Python would have the same inner lists."""
    return Ragged(new.fields | {"rows": lists.holding(tracer, new.fields["rows"], spread=old.fields["rows"])})


METHODS: dict[str, Callable[..., Value]] = {
    "append": append,
    "insert": insert,
    "pop": pop,
    "popleft": popleft,
    "clear": clear,
    "reverse": reverse,
    "copy": copy,
}
