"""Launching together the kernels that do not depend on one another, for a target whose threads form blocks.

The launches between two branches or loops of a schedule are put in a new order: each takes all kernels that are ready.
"""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import groupby

from evofuse.analysis.effects import Memory
from evofuse.analysis.schedule import launches_in, schedules_of
from evofuse.builder.ops import functions_of, move_here, ops_of
from evofuse.passes.merge_kernels.merged import merge
from evofuse.passes.merge_kernels.repeating import repeat_in
from evofuse.passes.merge_kernels.tasks import ONE_BLOCK_ITEMS, Task
from evofuse_dialects.mlir import ir
from evofuse_dialects.schedule import Launch, Launches, LaunchWhile

TEMPORARIES = ("column.", "shared.")  # How the names of globals begin that only pass values between kernels.
TEMPORARY_LENGTH = 1024  # Of a global that each block may keep for itself.


def merge_kernels(module: ir.Module) -> None:
    launches = [launch for phase in schedules_of(module) for launch, _, _ in launches_in(phase)]
    if all(launch.items <= ONE_BLOCK_ITEMS for launch in launches):
        return
    functions = {op.attributes["sym_name"].value: op for op in functions_of(module)}
    tasks = {launch.kernel: Task.of(launch, functions[launch.kernel]) for launch in launches}
    writers = Counter(name for task in tasks.values() for name in task.writes)
    temporaries = {
        name
        for op in ops_of(module.body)
        if op.name == "memref.global"
        and (name := op.attributes["sym_name"].value).startswith(TEMPORARIES)
        and writers[name] == 1
        and sum(op.attributes["type"].value.shape) <= TEMPORARY_LENGTH
    }
    for phase in schedules_of(module):
        for run, is_repeated in list(_runs(phase)):
            if any(launch.items > ONE_BLOCK_ITEMS for launch in run):
                # In a loop, a temporary may hold a value from an earlier iteration.
                _reorder([tasks[launch.kernel] for launch in run], () if is_repeated else temporaries)
        symbols = ir.SymbolTable(module.operation)
        with ir.InsertionPoint(schedules_of(module)[0]):  # Dumps show the kernels in the order in which they run.
            move_here([symbols[launch.kernel] for launch, _, _ in launches_in(phase)])


def _runs(around: Launches, in_loop: bool = False) -> Iterator[tuple[list[Launch], bool]]:
    """The launches that follow one another with no branch, loop or pause between them, and whether a loop is around."""
    for is_plain, ops in groupby(ops_of(around.body), lambda op: isinstance(op, Launch) and not op.pauses):
        if is_plain:
            yield list(ops), in_loop
        else:
            for op in ops:
                if isinstance(op, Launches):
                    yield from _runs(op, in_loop or isinstance(op, LaunchWhile))


def _reorder(waiting: list[Task], temporaries: Container[Memory]) -> None:
    with ir.InsertionPoint(waiting[0].launch), waiting[0].launch.location:
        marker = Launch.build(kernel="", items=1, rounds=1, pauses=False)
    while waiting:
        ready = _next_launch(waiting, temporaries)
        waiting = [task for task in waiting if task not in ready]
        is_merged = len(ready) > 1 and not all(task.is_one_block for task in ready)
        launches = [merge(ready)] if is_merged else [task.launch for task in ready]
        with ir.InsertionPoint(marker):
            move_here(launches)
    marker.erase()


def _next_launch(waiting: Sequence[Task], temporaries: Container[Memory]) -> list[Task]:
    """A kernel that needs a launch of its own goes first, since the others may find more company after it."""
    for number, task in enumerate(waiting):
        if not task.can_merge and not any(earlier.conflicts(task) for earlier in waiting[:number]):
            return [task]
    ready: list[Task] = []
    for number, task in enumerate(waiting):
        if not task.can_merge:
            continue
        awaited = [earlier for earlier in waiting[:number] if earlier.conflicts(task)]
        in_one_block = [other for other in ready if other.is_one_block]
        if all(earlier in in_one_block for earlier in awaited) and (
            not awaited or task.is_one_block or repeat_in(task, in_one_block, temporaries)
        ):
            ready.append(task)
    return ready
