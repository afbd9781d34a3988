"""Lists. One of numbers, or of arrays of one shape, is an array that holds copies of them."""

from collections.abc import Sequence
from dataclasses import replace

from evofuse.builder.array import Array, capacity
from evofuse.builder.ops import BOOL
from evofuse.builder.scalar import Scalar, common_type
from evofuse.frontend.tracing.aliasing import Trait, allocation_of
from evofuse.frontend.tracing.conversions import as_array, concatenate, stack, within_limit
from evofuse.frontend.tracing.sequences import items_of
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import ListTag, Value, arrays_in, is_list

LABEL = "the list"  # No variable has this name.


def is_numeric(value: Value) -> bool:
    """Whether it can be an array, which a pair of an array and its score cannot."""
    if not isinstance(value, tuple):
        return isinstance(value, Scalar | Array)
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
    arrays = [item for item in items if isinstance(item, Array)]
    regular = all(array.is_fixed for array in arrays) and len({array.shape for array in arrays}) <= 1
    masks = {array.dtype == BOOL for array in arrays if not is_list(array)}  # Among numbers, a mask would be indices.
    if regular and len(masks) <= 1 and all(map(is_numeric, items)) and not holds_references(tracer):
        return holding(tracer, replace(stack(items), tag=ListTag.of(items)), tuple(items))
    return within_limit(tuple(items))


def display(tracer: Tracer, values: Sequence[Value], starred: set[int]) -> Value:
    """`[a, *b]`, where `starred` has the positions of the values that are spread."""
    tuples = [values[number] for number in starred if isinstance(values[number], tuple)]
    if (
        not starred
        or not all(isinstance(item, Scalar) for items in tuples for item in items)
        or holds_references(tracer)
    ):
        groups = (items_of(value, "what `*` spreads") if i in starred else [value] for i, value in enumerate(values))
        return list_of(tracer, [item for group in groups for item in group])
    arrays = {number: as_array(values[number], "what `*` spreads") for number in starred}
    kinds = {(array.dtype, False) for array in arrays.values() if capacity(array.shape)}

    def alone(value: Value) -> Array:
        """A lone number takes the type of the arrays that it is listed with."""
        if isinstance(value, Scalar):
            return Array.of_items([value], dtype=common_type((value.dtype, value.weak), *kinds)[0])
        return stack([value])

    singles = tuple(value for number, value in enumerate(values) if number not in starred)
    tags = [ListTag.of(singles), *(array.tag for array in arrays.values() if isinstance(array.tag, ListTag))]
    joined = concatenate([arrays.get(number) or alone(value) for number, value in enumerate(values)])
    return holding(tracer, replace(joined, tag=ListTag.joined(tags)), singles, tuple(arrays.values()))
