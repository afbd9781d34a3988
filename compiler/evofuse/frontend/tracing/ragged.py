"""Lists of lists that differ in length: a list of padded rows, and a list of their lengths."""

from dataclasses import dataclass, replace

from evofuse.builder.array import Array, Index, as_dim
from evofuse.builder.memory import Combine
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Like, Scalar, clip, lift, maximum, select
from evofuse.frontend.tracing import indexing, list_storage
from evofuse.frontend.tracing.aliasing import Allocation, allocation_of, as_item, note_read
from evofuse.frontend.tracing.constants import static_shape
from evofuse.frontend.tracing.conversions import sized
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.list_storage import Capacity, Contents, ListStorage, note_contents
from evofuse.frontend.tracing.values import ListTag, Opaque, SequenceValue, Value, is_empty_list
from evofuse_runtime.errors import UserError


@dataclass(frozen=True)
class IsRagged:
    """A fact about the list that is made at some place."""


def row_room(rows: Allocation) -> Allocation:
    """What stands for all the inner lists, when their capacity is inferred."""
    if rows.row_room is None:
        rows.row_room = replace(rows, site=(rows.site, "each row"), storage=None, first_length=0)
    return rows.row_room


class Ragged(Opaque):
    noun = "a list of lists that differ in length"

    @property
    def rows(self) -> Array:
        return list_storage.current(self.fields["rows"])

    @property
    def lengths(self) -> Array:
        return list_storage.current(self.fields["lengths"])

    def count_items(self) -> Scalar:
        return lift(self.fields["rows"].shape[0])

    def sequence(self) -> SequenceValue:
        return SequenceValue(self.fields["rows"].shape[0], self.subscript, reads=self.fields["rows"].reads)

    def subscript(self, key: Value) -> Value:
        if isinstance(key, indexing.Slice):
            return Ragged({name: indexing.subscript(part, key) for name, part in self.fields.items()})
        rows, lengths = self.fields["rows"], self.fields["lengths"]
        place = indexing.checked_index(key, rows.shape[0])
        room = as_item(
            replace(rows.row(place), tag=replace(rows.tag, depth=rows.tag.depth - 1) if rows.tag.depth > 1 else None)
        )
        return RowStorage(room, lengths, place).get()

    def as_array(self) -> Array:
        rows, lengths = self.fields["rows"], self.fields["lengths"]
        width = select(self.count_items() > 0, _RowLength(lengths, lift(0), lift(rows.shape[1]).high).get(), 0)
        differing = Array.generate(lengths.shape, lambda at: lengths.element(at) != width).reduce(Combine.MAX)
        require(~differing, "these rows differ in length, so they make no array")
        return rows.remap((rows.shape[0], as_dim(width), *rows.shape[2:]), lambda at: at).detached()


@dataclass(frozen=True)
class _RowLength:
    lengths: Array
    place: Scalar
    most: int

    def get(self) -> Scalar:
        return clip(self.lengths[self.place].to(I64), 0, self.most).weakened()  # After a fault it may be anything.

    def set(self, length: Like) -> None:
        if self.lengths.put:
            self.lengths[self.place] = lift(length)


class RowStorage(ListStorage):
    """One of the inner lists."""

    def __init__(self, room: Array, lengths: Array, place: Scalar) -> None:
        self.room, self.tag, self.lengths, self.capacity = room, room.tag, lengths, lift(room.shape[0]).high
        self.length = _RowLength(lengths, place, self.capacity)  # type: ignore[assignment]
        self.fixed_length = None
        if owner := allocation_of(room):
            self.allocation = row_room(owner)

    def has_shape_for(self, items: Array) -> bool:
        """If not, it has in the next trace."""
        tag = items.tag if isinstance(items.tag, ListTag) else ListTag()
        shape = static_shape(items.row(lift(0)), "each item") if items.rank > 1 else ()
        is_settled = self.row_shape or any(one.shape for one in self.allocation.facts(Contents))
        if len(shape) > 1 or (is_settled and shape != self.row_shape):
            raise UserError("lists that differ in length hold numbers, or tuples or vectors of one length")
        if not self.row_shape:
            self.allocation.learn(Contents(shape, items.dtype, tag) if shape else Contents((), I64, ListTag()))
        return shape == self.row_shape

    def takes(self, items: Array) -> bool:
        if not self.has_shape_for(items):
            return False
        tag = items.tag if isinstance(items.tag, ListTag) else ListTag()
        tag = tag if self.row_shape else ListTag(weak=tag.weak)
        return note_contents(self.room, Contents(None, items.dtype, tag)) and self.room.put is not None

    def get(self, length: int | None = None, view: Array | None = None) -> Array:
        is_blank = (owner := allocation_of(self.room)) and owner.is_blank
        shape = (0 if is_blank else as_dim(self.length.get()), *self.row_shape)
        row = replace(self.room.remap(shape, lambda at: at), tag=self.tag, constant=False)
        if row.base is None:
            return row
        note_read(row.base.owner.allocation, row.base.owner.rows)
        base = replace(row.base, owner=replace(row.base.owner, storage=self))
        return replace(row, base=base, reads=row.reads | {self.allocation})


def with_room(allocation: Allocation, rows: Array) -> Array:
    """Rows that are as wide as any will have to be. What stands in the padding is never used."""
    room, length = row_room(allocation), lift(rows.shape[1])
    room.first_length = length.high
    items = max([1, length.high, *(one.items for one in room.facts(Capacity))])
    widths = [one.shape[0] for one in allocation.facts(Contents) if one.shape]
    width = max([list_storage.grown(allocation, items, list_storage.GUESSED_CAPACITY), *widths])

    def element(at: Index) -> Scalar:
        return rows.element([at[0], clip(at[1], 0, maximum(length - 1, 0)), *at[2:]]) if length.high else Scalar(0, I64)

    dtype, item = rows.dtype if length.high else I64, rows.shape[2:]
    tag = rows.tag if item else replace(rows.tag, integers=())
    # Code that reads an item of a tuple may stand before the code that shows the items to be tuples.
    is_filled = length.high or item or room.facts(Contents)
    allocation.is_blank = not is_filled and allocation.aliasing.falls_back(room.site)
    if given := [one for one in room.facts(Contents) if one.shape]:
        if length.high and not item:
            raise UserError("lists that differ in length cannot hold both numbers and tuples or arrays")
        inner = list_storage.joined(given)
        item, tag = item or inner.shape or (), replace(inner.tag, depth=inner.tag.depth + 1)
    return Array(sized((rows.shape[0], width, *item)), dtype, element, reads=rows.reads, cheap=False, tag=tag)


def parts_of(first: Array) -> tuple[Array, Array]:
    """The rows and the lengths of a list whose inner lists have one length so far."""
    rows = replace(first, shape=(0, 0)) if is_empty_list(first) else first
    if rows.tag.maxlen is not None:
        raise UserError("the items of a deque with a `maxlen` have one length")
    if rows.rank not in (2, 3):
        raise UserError("a list cannot hold both numbers and lists that grow")
    return rows, Array(rows.shape[:1], I64, lambda _: lift(rows.shape[1]).to(I64), tag=ListTag(weak=True))
