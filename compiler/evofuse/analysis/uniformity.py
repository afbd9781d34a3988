"""How each value differs from lane to lane, if the iterations of a parallel loop run side by side.

A stride of 0 is uniform, another is a straight line, and None is varying.
"""

from collections.abc import Sequence

from evofuse.analysis.tree import Block, Node
from evofuse.builder.control import COUNTED_LOOPS
from evofuse.builder.ops import constant_of
from evofuse_dialects.mlir import ir

Stride = int | None

_CASTS = ("arith.index_cast", "arith.extsi")
LOCALS = ("kernel.local", "memref.alloca")
VIEWS = ("kernel.view", "kernel.row")


def add(*strides: Stride) -> Stride:
    return None if None in strides else sum(strides)  # type: ignore[arg-type]


class Uniformity:
    """`private` are the memrefs of which each lane has its own. The stride of any other is that of its offset."""

    def __init__(
        self,
        loop: Node,
        width: int,
        starts_aligned: bool,
        varying: Sequence[ir.Value] = (),
        outer: "Uniformity | None" = None,
    ) -> None:
        self.width, self.outer = width, outer
        self.repeats = outer.width if outer else 1  # How many neighbouring lanes run the same iteration.
        body = loop.blocks[0]
        self.strides: dict[ir.Value, Stride] = {body.arguments[0]: 1, **dict.fromkeys(varying)}
        # Lines that rise by 1 from a multiple of the width, and so never cross one.
        self.aligned: set[ir.Value] = {body.arguments[0]} if starts_aligned else set()
        self.private: set[ir.Value] = set(outer.private if outer else ())
        self._visit(body)

    def nested(self, loop: Node, width: int) -> "Uniformity":
        """For an inner loop whose iterations run side by side too, each with a copy of these lanes."""
        inside = {
            value
            for node in (loop, *loop.blocks[0].walk())
            for value in (*node.results, *(argument for block in node.blocks for argument in block.arguments))
        }
        varying = [value for value, stride in self.strides.items() if stride != 0 and value not in inside]
        return Uniformity(loop, width, False, varying, outer=self)

    def __getitem__(self, value: ir.Value) -> Stride:
        return self.strides.get(value, 0)

    def varies(self, values: Sequence[ir.Value]) -> bool:
        return any(self.strides.get(value, 0) != 0 for value in values)

    def address(self, memref: ir.Value, index: Sequence[ir.Value]) -> Stride:
        return add(self[memref], *map(self.__getitem__, index))

    def is_contiguous(self, memref: ir.Value, stride: Stride) -> bool:
        """Whether the lanes of an access with this stride are neighbours in memory."""
        if self.outer:
            return stride == 1 and memref in self.outer.private
        return stride in (1, -1) and memref not in self.private

    def diverges(self, loop: Node) -> bool:
        """Whether lanes may leave a loop at different times."""
        return self.varies(loop.operands[:3] if loop.name in COUNTED_LOOPS else loop.blocks[0].yielded[:1])

    def _spread(self, targets: Sequence[ir.Value], sources: Sequence[ir.Value]) -> bool:
        """Makes each target varying if its source is not uniform. Tells whether that changed any."""
        fresh = [
            target for target, source in zip(targets, sources, strict=True) if self[source] != 0 and self[target] == 0
        ]
        self.strides.update(dict.fromkeys(fresh))
        return bool(fresh)

    def _visit(self, block: Block) -> None:
        for node in block.nodes:
            if node.blocks:
                self._control(node)
            elif node.name in LOCALS:
                self.private.add(node.results[0])
            elif node.name in VIEWS:
                stride = self.address(node.operands[0], node.operands[1:2])
                staged = node.name == "kernel.row" and stride != 0 and node.operands[0] not in self.private
                self.strides[node.results[0]] = 0 if staged else stride
                if staged or node.operands[0] in self.private:
                    self.private.add(node.results[0])
            elif node.name == "kernel.atomic" or (node.operands and node.operands[0] in self.private):
                self.strides.update(dict.fromkeys(node.results))
            elif node.results and self.varies(node.operands):
                self.strides.update(dict.fromkeys(node.results, self._line(node)))

    def _line(self, node: Node) -> Stride:
        first = self[node.operands[0]]
        result, name = node.results[0], node.name
        self.aligned.discard(result)
        if name in _CASTS or (name == "arith.trunci" and result.type.width >= 32):
            if node.operands[0] in self.aligned:
                self.aligned.add(result)
            return first
        if len(node.operands) != 2 or first is None or (second := self[node.operands[1]]) is None:
            return None
        if name in ("arith.addi", "arith.subi"):
            for line, offset in (node.operands, node.operands[::-1])[: 1 + (name == "arith.addi")]:
                if line in self.aligned and self._is_multiple(offset):
                    self.aligned.add(result)
            return first + second if name == "arith.addi" else first - second
        if not name.startswith("arith.") or (number := constant_of(node.operands[1])) is None:
            return None
        if name in ("arith.muli", "arith.shli"):
            return first * (number if name == "arith.muli" else 1 << number)
        period = {"arith.shrsi": 1 << number % 64, "arith.shrui": 1 << number % 64, "arith.andi": number + 1}.get(
            name, number
        )
        if node.operands[0] not in self.aligned or period <= 0 or period % self.width:
            return None
        if name == "arith.remui" or (name == "arith.andi" and period.bit_count() == 1):
            self.aligned.add(result)
            return 1
        return 0 if name in ("arith.shrsi", "arith.shrui", "arith.divui") else None

    def _is_multiple(self, value: ir.Value) -> bool:
        if not isinstance(value, ir.BlockArgument) and value.owner.name == "arith.muli" and self[value] == 0:
            value = value.owner.operands[1]
        return (number := constant_of(value)) is not None and number % self.width == 0

    def _control(self, node: Node) -> None:
        if node.name == "scf.if":
            for block in node.blocks:
                self._visit(block)
                self._spread(node.results, block.yielded)
            divergent = self.varies(node.operands)
        elif node.name in COUNTED_LOOPS:
            counter, *carried = (body := node.blocks[0]).arguments
            self._spread([counter, *carried], [node.operands[0], *node.operands[3:]])
            self._visit(body)
            while self._spread(carried, body.yielded):
                self._visit(body)
            self._spread(node.results, carried)
            divergent = self.diverges(node)
        else:
            before, after = node.blocks
            self._spread(before.arguments, node.operands)
            while True:
                self._visit(before)
                self._spread(after.arguments, before.yielded[1:])
                self._visit(after)
                if not self._spread(before.arguments, after.yielded):
                    break
            self._spread(node.results, after.arguments)
            divergent = self.diverges(node)
        if divergent:
            self.strides.update(dict.fromkeys(node.results))
