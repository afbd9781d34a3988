"""Making one buffer of an array and its copy, where nothing can tell them apart.

Tracing copies each array wherever paths meet: after a branch, and at both ends of a generation. Only copies outside
loops are looked at, so that the order of the ops is the order in time.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from evofuse.analysis.effects import ALIASES, memory_of, written_memrefs
from evofuse.builder.linalg import GENERIC, STRIDED_VIEW, only_reads
from evofuse.builder.ops import ancestors, defining_op
from evofuse_dialects import kernel
from evofuse_dialects.declare import PACK, Op
from evofuse_dialects.ga.structure import Evolve, Yield
from evofuse_dialects.mlir import ir, nested_ops

Positions = dict[ir.Operation, int]


@dataclass
class _Life:
    """The positions at which a buffer is read and written."""

    buffer: ir.Value
    is_local: bool  # Otherwise the loop gives it, and it must stay as it is.
    phase: int
    reads: list[float]
    writes: list[float]


def merge_copies(module: ir.Module) -> None:
    ops = nested_ops(module)
    if not (copies := [(op, pair) for op in ops if op.name == GENERIC and (pair := _copied(op))]):
        return
    # An op's hash is that of its structure, so nothing changes until all is decided.
    positions = {op: number for number, op in enumerate(ops) if len(op.operands) or len(op.regions)}
    made = {op.result: number for number, op in enumerate(ops) if op.name == "kernel.local"}
    loop = next((op.opview for op in ops if op.name == "ga.evolve"), None)
    edges = [positions[loop.operation] + 1 - inside for inside in (len(nested_ops(loop)), 0)] if loop else []
    phases = {buffer: sum(number >= edge for edge in edges) for buffer, number in made.items()}
    if loop:
        phases |= dict.fromkeys(loop.body.arguments, 1) | dict.fromkeys(loop.given, 2)
    lives: dict[ir.Value, _Life] = {}
    merged: dict[ir.Value, ir.Value] = {}

    def life_of(buffer: ir.Value) -> _Life:
        while buffer in merged:
            buffer = merged[buffer]
        if buffer not in lives:
            lives[buffer] = life = _Life(buffer, buffer in made, phases[buffer], [], [])
            for position, is_write in _accesses(buffer, positions):
                (life.writes if is_write else life.reads).append(position)
        return lives[buffer]

    needless = []
    for copy, pair in copies:
        if not all(buffer in phases for buffer in pair):
            continue
        (source, target), now = map(life_of, pair), positions[copy]
        is_in_phase = source.phase == target.phase == sum(now >= edge for edge in edges)
        if source is not target and is_in_phase and _can_merge(source, target, copy, now):
            source.reads.remove(now)
            target.writes.remove(now)
            kept, dropped = sorted((source, target), key=lambda life: made.get(life.buffer, -1))
            kept.reads += dropped.reads
            kept.writes += dropped.writes
            merged[dropped.buffer] = kept.buffer
            needless.append(copy)
    for copy in needless:
        copy.erase()
    for buffer, kept_buffer in merged.items():
        buffer.replace_all_uses_with(kept_buffer)
    for buffer in list(merged):
        buffer.owner.erase()


def _can_merge(source: _Life, target: _Life, copy: ir.Operation, now: int) -> bool:
    if not target.is_local or max(source.writes, default=0) > now:
        return False
    if target.writes == [now]:
        return True
    # Otherwise the source can be computed in the target, if the copy is certain to follow and the target lies idle.
    if not source.is_local or source.buffer.owner.operation.block != copy.block:
        return False
    first = min(source.reads + source.writes)
    is_idle = not any(first <= position < now or position == math.inf for position in target.reads + target.writes)
    return is_idle and (max(source.reads) == now or max(target.writes) == now)


def _copied(op: ir.Operation) -> tuple[ir.Value, ir.Value] | None:
    """The source and the target, if this map copies the whole of a buffer, outside all loops but `evolve`."""
    body = op.regions[0].blocks[0]
    if len(op.operands) != 2 or len(body.operations) != 1 or body.operations[0].operands[0] != body.arguments[0]:
        return None
    (source, target), maps = op.operands, op.attributes["indexing_maps"]
    if source.type != target.type or maps[0] != maps[1]:
        return None
    if any(outer.name not in ("scf.if", "ga.evolve", "func.func", "builtin.module") for outer in ancestors(op)):
        return None
    first, second = _whole(source), _whole(target)
    return (first, second) if first is not None and second is not None else None


def _whole(memref: ir.Value) -> ir.Value | None:
    """The buffer of which an operand has every element, in order."""
    if (view := defining_op(memref)) is not None and view.name == STRIDED_VIEW:
        shape, buffer = memref.type.shape, view.operands[0]
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        if len(view.operands) > 1 or list(view.attributes["static_strides"]) != strides:
            return None
        memref = buffer if buffer.type.shape == [math.prod(shape)] else memref
    return memref if memory_of(memref) == memref else None


def _accesses(memref: ir.Value, positions: Positions) -> Iterator[tuple[float, bool]]:
    """The position of each access, and whether it may write. Operators are lowered lazily, so theirs is infinite."""
    for user in (use.owner for use in memref.uses):
        if user.name in ALIASES:
            yield from _accesses(user.result, positions)
        elif user.name == PACK:
            (consumer, *others) = (use.owner for use in user.result.uses)
            is_carried = not others and isinstance(consumer, Evolve | Yield)
            yield (positions[consumer.operation], False) if is_carried else (math.inf, True)
        else:
            outers = (user, *ancestors(user))
            is_lazy = any(outer.name.startswith("ga.") and outer.name != "ga.evolve" for outer in outers)
            is_declared = isinstance(user, Op) and not isinstance(user, kernel.Row)
            is_write = memref in written_memrefs(user) if is_declared else not only_reads(user, memref)
            yield math.inf if is_lazy else positions[user.operation], is_write
