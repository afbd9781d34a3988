"""Giving a whole block to an item that would keep a warp busy for long, while the rest of the GPU idled."""

from collections.abc import Collection

from evofuse.analysis.costs import ITEMS, branch_cost, work
from evofuse.analysis.tree import Block, Node
from evofuse.builder.array import LONG
from evofuse.builder.running_sum import RUNNING_SUM
from evofuse.targets.cuda.threads import WARP

WIDTHS = (256, 512)  # More would leave each thread too few registers.
RESIDENT_WARPS = 8192  # On a large GPU. It takes about as many to keep its memory busy.
BLOCK_BARRIERS = 30  # The cost of those around a loop, in simple instructions.
LEAST_GAIN = 1.5


def thread_work(node: Node, spread: Collection[Node], width: int, barriers: float = 0) -> float:
    """What each of the `width` threads of a group does for an op of one item."""
    if not node.blocks:
        return work(node)
    inside = sum(thread_work(inner, spread, width, barriers) for block in node.blocks for inner in block.nodes)
    if node.name == "scf.if":
        return branch_cost(node, inside)
    sharers = width if node in spread else min(width, WARP) if RUNNING_SUM in node.op.attributes else 1
    trips = 1 if ITEMS in node.op.attributes else -(-node.trips // sharers)
    return trips * (inside + 1) + barriers * (node in spread)


def width_for(item: Block, spread: Collection[Node], items: int) -> int:
    """A warp, or a block if that is clearly quicker."""
    if items > 1 and max(loop.trips for loop in spread) < LONG:
        return WARP

    def time(width: int) -> float:
        barriers = BLOCK_BARRIERS * (width > WARP)
        each = sum(thread_work(node, spread, width, barriers) for node in item.nodes)
        return each * max(items * width // WARP, RESIDENT_WARPS)

    best = WARP
    for width in WIDTHS:
        best = width if time(width) * LEAST_GAIN < time(best) else best
    return best
