"""Going through the items of a value."""

from dataclasses import replace

from evofuse.builder.array import Array, Dim
from evofuse.builder.control import probe
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing import strings
from evofuse.frontend.tracing.aliasing import settled
from evofuse.frontend.tracing.constants import static_number
from evofuse.frontend.tracing.indexing import subscript
from evofuse.frontend.tracing.picking import MAX_UNROLLED, UNROLLED_ROWS, is_table, pick
from evofuse.frontend.tracing.ragged import Ragged
from evofuse.frontend.tracing.unrolled_lists import Items, items_now
from evofuse.frontend.tracing.values import (
    Complex,
    DictView,
    Label,
    ListTag,
    PopulationValue,
    SequenceValue,
    String,
    Value,
    describe,
    map_arrays,
)
from evofuse_runtime.errors import UserError


def as_sequence(value: Value) -> SequenceValue:
    match value := items_now(value):
        case DictView() if value.current:
            return value.current()
        case SequenceValue():
            return value
        case Ragged():
            return value.sequence()
        case Array():
            array = settled(value).stored()
            return SequenceValue(array.shape[0], lambda index: subscript(array, index), reads=array.reads)
        case Complex() if isinstance(value.real, Array):
            pair = map_arrays(Array.stored, settled(value))
            reads = pair.real.reads | pair.imag.reads
            return SequenceValue(pair.real.shape[0], lambda index: subscript(pair, index), reads=reads)
        case Items():
            return SequenceValue(len(value), lambda index: pick(value.now(), index), unrolled=True)
        case tuple():
            return SequenceValue(len(value), lambda index: pick(value, index), unrolled=not is_table(value))
        case str():
            return SequenceValue(len(value), lambda index: subscript(value, index), len(value) <= UNROLLED_ROWS)
        case String() | Label():
            return as_sequence(replace(strings.codes_of(value), tag=ListTag(letters=True)))
    if hasattr(value, "sequence"):
        return value.sequence()
    advice = "go through `ga.genomes(…)`, or use `ga.map`" if isinstance(value, PopulationValue) else None
    if isinstance(value, Scalar):
        advice = "write `range(n)` to count" if value.dtype.kind == "i" else None
    raise UserError(f"cannot go through the items of {describe(value)}", help=advice)


def unrolled_length(length: Dim, what: str) -> int:
    if (count := int(static_number(length, what))) > MAX_UNROLLED:
        advice = "each item is compiled on its own here, as it decides a shape, holds operators or is in a tuple"
        raise UserError(f"{what} is {count:,}, over the limit of {MAX_UNROLLED:,} for unrolling", help=advice)
    return count


def items_of(value: Value, what: str) -> list[Value]:
    sequence = as_sequence(value)
    return [sequence.item(lift(number)) for number in range(unrolled_length(sequence.length, what))]


def samples(sequence: SequenceValue) -> list[Value]:
    """Items that show what kinds a sequence holds. They must not be computed with."""
    if sequence.unrolled or lift(sequence.length).high == 0:
        return items_of(sequence, "the number of items")
    with probe() as anywhere:
        return [sequence.item(anywhere)]


def in_any_order(value: Value) -> Value:
    """For a use that does not depend on the order of the items, which is the only use that a set allows."""
    return value.unordered() if hasattr(value, "unordered") else value
