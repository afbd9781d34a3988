"""Choosing whether a thread or a group of threads takes each item of a kernel, and what that means for its arrays."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from evofuse.analysis.costs import Lanes, VectorizationPlan, loop_over_items
from evofuse.analysis.tree import Block, Node
from evofuse.analysis.uniformity import VIEWS
from evofuse.builder.control import THREADS
from evofuse.targets.cuda.block_width import width_for
from evofuse.targets.cuda.group_costs import Sharing
from evofuse.targets.cuda.threads import WARP, Group
from evofuse.targets.emitter import Signature
from evofuse_dialects.mlir import ir

LANES = Lanes(WARP, WARP * 32, gather=1, scatter=1.5, record=1, transpose=1)
BUSY_WARPS = 2048  # About as many as a large GPU runs in the time of one.
LARGE_BLOCK, LARGE_GRID = 128, 32_768  # In threads.
REUSE = 4  # A row is worth a copy if each gene is touched more often than this.
REFILLED_BLOCK = 64  # In threads.

# On the loop over items of a kernel of rollouts: the width of a group, and the size of the grid if groups are refilled.
GROUP, REFILLED_BLOCKS = "group", "refilled_blocks"
ON_CHIP = "on_chip"  # On a local array that is meant for shared memory.


@dataclass(frozen=True)
class Mapping:
    """`width` threads share an item, and share out the iterations of the `spread` loops.

    A block has `block` threads: a multiple of `width`, or `width` itself if that is more than a warp.
    """

    width: int = 1
    spread: frozenset[Node] = frozenset()
    block: int = 1
    is_rollout: bool = False
    refilled_blocks: int = 0

    @staticmethod
    def of(body: Block, items: int) -> "Mapping":
        loop = loop_over_items(body)
        if loop and THREADS in loop.op.attributes:
            threads = loop.op.attributes[THREADS].value
            return Mapping(threads, frozenset(_outermost_parallel(loop)), threads)
        if loop and GROUP in loop.op.attributes:
            return Mapping._of_rollouts(loop, items)
        inner = VectorizationPlan(loop.blocks[0] if loop else body, LANES)
        width = WARP if inner.chosen else 1
        if loop and inner.chosen and loop in (outer := VectorizationPlan(body, LANES)).chosen:
            warps = -(-items // WARP)
            if outer.cost / warps * max(warps, BUSY_WARPS) < inner.cost * max(items, BUSY_WARPS):
                width = 1
        if width > 1 and (threads := width_for(loop.blocks[0] if loop else body, inner.chosen, items)) > WARP:
            return Mapping(threads, frozenset(inner.chosen), threads)
        return Mapping(width, frozenset(inner.chosen if width > 1 else ()), _block_for(items * width))

    @staticmethod
    def _of_rollouts(loop: Node, items: int) -> "Mapping":
        marks = loop.op.attributes
        width, blocks = marks[GROUP].value, marks[REFILLED_BLOCKS].value if REFILLED_BLOCKS in marks else 0
        # A block holds its shared memory until its slowest group has finished.
        block = REFILLED_BLOCK if blocks else _block_for(items) if width == 1 else min(items * width, WARP)
        return Mapping(width, frozenset(Sharing(loop.blocks[0], width).spread), block, True, blocks)

    @property
    def group(self) -> Group:
        return Group(self.width)

    @property
    def scratch_group(self) -> Group:
        """The threads that get one portion of scratch."""
        return Group(max(self.width, WARP))

    def block_bytes(self, signature: Signature) -> int:
        """The scratch of one block."""
        return signature.scratch_bytes * -(-self.block // self.scratch_group.width)

    @property
    def strategy(self) -> str:
        many = f"{'block' if self.group.is_block else 'group'} of {self.width} threads"
        return f"a {'thread' if self.width == 1 else many} for each item" + ", refilled" * bool(self.refilled_blocks)


def _block_for(threads: int) -> int:
    """Small blocks spread a small kernel over more multiprocessors."""
    return min(threads, LARGE_BLOCK if threads >= LARGE_GRID else WARP)


def _outermost_parallel(around: Node) -> Iterator[Node]:
    for node in (node for block in around.blocks for node in block.nodes):
        yield from [node] if node.is_parallel and not node.results else _outermost_parallel(node)


class Accesses:
    """`spread_writes` are the arrays that a spread loop writes. `counts` are about how often each is accessed."""

    def __init__(self, body: Block, mapping: Mapping) -> None:
        self.spread = mapping.spread
        self.parents: dict[ir.Value, ir.Value] = {}
        self.spread_writes: set[ir.Value] = set()
        self.counts = Counter[ir.Value]()
        self.made: dict[ir.Value, int] = {}
        self._visit(body, 1, False)

    def is_reused(self, row: ir.Value) -> bool:
        return self.counts[row] > REUSE * row.type.shape[0] * self.made[row]

    def _visit(self, block: Block, times: int, is_spread: bool) -> None:
        for node in block.nodes:
            for inner in node.blocks:
                iterations = 1 if node.name == "scf.if" else max(node.trips, 1)
                self._visit(inner, times * iterations, is_spread or node in self.spread)
            if node.name in VIEWS:
                self.parents[node.results[0]], self.made[node.results[0]] = node.operands[0], times
            elif node.name in ("memref.load", "memref.store", "kernel.load_record", "kernel.atomic"):
                memref = node.operands[node.name == "memref.store"]
                while memref is not None:
                    self.counts[memref] += times
                    if is_spread and node.name in ("memref.store", "kernel.atomic"):
                        self.spread_writes.add(memref)
                    memref = self.parents.get(memref)
