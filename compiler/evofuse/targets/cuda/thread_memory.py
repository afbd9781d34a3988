"""Code that each thread runs for itself, and where its arrays lie.

Scratch is dealt out by warp, or by block if a block shares an item. In it, a thread's own array is interleaved:
element e of lane l is at `e * 32 + l`, so that threads in step read one cache line.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from evofuse.analysis.costs import ITEMS
from evofuse.analysis.tree import Block, Node
from evofuse.builder.control import loop
from evofuse.builder.ops import BOOL, alloca, create, emit, to_index, type_of
from evofuse.builder.scalar import Scalar, lift
from evofuse.targets.arena import size_of
from evofuse.targets.cuda import threads
from evofuse.targets.cuda.mapping import Accesses, Mapping
from evofuse.targets.emitter import BufferView, Emitter, Site, attributes_of
from evofuse_dialects.mlir import ir

# The driver reserves a stack for every thread that the GPU can hold, so a stack must stay small.
STACK_ARRAY_BYTES = 256
STACK_BYTES = 1024
CACHE_LINE = 128


@dataclass(frozen=True)
class Own(BufferView):
    """An array that no other thread sees, whose elements lie `spacing` apart."""

    spacing: int = 1


class ThreadEmitter(Emitter):
    def __init__(self, source: ir.OpView, sites: dict[Site, int], items: int | None) -> None:
        """`items` is None for a function that is not a kernel."""
        super().__init__(source, sites)
        self.mapping = Mapping() if items is None else Mapping.of(self.body, items)
        self.accesses = Accesses(self.body, self.mapping)
        self.staged: set[Node] = set()
        self.rules["arith.cmpf"] = self.compare

    def compare(self, node: Node) -> Sequence[ir.Value]:
        """The fence keeps LLVM from making `x < 0 ? x : 0` a `min`, which differs for -0."""
        sides = [self.values[side] for side in node.operands]
        sides[0] = emit("llvm.intr.arithmetic.fence", sides[:1], sides[0].type)
        return ir.Operation.create(node.name, [type_of(BOOL)], sides, attributes_of(node)).results

    def strided(self, node: Node, first: Scalar, step: Scalar) -> Sequence[ir.Value]:
        """Some iterations of a parallel loop."""
        (body,), end = node.blocks, self.values[node.operands[1]]
        with self.region(create("scf.for", [first.ir, end, step.ir], regions=1), self.types(body.arguments)) as counter:
            self.run(body, counter)
            create("scf.yield")
        return []

    def for_loop(self, node: Node) -> Sequence[ir.Value]:
        if ITEMS not in node.op.attributes:
            return super().for_loop(node)
        first = Scalar.of(self.values[node.operands[0]])
        if self.mapping.refilled_blocks:  # The body claims its items.
            self.run(node.blocks[0], [first.ir])
            return []
        return self.strided(node, first, threads.count(self.mapping.block) // self.mapping.width)

    def in_scratch(self, like: ir.MemRefType, copies: int = 1) -> ir.Value:
        dtype, length = size_of(like)
        offset = self.signature.scratch_bytes
        self.signature.scratch_bytes += -(-length * copies * dtype.itemsize // CACHE_LINE) * CACHE_LINE
        return self.parameter(offset, ir.MemRefType.get([length * copies], like.element_type))

    def own(self, like: ir.MemRefType) -> Own:
        dtype, length = size_of(like)
        size = length * dtype.itemsize
        if size > STACK_ARRAY_BYTES or self.stack_bytes + size > STACK_BYTES:
            lanes = min(self.mapping.block, self.mapping.scratch_group.width)
            return Own(self.in_scratch(like, lanes), spacing=lanes)
        self.stack_bytes += size
        with ir.InsertionPoint.at_block_begin(self.entry):
            kind = ir.MemRefType.get([length], like.element_type)
            return Own(alloca(kind, alignment=dtype.itemsize))

    def local(self, node: Node) -> None:
        self.places[node.results[0]] = self.own(node.results[0].type)

    def position(self, place: BufferView, offset: Scalar) -> Scalar:
        if isinstance(place, Own) and place.spacing > 1:
            return offset * place.spacing + self.mapping.scratch_group.lane()
        return offset

    def element(self, memref: ir.Value, index: Sequence[ir.Value], further: Scalar) -> list[ir.Value]:
        place = self.places[memref]
        return [place.memref, to_index(self.position(place, self.offset([*place.offsets, *index]) + further).ir)]

    def address(self, memref: ir.Value, index: Sequence[ir.Value]) -> list[ir.Value]:
        return self.element(memref, index, lift(0))

    def load_record(self, node: Node) -> Sequence[ir.Value]:
        if not isinstance(self.places[node.operands[0]], Own):
            return super().load_record(node)
        addresses = (self.element(node.operands[0], node.operands[1:], lift(part)) for part in range(len(node.results)))
        return [emit("memref.load", address, node.results[0].type) for address in addresses]

    def view(self, node: Node) -> None:
        """A thread that reads its genome again and again, as a rollout does, works on an interleaved copy."""
        row = node.results[0]
        is_alone = self.mapping.width == 1 and self.mapping.block > 1
        is_far = node.name == "kernel.row" and not isinstance(self.places[node.operands[0]], Own)
        if not (is_alone and is_far and self.accesses.is_reused(row)):
            super().view(node)
            return
        self.staged.add(node)
        self.places[row] = self.own(row.type)
        if not node.op.written:
            self.copy_row(node, back=False)

    def leave(self, block: Block) -> None:
        for node in block.nodes:
            if node in self.staged and node.op.written:
                self.copy_row(node, back=True)

    def copy_row(self, node: Node, back: bool) -> None:
        (row,), (pool, start) = node.results, node.operands
        with loop(row.type.shape[0]) as j:
            far, near = self.element(pool, [start], j), self.element(row, (), j)
            source, target = (near, far) if back else (far, near)
            create("memref.store", [emit("memref.load", source, row.type.element_type), *target])
