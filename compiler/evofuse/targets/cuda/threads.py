"""Which thread this is, and what a group of threads does together."""

from dataclasses import dataclass
from typing import Any

from evofuse.builder.control import when
from evofuse.builder.ops import BOOL, I32, I64, create, emit, from_index, segments, to_index, type_of
from evofuse.builder.scalar import Like, Scalar, lift
from evofuse_dialects.mlir import ir

WARP = 32
MOST_THREADS = 1 << 20  # In one launch.
MOST_BLOCK_THREADS = 1024
BLOCK_SHARED_BYTES = 44 << 10  # For arrays, of the 48 KB that a block may declare.
SHARED_SPACE = 3
RECORD_ALIGNMENT = 32


def _coordinate(name: str) -> Scalar:
    index = emit(f"gpu.{name}", (), ir.IndexType.get(), dimension=ir.Attribute.parse("#gpu<dim x>"))
    return Scalar(from_index(index), I64, bounds=(0, MOST_THREADS))


def in_block() -> Scalar:
    return _coordinate("thread_id")


def in_block_anew() -> Scalar:
    """LLVM does not see through this, and so computes what depends on it here, and not once for a whole launch."""
    marks: dict[str, Any] = {"asm_string": "mov.u32 $0, %tid.x;", "constraints": "=r", "has_side_effects": None}
    return Scalar(emit("llvm.inline_asm", (), type_of(I32), **marks), I32).to(I64) & MOST_BLOCK_THREADS - 1


def block_number() -> Scalar:
    return _coordinate("block_id")


def in_grid(block: int) -> Scalar:
    return block_number() * block + in_block()


def count(block: int) -> Scalar:
    return _coordinate("grid_dim") * block


def nanoseconds() -> Scalar:
    return Scalar(emit("nvvm.read.ptx.sreg.globaltimer", (), type_of(I64)), I64)


def shared_memory(name: str, element: ir.Type, length: int) -> ir.Value:
    """Declares an array that each block has on the chip, before the function that is being emitted."""
    kind = ir.MemRefType.get([length], element, memory_space=ir.Attribute.parse(str(SHARED_SPACE)))
    function = ir.InsertionPoint.current.block.owner
    while function.parent.name != "gpu.module":
        function = function.parent
    with ir.InsertionPoint(function):
        marks: dict[str, Any] = {"sym_visibility": "private", "initial_value": None, "alignment": RECORD_ALIGNMENT}
        create("memref.global", sym_name=name, type=ir.TypeAttr.get(kind), **marks)
    return emit("memref.get_global", (), kind, name=ir.FlatSymbolRefAttr.get(name))


@dataclass(frozen=True)
class Group:
    """`width` neighbouring threads: a power of two up to a warp, or else a whole block. All must make each call."""

    width: int

    @property
    def is_block(self) -> bool:
        return self.width > WARP

    def lane(self) -> Scalar:
        """This thread's number within its group."""
        return in_block() if self.is_block else in_block() & self.width - 1

    def _members(self) -> ir.Value:
        assert not self.is_block
        if self.width == WARP:
            return Scalar(-1, I32).ir
        return (lift(2**self.width - 1) << (in_block() & WARP - self.width)).to(I32).ir

    def barrier(self) -> None:
        """Waits for the whole group. Each thread then sees what the others wrote before."""
        if self.is_block:
            create("llvm.call_intrinsic", [Scalar(0, I32).ir], **_intrinsic("sync.aligned.all", 1))
        else:
            create("nvvm.bar.warp.sync", [self._members()])

    def in_all(self, holds: Scalar) -> Scalar:
        if self.is_block:
            operands, marks = [Scalar(0, I32).ir, holds.ir], _intrinsic("red.and.aligned.all", 2)
            return Scalar(emit("llvm.call_intrinsic", operands, type_of(BOOL), **marks), BOOL)
        kind = ir.Attribute.parse("#nvvm<vote_sync_kind all>")
        return Scalar(emit("nvvm.vote.sync", [self._members(), holds.ir], type_of(BOOL), kind=kind), BOOL)

    def shuffle(self, value: Scalar, source: Like, mode: str = "idx") -> Scalar:
        """The value in lane `source`, or `source` lanes below (`up`), above (`down`) or across (`bfly`). A thread
        whose source is outside the group keeps its own. Not for a block."""
        if value.dtype.itemsize == 8:
            bits = value.bits_as(I64)
            low, high = (self.shuffle(half.to(I32), source, mode).to(I64) for half in (bits, bits >> 32))
            return ((high << 32) | (low & 2**32 - 1)).bits_as(value.dtype)
        if value.dtype.itemsize < 4:
            return self.shuffle(value.to(I32), source, mode).to(value.dtype)
        segment = Scalar((WARP - self.width) << 8 | (0 if mode == "up" else WARP - 1), I32)
        operands = [self._members(), value.ir, lift(source).to(I32).ir, segment.ir]
        kind = ir.Attribute.parse(f"#nvvm<shfl_kind {mode}>")
        return Scalar(emit("nvvm.shfl.sync", operands, value.ir.type, kind=kind), value.dtype)

    def broadcast(self, value: Scalar, name: str) -> Scalar:
        """The value in lane 0. A block passes it through a new cell of shared memory with this name."""
        if not self.is_block:
            return self.shuffle(value, 0)
        cell = [shared_memory(name, value.ir.type, 1), to_index(lift(0).ir)]
        with when(self.lane() == 0):
            create("memref.store", [value.ir, *cell])
        self.barrier()
        first = Scalar(emit("memref.load", cell, value.ir.type), value.dtype)
        self.barrier()
        return first


def _intrinsic(barrier: str, operands: int) -> dict[str, Any]:
    bundles = ir.DenseI32ArrayAttr.get([])
    return {"intrin": f"llvm.nvvm.barrier.cta.{barrier}", "op_bundle_sizes": bundles, **segments(operands, 0)}
