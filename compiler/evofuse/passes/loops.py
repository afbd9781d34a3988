"""From `linalg` maps and reductions to loops."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from evofuse.builder.affine import Access
from evofuse.builder.control import loop
from evofuse.builder.linalg import (
    BOUNDS,
    COMBINE,
    FILL,
    GENERIC,
    INPUT_BOUNDS,
    REDUCE,
    SIZE_BOUNDS,
    STRIDED_VIEW,
    Index,
    inline_body,
    is_within_parallel,
    layout_of,
    parallel_loops,
)
from evofuse.builder.memory import Combine, as_index
from evofuse.builder.ops import ancestors, blocks_of, create, defining_op, descendants, dtype_of, emit, is_used
from evofuse.builder.scalar import Scalar, lift, minimum
from evofuse.passes.reductions import Reduction, Schedule
from evofuse_dialects.mlir import ir

LONG_MAP = 1 << 16  # Elements, at most. A map that is sure to be shorter is not tiled.


def linalg_to_loops(module: ir.Module, lanes: int, grain: int) -> None:
    """`lanes` and `grain` are the target's. They shape the loops, and never change a result."""
    for op in reversed([op for op in descendants(module.operation) if op.name in (GENERIC, REDUCE)]):
        with ir.InsertionPoint(op), op.location:
            structured = Structured(op)
            if COMBINE in op.attributes:
                Schedule(lanes, grain, is_outermost=not is_within_parallel(op)).lower(structured.reduction())
            else:
                with _map_loops(op, structured.shape, lanes * grain) as index:
                    structured.store(index, structured.element(op, index, blocks_of(op)[0].arguments[-1]))
        erase_structured(op)


@contextmanager
def _map_loops(op: ir.OpView, shape: Index, tile: int) -> Iterator[Index]:
    """A kernel has a fixed number of items, so a long map of a length known only at run time goes in tiles."""
    row = math.prod(size.high for size in shape[1:])
    is_long = bool(shape) and not shape[0].is_constant and shape[0].high * row >= LONG_MAP
    if not is_long or any(outer.name not in ("scf.if", "func.func", "builtin.module") for outer in ancestors(op)):
        with parallel_loops(shape) as index:
            yield index
        return
    rows = max(tile // row, 1)
    with (
        loop(-(-shape[0].high // rows), parallel=True) as number,
        parallel_loops([minimum(shape[0] - number * rows, rows), *shape[1:]]) as (within, *rest),
    ):
        yield [number * rows + within, *rest]


def erase_structured(op: ir.OpView) -> None:
    """With its views, and with the filling of a reduction's output, which the loops do not read."""
    operands = list(op.operands)
    fills = [use.owner for use in operands[-1].uses if COMBINE in op.attributes and use.owner.name == FILL]
    for fill in fills:
        if fill.operation.block == op.operation.block and fill.is_before_in_block(op):
            fill.erase()
    op.erase()
    for view in map(defining_op, dict.fromkeys(operands)):
        if view is not None and view.name == STRIDED_VIEW:
            view.erase()


def _axes(op: ir.OpView) -> list[list[int]]:
    """For each operand, the axes of the op that are its own. A reduction is along the op's last one."""
    if op.name == GENERIC:
        maps = (attribute.value for attribute in op.attributes["indexing_maps"])
        return [[ir.AffineDimExpr(result).position for result in entry.results] for entry in maps]
    kept, reduced = list(range(op.operands[1].type.rank)), op.attributes["dimensions"][0]
    return [[*kept[:reduced], len(kept), *kept[reduced:]], kept]


class Structured:
    """The shape of an op's iterations, and how it accesses each operand."""

    def __init__(self, op: ir.OpView) -> None:
        self.op = op
        sizes: dict[int, Scalar] = {}
        accesses = []
        for operand, axes in zip(op.operands, _axes(op), strict=True):
            memref, offset, shape, strides = layout_of(operand)
            sizes.update(zip(axes, shape, strict=True))
            accesses.append(Access(memref, offset, dict(zip(axes, strides, strict=True))))
        *self.inputs, self.output = accesses
        self.shape = [sizes[axis] for axis in range(len(sizes))]
        for axis, (low, high) in enumerate(op.attributes.get(SIZE_BOUNDS, ())):
            self.shape[axis] = self.shape[axis].within(max(low.value, 0), high.value)

    def element(self, holder: ir.OpView, index: Index, so_far: ir.Value) -> ir.Value:
        """Moves here the body of `holder`, which is the op or a copy of it."""
        (block,) = blocks_of(holder)
        arguments = list(block.arguments)
        bounds = list(self.op.attributes.get(INPUT_BOUNDS, ()))
        for number, access in enumerate(self.inputs):
            if is_used(arguments[number]):
                marks = {BOUNDS: bounds[number]} if number < len(bounds) and len(bounds[number]) else {}
                place = [access.memref, as_index(access.position(index))]
                arguments[number] = emit("memref.load", place, arguments[number].type, **marks)
        return inline_body(block, index, [*arguments[:-1], so_far])[0]

    def store(self, index: Index, value: ir.Value) -> None:
        memref = self.output.memref
        create("memref.store", [value, memref, *([as_index(self.output.position(index))] if memref.type.rank else [])])

    def reduction(self) -> Reduction:
        *kept, length = self.shape
        dtype = dtype_of(self.output.memref.type.element_type)

        def step(index: Index, so_far: Scalar) -> Scalar:
            copy = self.op.clone()
            total = self.element(copy, index, so_far.ir)
            copy.erase()
            return Scalar(total, dtype)

        def is_contiguous(axis: int) -> bool:
            return any(
                access.strides.get(axis, lift(0)).constant in (1, -1)
                for access in self.inputs
                if {len(kept) - 1, len(kept)} <= access.strides.keys()
            )

        return Reduction(
            Combine[self.op.attributes[COMBINE].value],
            dtype,
            kept,
            length,
            step,
            lambda index, total: self.store(index, total.ir),
            down_columns=is_contiguous(len(kept) - 1) and not is_contiguous(len(kept)),
        )
