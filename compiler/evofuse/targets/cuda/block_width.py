"""Giving a whole block to an item that would keep a warp busy for long, while the rest of the GPU idled."""

from collections.abc import Collection

from evofuse.analysis.costs import work
from evofuse.analysis.tree import Block, Node
from evofuse.builder.array import LONG
from evofuse.targets.cuda.threads import WARP

WIDTHS = (256, 512)  # More would leave each thread too few registers.
RESIDENT_WARPS = 8192  # On a large GPU. It takes about as many to keep its memory busy.
BLOCK_BARRIERS = 30  # The cost of those around a loop, in simple instructions.
LEAST_GAIN = 1.5


def width_for(item: Block, spread: Collection[Node], items: int) -> int:
    """A warp, or a block if that is clearly quicker."""
    if items > 1 and max(loop.trips for loop in spread) < LONG:
        return WARP

    def steps(node: Node, width: int) -> float:
        if node in spread:
            return -(-node.trips // width) * work(node) / node.trips + BLOCK_BARRIERS * (width > WARP)
        if not node.blocks:
            return work(node)
        inside = sum(steps(inner, width) for block in node.blocks for inner in block.nodes)
        return 1 + (0 if node.is_rare else inside / 2) if node.name == "scf.if" else node.trips * (inside + 1)

    def time(width: int) -> float:
        return sum(steps(node, width) for node in item.nodes) * max(items * width // WARP, RESIDENT_WARPS)

    best = WARP
    for width in WIDTHS:
        best = width if time(width) * LEAST_GAIN < time(best) else best
    return best
