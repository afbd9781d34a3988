"""Arrays as functions from an index to an element, so that a chain of array operations is one loop."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evofuse.builder.control import probe
from evofuse.builder.linalg import parallel_map
from evofuse.builder.memory import Buffer, Combine, reduce, reduce_last_axis
from evofuse.builder.ops import F64, DType, after
from evofuse.builder.scalar import Like, Scalar, common_type, lift
from evofuse.builder.summation import SEQUENTIAL_LENGTH, unrolled
from evofuse_dialects.mlir import ir

Dim = int | Scalar
Index = Sequence[Scalar]

LONG = 2048  # A shorter array stays in the first-level cache or in shared memory.
UNROLLED_SIZE = 4  # Up to this size an array is kept as separate numbers.
FOLDED_SIZE = 1 << 10  # Up to this size, work on constant arrays is done while compiling,
FOLDED_COUNT = 1 << 14  # and up to this one, a reduction of stored integers, which may decide a shape.


@dataclass(frozen=True)
class Base:
    """What an array is a view of, and the place in it of each element."""

    owner: Any
    offset: Callable[[Index], Scalar]


@dataclass(frozen=True, eq=False)
class Array:
    shape: tuple[Dim, ...]
    dtype: DType
    element: Callable[[Index], Scalar]
    put: Callable[[Index, Scalar], None] | None = None
    flat: Callable[[], Buffer] | None = None  # The buffer that holds exactly these elements, in order.
    reads: frozenset[object] = frozenset()  # The storage behind it that may yet be overwritten.
    cheap: bool = True  # An element costs no more than a load.
    constant: bool = False  # An element at a constant index is a constant.
    unrolled: bool = False  # An element at a constant index costs nothing.
    tag: Any = None  # What the frontend knows about it. Operations drop this.
    base: Base | None = None  # Views keep this, and copies drop it.

    @staticmethod
    def over(buffer: Buffer, shape: Sequence[Dim] | None = None, writable: bool = False) -> "Array":
        dims = tuple(shape) if shape is not None else (len(buffer),)

        def put(index: Index, value: Scalar) -> None:
            buffer[ravel(index, dims)] = value

        array = Array(dims, buffer.dtype, lambda index: buffer[ravel(index, dims)], flat=lambda: buffer)
        return replace(array, put=put, reads=frozenset([buffer])) if writable else array

    @staticmethod
    def empty(shape: Sequence[Dim], dtype: DType) -> "Array":
        return Array.over(Buffer.local(dtype, max(capacity(shape), 1)), shape, writable=True)

    @staticmethod
    def of_constants(values: np.ndarray) -> "Array":
        def element(index: Index) -> Scalar:
            if all(part.is_constant for part in index):
                return Scalar(values[tuple(part.constant for part in index)].item(), values.dtype)
            return Buffer.table(values)[ravel(index, values.shape)] if values.size else Scalar(0, values.dtype)

        small = values.size <= SEQUENTIAL_LENGTH
        return Array(
            values.shape, values.dtype, element, flat=lambda: Buffer.table(values), constant=True, unrolled=small
        )

    @staticmethod
    def of_items(items: Sequence[Like], shape: tuple[int, ...] | None = None, dtype: DType | None = None) -> "Array":
        lifted = [lift(item) for item in items]
        if dtype is None:
            dtype = common_type(*{(item.dtype, item.weak) for item in lifted})[0] if lifted else F64
        dims, scalars = shape or (len(lifted),), [item.to(dtype) for item in lifted]
        if all(item.is_constant for item in scalars):
            return Array.of_constants(np.array([item.constant for item in scalars], dtype).reshape(dims))
        buffer = Buffer.local(dtype, len(scalars))

        @functools.cache
        def flat() -> Buffer:
            with after(buffer.memref.owner):
                for position, item in enumerate(scalars):
                    buffer[position] = item
            return buffer

        def element(index: Index) -> Scalar:
            position = ravel(index, dims)
            return scalars[position.constant] if position.is_constant else flat()[position]

        return Array(dims, dtype, element, flat=flat, unrolled=len(scalars) <= SEQUENTIAL_LENGTH)

    @staticmethod
    def generate(shape: Sequence[Dim], element: Callable[[Index], Scalar], *sources: "Array") -> "Array":
        """A lazy array whose elements are computed from those of `sources`."""
        location = ir.Location.current

        def located(index: Index) -> Scalar:
            with location:  # A fault belongs to the line that made the array, and not to the one that reads it.
                return element(index)

        with probe() as nowhere:
            dtype = element([nowhere] * len(shape)).dtype
        reads = frozenset[object]().union(*(source.reads for source in sources))
        return Array(tuple(shape), dtype, located, reads=reads, cheap=False)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_fixed(self) -> bool:
        return all(isinstance(dim, int) for dim in self.shape)

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        assert self.is_fixed
        return tuple(lift(dim).high for dim in self.shape)

    @property
    def is_single(self) -> bool:
        return self.is_fixed and capacity(self.shape) == 1

    @property
    def size(self) -> Dim:
        return as_dim(math.prod(self.shape))

    def __getitem__(self, index: Like | tuple[Like, ...]) -> Scalar:
        return self.element([lift(part) for part in (index if isinstance(index, tuple) else (index,))])

    def __setitem__(self, index: Like | tuple[Like, ...], value: Scalar) -> None:
        assert self.put is not None
        self.put([lift(part) for part in (index if isinstance(index, tuple) else (index,))], value)

    def items(self) -> Iterator[Scalar]:
        """Every element of an array of fixed shape, in order."""
        return (self[index] for index in np.ndindex(self.fixed_shape))

    def remap(self, shape: Sequence[Dim], source: Callable[[Index], Index]) -> "Array":
        """A view whose element at `index` is this array's at `source(index)`."""

        def put_through(index: Index, value: Scalar) -> None:
            self[tuple(source(index))] = value

        view = replace(self, shape=tuple(shape), element=lambda index: self.element(source(index)), flat=None, tag=None)
        base = self.base and Base(self.base.owner, lambda index: self.base.offset(source(index)))  # type: ignore[union-attr]
        return replace(view, put=put_through if self.put else None, unrolled=self.unrolled and view.is_fixed, base=base)

    def row(self, number: Scalar) -> "Array":
        view = self.remap(self.shape[1:], lambda index: [number, *index])
        flat, size = self.flat, capacity(self.shape[1:])
        if not number.is_constant:
            view = replace(view, constant=False, unrolled=False)
        return replace(view, flat=lambda: flat().view(number * size, size)) if flat and self.is_fixed else view

    def reshape(self, shape: Sequence[Dim]) -> "Array":
        view = replace(self.remap(shape, lambda index: unravel(ravel(index, shape), self.shape)), flat=self.flat)
        if self.flat and not (self.constant or self.unrolled) and self.is_fixed:
            return replace(Array.over(self.flat(), shape, self.put is not None), reads=self.reads, base=view.base)
        return view

    def flattened(self) -> "Array":
        return self if self.rank == 1 else self.reshape([self.size])

    def astype(self, dtype: DType) -> "Array":
        if dtype == self.dtype:
            return self
        return replace(self.detached(), dtype=dtype, element=lambda index: self.element(index).to(dtype), flat=None)

    def detached(self) -> "Array":
        """The same elements as a new array, which is not computed yet."""
        return replace(self, put=None, base=None)

    def assign(self, source: "Array") -> None:
        """Overwrites every element with that of `source`, which has this shape."""
        if source.reads & self.reads:
            source = source.snapshot()
        if self.is_fixed and (source.unrolled or self.constant or capacity(self.shape) <= 1):
            for index in np.ndindex(self.fixed_shape):
                self[index] = source[index]
            return
        target = Array.over(self.flat(), self.shape, writable=True) if self.flat else self

        def write(index: Index) -> None:
            target[tuple(index)] = source.element(index)

        parallel_map(self.shape, write)

    def copy(self) -> "Array":
        """A new array that can be written."""
        fresh = Array.empty(self.shape, self.dtype)
        fresh.assign(self)
        return replace(fresh, tag=self.tag)

    def snapshot(self) -> "Array":
        """The elements as they are now, computed once."""
        small = SEQUENTIAL_LENGTH if self.unrolled else FOLDED_SIZE if self.constant else UNROLLED_SIZE
        if self.is_fixed and capacity(self.shape) <= small:
            return replace(Array.of_items(list(self.items()), self.fixed_shape, self.dtype), tag=self.tag)
        stored = replace(self.copy(), put=None, reads=frozenset())
        if self.reads or not (self.constant and self.is_fixed):
            return stored
        known: dict[tuple[int, ...], Scalar] = {}

        def element(index: Index) -> Scalar:
            """A large constant array is folded only where that is asked for."""
            if not all(part.is_constant for part in index):
                return stored.element(index)
            place = tuple(part.low for part in index)
            value = known[place] if place in known else self.element(index)
            return known.setdefault(place, value) if value.is_constant else stored.element(index)

        return replace(stored, element=element, constant=True)

    def stored(self) -> "Array":
        """This array, such that reading an element again costs little."""
        return self if self.cheap else self.snapshot()

    def buffer(self) -> Buffer:
        flat = self.flat or self.copy().flat
        assert flat is not None
        return flat()

    def reduce(self, combine: Combine, dtype: DType | None = None) -> Scalar:
        flat, kind = self.flattened(), self.dtype if dtype is None else dtype
        length = flat.shape[0]
        folded = FOLDED_COUNT if flat.cheap and kind.kind == "i" else FOLDED_SIZE
        short = folded if flat.constant else SEQUENTIAL_LENGTH if flat.unrolled else UNROLLED_SIZE
        if isinstance(length, int) and length <= short:
            return unrolled(combine, length, kind, lambda so_far, j: combine(so_far, flat[j].to(kind))).to(kind)
        return reduce(combine, length, kind, flat.__getitem__)

    def reduce_last_axis(self, combine: Combine, dtype: DType | None = None) -> "Array":
        results = Array.empty(self.shape[:-1], self.dtype if dtype is None else dtype)
        reduce_last_axis(combine, self.shape, results.buffer(), self.element)
        return replace(results, put=None, reads=frozenset())


def as_dim(length: Like) -> Dim:
    number = lift(length)
    return number.low if number.low == number.high else number.weakened()


def capacity(shape: Sequence[Dim]) -> int:
    """The most elements that an array of this shape can have."""
    return math.prod(lift(dim).high for dim in shape)


def ravel(index: Index, shape: Sequence[Dim]) -> Scalar:
    position = lift(0)
    for part, dim in zip(index, shape, strict=True):
        position = position * dim + part
    return position


def unravel(position: Scalar, shape: Sequence[Dim]) -> list[Scalar]:
    index = []
    for dim in reversed(shape[1:]):
        divisor = lift(dim) + (lift(dim) == 0)
        index.append(position % divisor)
        position = position // divisor
    return [position, *reversed(index)] if shape else []
