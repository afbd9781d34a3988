"""Letting local buffers whose lifetimes do not overlap use the same memory.

This comes before kernels are cut, so it holds wherever a buffer ends up: on the stack, in scratch or in the arena.
"""

from dataclasses import dataclass

from evofuse.analysis.effects import ALIASES
from evofuse.builder.control import is_parallel
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import DType, ancestors, dtype_of, replace
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir, nested_ops

# A few small arrays are better apart, where LLVM can keep each in registers.
LARGE_BYTES = 16 << 10
MANY_BUFFERS = 32  # Of one iteration of a parallel loop.


@dataclass
class _Slot:
    """Buffers that follow one another. It is free from the position `end` on."""

    members: list[ir.OpView]
    end: int


def share_buffers(module: ir.Module) -> None:
    ops, phases = nested_ops(module), []
    scopes: dict[ir.OpView, list[ir.OpView]] = {}
    starts: dict[ir.Value, int] = {}
    for number, op in enumerate(ops):
        if (name := op.name) == "kernel.local":
            scopes.setdefault(next(filter(_is_scope, ancestors(op))), []).append(op.opview)
            starts[op.result] = number
        elif name == "kernel.phase":
            phases.append(number)
    position: dict[ir.Operation, int] = {}
    merges = []
    for scope, buffers in scopes.items():
        if len(buffers) <= MANY_BUFFERS or scope.name == "func.func":
            buffers = [local for local in buffers if _length(local) * _dtype(local).itemsize >= LARGE_BYTES]
        if len(buffers) > 1:
            # An op's hash is that of its structure, so all equal constants would collide.
            position = position or {op: n for n, op in enumerate(ops) if len(op.operands) or len(op.regions)}
            merges += [
                (scope, slot.members) for slot in _assign(buffers, starts, position, phases) if len(slot.members) > 1
            ]
    for scope, members in merges:
        _merge(scope, members)


def _is_scope(op: ir.OpView) -> bool:
    """Iterations that may run at once share nothing."""
    return op.name == "func.func" or is_parallel(op)


def _length(local: ir.OpView) -> int:
    return local.result.type.shape[0]


def _dtype(local: ir.OpView) -> DType:
    return dtype_of(local.result.type.element_type)


def _within(block: ir.Block, op: ir.OpView) -> ir.OpView:
    """The op of this block that is or holds the given one."""
    while op.operation.block != block:
        op = op.operation.parent.opview
    return op


def _users(memref: ir.Value) -> list[ir.OpView]:
    users = [use.owner for use in memref.uses]
    return [*users, *(later for user in users if user.name in ALIASES for later in _users(user.result))]


def _assign(
    buffers: list[ir.OpView], starts: dict[ir.Value, int], position: dict[ir.Operation, int], phases: list[int]
) -> list[_Slot]:
    """A linear scan. A buffer that a loop uses, and does not hold, lives to the end of that loop."""
    slots: dict[object, list[_Slot]] = {}
    for local in buffers:
        users, start = _users(local.result), starts[local.result]
        end = max((position[_within(local.operation.block, user).operation] for user in users), default=start)
        # A phase runs again and again, and a row may be written back at the end of its block.
        if any(start < phase < end for phase in phases) or any(isinstance(user, kernel.Row) for user in users):
            continue
        alike = slots.setdefault((_dtype(local), _length(local).bit_length()), [])
        if free := next((slot for slot in alike if slot.end < start), None):
            free.members.append(local)
            free.end = end
        else:
            alike.append(_Slot([local], end))
    return [slot for alike in slots.values() for slot in alike]


def _merge(scope: ir.OpView, members: list[ir.OpView]) -> None:
    with ir.InsertionPoint(_within(scope.regions[0].blocks[0], members[0])), members[0].location:
        shared = Buffer.local(_dtype(members[0]), max(map(_length, members)))
    for local in members:
        with ir.InsertionPoint(local), local.location:
            replace(local, [(shared if _length(local) == len(shared) else shared.view(0, _length(local))).memref])
