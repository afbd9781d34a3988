"""How long a kernel of rollouts takes with groups of each width.

The constants are fitted to hand-written kernels that drove cars on an H100, with 1 to 32 threads for each.
"""

import math
from dataclasses import dataclass

from evofuse.analysis.costs import branch_cost, work
from evofuse.analysis.tree import Block, Node
from evofuse.targets.cuda.threads import WARP

WIDTHS = (1, 4, 8, 16, 32)
MULTIPROCESSORS = 132
THREAD_LIMIT, SHARED_LIMIT = 2048, 220 << 10  # Of each multiprocessor.
ROLLOUT_REGISTERS = 96  # About what a thread of a rollout takes.
USUAL_THREADS = 640  # For which a multiprocessor has that many.

# In nanoseconds.
LATENCY = 2.7  # Of an op in a warp that waits for no other.
DIVERGENCE = 0.4  # What each doubling of the groups in a warp adds to that.
THROUGHPUT = 1 / 1100  # Of an op of a warp, on a busy GPU.
BYTE = 1 / 2500  # Of traffic to memory.

MEETING, PASSING = 4, 2  # In ops: for a spread loop, and for each thread's result.


class Sharing:
    """`spread` are the loops that a group should share out, and `ops` what each of its threads then does."""

    def __init__(self, body: Block, width: int) -> None:
        self.width = width
        self.spread: set[Node] = set()
        self.ops = sum(map(self._ops, body.nodes))

    def _ops(self, node: Node) -> float:
        if not node.blocks:
            return work(node)
        inside = sum(self._ops(inner) for block in node.blocks for inner in block.nodes)
        if node.name == "scf.if":
            return branch_cost(node, inside)
        trips = node.trips
        if node.is_parallel and not node.results and trips > 1:
            shared = -(-trips // self.width) * work(node) / trips + MEETING + PASSING * min(trips, self.width)
            if shared < trips * (inside + 1):
                self.spread -= set(node.blocks[0].walk())
                self.spread.add(node)
                return shared
        return trips * (inside + 1)


@dataclass(frozen=True)
class Load:
    """What one item asks of the GPU: the `ops` of each thread, bytes of shared memory, and bytes of `traffic`."""

    width: int
    ops: float
    on_chip: int = 0
    traffic: float = 0

    @property
    def most_resident(self) -> int:
        """How many groups can run at once, if they take few registers."""
        return MULTIPROCESSORS * max(min(THREAD_LIMIT // self.width, SHARED_LIMIT // max(self.on_chip, 1)), 1)

    @property
    def resident(self) -> int:
        return min(self.most_resident, MULTIPROCESSORS * USUAL_THREADS // self.width)

    def time(self, items: int) -> float:
        """For each item. The slowest of three limits decides, and more so the further it is from the others."""
        latency = self.ops * (LATENCY + DIVERGENCE * math.log2(WARP / self.width))
        issue = self.ops * self.width / WARP * THROUGHPUT
        return math.hypot(latency / min(items, self.resident), issue, self.traffic * BYTE)
