"""Lists of records, whose length may be known only at run time: an array for each field."""

from dataclasses import replace

from evofuse.builder.array import Dim
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing import indexing
from evofuse.frontend.tracing.constants import static_string
from evofuse.frontend.tracing.conversions import concatenate, stack
from evofuse.frontend.tracing.picking import place_among
from evofuse.frontend.tracing.values import (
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
        taken = map_leaves(lambda column: indexing.subscript(column, key), self)
        return Record(taken.fields) if isinstance(key, Scalar) else taken


class Labels(Label, RecordList):
    """A list of choices between the strings `fixed`."""

    noun = "a list of choices of strings"

    def subscript(self, key: Value) -> Value:
        taken = {"index": indexing.subscript(self.fields["index"], key)}
        return Label(taken, self.fixed) if isinstance(key, Scalar) else Labels(taken, self.fixed)


def _as_columns(items: Value, like: Value) -> Value:
    """Items that were written out one by one, in the form of `like`."""
    if isinstance(like, Labels):
        strings = [item if isinstance(item, Label) else static_string(item, "each item", like.fixed) for item in items]
        return Labels({"index": stack([place_among(string, like.fixed) for string in strings])}, like.fixed)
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
