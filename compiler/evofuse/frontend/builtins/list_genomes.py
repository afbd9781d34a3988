"""Genomes that are lists, as users' functions see them and return them."""

from collections.abc import Callable
from dataclasses import replace

from evofuse.builder.array import Array, as_dim, ravel
from evofuse.builder.control import loop
from evofuse.builder.scalar import Scalar, lift, minimum
from evofuse.frontend.tracing import indexing
from evofuse.frontend.tracing.conversions import concatenate
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.record_lists import Labels, RecordList
from evofuse.frontend.tracing.sequences import as_sequence, items_of
from evofuse.frontend.tracing.values import (
    Label,
    ListTag,
    Opaque,
    Record,
    SequenceValue,
    Value,
    arrays_in,
    describe,
    is_empty_list,
    is_list,
)
from evofuse.genomes.arrays import ArrayKind
from evofuse.genomes.lists import List
from evofuse.genomes.registry import kind_of
from evofuse_dialects.ga.types import Field, Genome
from evofuse_runtime.errors import UserError

Accept = Callable[[Genome, Value, str, bool], list[Array]]


class Lists(Opaque):
    """The lists of a whole population, in the field `rows`. `fixed` is their `Field`."""

    noun = "the lists of a population"

    def count_items(self) -> Scalar:
        return lift(self.fields["rows"].shape[0])

    def sequence(self) -> SequenceValue:
        return SequenceValue(self.fields["rows"].shape[0], self.subscript, reads=self.fields["rows"].reads)

    def subscript(self, key: Value) -> Value:
        if isinstance(key, tuple):
            raise UserError("these lists differ in length, so they take one index", help="write `lists[i][j]`")
        return present(self.fixed, indexing.subscript(self.fields["rows"], key))

    def as_output(self) -> Array:
        return replace(self.fields["rows"], tag=self.fixed)


def present(field: Field, row: Array) -> Value:
    """One list from its row, or one from each row."""
    if row.rank > 1:
        return Lists({"rows": row}, field)
    whole = List({0: field})
    count = as_dim(whole.count(row))

    def column(kind: ArrayKind, start: int) -> Value:
        genes = row.remap([count, *kind.shape], lambda at: [at[0] * whole.width + start + ravel(at[1:], kind.shape)])
        if bounds := kind.value_range:
            element = genes.element
            genes = replace(
                genes, dtype=kind.wide_dtype, element=lambda at: element(at).to(kind.wide_dtype).within(*bounds)
            )
        genes = genes.astype(kind.wide_dtype).detached()
        return Labels({"index": genes}, kind.field.labels) if kind.field.labels else genes

    columns = {kind.field.name: column(kind, start) for kind, start in whole.parts()}
    if "" not in columns:
        return RecordList(columns)
    if isinstance(items := columns[""], Labels):
        return items
    return replace(items, tag=ListTag(weak=items.dtype.kind == "i" and items.rank == 1, has_arrays=items.rank > 1))


def _depth(value: Value, field: Field) -> int:
    """How many levels of lists stand around the items, whose first field is `field`."""
    if isinstance(value, tuple):
        if all(isinstance(item, Scalar) for item in value):
            return max(1 - len(kind_of(field).shape), not value)
        return 1 + max(_depth(item, field) for item in value)
    if isinstance(value, Record) and field.name in value.fields and not isinstance(value, Label | Labels):
        return _depth(value.fields[field.name], replace(field, name=""))
    if isinstance(value, SequenceValue) or is_empty_list(value):
        return 1
    array = next(arrays_in(value), None)
    return array.rank - len(kind_of(field).shape) if array else 0


def _row(whole: List, value: Value, what: str, is_start: bool, accept_item: Accept) -> Array:
    genome, (least, most) = Genome(whole.field.items), whole.field.limits
    if _depth(value, genome.fields[0]) != 1:
        raise UserError(f"{what} must be a list of items of the kind {genome}, not {describe(value)}")
    if type(value) is Record:
        value = _by_columns(value, what)
    items = as_sequence(value)
    count = lift(items.length)
    if count.high < least or (is_start and count.low > most):
        raise UserError(f"{what} must have from {least} to {most} items, but has {count.high}")
    row = whole.blank(count)

    def write(number: Scalar) -> None:
        given = accept_item(genome, items.item(number), f"an item of {what}", is_start)
        for (_, target), genes in zip(whole.item(row, number), given, strict=True):
            if genes.shape[0] != 1:
                raise UserError(f"an item of {what} must be of the kind {genome}")
            target.assign(genes.row(lift(0)))

    if items.unrolled or not count.high:
        for number in range(min(count.high, most)):
            write(lift(number))
    else:
        with loop(minimum(count, most)) as counter:
            write(counter)
    return row.reshape([1, whole.length])


def _by_columns(record: Record, what: str) -> SequenceValue:
    """The items of a record that has a list for each field."""
    columns = {name: as_sequence(column) for name, column in record.fields.items()}
    first, *others = (lift(column.length) for column in columns.values())
    for other in others:
        require(first == other, f"the fields of {what} differ in their number of items")
    unrolled = any(column.unrolled for column in columns.values())
    return SequenceValue(
        as_dim(first), lambda at: Record({name: column.item(at) for name, column in columns.items()}), unrolled
    )


def accept(field: Field, value: Value, what: str, several: bool, accept_item: Accept) -> Array:
    """A row for each list. Only with `several` may there be more than one."""
    whole = List({0: field})
    if several and isinstance(value, Lists) and replace(value.fixed, name=field.name) == field:
        return value.fields["rows"]
    if several and isinstance(value, Array) and not is_list(value) and value.shape[-1] == field.length:
        return value.reshape([value.size // field.length, field.length])  # As a run's `best.npy` has them.
    if several and _depth(value, field.items[0]) == 2:
        return concatenate([_row(whole, one, what, several, accept_item) for one in items_of(value, what)])
    return _row(whole, value, what, several, accept_item)
