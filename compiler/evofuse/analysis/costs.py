"""Choosing which parallel loops run in lanes: the loop over individuals, or those over each one's genes.

A cost is counted in simple scalar instructions.
"""

from dataclasses import dataclass

from evofuse.analysis.tree import Block, Node
from evofuse.analysis.uniformity import LOCALS, Uniformity
from evofuse.builder.ops import constant_of
from evofuse_dialects.mlir import ir

ITEMS = "items"  # On the loop that is a kernel: how many iterations it has over all threads.
WIDTH = "width"  # On the loop that is a kernel, if it is to take fewer individuals at a time than there are lanes.
IN_LANES = "in_lanes"  # On a loop for which the choice has been made.

_FREE = {"arith.constant", "arith.index_cast", "memref.get_global", "kernel.view", "kernel.row", "ub.poison", *LOCALS}
_DEAR = {"arith.divf": 8, "math.sqrt": 10, "kernel.math": 30, "kernel.atomic": 20}
DIVISIONS = {"arith.divui", "arith.divsi", "arith.remui", "arith.remsi"}
MOST_LANES = 32
DIVERGENCE = 1.5  # Lanes wait for the slowest of them, and a few wait less than a whole vector.
STAGED_BYTES = 1 << 20  # Past this, transposed genomes fall out of the cache.


@dataclass(frozen=True)
class Lanes:
    """A target's lanes. The costs of scattered accesses, and of transposing an element, are for each lane."""

    width: int
    register_bits: int
    gather: float
    scatter: float
    record: float
    transpose: float
    nests: bool = False  # Whether a vector may hold several iterations of an inner loop for each of a few individuals.
    has_mask_registers: bool = False


def _bits(value: ir.Value) -> int:
    return getattr(value.type, "width", 64)


def _scalar_cost(node: Node) -> float:
    if node.name in DIVISIONS:
        return 4 if constant_of(node.operands[1]) is not None else 15
    return 0 if node.name in _FREE else _DEAR.get(node.name, 1)


def branch_cost(node: Node, inside: float) -> float:
    """Given the cost of both sides, which are taken to be equally likely."""
    return 1 + (0 if node.is_rare else inside / 2)


def loop_over_items(body: Block) -> Node | None:
    return next((node for node in body.nodes if ITEMS in node.op.attributes), None)


def work(node: Node) -> float:
    """The cost of an op without lanes."""
    if not node.blocks:
        return _scalar_cost(node)
    inside = sum(work(inner) for block in node.blocks for inner in block.nodes)
    return branch_cost(node, inside) if node.name == "scf.if" else node.trips * (inside + 1)


class VectorizationPlan:
    """`chosen` are the loops to run in lanes. No loop within one of them is.

    But where a kernel's individuals fill only a part of a vector, the `nested` loops within it fill the rest.
    """

    def __init__(self, body: Block, lanes: Lanes) -> None:
        self.lanes = lanes
        self.chosen: dict[Node, Uniformity] = {}
        self.nested: dict[Node, Uniformity] = {}
        self.cost = self._block(body)

    def _block(self, block: Block) -> float:
        return sum(self._node(node) if node.blocks else _scalar_cost(node) for node in block.nodes)

    def _node(self, node: Node) -> float:
        inside = sum(map(self._block, node.blocks))
        if node.name == "scf.if":
            return branch_cost(node, inside)
        is_kernel = ITEMS in node.op.attributes
        trips = node.op.attributes[ITEMS].value if is_kernel else node.trips
        most = node.op.attributes[WIDTH].value if WIDTH in node.op.attributes else MOST_LANES
        if not node.is_parallel or min(trips, most) < 2 or node.results:
            return trips * (inside + 1)
        exact = is_kernel or node.exact_trips is not None
        widest = self.lanes.width * (2 if not is_kernel and self._is_narrow(node) else 1)
        width = min(widest, most, 1 << (trips * (1 if exact else 2) - 1).bit_length())
        strides = Uniformity(node, width, is_kernel or constant_of(node.operands[0]) == 0)
        if is_kernel and self.lanes.nests and width < self.lanes.width:
            self._nest(node.blocks[0], strides)
        in_lanes = -(-trips // width) * (self.in_lanes(node.blocks[0], strides) + 1)
        if in_lanes >= trips * (inside + 1) and IN_LANES not in node.op.attributes:
            if is_kernel:
                self.nested.clear()
            return trips * (inside + 1)
        for inner in node.blocks[0].walk():
            self.chosen.pop(inner, None)
        self.chosen[node] = strides
        return in_lanes

    def _nest(self, block: Block, strides: Uniformity) -> None:
        """Chooses the innermost parallel loops that gain by the lanes that `strides` leaves empty."""
        for node in block.walk():
            if not node.is_parallel or node.results or (node.exact_trips or 0) < 2:
                continue
            if any(inner.is_parallel or inner.name == "kernel.row" for inner in node.blocks[0].walk()):
                continue
            alone = self._node_in_lanes(node, strides)
            self.nested[node] = strides.nested(node, self.lanes.width)
            if self._node_in_lanes(node, strides) >= alone:
                del self.nested[node]

    def _is_narrow(self, loop: Node) -> bool:
        """Whether each float of an iteration fits one register, so that a second one beside it hides the latency."""
        types = {result.type for node in loop.blocks[0].walk() for result in node.results}
        widest = max((kind.width for kind in types if isinstance(kind, ir.FloatType)), default=64)
        return widest * self.lanes.width <= self.lanes.register_bits

    def obstacle(self, loop: Node) -> tuple[str, Node] | None:
        """What, on the dearest path through a loop, makes lanes slow."""
        strides, branch = Uniformity(loop, self.lanes.width, starts_aligned=True), None
        while inside := [node for block in loop.blocks for node in block.nodes]:
            loop = max(inside, key=lambda node: self._node_in_lanes(node, strides))
            branch = loop if loop.name == "scf.if" and strides.varies(loop.operands) else branch
        if self._node_in_lanes(loop, strides) < strides.width:
            return ("a branch that only some would take", branch) if branch else None
        if loop.name in DIVISIONS:
            return "an integer division", loop
        return ("a long array" if loop.name in ("kernel.row", "kernel.local") else "a scattered access"), loop

    def in_lanes(self, block: Block, strides: Uniformity) -> float:
        return sum(self._node_in_lanes(node, strides) for node in block.nodes)

    def _node_in_lanes(self, node: Node, strides: Uniformity) -> float:
        lanes, width, name = self.lanes, strides.width, node.name

        def registers(value: ir.Value) -> float:
            return 1.25 * max(1, width * _bits(value) / lanes.register_bits)

        if (nested := self.nested.get(node)) and nested.outer is strides:
            return -(-node.trips * width // nested.width) * (self.in_lanes(node.blocks[0], nested) + 1)
        if node.blocks:
            inside = sum(self.in_lanes(block, strides) for block in node.blocks)
            if name == "scf.if":
                return 2 + (0 if node.is_rare else inside if strides.varies(node.operands) else inside / 2)
            waiting = (DIVERGENCE - 1) * (min(width / lanes.width, 1) if lanes.nests else 1)
            return node.trips * (inside + 1) * (1 + waiting * strides.diverges(node))
        if name in ("kernel.row", "kernel.local") and node.results[0] in strides.private:
            kind = node.results[0].type
            size = kind.shape[0] * width
            spills = size * kind.element_type.width // 8 > STAGED_BYTES
            return size * (lanes.transpose * kind.element_type.width / 32 * (name == "kernel.row") + spills)
        if name in ("memref.load", "memref.store", "kernel.load_record"):
            stores = name == "memref.store"
            memref, *index = node.operands[stores:]
            stride = strides.address(memref, index)
            if stride == 0 or strides.is_contiguous(memref, stride):
                return registers(node.operands[0] if stores else node.results[0])
            return width * (
                lanes.scatter
                if stores
                else lanes.gather
                if name == "memref.load"
                else lanes.record * len(node.results) / 4
            )
        if not node.results or strides[node.results[0]] is not None:
            return _scalar_cost(node)
        if name in DIVISIONS and (_bits(node.results[0]) > 32 or constant_of(node.operands[1]) is None):
            return width * (_scalar_cost(node) + 2)
        return _scalar_cost(node) * max(map(registers, (node.results[0], *node.operands[:1])))
