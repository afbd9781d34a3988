"""Taking an item of a tuple by a run-time index. Items that are alike are taken apart into arrays."""

import functools
import itertools
import operator
from collections.abc import Sequence
from dataclasses import replace

from evofuse.builder.array import Array, as_dim
from evofuse.builder.control import COUNTED_LOOPS
from evofuse.builder.ops import ancestors, constant_of
from evofuse.builder.scalar import Scalar, lift, select
from evofuse.frontend.tracing.aliasing import allocation_of, attach
from evofuse.frontend.tracing.conversions import concatenate, differ, stack
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.values import Label, Record, String, Text, Value, describe
from evofuse_dialects.mlir import ir

MAX_UNROLLED = 1000
UNROLLED_ROWS = 16


def can_be_settled(unknown: NotConstant) -> bool:
    """Whether unrolling loops and fixing params would make a constant of it."""
    loops = [source.owner.owner for source in unknown.sources if isinstance(source, ir.BlockArgument)]
    stops = [constant_of(loop.operands[1]) for loop in loops if loop.name in COUNTED_LOOPS]
    users = (use.owner for source in unknown.sources if isinstance(source.type, ir.MemRefType) for use in source.uses)
    stores = (user for user in users if user.name == "memref.store")
    in_while = any(around.name == "scf.while" for store in stores for around in ancestors(store))
    return not (unknown.evolves or in_while) and all(stop is not None and stop <= MAX_UNROLLED for stop in stops)


def is_table(items: Sequence[Value]) -> bool:
    """Whether these are many dicts, which a loop had better go through than be written out for."""
    return len(items) > UNROLLED_ROWS and all(hasattr(item, "pairs") for item in items)


def pick(items: Sequence[Value], index: Scalar) -> Value:
    """The index must be in range."""
    first = items[0]
    if index.is_constant or all(item is first for item in items):
        return items[int(index.constant or 0)]
    if all(isinstance(item, Scalar) for item in items):
        return _number(items, index)
    if all(isinstance(item, str | Label) for item in items):
        return _text(items, index)
    if all(isinstance(item, Array) for item in items):
        return _array(items, index)
    if all(isinstance(item, tuple) and len(item) == len(first) for item in items):
        return tuple(pick(column, index) for column in zip(*items, strict=True))
    if all(hasattr(item, "as_numbers") for item in items):
        items = [item.as_numbers() for item in items]
        first = items[0]
    if isinstance(first, Record) and all(_alike(first, item) for item in items):
        return replace(
            first, fields={name: pick([item.fields[name] for item in items], index) for name in first.fields}
        )
    raise _refusal(index, f"these items, such as {describe(first)}, differ in kind or shape")


def _alike(first: Record, other: Value) -> bool:
    return type(other) is type(first) and other.fixed == first.fixed and other.fields.keys() == first.fields.keys()


def _refusal(index: Scalar, reason: str) -> NotConstant:
    return NotConstant("an index into a tuple must be known when compiling", [index.ir], f"{reason}: use an array")


def _number(items: Sequence[Scalar], index: Scalar) -> Scalar:
    number = Array.of_items(items)[index].weakened(all(item.weak for item in items))
    if number.dtype.kind != "i":
        return number
    return number.within(min(item.low for item in items), max(item.high for item in items))


def looked_up(numbers: Sequence[int], index: Scalar) -> Scalar:
    return pick([lift(number) for number in numbers], index)


def place_among(text: str | Label | String, strings: Sequence[str]) -> Scalar:
    """Where a string stands among these, or -1."""
    places = {string: place for place, string in enumerate(strings)}
    if isinstance(text, str):
        return lift(places.get(text, -1))
    if isinstance(text, String):
        codes, found = text.fields["codes"].stored(), lift(-1)
        for string, place in places.items():
            if not differ(codes.shape[0], len(string)):
                same = (codes[number] == ord(letter) for number, letter in enumerate(string))
                found = select(functools.reduce(operator.and_, same, lift(codes.shape[0]) == len(string)), place, found)
        return found
    return looked_up([places.get(string, -1) for string in text.fixed], text.fields["index"])


def strings_of(text: str | Label) -> Sequence[str]:
    return (text,) if isinstance(text, str) else text.fixed


def _text(items: Sequence[str | Label], index: Scalar) -> Value:
    strings = tuple(sorted({string for item in items for string in strings_of(item)}))
    places = {string: lift(place) for place, string in enumerate(strings)}
    codes = [places[item] if isinstance(item, str) else place_among(item, strings) for item in items]
    return strings[0] if len(strings) == 1 else Text({"index": _number(codes, index)}, strings)


def _array(items: Sequence[Array], index: Scalar) -> Array:
    first, allocations = items[0], [allocation for item in items if (allocation := allocation_of(item))]
    if any(allocation.is_mutable for allocation in allocations):
        raise _refusal(index, "the arrays in it are changed")
    inner = (pair for item in items for pair in zip(item.shape[1:], first.shape[1:], strict=False))
    if len({item.rank for item in items}) > 1 or any(differ(*pair) for pair in inner):
        raise _refusal(index, "the arrays in it differ in shape")
    if all(item.is_fixed and item.shape == first.shape for item in items):
        picked = stack(items).row(index)
    else:
        lengths = [lift(item.shape[0]) for item in items]
        start = _number(list(itertools.accumulate(lengths[:-1], initial=lift(0))), index)
        joined, shape = concatenate(items), [as_dim(_number(lengths, index)), *first.shape[1:]]
        picked = joined.remap(shape, lambda at: [at[0] + start, *at[1:]])
    tag = max((item.tag for item in items), key=lambda tag: getattr(tag, "weak", False))
    picked = replace(picked.detached(), constant=False, unrolled=False, tag=tag)
    # A write to the copy then counts as one to an item, which is refused above.
    return attach(picked, allocations[0]) if allocations else picked
