"""Making and moving raw MLIR ops, and the element types."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from evofuse_dialects.attributes import to_attribute
from evofuse_dialects.declare import Op
from evofuse_dialects.mlir import ir, nested_ops

DType = np.dtype[Any]

BOOL: DType = np.dtype("bool")
BIT: DType = np.dtype("bool", metadata={"counts": True})  # A binary gene. It equals BOOL, and only `is` tells.
U8: DType = np.dtype("uint8")
I32: DType = np.dtype("int32")
I64: DType = np.dtype("int64")
U32: DType = np.dtype("uint32")
U64: DType = np.dtype("uint64")
F32: DType = np.dtype("float32")
F64: DType = np.dtype("float64")


@functools.cache
def type_of(dtype: DType) -> ir.Type:
    if dtype.kind == "f":
        return ir.F32Type.get() if dtype == F32 else ir.F64Type.get()
    return ir.IntegerType.get_signless(1 if dtype == BOOL else 8 * dtype.itemsize)


@functools.cache
def dtype_of(element: ir.Type) -> DType:
    return {"i1": BOOL, "i8": U8, "i32": I32, "i64": I64, "index": I64, "f32": F32, "f64": F64}[str(element)]


def create(
    name: str, operands: Iterable[ir.Value] = (), types: Sequence[ir.Type] = (), /, regions: int = 0, **attributes: Any
) -> ir.OpView:
    """Makes an op at the current insertion point."""
    named = {key: to_attribute(value) for key, value in attributes.items()} if attributes else None
    return ir.Operation.create(name, list(types), list(operands), named, regions=regions)


def emit(name: str, operands: Iterable[ir.Value], result: ir.Type, /, **attributes: Any) -> ir.Value:
    """Makes an op with one result, and gives that."""
    return create(name, operands, [result], **attributes).result


def segments(*sizes: int) -> dict[str, Any]:
    return {"operandSegmentSizes": ir.DenseI32ArrayAttr.get(sizes)}


def constant(value: float, element: ir.Type) -> ir.Value:
    if isinstance(element, ir.FloatType):
        number = ir.FloatAttr.get(element, value)
    else:
        half = 1 << (getattr(element, "width", 64) - 1)
        number = ir.IntegerAttr.get(element, (int(value) + half) % (2 * half) - half)
    return ir.Operation.create("arith.constant", [element], None, {"value": number}).result


def mark(op: ir.OpView, name: str, value: Any = None) -> None:
    op.attributes[name] = to_attribute(value)


def alloca(kind: ir.Type, **marks: Any) -> ir.Value:
    return emit("memref.alloca", (), kind, **segments(0, 0), **marks)


def new_cell(kind: ir.Type) -> ir.Value:
    """Room for one value, of which `mem2reg` makes plain values."""
    return alloca(ir.MemRefType.get([], kind))


def to_index(value: ir.Value) -> ir.Value:
    return emit("arith.index_cast", [value], ir.IndexType.get())


def from_index(value: ir.Value) -> ir.Value:
    return emit("arith.index_cast", [value], type_of(I64))


def add_block(op: ir.OpView, types: Sequence[ir.Type] = (), region: int = 0) -> ir.Block:
    return op.regions[region].blocks.append(*types, arg_locs=[op.location] * len(types))


def ops_of(block: ir.Block) -> list[ir.OpView]:
    return list(block.operations)


def functions_of(module: ir.Module) -> list[ir.OpView]:
    return [op for op in ops_of(module.body) if op.name == "func.func"]


def terminator(block: ir.Block) -> ir.OpView:
    return block.operations[len(block.operations) - 1]


def blocks_of(op: ir.OpView) -> list[ir.Block]:
    return [block for region in op.regions for block in region.blocks]


def descendants(op: ir.OpView) -> Iterator[ir.OpView]:
    """Every op inside this one, each before those that it holds."""
    for block in blocks_of(op):
        for inner in ops_of(block):
            yield inner
            if len(inner.regions):
                yield from descendants(inner)


def ancestors(op: ir.OpView) -> Iterator[ir.OpView]:
    """The ops around this one, the nearest first."""
    while (parent := op.operation.parent) is not None:
        op = parent.opview
        yield op


def defining_op(value: ir.Value) -> ir.OpView | None:
    return None if isinstance(value, ir.BlockArgument) else value.owner.opview


def constant_of(value: ir.Value) -> Any:
    """The number that a value is known to be, or None."""
    op = defining_op(value)
    return op.attributes["value"].value if op is not None and op.name == "arith.constant" else None


def is_used(value: ir.Value) -> bool:
    return any(True for _ in value.uses)


def move_here(ops: Iterable[ir.OpView]) -> None:
    """Moves ops to the current insertion point."""
    here = ir.InsertionPoint.current
    for op in ops:
        here.insert(op.detach_from_parent())


def clone_here(op: ir.OpView, copies: dict[ir.Value, ir.Value]) -> ir.OpView:
    """The clone takes the `copies` in place of their originals, and its own results are added to them."""
    clone = op.clone()
    for inner in nested_ops(clone):
        for position, value in enumerate(inner.operands):
            if value in copies:
                inner.operands[position] = copies[value]
    copies.update(zip(op.results, clone.results, strict=True))
    return clone


def inline(block: ir.Block, arguments: Sequence[ir.Value]) -> list[ir.Value]:
    """Moves a block's ops here, with `arguments` in place of its own, and gives what it yields."""
    for formal, actual in zip(block.arguments, arguments, strict=True):
        if formal != actual:
            formal.replace_all_uses_with(actual)
    last = terminator(block)
    yielded = last.yielded if isinstance(last, Op) else list(last.operands)
    (last.remove if isinstance(last, Op) else last.erase)()
    move_here(ops_of(block))
    return yielded


def replace(op: ir.OpView, values: Sequence[ir.Value]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def current_module() -> ir.OpView:
    owner = ir.InsertionPoint.current.block.owner
    return [owner, *ancestors(owner)][-1]


def function(name: str, inputs: Sequence[ir.Type], results: Sequence[ir.Type] = (), **attributes: Any) -> ir.OpView:
    """A function at the current insertion point. It is a declaration until it gets a block."""
    signature = ir.TypeAttr.get(ir.FunctionType.get(list(inputs), list(results)))
    return create("func.func", regions=1, sym_name=name, function_type=signature, **attributes)


def call(name: str, operands: Iterable[ir.Value], results: Sequence[ir.Type] = ()) -> list[ir.Value]:
    return list(create("func.call", operands, results, callee=ir.FlatSymbolRefAttr.get(name)).results)


def after(op: ir.OpView) -> ir.InsertionPoint:
    return ir.InsertionPoint.after(op)
