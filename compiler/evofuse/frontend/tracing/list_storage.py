"""The storage of lists that change their length or their type.

A trace records what each list is given, and how often. If that is news, the program is traced again. A list that is
resized then has a buffer with room to spare and a variable for its length, which every name for it reads.
"""

import math
from dataclasses import dataclass, replace

from evofuse.builder.array import Array, Dim, as_dim, capacity
from evofuse.builder.control import COUNTED_LOOPS, Var, check
from evofuse.builder.ops import I64, DType, ancestors, constant_of
from evofuse.builder.scalar import Like, Scalar, common_type, lift, minimum
from evofuse.frontend.tracing.aliasing import Allocation, Resize, Trait, allocation_of, attach, note_read
from evofuse.frontend.tracing.conversions import fit, sized
from evofuse.frontend.tracing.values import ListTag, Value, describe, is_empty_list, is_list
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.faults import FaultCode
from evofuse_runtime.errors import UserError

GUESSED_CAPACITY = 256  # Where no loop tells. A run that needs more compiles again.
MAX_INFERRED = 1 << 16
MAX_ELEMENTS = 1 << 24
MAX_ESTIMATES = 3  # A capacity that depends on itself would rise with every trace.


@dataclass(frozen=True)
class Contents:
    """What a list has been given: items of this shape and type."""

    shape: tuple[int, ...] | None  # None if it is the list's own.
    dtype: DType
    tag: ListTag


@dataclass(frozen=True)
class Capacity:
    items: int


def joined(known: list[Contents]) -> Contents:
    shape = max((one.shape for one in known if one.shape is not None), key=lambda dims: (len(dims), dims), default=None)
    dtype = common_type(*{(one.dtype, False) for one in known})[0]
    return Contents(shape, dtype, ListTag.joined([one.tag for one in known]))


def _contents_of(array: Array) -> Contents:
    shape = tuple(lift(dim).high for dim in array.shape[1:])
    return Contents(shape, array.dtype, array.tag if isinstance(array.tag, ListTag) else ListTag())


def widened(allocation: Allocation, dtype: DType, tag: Value) -> tuple[DType, Value]:
    """The type of a new array, such that a list can hold all that it will be given."""
    if not (isinstance(tag, ListTag) and (known := allocation.facts(Contents))):
        return dtype, tag
    wide = joined([Contents(None, dtype, tag), *known])
    return wide.dtype, wide.tag


def note_contents(target: Array, given: Contents) -> bool:
    """Whether a list, or a row of one, can hold these items. If not, it can in the next trace."""
    own = Contents(None, target.dtype, target.tag)
    fits = joined([own, replace(given, shape=None)]) == joined([own])
    if not fits and (allocation := allocation_of(target)):
        allocation.learn(given)
    return fits


def is_resized(allocation: Allocation) -> bool:
    return bool(allocation.facts(Capacity))


def is_whole_list(array: Value) -> bool:
    """As opposed to a row of one."""
    return isinstance(array, Array) and is_list(array) and bool(array.base and array.base.owner.rank == array.rank)


def storage_of(array: Value) -> "ListStorage | None":
    if not (isinstance(array, Array) and is_list(array) and array.put and array.base):
        return None
    storage: ListStorage | None = array.base.owner.storage
    return storage if storage and storage.room.rank == array.rank else None


def may_be_resized(array: Array) -> bool:
    """Itself, or a list that it is a copy of."""
    allocation = allocation_of(array) if is_list(array) else None
    return allocation is not None and (storage_of(array) is not None or Trait.RESIZED in allocation.traits)


def current(value: Value) -> Value:
    """A list with the length that it has now. Any other value stays as it is."""
    return storage.get(view=value) if (storage := storage_of(value)) else value


def note_resize(allocation: Allocation, trips: tuple[int, ...], added: Dim, exact: int | None) -> None:
    """A list gains at most `added` items, in loops of so many `trips`. Its length changes by `exact`, if known."""
    most = lift(added).high * math.prod(trips[len(allocation.trips) :])
    repeats = _repeats(allocation.storage.home) if allocation.storage and exact is not None else None
    change = None if exact is None or repeats is None else exact * repeats
    allocation.aliasing.resizes.append(Resize(allocation, most, change))


def grown(allocation: Allocation, items: int, item_size: int) -> int:
    """A capacity, after the runs that have outgrown it. Each step costs a compile, so they are large."""
    if allocation.is_carried:  # The loop's state must fit the code that takes over.
        return items
    return max(items, min(items * allocation.aliasing.capacity_factor**2, MAX_ELEMENTS // max(item_size, 1)))


def learn_capacities(resizes: list[Resize]) -> None:
    """At the end of a trace."""
    for allocation in {resize.allocation for resize in resizes}:
        gains = [resize.most for resize in resizes if resize.allocation is allocation]
        needed = allocation.first_length + sum(gain for gain in gains if gain <= MAX_INFERRED)
        needed = max(needed, GUESSED_CAPACITY if max(gains) > MAX_INFERRED else 1)
        known = [one.items for one in allocation.facts(Capacity)]
        if needed > max(known, default=0) and len(known) < MAX_ESTIMATES:
            allocation.learn(Capacity(needed))


def _repeats(home: ir.Block) -> int | None:
    """How often the code here runs each time that the block `home` does, if that is always the same."""
    block, count = ir.InsertionPoint.current.block, 1
    for op in (block.owner, *ancestors(block.owner)):
        if block == home:
            return count
        bounds = [constant_of(bound) for bound in op.operands] if op.name in COUNTED_LOOPS else [None]
        if None in bounds:
            break
        count, block = count * len(range(*bounds)), op.operation.block  # type: ignore[arg-type]
    return None


class ListStorage:
    """Room for a list that is resized. It is shaped like `first`, unless it is known to be given more."""

    def __init__(self, allocation: Allocation, first: Array) -> None:
        self.allocation, self.home = allocation, ir.InsertionPoint.current.block
        known = allocation.facts(Contents) + ([] if is_empty_list(first) else [_contents_of(first)])
        contents = joined(known or [Contents((), I64, ListTag())])
        self.is_typed, self.tag, self.first_length = bool(known), contents.tag, lift(first.shape[0]).high
        self.tag = replace(self.tag, maxlen=first.tag.maxlen)
        self.fixed_length: int | None = None  # Its length at first, if only resizes change that.
        row = contents.shape or ()
        items = max(one.items for one in allocation.facts(Capacity))
        self.capacity = grown(allocation, items, capacity(row))
        self.room = Array.empty(sized([self.capacity, *row]), contents.dtype)
        self.length = Var(Scalar(0, I64), (0, self.capacity), weak=True)
        allocation.storage, allocation.is_mutable = self, True

    def resize(self, length: Like) -> Scalar:
        """Gives the new length, which is less than was asked for only after a fault."""
        message = f"a list has outgrown its room for {self.capacity:,} items"
        check(lift(length) <= self.capacity, message, advice="does the loop end?", code=FaultCode.CAPACITY)
        self.length.set(kept := minimum(length, self.capacity))
        return kept

    def takes(self, items: Array) -> bool:
        """Whether it can hold these items. If not, it can in the next trace."""
        given, own = _contents_of(items), _contents_of(replace(self.room, tag=self.tag))
        if self.is_typed and given.shape != own.shape:
            old, new = (describe(side.row(lift(0))) if side.rank > 1 else "a number" for side in (self.room, items))
            raise UserError(f"the items of a list that grows have one shape, but here {new} follows {old}")
        if self.is_typed and own.tag.letters and not given.tag.letters:
            raise UserError("a list that grows cannot hold both letters and numbers")
        if self.is_typed and joined([own, given]) == joined([own]):
            return True
        self.allocation.learn(given)
        return False

    def put(self, items: Array) -> None:
        if storage_of(items) is self:
            return
        items = current(items)
        length = self.resize(items.shape[0])
        if not is_empty_list(items) and self.takes(items):
            shape = (as_dim(length), *self.row_shape)
            source = fit(items, (items.shape[0], *self.row_shape))
            Array.over(self.room.buffer(), shape, writable=True).assign(source.remap(shape, lambda index: index))

    @property
    def row_shape(self) -> tuple[Dim, ...]:
        return self.room.shape[1:]

    def known_length(self) -> int | None:
        """Its length after all the resizes that have been traced."""
        changes = [one.exact for one in self.allocation.aliasing.resizes if one.allocation is self.allocation]
        if self.fixed_length is None or None in changes:
            return None
        length = self.fixed_length + sum(filter(None, changes))
        return length if 0 < length <= self.capacity else None

    def get(self, length: int | None = None, view: Array | None = None) -> Array:
        """It goes stale when an earlier `view` of it does."""
        rows = view.base.owner.rows if view and view.base else ()
        note_read(self.allocation, rows)
        buffer = self.room.buffer()
        array = Array.over(buffer, (length or self.length.get(), *self.row_shape), writable=True)
        if length and length < self.capacity:
            array = replace(array, flat=lambda: buffer.view(lift(0), capacity((length, *self.row_shape))))
        return attach(replace(array, tag=self.tag), self.allocation, self, rows)


def learn_items(array: Array, items: Array) -> None:
    """Of a list that has no room to grow yet."""
    if (allocation := allocation_of(array)) and not is_empty_list(items):
        allocation.learn(_contents_of(items))
