"""Which thread this is, and what the threads of a warp do together."""

from evofuse.builder.ops import BOOL, I32, I64, create, emit, type_of
from evofuse.builder.scalar import Scalar
from evofuse_dialects.mlir import ir

WARP = 32
MOST_THREADS = 1 << 20  # In one launch.


def _coordinate(name: str) -> Scalar:
    index = emit(f"gpu.{name}", (), ir.IndexType.get(), dimension=ir.Attribute.parse("#gpu<dim x>"))
    return Scalar(emit("arith.index_cast", [index], type_of(I64)), I64, bounds=(0, MOST_THREADS))


def in_block() -> Scalar:
    return _coordinate("thread_id")


def in_grid(block: int) -> Scalar:
    return _coordinate("block_id") * block + in_block()


def count(block: int) -> Scalar:
    return _coordinate("grid_dim") * block


def lane() -> Scalar:
    return in_block() & WARP - 1


def _whole_warp() -> ir.Value:
    return Scalar(-1, I32).ir


def barrier() -> None:
    """Waits for the whole warp. Each thread then sees what the others wrote before."""
    create("nvvm.bar.warp.sync", [_whole_warp()])


def in_all(holds: Scalar) -> Scalar:
    kind = ir.Attribute.parse("#nvvm<vote_sync_kind all>")
    return Scalar(emit("nvvm.vote.sync", [_whole_warp(), holds.ir], type_of(BOOL), kind=kind), BOOL)


def from_first_lane(value: Scalar) -> Scalar:
    """The int64 of lane 0."""
    kind, source = ir.Attribute.parse("#nvvm<shfl_kind idx>"), [Scalar(0, I32).ir, Scalar(WARP - 1, I32).ir]
    low, high = (
        Scalar(emit("nvvm.shfl.sync", [_whole_warp(), half.to(I32).ir, *source], type_of(I32), kind=kind), I32).to(I64)
        for half in (value, value >> 32)
    )
    return (high << 32) | (low & 2**32 - 1)
