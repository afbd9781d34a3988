"""Removing arrays that only carry elements from one loop to the next."""

from collections.abc import Sequence

from evofuse.analysis.effects import Effects, memory_of
from evofuse.builder.affine import Access
from evofuse.builder.array import LONG
from evofuse.builder.control import PARALLEL, loop
from evofuse.builder.linalg import GENERIC, REDUCE, Index, parallel_map, reduction
from evofuse.builder.ops import after, ancestors, blocks_of, defining_op, move_here, ops_of
from evofuse.builder.random import DRAWS
from evofuse.builder.scalar import Scalar, lift
from evofuse.passes.loop_nests import unless_certain
from evofuse.passes.loops import Structured, erase_structured
from evofuse.passes.producers import Producer, element_of, erase_if_unused, is_map, users_of
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir, nested_ops

SHORTEST = 128  # Elements. A shorter array costs next to nothing.
UNCACHED = 1 << 17  # A few arrays of this length fall out of a core's own caches.
CHEAP_OPS = 60  # Merging copies a body, so a long chain must be cut somewhere.


def remove_temporaries(module: ir.Module) -> None:
    for array in _arrays(module, SHORTEST):
        _compute_where_used(array)
    for array in _arrays(module, LONG):
        _draw_where_used(array)
    for array in _arrays(module, LONG):
        _compute_in_row(array)
    for array in _arrays(module, SHORTEST):
        erase_if_unused(array)


def _arrays(module: ir.Module, shortest: int) -> list[ir.Value]:
    """The innermost come first: removing an array erases the ops that use it, with the arrays that they hold."""
    found = [op for op in nested_ops(module) if op.name == "kernel.local" and _length(op.result) >= shortest]
    return [op.result for op in sorted(found, key=lambda op: -len(list(ancestors(op))))]


def _length(array: ir.Value) -> int:
    return array.type.shape[0]


def _is_line(op: ir.OpView) -> bool:
    """Whether an op is a map along one axis, apart from leading ones of length 1."""
    shape = op.operands[len(op.operands) - 1].type.shape if is_map(op) else []
    return bool(shape) and all(size == 1 for size in shape[:-1])


def _compute_where_used(array: ir.Value) -> None:
    """A map becomes part of the one map or reduction that reads it."""
    users = users_of(array)
    for reader in users if len(users) == 2 and all(user.name in (GENERIC, REDUCE) for user in users) else ():
        with after(reader), reader.location:
            structured = Structured(reader)
            output, inputs = structured.output.memref, [access.memref for access in structured.inputs]
            if inputs.count(array) != 1:
                continue
            is_child = _is_fresh_row(output, array) and _length(array) >= LONG
            number, written = inputs.index(array), set() if is_child else {memory_of(output)}
            producer = Producer.of(structured.inputs[number], structured.shape, reader, written)
            if producer and (is_child or _length(array) >= UNCACHED or _is_cheap(producer)):
                _merge(producer, reader, number)
                return


def _is_cheap(producer: Producer) -> bool:
    """Elementary functions hide the cost of a store, and overlap better in a short loop of their own."""
    ops = nested_ops(producer.op)
    return len(ops) <= CHEAP_OPS and not any(isinstance(op.opview, kernel.Math | kernel.Fail) for op in ops)


def _merge(producer: Producer, reader: ir.OpView, number: int) -> None:
    structured = Structured(reader)
    if is_map(reader):
        parallel_map(
            structured.shape,
            lambda index: structured.store(index, element_of(reader, index, {number: producer.element(index)})),
        )
    else:
        whole = structured.reduction()

        def step(index: Index, so_far: Scalar) -> Scalar:
            return Scalar(element_of(reader, index, {number: producer.element(index), -1: so_far.ir}), whole.dtype)

        reduction(structured.shape, structured.output, whole.combine.name, whole.combine.identity(whole.dtype), step)
    erase_structured(reader)
    producer.erase()


def _in_order(access: Access, shape: Sequence[Scalar]) -> bool:
    """Whether element j of a map is element j of this operand."""
    return access.offset.constant == 0 and access.strides.get(len(shape) - 1, lift(0)).constant == 1


def _compute_in_row(array: ir.Value) -> None:
    """An array that ends up in a child's row is kept there from the start."""
    block, users = array.owner.operation.block, users_of(array)
    last = next((op for op in users if _is_line(op) and _is_fresh_row(op.operands[len(op.operands) - 1], array)), None)
    if last is None or last.operation.block != block:
        return
    structured = Structured(last)
    row, (body,) = structured.output.memref, blocks_of(last)
    reads = [access for access in structured.inputs if access.memref == array]
    if not all(_in_order(access, structured.shape) for access in reads) or any(
        last in ancestors(user) for user in users
    ):
        return
    ops = ops_of(block)
    start, end = ops.index(array.owner), ops.index(last)
    if any(array in Effects.of(op).touches for op in ops[end + 1 :]) or row.owner.operation.block != block:
        return
    written = {memory for op in ops[start:end] for memory in Effects.of(op).writes}
    if memory_of(row) in written or not _move_before(row, array.owner, written):
        return
    array.replace_all_uses_with(row)
    if (
        len(body.operations) == 1
        and list(body.operations[0].operands) == [body.arguments[0]]
        and len(last.operands) == 2
    ):
        erase_structured(last)


def _is_fresh_row(memref: ir.Value, like: ir.Value) -> bool:
    op = defining_op(memref)
    return isinstance(op, kernel.Row) and bool(op.written) and memref.type == like.type


def _move_before(value: ir.Value, place: ir.OpView, written: set[object]) -> bool:
    """Moves up what computes a value, as far as that is safe, and tells whether it now precedes `place`."""
    op = defining_op(value)
    if op is None or op.operation.block != place.operation.block or op.is_before_in_block(place):
        return True
    is_load = op.name == "memref.load" and memory_of(op.operands[0]) not in written
    is_pure = op.name.startswith(("arith.", "memref.get_global", "kernel.row", "kernel.view"))
    if not (is_load or is_pure) or not all(_move_before(operand, place, written) for operand in op.operands):
        return False
    op.move_before(place)
    return True


def _table_of(array: ir.Value) -> tuple[list[ir.OpView], ir.OpView] | None:
    """The stores that fill a table of draws, in order, and its one reader, if that is a map in the same block."""
    users = users_of(array)
    stores = [user for user in users if user.name == "memref.store"]
    readers = [user for user in users if user.name != "memref.store"]
    if not stores or len(readers) != 1 or not _is_line(readers[0]):
        return None
    source = stores[0].operation.parent
    if source.name != PARALLEL or DRAWS not in source.attributes or source.block != readers[0].operation.block:
        return None
    own = [op for op in ops_of(blocks_of(source)[0]) if op.name == "memref.store"]
    return (own, readers[0]) if len(own) == len(stores) else None


def _draw_where_used(array: ir.Value) -> None:
    """A map that alone reads tables of draws makes the draws itself, and so takes several elements at a time."""
    if not (table := _table_of(array)):
        return
    (stores, reader), calls = table, _length(array) // len(table[0])
    with ir.InsertionPoint(reader), reader.location:
        structured = Structured(reader)
        tables = {
            number: found[0]
            for number, access in enumerate(structured.inputs)
            if _in_order(access, structured.shape)
            and access.memref.type.shape == array.type.shape
            and (found := _table_of(access.memref))
            and len(found[0]) == len(stores)
        }
        if not tables:
            return
        with loop(calls, parallel=True) as j:
            draws = {number: _move_draws(own, j) for number, own in tables.items()}
            for part in range(len(stores)):
                index = [*[lift(0)] * (len(structured.shape) - 1), j + part * calls]
                with unless_certain(index[-1] < structured.shape[-1]):
                    given = {number: values[part] for number, values in draws.items()}
                    structured.store(index, element_of(reader, index, given))
    erase_structured(reader)


def _move_draws(stores: Sequence[ir.OpView], call: Scalar) -> list[ir.Value]:
    source, values = stores[0].operation.parent, [store.operands[0] for store in stores]
    (body,) = blocks_of(source)
    for store in stores:
        store.erase()
    body.arguments[0].replace_all_uses_with(call.ir)
    move_here(ops_of(body)[:-1])
    source.erase()
    return values
