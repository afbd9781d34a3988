"""Python's objects and lists that are fixed during a search, made of data. The module `lifted` names these."""

from dataclasses import dataclass, replace

from evofuse.builder.scalar import Scalar
from evofuse.frontend.builtins.registry import intrinsic
from evofuse.frontend.tracing import indexing, sets
from evofuse.frontend.tracing.constants import static_int
from evofuse.frontend.tracing.conversions import as_array
from evofuse.frontend.tracing.objects import Class, Instance
from evofuse.frontend.tracing.sequences import as_sequence
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import ListTag, SequenceValue, Text, Value


@dataclass(frozen=True, eq=False)
class Rows(SequenceValue):
    """A list whose items are made from columns."""

    noun = "a list"

    def subscript(self, key: Value) -> Value:
        if not isinstance(key, indexing.Slice):
            return self.item(indexing.checked_index(key, self.length))
        start, step, count = indexing.slice_range(key, self.length)
        return Rows(count, lambda index: self.item(start + index * step))


@intrinsic
def _fixed_list(array: Value, depth: Value, is_weak: Value) -> Value:
    return replace(as_array(array), tag=ListTag(static_int(depth, "the depth"), bool(static_int(is_weak, "a flag"))))


@intrinsic
def _fixed_labels(codes: Value, labels: Value) -> Rows:
    column = as_sequence(codes)
    return Rows(column.length, lambda index: Text({"index": column.item(index)}, labels))


@intrinsic
def _fixed_tuples(*columns: Value) -> Rows:
    sequences = [as_sequence(column) for column in columns]
    return Rows(sequences[0].length, lambda index: tuple(sequence.item(index) for sequence in sequences))


@intrinsic
def _fixed_record(tracer: Tracer, fields: Value, methods: Value, properties: Value) -> Instance:
    return Instance(dict(fields), Class(tracer, None, methods, properties))


@intrinsic
def _fixed_records(tracer: Tracer, count: Value, columns: Value, methods: Value, properties: Value) -> Rows:
    sequences = {name: as_sequence(column) for name, column in columns}

    def row(index: Scalar) -> Instance:
        return _fixed_record(
            tracer, {name: column.item(index) for name, column in sequences.items()}, methods, properties
        )

    return Rows(static_int(count, "the length"), row)


@intrinsic
def _fixed_set(tracer: Tracer, members: Value) -> Value:
    made = sets.set_of(tracer, members)
    return sets.FixedSet(**vars(made)) if isinstance(made, sets.ConstantSet) else made
