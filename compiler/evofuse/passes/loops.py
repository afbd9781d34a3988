"""From `linalg` to loops. This is the one place that fixes the order of a reduction."""

from evofuse.builder.array import SEQUENTIAL_LENGTH
from evofuse.builder.control import TRIPS, Var, loop, when
from evofuse.builder.memory import COMBINE, Buffer, Combine
from evofuse.builder.ops import I64, create, descendants, dtype_of, emit, inline, ops_of, replace, to_index, type_of
from evofuse.builder.scalar import Scalar, lift
from evofuse_dialects.mlir import ir

PARTIAL_SUMS = 32
SHORT_LENGTH, SHORT_PARTIAL_SUMS = 96, 8


def linalg_to_loops(module: ir.Module, lanes: int) -> None:
    """A reduction whose order cannot change its result is split in as many parts as there are `lanes`."""
    for op in [op for op in descendants(module.operation) if op.name == "linalg.generic"]:
        with ir.InsertionPoint(op), op.location:
            if COMBINE in op.attributes:
                _reduction(op, lanes)
            else:
                with loop(_length(op), parallel=True) as j:
                    create(
                        "memref.store", [_element(op, j, list(_block(op).arguments)), op.operands[0], to_index(j.ir)]
                    )
        op.erase()


def _block(op: ir.OpView) -> ir.Block:
    return op.regions[0].blocks[0]


def _length(op: ir.OpView) -> Scalar:
    shaped = op.operands[0]
    if shaped.type.has_static_shape:
        return lift(shaped.type.shape[0])
    length = Scalar(emit("arith.index_cast", [shaped.owner.opview.length], type_of(I64)), I64)
    return length.within(0, 2 * op.attributes[TRIPS].value - 1 if TRIPS in op.attributes else 2**40)


def _element(op: ir.OpView, j: Scalar, arguments: list[ir.Value]) -> ir.Value:
    for index in [inner for inner in ops_of(_block(op)) if inner.name == "linalg.index"]:
        replace(index, [to_index(j.ir)])
    return inline(_block(op), arguments)[0]


def _reduction(op: ir.OpView, lanes: int) -> None:
    combine, length, cell = Combine[op.attributes[COMBINE].value], _length(op), op.operands[1]
    dtype = dtype_of(cell.type.element_type)

    def accumulate(total: Var, j: Scalar) -> None:
        total.set(Scalar(_element(op, j, [_block(op).arguments[0], total.get().ir]), dtype))

    if length.high <= SEQUENTIAL_LENGTH:
        total = Var(combine.identity(dtype))
        with loop(length) as j:
            accumulate(total, j)
        create("memref.store", [total.get().ir, cell])
        return
    # Part k takes the elements k, k + parts and so on. Halves are then joined until one is left.
    parts = PARTIAL_SUMS if dtype.kind == "f" and combine in (Combine.SUM, Combine.PRODUCT) else lanes
    parts = SHORT_PARTIAL_SUMS if length.high <= SHORT_LENGTH else parts
    partial = Buffer.local(dtype, parts)
    with loop(parts, parallel=True) as k:
        total = Var(combine.identity(dtype))
        with (
            loop((length + parts - 1) // parts) as step,
            when((length % parts == 0).constant or step * parts + k < length),
        ):
            accumulate(total, step * parts + k)
        partial[k] = total.get()
    while parts := parts // 2:
        with loop(parts, parallel=True) as k:
            partial[k] = combine(partial[k], partial[k + parts])
    create("memref.store", [partial[0].ir, cell])
