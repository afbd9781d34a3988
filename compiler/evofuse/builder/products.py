"""Products of matrices, as `linalg.matmul` and `linalg.batch_matmul` on strided views of buffers.

Each element starts at 0 and takes in its terms from the first to the last, each with one fused multiply-add. No sum is
split, so any tiling on any target gives the same bits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evofuse.builder.array import Dim, as_dim
from evofuse.builder.linalg import PRODUCTS, fill, layout_of, strided_view
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import add_block, create, emit, segments, type_of
from evofuse.builder.scalar import Like, Scalar, fma, lift
from evofuse_dialects.mlir import ir

CAPACITY = "capacity"  # On a strided view: the greatest length of each axis.


def multiply_add(a: Scalar, b: Scalar, total: Scalar) -> Scalar:
    """One step of a product, in the dtype of the total."""
    a, b = a.to(total.dtype), b.to(total.dtype)
    return fma(a, b, total) if total.is_float else a * b + total


@dataclass(frozen=True, eq=False)
class Strided:
    """An array that lies in a buffer with a fixed step along each axis, as slices and transposes do."""

    buffer: Buffer
    offset: Like
    shape: tuple[Dim, ...]
    strides: tuple[Like, ...]

    @staticmethod
    def row_major(buffer: Buffer, shape: Sequence[Dim]) -> "Strided":
        return Strided(buffer, 0, tuple(shape), tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))

    @staticmethod
    def of(memref: ir.Value) -> "Strided":
        """The inverse of `memref`."""
        source, offset, sizes, strides = layout_of(memref)
        capacities = (most.value for most in memref.owner.attributes[CAPACITY])
        shape = (as_dim(size.within(0, most)) for size, most in zip(sizes, capacities, strict=True))
        return Strided(Buffer.of(source), offset, tuple(shape), tuple(strides))

    def memref(self) -> ir.Value:
        return strided_view(self.buffer.memref, self.offset, self.shape, self.strides, **{CAPACITY: self.capacities})

    @property
    def capacities(self) -> list[int]:
        return [lift(dim).high for dim in self.shape]

    def _position(self, index: Sequence[Like]) -> Scalar:
        return sum((lift(part) * stride for part, stride in zip(index, self.strides, strict=False)), lift(self.offset))

    def __getitem__(self, index: tuple[Like, ...]) -> Scalar:
        return self.buffer[self._position(index)]

    def __setitem__(self, index: tuple[Like, ...], value: Like) -> None:
        self.buffer[self._position(index)] = value

    def part(self, index: Sequence[Like]) -> "Strided":
        """What is left when the first axes are given."""
        return Strided(self.buffer, self._position(index), self.shape[len(index) :], self.strides[len(index) :])

    def transposed(self) -> "Strided":
        """With its last two axes swapped."""
        shape, strides = self.shape, self.strides
        return replace(
            self, shape=(*shape[:-2], shape[-1], shape[-2]), strides=(*strides[:-2], strides[-1], strides[-2])
        )

    def broadcast(self, shape: Sequence[Dim]) -> "Strided":
        own = (0 if lift(dim).high == 1 else stride for dim, stride in zip(self.shape, self.strides, strict=True))
        return replace(self, shape=tuple(shape), strides=(*[0] * (len(shape) - len(self.shape)), *own))


def matmul(a: Strided, b: Strided, result: Strided) -> None:
    """Sets `result` to the product of two matrices, or of each pair of two stacks."""
    dtype, left, right, output = result.buffer.dtype, a.memref(), b.memref(), result.memref()
    fill(output, Scalar(0, dtype))
    dtypes = [operand.buffer.dtype for operand in (a, b, result)]
    product = create(PRODUCTS[len(result.shape)], [left, right, output], regions=1, **segments(2, 1))
    with ir.InsertionPoint(block := add_block(product, [type_of(own) for own in dtypes])):
        # The op's verifier wants this body. `tile_products` always contracts it.
        first, second, total = (Scalar(*pair).to(dtype).ir for pair in zip(block.arguments, dtypes, strict=True))
        kind = "f" if dtype.kind == "f" else "i"
        marks = {"fastmath": ir.Attribute.parse("#arith.fastmath<contract>")} if kind == "f" else {}
        term = emit(f"arith.mul{kind}", [first, second], total.type, **marks)
        create("linalg.yield", [emit(f"arith.add{kind}", [total, term], total.type, **marks)])
