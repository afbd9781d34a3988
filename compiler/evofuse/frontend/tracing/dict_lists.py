"""The lists in a dict that is built at run time. There is one for each entry of its table, and it starts empty."""

from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing import list_methods, list_storage, ragged_methods
from evofuse.frontend.tracing.aliasing import allocation_of, attach
from evofuse.frontend.tracing.ragged import Ragged, with_room
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import ListTag, Value, is_empty_list, is_list

HOLDS_LISTS = "holds lists"


def is_inner_list(value: Value) -> bool:
    return isinstance(value, Array) and is_list(value) and value.tag.maxlen is None


def _zeros(*shape: int) -> Array:
    return Array(shape, I64, lambda _: Scalar(0, I64), tag=ListTag(len(shape), weak=len(shape) == 1))


def empty_lists(tracer: Tracer, count: int) -> Ragged:
    rows, lengths = (tracer.allocate("the lists of a dict", part) for part in ("rows", "lengths"))
    rows.is_mutable = lengths.is_mutable = True
    like = with_room(rows, _zeros(count, 0))
    dtype, tag = list_storage.widened(rows, like.dtype, like.tag)
    room = replace(Array.empty(like.shape, dtype), tag=tag)
    return Ragged({"rows": attach(room, rows), "lengths": attach(_zeros(count).copy(), lengths)})


def begin(tracer: Tracer, lists: Ragged, entry: Scalar, first: Array) -> None:
    """Gives a new entry its list. Unless a variable holds that, it replaces no list that may be in use."""
    if allocation_of(first):
        ragged_methods.store(tracer, lists, entry, first)
    elif not is_empty_list(first):
        list_methods.extend(lists.subscript(entry), tracer, first)


def clear(tracer: Tracer, lists: Ragged) -> None:
    for part in lists.fields.values():
        list_methods.note_write(tracer, part)
    if lists.lengths.put:
        lists.lengths.assign(_zeros(lift(lists.lengths.shape[0]).high))
