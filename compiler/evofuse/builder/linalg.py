"""Maps and reductions as `linalg` ops.

A body is written with loads and a store, like that of a loop. Each affine access then becomes an operand with an
indexing map, so only gathers, and reads under a condition, remain loads.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from evofuse.builder.affine import Access, Address, Body
from evofuse.builder.control import is_parallel, loop
from evofuse.builder.ops import (
    I64,
    add_block,
    ancestors,
    create,
    defining_op,
    emit,
    from_index,
    inline,
    is_used,
    ops_of,
    replace,
    segments,
    terminator,
    to_index,
    type_of,
)
from evofuse.builder.scalar import Like, Scalar, lift
from evofuse_dialects.mlir import ir

GENERIC, REDUCE, FILL = "linalg.generic", "linalg.reduce", "linalg.fill"
PRODUCTS = {2: "linalg.matmul", 3: "linalg.batch_matmul"}  # By the rank of the operands.
STRIDED_VIEW = "memref.reinterpret_cast"
BOUNDS = "bounds"  # On a load: the least and the greatest integer that it can give.
INPUT_BOUNDS = "input_bounds"  # On a linalg op: the same for each input, where it is known.
SIZE_BOUNDS = "size_bounds"  # On a linalg op with an axis of no fixed size: the least and greatest size of each axis.
COMBINE = "combine"  # On a reduction: the name of its `Combine`.

Index = Sequence[Scalar]


def parallel_map(shape: Sequence[Like], write: Callable[[Index], None]) -> None:
    """Runs `write` for each index, in any order. Its last op stores the element. A scatter becomes plain loops."""
    draft = _Draft(shape, [])
    with ir.InsertionPoint(draft.block):
        write(draft.index)
    store = terminator(draft.block)
    is_store = store.name == "memref.store" and len(store.operands) == 3
    if is_store and (address := draft.body.address(store.operands[1], store.operands[2])):
        element, *place = store.operands
        store.erase()
        output = draft.body.access(address)
        draft.finish(_operand(output, draft.shape, every=range(len(shape))), element, place)
        return
    with ir.InsertionPoint(draft.block):
        create("linalg.yield")
    with parallel_loops(shape) as index:
        inline_body(draft.block, index, [])
    draft.op.erase()


def reduction(
    shape: Sequence[Like], output: Access, combine: str, identity: Scalar, step: Callable[[Index, Scalar], Scalar]
) -> None:
    """Reduces the last axis into `output`. `step(index, so far)` takes in an element."""
    result, kind = _operand(output, list(map(lift, shape)), every=range(len(shape) - 1)), type_of(identity.dtype)
    fill(result[0], identity)
    draft = _Draft(shape, [kind])
    with ir.InsertionPoint(draft.block):
        total = step(draft.index, Scalar(draft.block.arguments[0], identity.dtype)).ir
    draft.finish(result, total, [], combine)


def fill(memref: ir.Value, value: Scalar) -> None:
    op = create(FILL, [value.ir, memref], regions=1, **segments(1, 1))
    with ir.InsertionPoint(block := add_block(op, [type_of(value.dtype)] * 2)):
        create("linalg.yield", [block.arguments[0]])


@contextmanager
def parallel_loops(shape: Sequence[Like]) -> Iterator[list[Scalar]]:
    with ExitStack() as loops:
        yield [loops.enter_context(loop(size, parallel=True)) for size in shape]


def inline_body(block: ir.Block, index: Index, arguments: Sequence[ir.Value]) -> list[ir.Value]:
    """Moves the body of a `linalg` op here, for one index, and gives what it yields."""
    for op in block.operations if index else ():
        if op.name != "linalg.index":  # Those come first.
            break
        op.result.replace_all_uses_with(to_index(index[op.attributes["dim"].value].ir))
    while (first := block.operations[0]).name == "linalg.index":
        first.erase()
    return inline(block, arguments)


def only_reads(op: ir.OpView, memref: ir.Value) -> bool:
    """Whether an op that uses a memref is known to leave it as it is."""
    if op.name == STRIDED_VIEW:
        return all(only_reads(use.owner, op.result) for use in op.result.uses)
    has_inputs = op.name in (GENERIC, REDUCE, *PRODUCTS.values())
    return op.name == "memref.load" or (has_inputs and memref != op.operands[len(op.operands) - 1])


_Operand = tuple[ir.Value, list[int]]  # A memref, and the axes of the op that are its own.


def _operand(access: Access, shape: Sequence[Scalar], every: Iterable[int] = ()) -> _Operand:
    """A view of just what is accessed, with its axes in the order of memory. It has `every` one of these axes."""
    strides = dict.fromkeys(every, lift(0)) | access.strides
    axes = sorted(strides, key=lambda axis: (-abs(strides[axis].high), axis))
    sizes, steps = [shape[axis] for axis in axes], [strides[axis] for axis in axes]
    numbers = [x.constant for x in (access.offset, *sizes, *steps)]
    if numbers == [0, *access.memref.type.shape, *[1] * len(axes)]:
        return access.memref, axes
    return strided_view(access.memref, access.offset, sizes, steps), axes


def strided_view(
    memref: ir.Value, offset: Like, shape: Sequence[Like], strides: Sequence[Like], **marks: Any
) -> ir.Value:
    groups = [[lift(x) for x in group] for group in ([offset], shape, strides)]
    unknown = ir.ShapedType.get_dynamic_size()
    offsets, sizes, steps = ([x.constant if x.is_constant else unknown for x in group] for group in groups)
    values = [[to_index(x.to(I64).ir) for x in group if not x.is_constant] for group in groups]
    return emit(
        STRIDED_VIEW,
        [memref, *(value for group in values for value in group)],
        ir.MemRefType.get(sizes, memref.type.element_type, ir.StridedLayoutAttr.get(offsets[0], steps)),
        static_offsets=ir.DenseI64ArrayAttr.get(offsets),
        static_sizes=ir.DenseI64ArrayAttr.get(sizes),
        static_strides=ir.DenseI64ArrayAttr.get(steps),
        **segments(1, *map(len, values)),
        **marks,
    )


def layout_of(operand: ir.Value) -> tuple[ir.Value, Scalar, list[Scalar], list[Scalar]]:
    """The buffer behind an operand, and the operand's offset, sizes and strides."""
    view = defining_op(operand)
    if view is None or view.name != STRIDED_VIEW:
        return operand, lift(0), [lift(size) for size in operand.type.shape], [lift(1)] * operand.type.rank
    memref, *values = view.operands
    unknown = ir.ShapedType.get_dynamic_size()
    (offset,), sizes, strides = (
        [Scalar(values.pop(0).owner.operands[0], I64) if x == unknown else lift(x) for x in view.attributes[name]]
        for name in ("static_offsets", "static_sizes", "static_strides")
    )
    return memref, offset, sizes, strides


@functools.cache
def _iterator(name: str) -> ir.Attribute:
    return ir.Attribute.parse(f"#linalg.iterator_type<{name}>")


@functools.cache
def _indexing_map(rank: int, axes: tuple[int, ...]) -> ir.Attribute:
    return ir.AffineMapAttr.get(ir.AffineMap.get(rank, 0, [ir.AffineDimExpr.get(axis) for axis in axes]))


class _Draft:
    """Holds a body until its operands are known. The body of a reduction has the result so far as its argument."""

    def __init__(self, shape: Sequence[Like], arguments: Sequence[ir.Type]) -> None:
        self.shape = [lift(size) for size in shape]
        self.op = create(GENERIC, regions=1)
        self.block = add_block(self.op, arguments)
        with ir.InsertionPoint(self.block):
            counters = [emit("linalg.index", (), ir.IndexType.get(), dim=axis) for axis in range(len(shape))]
            words = [from_index(counter) for counter in counters]
        self.index = [
            Scalar(word, I64, weak=True, bounds=(0, max(size.high - 1, 0)))
            for word, size in zip(words, self.shape, strict=True)
        ]
        self.body = Body(self.block, self.index)

    def finish(self, output: _Operand, element: ir.Value, spent: list[ir.Value], combine: str | None = None) -> None:
        """Replaces the draft by the op. `spent` are values that may have lost their last use."""
        block, rank = self.block, len(self.shape)
        with ir.InsertionPoint(block):
            create("linalg.yield", [element])
        reads = self._affine_loads()
        inputs = [_operand(self.body.access(address), self.shape) for address in reads]
        bounds = [loads[0].attributes.get(BOUNDS, ()) for loads in reads.values()]
        if combine and not any(rank - 1 in axes for _, axes in inputs):
            # An axis takes its size from an operand. With no array along it, that is the identity, broadcast.
            inputs.append(_operand(Access(output[0], lift(0), {}), self.shape, every=[rank - 1]))
        arguments = [block.add_argument(memref.type.element_type, self.op.location) for memref, _ in (*inputs, output)]
        for argument, loads in zip(arguments, reads.values(), strict=False):
            for load in loads:
                spent += load.operands
                replace(load, [argument])
        if combine:
            block.arguments[0].replace_all_uses_with(arguments[-1])
            block.erase_argument(0)
        self._erase_unused([*spent, *(part.ir for part in self.index)])

        marks: dict[str, Any] = {COMBINE: combine} if combine else {}
        if any(len(pair) for pair in bounds):
            marks[INPUT_BOUNDS] = bounds
        if not all(size.is_constant for size in self.shape):
            marks[SIZE_BOUNDS] = [(size.low, size.high) for size in self.shape]
        operands = [memref for memref, _ in (*inputs, output)]
        if combine and self._is_plain(inputs, output):
            dimensions = ir.DenseI64ArrayAttr.get([inputs[0][1].index(rank - 1)])
            op = create(REDUCE, operands, regions=1, dimensions=dimensions, **marks)
        else:
            op = create(
                GENERIC,
                operands,
                regions=1,
                indexing_maps=[_indexing_map(rank, tuple(axes)) for _, axes in (*inputs, output)],
                iterator_types=[
                    _iterator("reduction" if combine and axis == rank - 1 else "parallel") for axis in range(rank)
                ],
                **segments(len(inputs), 1),
                **marks,
            )
        block.append_to(op.regions[0])
        self.op.erase()

    def _affine_loads(self) -> dict[Address, list[ir.OpView]]:
        found: dict[Address, list[ir.OpView]] = {}
        for op in ops_of(self.block):
            if op.name == "memref.load" and len(op.operands) == 2 and (address := self.body.address(*op.operands)):
                found.setdefault(address, []).append(op)
        return found

    def _erase_unused(self, values: list[ir.Value]) -> None:
        erased: set[ir.Value] = set()
        while values:
            if (value := values.pop()) in erased or is_used(value):
                continue
            op = defining_op(value)
            is_pure = op is not None and op.name.startswith(("arith.", "linalg.index", "kernel.view"))
            if op is not None and is_pure and op.operation.block == self.block:
                erased.add(value)
                values += op.operands
                op.erase()

    def _is_plain(self, inputs: list[_Operand], output: _Operand) -> bool:
        """Whether a reduction only combines the elements of one array, with nothing fused into it."""
        last = len(self.shape) - 1
        if len(inputs) != 1 or [axis for axis in inputs[0][1] if axis != last] != output[1]:
            return False
        *ops, _ = ops_of(self.block)
        arguments = set(self.block.arguments)
        return (
            0 < len(ops) <= 2  # The least of two integers takes a comparison and a choice.
            and all(op.name.startswith("arith.") and arguments <= set(op.operands) for op in ops)
            and len({argument.type for argument in arguments}) == 1
        )


def is_within_parallel(op: ir.OpView) -> bool:
    """Whether an op is part of a parallel loop's iteration, or of an element of a map or a reduction."""
    return any(is_parallel(outer) or outer.name.startswith("linalg.") for outer in ancestors(op))
