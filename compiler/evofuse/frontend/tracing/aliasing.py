"""Arrays have identity, as in Python: a write is seen through every name, view and list that holds the array.

An array starts as a value without storage, which keeps chains of operations fused. A trace records which arrays are
written and which are copied where Python would share them. If that is news, the program is traced again: those arrays
then have storage, and `alias_analysis` checks that no copy can be told from its original.
"""

import enum
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from evofuse.builder.array import Array, Base, Index, ravel
from evofuse.builder.memory import Buffer
from evofuse.builder.scalar import Scalar
from evofuse.frontend.tracing.alias_analysis import (
    Assign,
    Conflict,
    Event,
    Insert,
    Jump,
    Label,
    Object,
    Read,
    Write,
    find_conflicts,
)
from evofuse.frontend.tracing.values import Value, arrays_in, is_list, map_arrays
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import Span, UserError


class Trait(enum.Enum):
    """What an earlier trace has found out about the arrays that are made at one place."""

    TRACKED = enum.auto()  # It has storage, and its reads and writes are events.
    WRITTEN = enum.auto()  # Elements are written, of it or of an array that it may be a copy of.
    CHANGED = enum.auto()  # The same, where it does not count that a list within it gains or loses vectors.
    ROWS_REPLACED = enum.auto()  # It is a list of arrays or lists, whose items are assigned to.
    CARRIED = enum.auto()  # It is made before the `evolve` loop, and written in it.
    RESIZED = enum.auto()  # It may be a copy of a list that is resized, so even its length counts as a read.
    LENGTHS_DIFFER = enum.auto()  # See `Aliasing.falls_back`.
    REFERENCES = enum.auto()  # It is a list that must hold its arrays themselves, as a tuple does.


Traits = frozenset[tuple[Hashable, Hashable]]  # A site, and a `Trait` or a fact of `list_storage`.
Fact = TypeVar("Fact")


@dataclass(eq=False)
class Allocation:
    """One array, with all its views. `site` is the same in every trace."""

    aliasing: "Aliasing"
    site: Hashable
    traits: frozenset[Trait]
    is_mutable: bool
    operator: ir.OpView | None  # The operator in whose function it is made.
    is_in_loop: bool
    serial: int
    trips: tuple[int, ...] = ()  # Of the loops around the place where it is made.
    storage: Any = None  # Its latest `ListStorage`, if it is a list that is resized.
    is_carried: bool = False  # From one generation to the next.
    first_length: int = 0
    row_room: "Allocation | None" = None  # See `ragged.row_room`.
    is_blank: bool = False  # No trace has put anything in its inner lists.

    def facts(self, kind: type[Fact]) -> list[Fact]:
        return [fact for fact in self.aliasing.facts.get(self.site, ()) if isinstance(fact, kind)]

    def learn(self, fact: Hashable) -> None:
        self.aliasing.found.add((self.site, fact))


class Resize(NamedTuple):
    """A list gains `most` items at most, over all iterations. Its length changes by `exact`, if that is known."""

    allocation: Allocation
    most: int
    exact: int | None


@dataclass(frozen=True)
class Reference:
    """What an array is a view of. Each of `rows` stands for an item of a list, and is stale once items are replaced."""

    allocation: Allocation
    rank: int
    rows: tuple[object, ...] = ()
    storage: Any = None  # The `ListStorage` of a list that is resized.


def allocation_of(array: Array) -> Allocation | None:
    return array.base.owner.allocation if array.base else None


def is_nested_list(value: Value) -> bool:
    return isinstance(value, Array) and is_list(value) and value.rank > 1


def settled(value: Value) -> Value:
    """The value with each array computed now that is no view, and that a later write would change."""

    def settle(array: Array) -> Array:
        if array.put or not any(isinstance(source, Allocation) for source in array.reads):
            return array
        return replace(array.snapshot(), base=array.base)

    return map_arrays(settle, value)


def attach(array: Array, allocation: Allocation, storage: Any = None, rows: tuple[object, ...] = ()) -> Array:
    """Makes an array the whole of an allocation. It must be writable if that is mutable."""
    base = Base(Reference(allocation, array.rank, rows, storage), lambda index: ravel(index, array.shape))
    if not allocation.is_mutable:
        return replace(array, put=None, base=base)
    return tracked(replace(array, reads=array.reads | {allocation}, base=base))


def note_read(allocation: Allocation, rows: Sequence[object] = ()) -> None:
    for source in (allocation, _rows(allocation), *rows):
        allocation.aliasing.emit(Read(source, allocation.aliasing.span()), allocation)


def tracked(array: Array) -> Array:
    """The same view, each read of which is an event."""
    if array.base is None or Trait.TRACKED not in (allocation := array.base.owner.allocation).traits:
        return array
    rows, flat = array.base.owner.rows, array.flat

    def element(index: Index) -> Scalar:
        note_read(allocation, rows)
        return array.element(index)

    def buffer() -> Buffer:
        assert flat
        note_read(allocation, rows)
        return flat()

    return replace(array, element=element, flat=buffer if flat else None)


def as_item(row: Array) -> Array:
    """A row of a nested list, which stays the same array when the list is given another in its place."""
    if row.base is None or Trait.ROWS_REPLACED not in (allocation := row.base.owner.allocation).traits:
        return row
    if Trait.WRITTEN not in allocation.traits:
        return replace(row, put=None)  # No item ever changes, so a copy is as good as the item.
    return item_view(row)


def item_view(row: Array) -> Array:
    """A view that must not be used once items have been replaced."""
    assert row.base
    allocation = row.base.owner.allocation
    item, items = object(), _items(row.base.owner)
    allocation.aliasing.emit(Assign({item: items}, allocation.aliasing.span()), allocation)
    reference = replace(row.base.owner, rows=(*row.base.owner.rows, item))
    return tracked(replace(row, base=replace(row.base, owner=reference)))


def _rows(allocation: Allocation) -> Object:
    """Which items a list holds, as opposed to their elements."""
    return allocation, "rows"


def _items(reference: Reference) -> Object:
    """The same for the list that this refers to. The inner lists that can be resized count as one."""
    is_inner = reference.storage and reference.storage.room.rank < reference.rank
    return (reference.allocation, "inner rows") if is_inner else _rows(reference.allocation)


class Aliasing:
    def __init__(self, known: Traits, span: Callable[[], Span], capacity_factor: int = 1) -> None:
        self.known, self.span, self.capacity_factor = known, span, capacity_factor
        self.facts: dict[Hashable, list[Hashable]] = {}
        for site, fact in known:
            self.facts.setdefault(site, []).append(fact)
        self.last_resorts: set[tuple[Hashable, Hashable]] = set()  # Facts, unless this trace learns any other.
        self.fallbacks: set[tuple[Hashable, Hashable]] = set()  # Facts, if this trace ends in errors.
        self.resizes: list[Resize] = []
        self.found = set(known)
        self.events: list[Event] = []
        self.allocations = 0
        self.copies: list[tuple[Allocation, Allocation]] = []
        self.written: set[Allocation] = set()
        self.changed: set[Allocation] = set()
        self.uses: list[Allocation] = []  # Each time that a variable's mutable array is looked up, in order.
        self.writes: list[Allocation] = []

    def emit(self, event: Event, *involved: Allocation) -> None:
        if any(Trait.TRACKED in allocation.traits for allocation in involved):
            self._mark(event)

    def _mark(self, event: Event) -> None:
        kernel.Event.build(number=len(self.events))
        self.events.append(event)

    def falls_back(self, site: Hashable) -> bool:
        """Whether lengths may differ here at run time, since making them constants has been tried and has failed."""
        self.fallbacks.add(fact := (site, Trait.LENGTHS_DIFFER))
        return fact in self.known

    def traits(self, site: Hashable) -> frozenset[Trait]:
        return frozenset(trait for trait in Trait if (site, trait) in self.known) if self.known else frozenset()

    def allocate(self, site: Hashable, likely_written: bool, operator: ir.OpView | None, in_loop: bool) -> Allocation:
        """A new array. With `likely_written` it gets storage at once, which spares most programs a second trace."""
        self.allocations += 1
        traits = self.traits(site)
        is_mutable = likely_written or Trait.TRACKED in traits
        fresh = Allocation(self, site, traits, is_mutable, operator, in_loop, self.allocations)
        if traits:
            self.emit(Assign({fresh: None, _rows(fresh): None}, self.span()), fresh)
        return fresh

    def assign(self, copies: Sequence[tuple[Allocation, Array]]) -> None:
        """Each allocation has been given a copy of its array."""
        sources: dict[Object, Object | None] = {}
        for copy, array in copies:
            sources[copy] = source = allocation_of(array)
            sources[_rows(copy)] = _rows(source) if source and is_nested_list(array) else None
            self.copies += [(copy, source)] if source and source is not copy else []
        self.emit(Assign(sources, self.span()), *(copy for copy, _ in copies))

    def connect(self, ends: Iterable[ir.InsertionPoint]) -> None:
        """Control comes here from each of these points, and goes nowhere else from them."""
        if self.events:
            label = Label()
            for end in ends:
                with end:
                    self._mark(Jump(label))
            self._mark(label)

    def insert(self, container: Allocation, items: Value, spread: bool = False) -> None:
        """A list has been given copies of the arrays in `items` or, with `spread`, of their rows."""
        for array in arrays_in(items):
            if (source := allocation_of(array)) and (not spread or array.rank > 1):
                self.copies.append((container, source))
                self.emit(Insert(container, source, self.span()), container)
                if is_nested_list(array) and not spread:
                    self.emit(Insert(container, _rows(source), self.span()), container)

    def insert_in_row(self, container: Allocation, items: Value) -> None:
        """The same for an inner list, whose growth does not change the arrays that it holds."""
        if Trait.CHANGED in container.traits:
            self.insert(container, items)
        else:
            self.copies += [(container, source) for source in map(allocation_of, arrays_in(items)) if source]

    def write(self, target: Array, operator: ir.OpView | None, in_loop: bool, replaces_rows: bool) -> None:
        """Records a write. If the array has no storage yet, the program will be traced again."""
        if target.base is None:
            raise UserError("this changes an array that no variable holds", help="assign it to a variable first")
        reference, allocation = target.base.owner, target.base.owner.allocation
        self.note_change(allocation, operator, in_loop)
        for item in reference.rows:
            self.emit(Read(item, self.span()), allocation)
        if replaces_rows:
            self.replace_rows(allocation, _items(reference))
        else:
            self.changed.add(allocation)
        if not replaces_rows or target.rank < reference.rank:  # An inner list is part of the outer one's contents.
            self.written.add(allocation)
            self.emit(Write(allocation, self.span()), allocation)
        if target.put is None:
            self.found.add((allocation.site, Trait.TRACKED))

    def note_change(self, allocation: Allocation, operator: ir.OpView | None, in_loop: bool) -> None:
        if allocation.operator is not operator:
            message = "the function of one individual cannot change an array from outside it, which all of them share"
            raise UserError(message, help="change a copy: `a = a.copy()`")
        if in_loop and not allocation.is_in_loop:
            if Trait.CARRIED in allocation.traits:
                message = "the loop can only change arrays that variables of its own file or function hold"
                raise UserError(message, help="change a copy: `a = a.copy()`")
            self.found.add((allocation.site, Trait.CARRIED))
        self.writes.append(allocation)

    def replace_rows(self, allocation: Allocation, items: Object = None) -> None:
        self.found |= {(allocation.site, Trait.ROWS_REPLACED), (allocation.site, Trait.TRACKED)}
        self.emit(Write(items or _rows(allocation), self.span()), allocation)

    def changes_since(self, writes: int, allocations: int) -> set[Allocation]:
        """The arrays from before a point of the trace that have been written since."""
        return {allocation for allocation in self.writes[writes:] if allocation.serial <= allocations}

    def has_resized(self, lists: frozenset[object], start: int) -> bool:
        """Whether one of these allocations has been resized, after the first `start` resizes of the trace."""
        return any(resize.allocation in lists for resize in self.resizes[start:])

    def learnt(self) -> Traits:
        """All that is known after this trace. Arrays that may be copies of one another share their traits."""
        groups = {allocation: {allocation} for allocation in self.writes}
        for pair in self.copies:
            group = groups.get(pair[0], {pair[0]}) | groups.get(pair[1], {pair[1]})
            groups.update(dict.fromkeys(group, group))
        resized = {resize.allocation for resize in self.resizes}
        resized |= {allocation for allocation in self.writes if allocation.row_room in resized}
        for group in (groups[allocation] for allocation in set(self.writes)):
            replaced = any((member.site, Trait.ROWS_REPLACED) in self.found for member in group)
            traits = [Trait.TRACKED] * (len(group) > 1)
            traits += [Trait.RESIZED] * (len(group) > 1 and not resized.isdisjoint(group))
            if len(group) > 1 and not self.changed.isdisjoint(group):  # Early traces take vectors for numbers.
                self.last_resorts.update((member.site, Trait.CHANGED) for member in group if member.row_room)
            traits += [Trait.WRITTEN] * (replaced and not self.written.isdisjoint(group))
            self.found.update((member.site, trait) for member in group for trait in traits)
        return frozenset(self.found | self.last_resorts if self.found == self.known else self.found)

    def check(self, block: ir.Block, lists: Iterable[Hashable]) -> Traits:
        """Refuses a copy that shows, unless it is in one of the `lists`, which can hold references instead."""
        conflicts = find_conflicts(block, self.events) if self.events else []
        parties = (party for conflict in conflicts for party in (conflict.write.target, conflict.read.source))
        sites = {party.site for party in parties if isinstance(party, Allocation)}.intersection(lists)
        if remedies := {(site, Trait.REFERENCES) for site in sites if (site, Trait.ROWS_REPLACED) not in self.known}:
            return self.known | remedies
        if conflicts:
            raise _refusal(conflicts[0])
        return self.known


def _refusal(conflict: Conflict) -> UserError:
    write, read = conflict.write.span.line, conflict.read.span.line
    if type(conflict.read.source) is object:
        message = f"this item of a list is used at line {read}, after line {write} has replaced items of that list"
        return UserError(message, conflict.copied, "take a `.copy()` of it, or swap with `m[i], m[j] = m[j], m[i]`")
    message = (
        f"an array would be shared from here on, so that line {read} sees what line {write} changes, "
        "but compiled code has to copy it here"
    )
    return UserError(message, conflict.copied, "make it a `.copy()`, or change the original by its own name")
