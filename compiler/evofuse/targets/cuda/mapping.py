"""Choosing whether a thread or a group of threads takes each item of a kernel, and what that means for its arrays."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from evofuse.analysis.costs import ITEMS, Lanes, VectorizationPlan
from evofuse.analysis.tree import Block, Node
from evofuse.analysis.uniformity import VIEWS
from evofuse.builder.control import THREADS
from evofuse.targets.cuda.threads import WARP, Group
from evofuse.targets.emitter import Signature
from evofuse_dialects.mlir import ir

LANES = Lanes(WARP, WARP * 32, gather=1, scatter=1.5, record=1, transpose=1)
BUSY_WARPS = 2048  # About as many as a large GPU runs in the time of one.
LARGE_BLOCK, LARGE_GRID = 128, 32_768  # In threads.
REUSE = 4  # A row is worth a copy if each gene is touched more often than this.


@dataclass(frozen=True)
class Mapping:
    """`width` threads share an item, and share out the iterations of the `spread` loops.

    A block has `block` threads: a multiple of `width`, or `width` itself if that is more than a warp.
    """

    width: int = 1
    spread: frozenset[Node] = frozenset()
    block: int = 1

    @staticmethod
    def of(body: Block, items: int) -> "Mapping":
        loop = next((node for node in body.nodes if ITEMS in node.op.attributes), None)
        if loop and THREADS in loop.op.attributes:
            threads = loop.op.attributes[THREADS].value
            return Mapping(threads, frozenset(_outermost_parallel(loop)), threads)
        inner = VectorizationPlan(loop.blocks[0] if loop else body, LANES)
        width = WARP if inner.chosen else 1
        if loop and inner.chosen and loop in (outer := VectorizationPlan(body, LANES)).chosen:
            warps = -(-items // WARP)
            if outer.cost / warps * max(warps, BUSY_WARPS) < inner.cost * max(items, BUSY_WARPS):
                width = 1
        # Small blocks spread a small kernel over more multiprocessors.
        block = min(items * width, LARGE_BLOCK if items * width >= LARGE_GRID else WARP)
        return Mapping(width, frozenset(inner.chosen if width > 1 else ()), block)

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
        if self.width == 1:
            return "a thread for each item"
        return f"a {'block' if self.group.is_block else 'group'} of {self.width} threads for each item"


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
