"""The storage of an attribute that is assigned in a branch or a loop which its object was made outside of.

A trace records the type of what the attribute is given. If that is news, the program is traced again.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial

from evofuse.builder.array import Array
from evofuse.builder.control import Var, check
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing import list_storage
from evofuse.frontend.tracing.aliasing import as_item, is_nested_list, item_view
from evofuse.frontend.tracing.joins import (
    ArrayType,
    GroupType,
    Mismatch,
    NumberType,
    Same,
    Storage,
    ValueType,
    join,
    put_all,
)
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Complex, String, Text, Value, describe, map_arrays
from evofuse_runtime.errors import UserError

MAX_WIDENINGS = 8


@dataclass(frozen=True)
class AttributeType:
    """Of those that traces have found for a name, the one with the most `widenings` holds."""

    name: str
    kind: ValueType | None = field(default=None, hash=False)
    is_optional: bool = False  # It may be None, or not assigned yet.
    widenings: int = 0

    def holding(self, value: Value) -> "AttributeType":
        kind, is_optional = self.kind, self.is_optional or value is None
        if value is not None and (kind := join([value], bounded=False)) != self.kind and self.kind:
            try:
                kind = join([Storage(self.kind).get(), value], bounded=False, ragged=True)
            except Mismatch as mismatch:
                message = f"`{self.name}` is {mismatch.first} at first, but {mismatch.second} here"
                raise UserError(message, help="give it one shape and kind from the start") from None
        if (kind, is_optional) == (self.kind, self.is_optional):
            return self
        if kind and not _is_data(kind):
            message = f"`{self.name}` is assigned in a branch or a loop, so it cannot hold {describe(value)}"
            raise UserError(message, help="it can hold numbers, strings, arrays, lists and tuples of them, and None")
        if self.widenings > MAX_WIDENINGS:
            raise UserError(f"`{self.name}` grows with every assignment", help="use a list and `append`")
        return AttributeType(self.name, kind, is_optional, self.widenings + 1)


def _is_data(kind: ValueType) -> bool:
    """Whether it means the same in every trace, as functions and objects do not."""
    if isinstance(kind, GroupType):
        return isinstance(kind.template.value, tuple | Complex | String | Text) and all(map(_is_data, kind.parts))
    return isinstance(kind, NumberType | ArrayType) or (isinstance(kind, Same) and isinstance(kind.value, str))


def known_types(tracer: Tracer, site: Hashable) -> dict[str, AttributeType]:
    facts = (fact for fact in tracer.aliasing.facts.get(site, ()) if isinstance(fact, AttributeType))
    return {fact.name: fact for fact in sorted(facts, key=lambda fact: (fact.name, fact.widenings, repr(fact)))}


class AttributeStorage:
    def __init__(self, tracer: Tracer, site: Hashable, held: AttributeType) -> None:
        self.tracer, self.site, self.held = tracer, site, held
        self.storage = Storage(held.kind, partial(tracer.allocate, held.name, "attribute")) if held.kind else None
        self.has_value = Var(False) if held.is_optional else None

    def is_none(self) -> Scalar:
        return ~self.has_value.get() if self.has_value else lift(False)

    def get(self) -> Value:
        if self.has_value:
            check(self.has_value.get(), f"`{self.held.name}` is used while it is None, or before it has a value")
        return map_arrays(_until_reassigned, self.storage.get()) if self.storage else None

    def put(self, value: Value) -> None:
        tracer = self.tracer
        if (wider := self.held.holding(value)) != self.held:
            tracer.aliasing.found.add((self.site, wider))
            return
        if self.has_value:
            self.has_value.set(value is not None)
        if value is None or self.storage is None:
            return
        put_all([(self.storage, value)])
        copies = list(self.storage.copies(value))
        for allocation, _ in copies:
            tracer.aliasing.replace_rows(allocation)
            tracer.aliasing.writes.append(allocation)
        tracer.aliasing.assign(copies)


def _until_reassigned(array: Array) -> Array:
    """Like an item of a list, it stays the same array when the attribute is given another."""
    return item_view(array) if is_nested_list(array) or list_storage.storage_of(array) else as_item(array)
