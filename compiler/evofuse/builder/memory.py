"""Flat buffers, and the maps and reductions over them, as `linalg` ops."""

import enum
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evofuse.builder.affine import Access
from evofuse.builder.control import Var
from evofuse.builder.folding import limits
from evofuse.builder.linalg import BOUNDS, Index, parallel_map, reduction
from evofuse.builder.ops import (
    BOOL,
    I64,
    U8,
    DType,
    create,
    current_module,
    dtype_of,
    emit,
    to_index,
    type_of,
)
from evofuse.builder.scalar import Bounds, Like, Scalar, apply, lift, maximum, minimum
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir

ARGUMENT = "argument"  # On a global that no kernel of a phase writes, so that it can be read again at any point.


def argument_names(module: ir.Module) -> set[str]:
    return {op.attributes["sym_name"].value for op in module.body.operations if ARGUMENT in op.attributes}


def memref_type(length: Like, dtype: DType) -> ir.Type:
    size = lift(length).constant if lift(length).is_constant else ir.ShapedType.get_dynamic_size()
    return ir.MemRefType.get([size], type_of(U8 if dtype == BOOL else dtype))


def global_memref(name: str, kind: ir.Type, **marks: Any) -> ir.Value:
    module = current_module()
    if name not in ir.SymbolTable(module):
        with ir.InsertionPoint.at_block_begin(module.regions[0].blocks[0]):
            create("memref.global", sym_name=name, type=ir.TypeAttr.get(kind), **marks)
    return emit("memref.get_global", (), kind, name=ir.FlatSymbolRefAttr.get(name))


@dataclass(frozen=True, eq=False)
class Buffer:
    """A memref of one dimension. Booleans are stored as bytes. `bounds` is a promise about the integers in it."""

    memref: ir.Value
    dtype: DType
    bounds: Bounds | None = None

    @staticmethod
    def of(memref: ir.Value) -> "Buffer":
        return Buffer(memref, dtype_of(memref.type.element_type))

    @staticmethod
    def local(dtype: DType, length: int, bounds: Bounds | None = None) -> "Buffer":
        return Buffer(kernel.Local.build([memref_type(length, dtype)]).result, dtype, bounds)

    @staticmethod
    def named(name: str, dtype: DType, length: int, **marks: object) -> "Buffer":
        """The global of this name, which is declared if it is new. The runtime finds it by that name."""
        return Buffer(global_memref(name, memref_type(length, dtype), **marks), dtype)

    @staticmethod
    def table(values: np.ndarray) -> "Buffer":
        """A global that holds constants."""
        stored = np.ascontiguousarray(values.ravel().astype(U8 if values.dtype == BOOL else values.dtype))
        contents = ir.DenseElementsAttr.get(stored, signless=True)
        symbols = [op.attributes for op in current_module().regions[0].blocks[0].operations]
        same = (symbol["sym_name"].value for symbol in symbols if symbol.get("initial_value", "") == contents)
        name = next(same, f"table.{len(symbols)}")
        table = Buffer.named(name, values.dtype, stored.size, initial_value=contents, **{ARGUMENT: None})
        is_whole = values.dtype.kind in "iu" and values.size
        return replace(table, bounds=(int(values.min()), int(values.max()))) if is_whole else table

    def __len__(self) -> int:
        return self.memref.type.shape[0]

    def __getitem__(self, index: Like) -> Scalar:
        marks = {BOUNDS: self.bounds} if self.bounds else {}
        loaded = emit("memref.load", [self.memref, as_index(index)], self.memref.type.element_type, **marks)
        if self.dtype == BOOL:
            return (Scalar(loaded, U8) != 0).to(self.dtype)
        return Scalar(loaded, self.dtype, bounds=self.bounds)

    def __setitem__(self, index: Like, value: Like) -> None:
        create("memref.store", [self.stored(value), self.memref, as_index(index)])

    def __iter__(self) -> Iterator[Scalar]:
        return (self[index] for index in range(len(self)))

    def stored(self, value: Like) -> ir.Value:
        converted = lift(value).to(self.dtype)
        return (converted.to(U8) if self.dtype == BOOL else converted).ir

    def view(self, offset: Like, length: Like) -> "Buffer":
        """A part of this buffer. Its length may be known only at run time."""
        kind = memref_type(length, self.dtype)
        op = kernel.View.build([kind], buffer=self.memref, offset=as_index(offset), length=as_index(length))
        return replace(self, memref=op.result)

    def row(self, start: Scalar, length: int, written: bool = False) -> "Buffer":
        """A view that is only read, or else written wholly."""
        offset = as_index(start)
        op = kernel.Row.build([memref_type(length, self.dtype)], buffer=self.memref, offset=offset, written=written)
        return replace(self, memref=op.result)

    def record(self, number: Scalar, count: int = 1) -> list[Scalar]:
        """The elements of `count` of the groups of four that this buffer holds, in one access for each group."""
        op = kernel.LoadRecord.build([type_of(self.dtype)] * 4 * count, buffer=self.memref, offset=as_index(number * 4))
        return [Scalar(value, self.dtype) for value in op.results]

    def atomic(self, action: str, index: Like, *inputs: Like) -> Scalar:
        """See `kernel.atomic`."""
        values = [lift(value).to(I64).ir for value in inputs]
        op = kernel.Atomic.build(
            [type_of(I64)], action=action, buffer=self.memref, offset=as_index(index), inputs=values
        )
        return Scalar(op.result, I64)

    def fill(self, element: Callable[[Scalar], Like], length: Like | None = None) -> "Buffer":
        """Sets element j to `element(j)`, in any order. Give the `length` of a view that has no fixed one."""

        def write(index: Index) -> None:
            self[index[0]] = element(index[0])

        parallel_map([len(self) if length is None else length], write)
        return self


def as_index(index: Like) -> ir.Value:
    position = lift(index)
    if position.is_constant:
        return emit("arith.constant", (), kind := ir.IndexType.get(), value=ir.IntegerAttr.get(kind, position.low))
    return to_index((position if position.dtype.kind == "i" else position.to(I64)).ir)


class Combine(enum.Enum):
    """How a reduction joins two values. For booleans, MIN is `all` and MAX is `any`."""

    SUM = enum.auto()
    PRODUCT = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()

    def __call__(self, a: Scalar, b: Scalar) -> Scalar:
        if self in (Combine.SUM, Combine.PRODUCT):
            return a + b if self is Combine.SUM else a * b
        if a.is_float:
            return apply("arith.minimumf" if self is Combine.MIN else "arith.maximumf", a, b)
        if a.dtype == BOOL:
            return a & b if self is Combine.MIN else a | b
        return minimum(a, b) if self is Combine.MIN else maximum(a, b)

    def identity(self, dtype: DType) -> Scalar:
        low, high = (-math.inf, math.inf) if dtype.kind == "f" else limits(dtype)
        return Scalar({"SUM": 0, "PRODUCT": 1, "MIN": high, "MAX": low}[self.name], dtype)


def reduce(combine: Combine, length: Like, dtype: DType, element: Callable[[Scalar], Like]) -> Scalar:
    """Joins `element(j)` for j below `length`, in an order that depends on the length alone."""
    return accumulate(combine, length, dtype, lambda so_far, j: combine(so_far, lift(element(j)).to(dtype)))


def accumulate(combine: Combine, length: Like, dtype: DType, step: Callable[[Scalar, Scalar], Scalar]) -> Scalar:
    """A reduction in which `step(so far, j)` takes in element j, and `combine` joins the parts."""
    total = Var(dtype)
    output = Access(total.cell, lift(0), {})
    reduction([length], output, combine.name, combine.identity(dtype), lambda index, so_far: step(so_far, index[0]))
    return total.get()


def reduce_last_axis(combine: Combine, shape: Sequence[Like], output: Buffer, element: Callable[[Index], Like]) -> None:
    """As `reduce` for each index of the other axes. `output` gets the results in row-major order."""
    dtype, kept = U8 if output.dtype == BOOL else output.dtype, shape[:-1]
    strides = {axis: lift(math.prod(kept[axis + 1 :])) for axis in range(len(kept))}

    def take_in(index: Index, so_far: Scalar) -> Scalar:
        return combine(so_far, lift(element(index)).to(output.dtype).to(dtype))

    identity = combine.identity(output.dtype).to(dtype)
    reduction(shape, Access(output.memref, lift(0), strides), combine.name, identity, take_in)
