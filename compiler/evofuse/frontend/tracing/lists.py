"""Lists. One of numbers, or of arrays of one shape, is an array that holds copies of them."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from evofuse.builder.array import Array, capacity
from evofuse.builder.ops import BOOL
from evofuse.builder.scalar import Scalar, common_type, maximum
from evofuse.frontend.tracing import string_lists, strings
from evofuse.frontend.tracing.aliasing import Trait, allocation_of
from evofuse.frontend.tracing.constants import static_int
from evofuse.frontend.tracing.conversions import (
    MAX_ITEMS,
    as_array,
    as_integer,
    concatenate,
    repeated,
    stack,
    within_limit,
)
from evofuse.frontend.tracing.sequences import as_sequence, items_of
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.unrolled_lists import itself
from evofuse.frontend.tracing.values import ListTag, Value, arrays_in, holds_letters, is_empty_list, is_list
from evofuse_runtime.errors import UserError

LABEL = "the list"  # No variable has this name.


def is_numeric(value: Value) -> bool:
    """Whether it can be an array, which a pair of an array and its score cannot."""
    if not isinstance(value, tuple):
        return isinstance(value, Scalar | Array)
    if len({len(item) for item in value if isinstance(item, tuple)}) > 1:
        return False
    return all(map(is_numeric, value)) and len({isinstance(item, Scalar) for item in value}) <= 1


def holds_references(tracer: Tracer) -> bool:
    """Whether an earlier trace found that the list which is made here cannot do with copies."""
    tracer.lists.add(site := tracer.allocation_site(LABEL))
    return Trait.REFERENCES in tracer.aliasing.traits(site)


def holding(tracer: Tracer, array: Array, items: Value = (), spread: Value = ()) -> Array:
    """A new list, in which Python would share the arrays in `items`, and the rows of those in `spread`."""
    if not any(map(allocation_of, (*arrays_in(items), *(each for each in arrays_in(spread) if each.rank > 1)))):
        return array
    held = tracer.stored_in(allocation := tracer.allocate(LABEL), array, LABEL)
    tracer.aliasing.insert(allocation, items)
    tracer.aliasing.insert(allocation, spread, spread=True)
    return held


def list_of(tracer: Tracer, items: Sequence[Value]) -> Value:
    """An array, if the items are numbers, or arrays of one fixed shape. A list of anything else is a tuple."""
    items = [itself(item) for item in items]
    if string_lists.are_arrays(tracer.aliasing) and string_lists.are_items(tuple(items)):
        return string_lists.array_of(items)
    arrays = [item for item in items if isinstance(item, Array)]
    regular = all(array.is_fixed for array in arrays) and len({array.shape for array in arrays}) <= 1
    masks = {array.dtype == BOOL for array in arrays if not is_list(array)}  # Among numbers, a mask would be indices.
    if regular and len(masks) <= 1 and is_numeric(tuple(items)) and not holds_references(tracer):
        return holding(tracer, replace(stack(items), tag=ListTag.of(items)), tuple(items))
    return within_limit(tuple(items))


def display(tracer: Tracer, values: Sequence[Value], starred: set[int]) -> Value:
    """`[a, *b]`, where `starred` has the positions of the values that are spread."""
    if starred and (filled := [n for n, value in enumerate(values) if n not in starred or not is_empty_list(value)]):
        values, starred = [values[n] for n in filled], {place for place, n in enumerate(filled) if n in starred}
    if any(holds_letters(values[number]) for number in starred):
        groups: list[Value] = [value if number in starred else (value,) for number, value in enumerate(values)]
        parts = [string_lists.array_of(group) if string_lists.are_items(group) else group for group in groups]
        if all(holds_letters(part) and part.rank == 1 for part in parts):
            return replace(concatenate(parts), tag=ListTag.joined([items_as_array(part).tag for part in parts]))
    tuples = [values[number] for number in starred if isinstance(values[number], tuple)]
    if (
        not starred
        or not all(isinstance(item, Scalar) for items in tuples for item in items)
        or holds_references(tracer)
    ):
        spread = (items_of(value, "what `*` spreads") if i in starred else [value] for i, value in enumerate(values))
        return list_of(tracer, [item for group in spread for item in group])
    arrays = {number: as_array(values[number], "what `*` spreads") for number in starred}
    kinds = {(array.dtype, False) for array in arrays.values() if capacity(array.shape)}

    def alone(value: Value) -> Array:
        """A lone number takes the type of the arrays that it is listed with."""
        if isinstance(value, Scalar):
            return Array.of_items([value], dtype=common_type((value.dtype, value.weak), *kinds)[0])
        return stack([value])

    singles = tuple(value for number, value in enumerate(values) if number not in starred)
    tags = [items_as_array(values[number]).tag if is_list(values[number]) else ListTag() for number in starred]
    tags += [ListTag.of(singles)] if singles else []
    if len({tag.letters for tag in tags}) > 1:
        raise UserError("a list cannot hold both letters and numbers")
    joined = concatenate([arrays.get(number) or alone(value) for number, value in enumerate(values)])
    return holding(tracer, replace(joined, tag=ListTag.joined(tags)), singles, tuple(arrays.values()))


def items_as_array(iterable: Value) -> Array:
    """The items of a list that is made of this, as an array with that list's tag."""
    if isinstance(iterable, Array):
        tag = iterable.tag if is_list(iterable) else ListTag(has_arrays=iterable.rank > 1)
        tag = replace(tag, maxlen=None)
        return replace(iterable.detached(), tag=tag if iterable.rank > 1 else replace(tag, integers=()))
    if strings.is_string(iterable):
        return replace(strings.codes_of(iterable).detached(), tag=ListTag(letters=True))
    if string_lists.are_items(iterable):
        return string_lists.array_of(iterable)
    if isinstance(iterable, tuple):
        return replace(stack(iterable), tag=ListTag.of(iterable))
    return replace(as_array(as_sequence(iterable)), tag=ListTag(weak=True))


def is_list_operation(op: ast.operator, left: Value, right: Value) -> bool:
    """Whether this joins or repeats lists, where arrays would be added or multiplied."""
    if isinstance(op, ast.Add):
        return is_list(left) and is_list(right) and not (isinstance(left, tuple) and isinstance(right, tuple))
    sides = ((left, right), (right, left))
    return isinstance(op, ast.Mult) and any(is_list(a) and isinstance(n, Scalar) and not n.is_float for a, n in sides)


def operate(tracer: Tracer, op: ast.operator, left: Value, right: Value) -> Value:
    if any(isinstance(side, Array) and side.rank == 1 and side.tag.has_arrays for side in (left, right)):
        advice = "write `array(a)` for arithmetic, or `list(a)` to join or repeat"
        raise UserError("this comes from a list that holds both lists and arrays, so it could be either", help=advice)
    if isinstance(op, ast.Add):
        return display(tracer, [left, right], {0, 1})
    items, times = (left, right) if is_list(left) else (right, left)
    times = maximum(as_integer(times, "the count"), 0)
    if isinstance(items, tuple):
        return within_limit(tracer.named("the repeated list", items) * static_int(times, "the count", 0, MAX_ITEMS))
    source = tracer.named("the repeated list", items) if items.rank > 1 else items.stored()
    copies = replace(repeated(source, times), tag=items_as_array(items).tag)
    return holding(tracer, copies, spread=(source,) * min(times.high, 2))  # Python repeats the rows themselves.
