"""Making one buffer of an array and its copy, where nothing can tell them apart.

Tracing copies each array wherever paths meet: after a branch, and at both ends of a generation. Only copies outside
loops are looked at, so that the order of the ops is the order in time.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Container

from evofuse.analysis.effects import memory_of
from evofuse.analysis.lifetimes import Life, Lifetimes
from evofuse.builder.linalg import GENERIC, STRIDED_VIEW
from evofuse.builder.ops import after, ancestors, defining_op, move_here
from evofuse_dialects.mlir import ir, nested_ops


def merge_copies(module: ir.Module) -> None:
    ops = nested_ops(module)
    if not (found := {number: pair for number, op in enumerate(ops) if op.name == GENERIC and (pair := _copied(op))}):
        return
    lives = Lifetimes(ops)
    copies = {now: pair for now, pair in found.items() if {*map(lives.phases.get, pair)} == {lives.phase_at(now)}}
    needless, others = [], defaultdict[tuple[Life, Life], list[int]](list)
    for now, pair in copies.items():
        source, target = map(lives.of, pair)
        if source is target or _can_merge(source, target, ops[now], now) or _takes_over(source, target, copies, lives):
            both = source if source is target else lives.merge(source, target)
            both.reads.remove(now)
            both.writes.remove(now)
            needless.append(now)
    for now in sorted(copies.keys() - needless):
        others[lives.of(copies[now][0]), lives.of(copies[now][1])].append(now)
    hoisted = {pair: group for pair, group in others.items() if _begins_every_path(*pair, group, lives)}

    for now in needless + [now for group in hoisted.values() for now in group[1:]]:
        ops[now].erase()
    for buffer, kept in lives.merged.items():
        buffer.replace_all_uses_with(kept)
    for buffer in lives.merged:
        buffer.owner.erase()
    for (_, target), (now, *_) in hoisted.items():
        views = [op for op in map(defining_op, ops[now].operands) if op is not None and op.name == STRIDED_VIEW]
        with after(target.buffer.owner):
            move_here([*views, ops[now].opview])


def _can_merge(source: Life, target: Life, copy: ir.Operation, now: int) -> bool:
    if not target.is_local or max(source.writes, default=0) > now:
        return False
    if target.writes == [now]:
        return True
    # Otherwise the source can be computed in the target, if the copy is certain to follow and the target lies idle.
    if not source.is_local or source.buffer.owner.operation.block != copy.block:
        return False
    first = min(source.accesses)
    is_idle = not any(first <= position < now or position == math.inf for position in target.accesses)
    return is_idle and (max(source.reads) == now or max(target.writes) == now)


def _takes_over(source: Life, target: Life, copies: Container[float], lives: Lifetimes) -> bool:
    """Whether on every path neither changes from the target's first use to the source's last, but by such copies."""
    if not (source.is_local and target.is_local) or math.inf in source.accesses + target.accesses:
        return False
    changes = [position for position in target.writes if not (position in copies and position in source.reads)]
    first, phase = min(target.accesses), source.phase
    return all(
        lives.time(old, phase).is_never_after(lives.time(new, phase))
        for olds, news in ((source.writes, target.accesses), (source.reads, changes))
        for old in olds
        if lives.time(old, phase).position >= first
        for new in news
    )


def _begins_every_path(source: Life, target: Life, copies: Collection[int], lives: Lifetimes) -> bool:
    """Whether one copy, made along with the target, can stand for those on each side of the branches after it."""
    if len(copies) < 2 or source.is_local or source.writes or not target.is_local or math.inf in target.accesses:
        return False
    phase = target.phase
    times, depth = (
        {now: lives.time(now, phase) for now in copies},
        len(lives.time(lives.made[target.buffer], phase).sides),
    )
    return sum(0.5 ** (len(time.sides) - depth) for time in times.values()) == 1 and all(
        time.is_never_after(lives.time(other, phase))
        for now, time in times.items()
        for other in target.accesses
        if other != now
    )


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
