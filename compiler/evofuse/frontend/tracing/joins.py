"""Where paths meet: after a branch, at the head of a loop, at the end of a function.

The values that arrive are first joined into one `ValueType`. That is given storage, which every path writes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from evofuse.builder.array import Array, Dim, as_dim, capacity
from evofuse.builder.control import Var, check
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, DType
from evofuse.builder.scalar import Bounds, Scalar, common_type, lift, minimum
from evofuse.frontend.tracing import list_storage, strings
from evofuse.frontend.tracing.aliasing import Allocation, attach
from evofuse.frontend.tracing.conversions import as_complex, sized
from evofuse.frontend.tracing.values import (
    JOINED,
    Complex,
    Function,
    ListTag,
    MaybeNone,
    MaybeUnbound,
    PopulationValue,
    Record,
    String,
    Text,
    Unusable,
    Value,
    describe,
    is_empty_list,
    is_list,
    is_tied,
    map_arrays,
)
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.types import Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.faults import FaultCode

UNBOUND: Value = type("Unbound", (), {})()


class Mismatch(Exception):
    """Two values cannot be held by one variable."""

    def __init__(self, first: Value, second: Value) -> None:
        self.first, self.second = describe(first), describe(second)
        if self.first == self.second:
            self.second = f"another kind of {self.second.split(' ', 1)[-1]}"
        super().__init__(f"{self.first} on one path and {self.second} on another")


@dataclass(frozen=True)
class NumberType:
    dtype: DType
    weak: bool
    bounds: Bounds | None


@dataclass(frozen=True)
class ArrayType:
    dtype: DType
    dims: tuple[Bounds, ...]
    tag: Value
    can_overflow: bool = False  # Its greatest length is a guess.


@dataclass(frozen=True)
class Same:
    """A value that is the same on every path, and needs no storage."""

    value: Value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and _identical(self.value, other.value)


@dataclass(frozen=True)
class GroupType:
    template: Same  # An empty tuple, or a record without its fields.
    names: tuple[str, ...]
    parts: tuple["ValueType", ...]


@dataclass(frozen=True)
class OptionalType:
    kind: "ValueType"


ValueType = NumberType | ArrayType | Population | Same | GroupType | OptionalType


def _identical(first: Value, second: Value) -> bool:
    if isinstance(first, Record) and not first.fields:
        return type(first) is type(second) and first.fixed == second.fixed and not second.fields
    if isinstance(first, Function) and isinstance(second, Function) and not first.defaults:
        return first.node is second.node and first.frame is second.frame
    return first is second or (isinstance(first, str) and isinstance(second, str) and first == second)


def _parts(value: Value) -> tuple[Value, tuple[str, ...], Sequence[Value]]:
    if isinstance(value, Record):
        return replace(value, fields={}), tuple(value.fields), list(value.fields.values())
    return (), ("",) * len(value), value


def join(values: Sequence[Value], *, bounded: bool = True, ragged: bool = False) -> ValueType:
    """The kind that can hold all of these. With `ragged`, lists of fixed lengths need not have the same."""
    if all(isinstance(value, Array) and is_list(value) for value in values):
        values = _comparable_lists(values, ragged)
    if is_joined := all(isinstance(value, Array) for value in values) and any(value.tag is JOINED for value in values):
        values = _comparable_arrays(values, ragged)
    first = values[0]
    if unusable := [value for value in values if isinstance(value, Unusable)]:
        return Same(unusable[0])
    stored = isinstance(first, Scalar | Array | PopulationValue | tuple | Record | MaybeUnbound)
    if not stored and all(_identical(first, value) for value in values):
        return Same(first)
    if any(value is UNBOUND or isinstance(value, MaybeUnbound) for value in values):
        given = [value.value if isinstance(value, MaybeUnbound) else value for value in values if value is not UNBOUND]
        if tied := [value for value in given if is_tied(value)]:
            raise Mismatch(tied[0], None)
        return OptionalType(join(given, bounded=False, ragged=ragged))
    if _are_numbers_or_none(values) and (ragged or any(isinstance(value, MaybeNone) for value in values)):
        first, *_ = values = [_optional(value) for value in values if value is not None]
    if any(isinstance(value, Complex) for value in values):
        first, *_ = values = [_widened(value) for value in values]
    if all(map(strings.is_string, values)) and (ragged or any(isinstance(value, String | Text) for value in values)):
        first, *_ = values = strings.stand_ins(values)
        ragged = True
    for value in values:
        if type(value) is not type(first) or not _alike(first, value):
            raise Mismatch(first, value)
    if isinstance(first, Scalar):
        dtype, weak = common_type(*{(value.dtype, value.weak) for value in values})
        # Zero is what storage holds if a fault ends a loop before any path has arrived.
        bounds = (min(0, *(value.low for value in values)), max(0, *(value.high for value in values)))
        return NumberType(dtype, weak and dtype.kind != "b", bounds if bounded and dtype.kind == "i" else None)
    if isinstance(first, Array):
        columns = zip(*([lift(dim) for dim in value.shape] for value in values), strict=True)
        ranges = [(min(dim.low for dim in column), max(dim.high for dim in column)) for column in columns]
        dims = tuple((low if low == high or bounded else 0, high) for low, high in ranges)
        tag = JOINED if is_joined else first.tag if all(value.tag == first.tag for value in values) else None
        if all(isinstance(value.tag, ListTag) for value in values):
            tag = ListTag.joined([value.tag for value in values])
        return ArrayType(common_type(*{(value.dtype, False) for value in values})[0], dims, tag)
    if isinstance(first, PopulationValue):
        constrained, shared = (any(getattr(value.type, flag) for value in values) for flag in ("constrained", "shared"))
        return replace(first.type, constrained=constrained, shared=shared)
    template, names, _ = _parts(first)
    columns = zip(*(_parts(value)[2] for value in values), strict=True)
    return GroupType(Same(template), names, tuple(join(column, bounded=bounded, ragged=ragged) for column in columns))


def _comparable_lists(lists: Sequence[Array], ragged: bool) -> Sequence[Array]:
    """Stand-ins with the lengths that these may have. `[]` is given the items of the others."""
    rooms = [storage.capacity if (storage := list_storage.storage_of(one)) else None for one in lists]
    lengths = [lift(one.shape[0]) for one in lists]
    differ = len({(length.low, length.high) for length in lengths}) > 1
    if not (any(rooms) or (differ and (ragged or not all(one.is_fixed for one in lists)))):
        return lists
    low = 0 if any(rooms) else min(length.low for length in lengths)
    high = max(room or length.high for room, length in zip(rooms, lengths, strict=True))
    length = Var(Scalar(low, I64), (low, high), True).get()
    return [replace(one, shape=(length, *one.shape[1:])) for one in lists if not is_empty_list(one)]


def _comparable_arrays(arrays: Sequence[Array], ragged: bool) -> Sequence[Array]:
    """Stand-ins with the lengths that these may have."""
    lengths = [lift(one.shape[0]) for one in arrays]
    low, high = min(length.low for length in lengths), max(length.high for length in lengths)
    if low == high or not ragged:
        return arrays
    length = Var(Scalar(low, I64), (low, high), True).get()
    return [replace(one, shape=(length, *one.shape[1:])) for one in arrays]


def _are_numbers_or_none(values: Sequence[Value]) -> bool:
    numbers = [value.fields["value"] if isinstance(value, MaybeNone) else value for value in values]
    is_mixed = not all(isinstance(value, Scalar) for value in values)
    return is_mixed and all(isinstance(number, Scalar) for number in numbers if number is not None)


def _optional(value: Value) -> Value:
    if isinstance(value, MaybeNone):
        return value
    return MaybeNone({"is_present": lift(value is not None), "value": lift(False) if value is None else value})


def _widened(value: Value) -> Value:
    """A real value, where it meets a complex one."""
    return as_complex(value) if isinstance(value, Scalar | Array) and not is_list(value) else value


def _alike(first: Value, second: Value) -> bool:
    match first:
        case Array():
            return first.rank == second.rank and not (
                first.is_fixed and second.is_fixed and first.shape != second.shape
            )
        case PopulationValue():
            return replace(first.type, constrained=second.type.constrained, shared=second.type.shared) == second.type
        case tuple() | Record():
            return Same(_parts(first)[0]) == Same(_parts(second)[0]) and _parts(first)[1] == _parts(second)[1]
    return isinstance(first, Scalar)


def arrays_of(kind: ValueType, place: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], ArrayType]]:
    """Each array of a kind, with the place by which `Storage` allocates it."""
    if isinstance(kind, ArrayType):
        yield place, kind
    for number, part in enumerate(kind.parts if isinstance(kind, GroupType) else ()):
        yield from arrays_of(part, (*place, number))


class Storage:
    """Room for one value of a kind, made at the current insertion point.

    If variables will hold it, `allocate` gives each array in it an identity, from that array's place in the value.
    """

    def __init__(self, kind: ValueType, allocate: Callable[..., Allocation] | None = None) -> None:
        self.kind = kind
        self.allocation = allocate() if allocate and isinstance(kind, ArrayType) else None
        self.parts: list[Storage] = []
        self.lengths: Sequence[int | Var] = ()
        self.growing: list_storage.ListStorage | None = None
        if self.allocation and isinstance(kind, ArrayType):
            dtype, tag = list_storage.widened(self.allocation, kind.dtype, kind.tag)
            self.kind = kind = replace(kind, dtype=dtype, tag=tag)
        match kind:
            case ArrayType(tag=ListTag()) if self.allocation and list_storage.is_resized(self.allocation):
                like = Array(tuple(high for _, high in kind.dims), kind.dtype, lambda _: lift(0), tag=kind.tag)
                self.growing = list_storage.ListStorage(self.allocation, like)
                self.array, self.lengths = self.growing.room, [self.growing.length]
            case NumberType():
                self.number = Var(Scalar(0, kind.dtype), kind.bounds, kind.weak)
            case ArrayType():
                self.array = Array.empty([capacity(sized([high for _, high in kind.dims]))], kind.dtype)
                self.lengths = [
                    low if low == high else Var(Scalar(low, I64), (low, high), True) for low, high in kind.dims
                ]
            case Population():
                self.variable: ir.Value = structure.Variable.build([kind.type]).result
            case GroupType():
                self.parts = [
                    Storage(part, allocate and partial(allocate, number)) for number, part in enumerate(kind.parts)
                ]
            case OptionalType():
                self.parts, self.number = [Storage(kind.kind, allocate)], Var(False)

    def leaves(self) -> Iterator[Var | Buffer | ir.Value]:
        """The variables, buffers and population variables that hold the value."""
        if isinstance(self.kind, NumberType | OptionalType):
            yield self.number
        elif isinstance(self.kind, ArrayType):
            yield self.array.buffer()
            yield from (length for length in self.lengths if isinstance(length, Var))
        elif isinstance(self.kind, Population):
            yield self.variable
        for part in self.parts:
            yield from part.leaves()

    def copies(self, value: Value) -> Iterator[tuple[Allocation, Array]]:
        """Each array of a value, with the allocation that `put` copies it to."""
        if self.allocation:
            yield self.allocation, value
        elif isinstance(self.kind, GroupType):
            for part, item in self._paired(value):
                yield from part.copies(item)
        elif isinstance(self.kind, OptionalType) and value is not UNBOUND:
            yield from self.parts[0].copies(value.value if isinstance(value, MaybeUnbound) else value)

    def _paired(self, group: Value) -> Iterator[tuple["Storage", Value]]:
        assert isinstance(self.kind, GroupType)
        template = self.kind.template.value
        group = _optional(group) if isinstance(template, MaybeNone) else strings.in_form_of(template, _widened(group))
        return zip(self.parts, _parts(group)[2], strict=True)

    def _shaped(self, shape: Sequence[Dim]) -> Array:
        return Array.over(self.array.buffer(), shape, writable=True)

    def put(self, value: Value) -> None:
        match self.kind:
            case NumberType():
                self.number.set(value)
            case ArrayType() if self.growing:
                self.growing.put(value)
            case ArrayType() if is_empty_list(value) and isinstance(self.lengths[0], Var):
                self.lengths[0].set(0)
            case ArrayType():
                value = list_storage.current(value)
                if self.kind.can_overflow:
                    value = _cut_to(value, self.kind.dims[0][1])
                for length, dim in zip(self.lengths, value.shape, strict=True):
                    if isinstance(length, Var):
                        length.set(dim)
                if not (value.flat and value.reads >= self.array.reads and value.flat() is self.array.buffer()):
                    self._shaped(value.shape).assign(value)
            case Population():
                structure.Assign.build(variable=self.variable, population=value.value)
            case GroupType():
                for part, item in self._paired(value):
                    part.put(item)
            case OptionalType() if value is not UNBOUND:
                self.number.set(value.bound if isinstance(value, MaybeUnbound) else True)
                self.parts[0].put(value.value if isinstance(value, MaybeUnbound) else value)

    def get(self) -> Value:
        match kind := self.kind:
            case NumberType():
                return self.number.get()
            case ArrayType() if self.growing:
                return self.growing.get()
            case ArrayType():
                array = self._shaped([length.get() if isinstance(length, Var) else length for length in self.lengths])
                array = replace(array, tag=kind.tag)
                return attach(array, self.allocation) if self.allocation else array.detached()
            case Population():
                return PopulationValue(structure.Current.build([kind.type], variable=self.variable).result)
            case GroupType():
                items, template = [part.get() for part in self.parts], kind.template.value
                if isinstance(template, tuple):
                    return tuple(items)
                return replace(template, fields=dict(zip(kind.names, items, strict=True)))
            case OptionalType():
                return MaybeUnbound(self.parts[0].get(), self.number.get())
        return kind.value


def _cut_to(array: Array, room: int) -> Array:
    message = f"an array has outgrown its room for {room:,} items"
    check(lift(array.shape[0]) <= room, message, advice="does the loop end?", code=FaultCode.CAPACITY)
    return array.remap((as_dim(minimum(array.shape[0], room)), *array.shape[1:]), lambda index: index)


def put_all(pairs: Sequence[tuple[Storage, Value]]) -> None:
    """Stores several values as if at once, as `a, b = b, a` needs."""
    buffers = {leaf for storage, _ in pairs for leaf in storage.leaves() if isinstance(leaf, Buffer)}

    def read_first(storage: Storage, value: Value) -> Value:
        # An array that reads only its own storage is taken care of by `Array.assign`.
        others = buffers - storage.array.reads if isinstance(storage.kind, ArrayType) else buffers
        value = map_arrays(list_storage.current, value)
        return map_arrays(lambda array: array.snapshot() if array.reads & others else array, value)

    for storage, value in [(storage, read_first(storage, value)) for storage, value in pairs]:
        storage.put(value)
