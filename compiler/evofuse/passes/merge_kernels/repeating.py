"""Letting each block of a kernel compute for itself the few numbers that it would wait for, such as a mean."""

from collections.abc import Container, Sequence

from evofuse.analysis.costs import work
from evofuse.analysis.effects import Effects, Memory
from evofuse.analysis.tree import Node
from evofuse.builder.ops import blocks_of, defining_op, ops_of
from evofuse.passes.merge_kernels.tasks import Task
from evofuse_dialects.mlir import ir

REPEATED_WORK = 20_000


def repeat_in(task: Task, sources: Sequence[Task], temporaries: Container[Memory]) -> bool:
    """Gives `task` the ops of `sources` that make what it reads, if they are few and write only `temporaries`."""
    wanted = set[Memory]().union(*(source.conflicts(task) for source in sources))
    if wanted & task.writes:
        return False
    effects = {op: Effects.of(op.opview) for source in sources for op in _ops(source)}
    needed: set[ir.Operation] = set()
    while True:
        used = {maker.operation for op in needed for value in effects[op].captures if (maker := defining_op(value))}
        more = {op for op in effects if op not in needed and (op in used or effects[op].writes & wanted)}
        if not more:
            break
        needed |= more
        wanted |= {memory for op in more for memory in effects[op].touches}
    written = {memory for op in needed for memory in effects[op].writes if isinstance(memory, str)}
    if (
        any(effects[op].may_fault for op in needed)
        or not all(name in temporaries for name in written)
        or sum(work(Node.of(op.opview)) for op in needed) > REPEATED_WORK
    ):
        return False
    task.repeats = [(source, {n for n, op in enumerate(_ops(source)) if op in needed}) for source in sources]
    task.touches = (task.touches | wanted) - written
    return True


def _ops(task: Task) -> list[ir.Operation]:
    return [op.operation for op in ops_of(blocks_of(task.function)[0])[:-1]]
