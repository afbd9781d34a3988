"""Lists of records, whose length may be known only at run time: an array for each field."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from evofuse.builder.array import Array, Dim
from evofuse.builder.memory import Combine
from evofuse.builder.ops import I64, DType
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing import indexing
from evofuse.frontend.tracing.constants import static_string
from evofuse.frontend.tracing.conversions import concatenate, stack
from evofuse.frontend.tracing.picking import place_among
from evofuse.frontend.tracing.values import (
    Builtin,
    Label,
    Record,
    SequenceValue,
    Value,
    arrays_in,
    describe,
    is_empty_list,
    map_leaves,
)
from evofuse_runtime.errors import UserError


class RecordList(Record):
    """After a dot it has the array of that field of all its items."""

    noun = "a list of records"

    @property
    def length(self) -> Dim:
        return next(arrays_in(self)).shape[0]

    def count_items(self) -> Scalar:
        return lift(self.length)

    def sequence(self) -> SequenceValue:
        reads = frozenset[object]().union(*(column.reads for column in arrays_in(self)))
        return SequenceValue(self.length, self.subscript, reads=reads)

    def subscript(self, key: Value) -> Value:
        if isinstance(key, str):
            return indexing.subscript(Record(self.fields), key)
        taken = {name: indexing.subscript(column, key) for name, column in self.fields.items()}
        return Record(taken) if isinstance(key, Scalar) else RecordList(taken)


class Labels(RecordList):
    """A list of choices between the strings `fixed`."""

    noun = "a list of choices of strings"

    def subscript(self, key: Value) -> Value:
        taken = {"index": indexing.subscript(self.fields["index"], key)}
        return Label(taken, self.fixed) if isinstance(key, Scalar) else Labels(taken, self.fixed)

    def changeable(self) -> Sequence[str]:
        return ()

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return {"count": lambda: Builtin("count", self.count)}

    def count(self, string: Value, /) -> Scalar:
        places, wanted = self.fields["index"], _place(string, self.fixed)
        return Array.generate(places.shape, lambda at: places.element(at) == wanted).reduce(Combine.SUM, I64).weakened()

    def contains(self, string: Value) -> Scalar:
        return self.count(string) > 0


def _place(string: Value, labels: Sequence[str]) -> Scalar:
    return place_among(string if isinstance(string, Label) else static_string(string, "the choice", labels), labels)


def is_item(value: Value) -> bool:
    """Whether a `RecordList` can hold it."""
    return type(value) is Record and all(
        isinstance(part, Scalar) or type(part) is Label or (isinstance(part, Array) and part.is_fixed)
        for part in value.fields.values()
    )


def store(item: Record, place: Scalar, room: Callable[[Sequence[Dim], DType], Array]) -> Callable[[Dim], RecordList]:
    """Writes an item to new arrays from `room(its shape, dtype)`. The result makes the list, given its length."""

    def column(part: Value) -> Array:
        if isinstance(part, Scalar):
            (rows := room((), part.dtype))[place] = part
        else:
            (rows := room(part.shape, part.dtype)).row(place).assign(part)
        return rows

    columns = map_leaves(column, item)

    def finished(length: Dim) -> RecordList:
        used = map_leaves(lambda rows: Array.over(rows.buffer(), [length, *rows.shape[1:]]), columns).fields.items()
        return RecordList({name: _labels(part) if isinstance(part, Label) else part for name, part in used})

    return finished


def _labels(many: Label) -> Labels:
    places, last = many.fields["index"], len(many.fixed) - 1
    return Labels({"index": replace(places, element=lambda at: places.element(at).within(0, last))}, many.fixed)


def _as_columns(items: Value, like: Value) -> Value:
    """Items that were written out one by one, in the form of `like`."""
    if isinstance(like, Labels):
        return Labels({"index": stack([_place(item, like.fixed) for item in items])}, like.fixed)
    if not isinstance(like, RecordList):
        return stack(items)
    for item in items:
        if type(item) is not Record or item.fields.keys() != like.fields.keys():
            raise UserError(f"each item must be a record of {', '.join(like.fields)}, not {describe(item)}")
    columns = like.fields.items()
    return RecordList({name: _as_columns([item.fields[name] for item in items], column) for name, column in columns})


def added(left: Value, right: Value) -> Value:
    """`left + right`, of which one is a `RecordList`."""
    like = left if isinstance(left, RecordList) else right
    sides = [side for side in (left, right) if not is_empty_list(side)]
    sides = [_as_columns(side, like) if isinstance(side, tuple) else side for side in sides]
    if not isinstance(like, RecordList):
        return concatenate(sides)
    if any(type(side) is not type(like) or (side.fixed, *side.fields) != (like.fixed, *like.fields) for side in sides):
        raise UserError(f"cannot add {describe(left)} and {describe(right)}", help="their items must be of one kind")
    if len(sides) == 1:
        return like
    return replace(like, fields={name: added(*(side.fields[name] for side in sides)) for name in like.fields})
