"""From `linalg` to loops."""

from evofuse.builder.control import TRIPS, Var, branches, loop, when
from evofuse.builder.memory import COMBINE, Buffer, Combine
from evofuse.builder.ops import I64, create, descendants, dtype_of, emit, inline, ops_of, replace, to_index, type_of
from evofuse.builder.scalar import Scalar, lift
from evofuse.builder.summation import PARTIAL_RESULTS, partial_results
from evofuse_dialects.mlir import ir


def linalg_to_loops(module: ir.Module, lanes: int) -> None:
    """A reduction whose order cannot change its result is split in as many parts as there are `lanes`."""
    for op in reversed([op for op in descendants(module.operation) if op.name == "linalg.generic"]):
        with ir.InsertionPoint(op), op.location:
            if COMBINE in op.attributes:
                _reduction(op, _length(op), lanes)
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


def _reduction(op: ir.OpView, length: Scalar, lanes: int) -> None:
    combine, dtype = Combine[op.attributes[COMBINE].value], dtype_of(op.operands[1].type.element_type)
    parts = partial_results(length.high)
    if dtype.kind != "f" or combine not in (Combine.SUM, Combine.PRODUCT):
        _in_parts(op, combine, length, lanes if parts == max(PARTIAL_RESULTS.values()) else parts)
    elif parts == partial_results(length.low):
        _in_parts(op, combine, length, parts)
    else:  # The order depends on the length, also where that is known only at run time.
        longest = next(longest for longest in PARTIAL_RESULTS if length.low <= longest)
        short, long = branches(length <= longest)
        with short:
            _reduction(copy := op.clone(), length.within(0, longest), lanes)
            copy.erase()
        with long:
            _reduction(op, length.within(longest + 1, length.high), lanes)


def _in_parts(op: ir.OpView, combine: Combine, length: Scalar, parts: int) -> None:
    cell = op.operands[1]
    dtype = dtype_of(cell.type.element_type)

    def accumulate(total: Var, j: Scalar) -> None:
        total.set(Scalar(_element(op, j, [_block(op).arguments[0], total.get().ir]), dtype))

    if parts == 1:
        total = Var(combine.identity(dtype))
        with loop(length) as j:
            accumulate(total, j)
        create("memref.store", [total.get().ir, cell])
        return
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
