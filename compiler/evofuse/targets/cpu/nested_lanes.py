"""Filling the lanes that a few individuals leave empty with the iterations of an inner loop, such as neurons.

With w individuals, lane `k * w + i` runs iteration k of individual i. That is the order of their interleaved arrays, so
neighbouring elements of those are one vector.
"""

from collections.abc import Sequence
from dataclasses import replace

from evofuse.analysis.costs import VectorizationPlan
from evofuse.analysis.tree import Node
from evofuse.analysis.uniformity import Uniformity
from evofuse.builder.scalar import Scalar, lift
from evofuse.targets.cpu.lane_memory import MemoryEmitter, Private
from evofuse.targets.cpu.vectors import both, first_lanes, tiled
from evofuse_dialects.mlir import ir


class CpuEmitter(MemoryEmitter):
    loop_mask: ir.Value | None = None  # Of a nested loop's body, outside any branch.

    def follow(self, plan: VectorizationPlan) -> None:
        self.chosen, self.nested = plan.chosen, plan.nested
        self.has_mask_registers = plan.lanes.has_mask_registers
        # The last vector of a nested loop may reach past the end of an array.
        self.spare_elements = max((inner.width // inner.repeats - 1 for inner in plan.nested.values()), default=0)

    def may_overrun(self, place: Private) -> bool:
        return place.width < self.width and self.mask is not self.loop_mask

    def for_loop(self, node: Node) -> Sequence[ir.Value]:
        if node not in self.nested:
            return super().for_loop(node)
        saved = self.values, self.places, self.strides, self.width, self.mask
        self._widen(node, inner := self.nested[node])
        (body,), (first, end) = node.blocks, (Scalar.of(self.values[bound]) for bound in node.operands[:2])
        whole, left_over = divmod(node.trips, step := inner.width // inner.repeats)
        if whole:
            self.loop_mask = self.mask
            self.interleaved(body, first, end - left_over, self.interleaving(node, whole), step)
        if left_over:
            self.loop_mask = both(self.mask, first_lanes(lift(left_over * inner.repeats), inner.width))
            with self.masked(self.loop_mask):
                self.run(body, [(end - left_over).ir])
        self.values, self.places, self.strides, self.width, self.mask = saved
        return []

    def _widen(self, node: Node, inner: Uniformity) -> None:
        """Repeats the mask, and what the loop uses of each individual, for each iteration in a vector."""
        nodes = list(node.blocks[0].walk())
        used = [value for each in nodes for value in each.operands]
        used += [value for each in nodes for block in each.blocks for value in block.yielded]
        used += [offset for value in used if value in self.places for offset in self.places[value].offsets]
        known = (value for value in dict.fromkeys(used) if value in self.values and self.varies([value]))
        self.values = self.values | {value: tiled(self.vector(value), inner.width) for value in known}
        mask = None if self.mask is None else tiled(self.mask, inner.width)
        self.places = {
            memref: replace(place, mask=mask) if isinstance(place, Private) and place.mask is self.mask else place
            for memref, place in self.places.items()
        }
        self.strides, self.width, self.mask = inner, inner.width, mask
