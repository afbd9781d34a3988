"""One kernel that does the work of several. Each of its items is a tile of one of them, which a block takes."""

from collections.abc import Container, Sequence

from evofuse.analysis.costs import ITEMS
from evofuse.analysis.effects import Effects
from evofuse.builder.control import INDEPENDENT, THREADS, TRIPS, loop, when
from evofuse.builder.ops import (
    I64,
    add_block,
    blocks_of,
    create,
    descendants,
    function,
    inline,
    new_cell,
    ops_of,
    type_of,
)
from evofuse.builder.scalar import Scalar, lift
from evofuse.passes.merge_kernels.tasks import Task
from evofuse.passes.simplify import simplify
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir
from evofuse_dialects.schedule import Launch


def merge(tasks: Sequence[Task]) -> Launch:
    """The new kernel takes the name of the dearest. Those for one block run in the first, in their order."""
    dearest, threads = max(tasks, key=lambda task: task.work), max(task.threads for task in tasks)
    small, large = [task for task in tasks if task.is_one_block], [task for task in tasks if not task.is_one_block]
    counts = [task.launch.items if task.is_tiled else -(-task.launch.items // threads) for task in large]
    first, name, types = int(bool(small)), dearest.launch.kernel, [type_of(I64)] * 3
    total = first + sum(counts)
    with ir.InsertionPoint(dearest.function), dearest.function.location:
        merged = function(name, types)
        with ir.InsertionPoint(block := add_block(merged, types)):
            start, end, _ = map(Scalar.of, block.arguments)
            with loop(end, start, marks={INDEPENDENT: None, ITEMS: total, THREADS: threads}) as tile:
                with when(tile < first):
                    for task in small:
                        _whole(task)
                for task, count in zip(large, counts, strict=True):
                    with when((tile >= first) & (tile < first + count)):
                        _tile(task, tile - first, threads)
                    first += count
            create("func.return")
    with ir.InsertionPoint(dearest.launch), dearest.launch.location:
        launch = Launch.build(kernel=name, items=total, rounds=1, pauses=False)
    for task in tasks:
        task.function.erase()
        task.launch.erase()
    simplify(merged)
    return launch


def _copy(task: Task, kept: Container[int] | None = None) -> list[ir.OpView]:
    """Puts here a kernel's ops, or those in some places, for all of its items."""
    copy = task.function.clone().opview
    (block,) = blocks_of(copy)
    for number, op in reversed(list(enumerate(ops_of(block)[:-1]))):
        if kept is not None and number not in kept:
            op.erase()
    ops = ops_of(block)[:-1]
    inline(block, [lift(bound).ir for bound in (0, task.launch.items, 0)])
    copy.erase()
    return ops


def _whole(task: Task, kept: Container[int] | None = None) -> list[ir.OpView]:
    ops = _copy(task, kept)
    for op in ops:
        if ITEMS in op.attributes:
            for mark in (ITEMS, TRIPS, THREADS, *[INDEPENDENT] * task.is_tiled):
                if mark in op.attributes:
                    del op.attributes[mark]
    return ops


def _tile(task: Task, tile: Scalar, threads: int) -> None:
    here = ir.InsertionPoint.current.block
    repeated = [op for source, kept in task.repeats for op in _whole(source, kept)]
    written = {name for op in repeated for name in Effects.of(op).writes}
    items = next(op for op in _copy(task) if ITEMS in op.attributes)
    if task.is_tiled:
        inline(blocks_of(items)[0], [tile.ir])
    else:
        with loop(threads, marks={INDEPENDENT: None}) as j, when((item := tile * threads + j) < task.launch.items):
            inline(blocks_of(items)[0], [item.ir])
    items.erase()
    own: dict[str, ir.Value] = {}
    for op in list(descendants(here.owner)):
        if op.name == "memref.get_global" and (name := op.attributes["name"].value) in written:
            if name not in own:
                with ir.InsertionPoint.at_block_begin(here):
                    kind = op.result.type
                    own[name] = kernel.Local.build([kind]).result if kind.rank else new_cell(kind.element_type)
            op.result.replace_all_uses_with(own[name])
