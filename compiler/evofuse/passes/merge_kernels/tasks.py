"""A launched kernel as something to schedule: what it does to memory, and how a block of threads can take it."""

from dataclasses import dataclass, field

from evofuse.analysis.costs import loop_over_items, work
from evofuse.analysis.effects import Effects, Memory, memory_of, written_memrefs
from evofuse.analysis.tree import Block
from evofuse.builder.control import THREADS
from evofuse.builder.ops import blocks_of, constant_of
from evofuse.lowering.core.parallel import INDIVIDUALS
from evofuse_dialects.mlir import ir, nested_ops
from evofuse_dialects.schedule import Launch

BLOCK_THREADS = 256
ONE_BLOCK_ITEMS = 1024  # A block takes this many items, a thread for each, sooner than another kernel starts.
MOST_TILES = 2048  # With more, the threads that idle in each block cost more than a launch.
ITEM_WORK, TILE_WORK = 2_000, 200_000  # A kernel with more for each item keeps the layout that suits it best.
FAULT = "the first fault"  # As if it were memory, so that checks keep their order.


@dataclass(eq=False)
class Task:
    """It `is_tiled` if an item has parallel loops, and so gets a block. Each block first runs what it `repeats`."""

    launch: Launch
    function: ir.OpView
    touches: set[Memory]
    writes: set[Memory]
    is_tiled: bool
    can_merge: bool
    threads: int
    work: float
    repeats: list[tuple["Task", set[int]]] = field(default_factory=list)

    @staticmethod
    def of(launch: Launch, function: ir.OpView) -> "Task":
        effects, body = Effects.of(function), Block.of(blocks_of(function)[0])
        loop = loop_over_items(body)
        item, marks = (loop.blocks[0], loop.op.attributes) if loop else (body, ())
        is_tiled, cost = loop is None or any(node.is_parallel for node in item.walk()), sum(map(work, item.nodes))
        is_light = THREADS in marks or cost <= (TILE_WORK if is_tiled else ITEM_WORK)
        fits = is_light and (launch.items <= MOST_TILES or not is_tiled)
        is_plain = launch.rounds == 1 and INDIVIDUALS not in marks and not (effects.may_not_end or effects.is_pinned)
        faults = {FAULT} if effects.may_fault else set()
        threads = loop.op.attributes[THREADS].value if loop and THREADS in marks else BLOCK_THREADS
        touches, writes = {*effects.touches, *faults}, effects.writes | faults
        return Task(launch, function, touches, writes, is_tiled, fits and is_plain, threads, cost * launch.items)

    @property
    def is_one_block(self) -> bool:
        return self.can_merge and self.launch.items <= (1 if self.is_tiled else ONE_BLOCK_ITEMS)

    def conflicts(self, other: "Task") -> set[Memory]:
        """The memory for which the order of the two matters."""
        shared = (self.writes & other.touches) | (self.touches & other.writes)
        alike = {name for name in shared & self.writes & other.writes if name != FAULT}
        return shared - {name for name in alike if None is not self._only_stored(name) == other._only_stored(name)}

    def _only_stored(self, name: Memory) -> int | None:
        """The integer that this kernel stores here, if it does nothing else with this memory."""
        stored = set()
        for op in nested_ops(self.function):
            if any(isinstance(value.type, ir.MemRefType) and memory_of(value) == name for value in op.operands):
                stored.add(constant_of(op.operands[0]) if written_memrefs(op.opview) else None)
        value = stored.pop() if len(stored) == 1 else None
        return value if isinstance(value, int) else None
