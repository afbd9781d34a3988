"""`a.flat`, which can be assigned to, and whose slices are copies."""

from dataclasses import replace

from evofuse.builder.array import Array, Dim
from evofuse.frontend.tracing import indexing
from evofuse.frontend.tracing.sequences import as_sequence
from evofuse.frontend.tracing.values import Opaque, SequenceValue, Value


class Flat(Opaque):
    noun = "the `.flat` of an array"

    @staticmethod
    def of(array: Array) -> "Flat":
        return Flat({"elements": replace(array.flattened(), tag=None)})

    @property
    def elements(self) -> Array:
        return self.fields["elements"]

    def count_items(self) -> Dim:
        return self.elements.shape[0]

    def sequence(self) -> SequenceValue:
        return as_sequence(self.elements)

    def subscript(self, key: Value) -> Value:
        part = indexing.subscript(self.elements, key)
        return part.detached() if isinstance(part, Array) else part
