"""A warp for each item.

The spread loops share their iterations among its threads. All other code runs in every thread, with the same values,
and only the first thread stores to what they share. The threads of a warp need not be in step, so a barrier stands
between any two accesses to shared memory of which one writes, unless the first thread makes both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from evofuse.analysis.tree import Block, Node
from evofuse.builder.control import choose, when
from evofuse.builder.ops import create, emit
from evofuse.builder.scalar import Scalar
from evofuse.targets.arena import size_of
from evofuse.targets.atomics import is_healthy
from evofuse.targets.cuda import threads
from evofuse.targets.cuda.thread_memory import Own, ThreadEmitter
from evofuse.targets.cuda.threads import WARP
from evofuse.targets.emitter import BufferView, Site
from evofuse_dialects.mlir import ir

SHARED_SPACE = 3
RECORD_ALIGNMENT = 32
SHARED_BYTES = 6 << 10  # For each warp. More would leave a multiprocessor too few warps to hide its waits.
LONE_SHARED_BYTES = 32 << 10  # For a block of one warp.
COPIED_BYTES = 128  # Each thread may keep a copy of an array up to this size.


@dataclass(frozen=True)
class OnChip(BufferView):
    """An array in shared memory, where those of a block's warps lie `spacing` elements apart."""

    spacing: int = 0


class WarpEmitter(ThreadEmitter):
    def __init__(self, source: ir.OpView, sites: dict[Site, int], items: int | None) -> None:
        super().__init__(source, sites, items)
        self.in_unison = self.mapping.width > 1
        self.has_read = self.has_written = False  # Since the last barrier.
        self.shared_bytes = 0
        self.rules["kernel.alive"] = self.alive

    def barrier(self, needed: bool) -> None:
        if needed and self.in_unison:
            threads.barrier()
            self.has_read = self.has_written = False

    def shares(self, memref: ir.Value) -> bool:
        return self.in_unison and not isinstance(self.places[memref], Own)

    # No block begins or ends with a write that others may not see yet. Any may begin or end after a read.

    def run(self, block: Block, arguments: Sequence[ir.Value] = ()) -> None:
        self.has_read = True
        super().run(block, arguments)
        self.barrier(self.has_written)
        self.has_read = True

    def branch(self, node: Node) -> Sequence[ir.Value]:
        self.barrier(self.has_written)
        return super().branch(node)

    def while_loop(self, node: Node) -> Sequence[ir.Value]:
        self.barrier(self.has_written)
        return super().while_loop(node)

    def for_loop(self, node: Node) -> Sequence[ir.Value]:
        if node not in self.mapping.spread:
            self.barrier(self.has_written)
            return super().for_loop(node)
        self.barrier(self.has_read or self.has_written)
        first, _, step = (Scalar.of(self.values[bound]) for bound in node.operands)
        self.in_unison = False
        self.strided(node, first + threads.lane() * step, step * WARP)
        self.in_unison = True
        self.barrier(True)
        return []

    def alive(self, _: Node) -> Sequence[ir.Value]:
        """The answer may change between one thread's question and the next one's."""
        healthy = is_healthy(self.fault())
        return [(threads.in_all(healthy) if self.in_unison else healthy).ir]

    def _reading(self, node: Node, rule: Callable[[Node], Sequence[ir.Value]]) -> Sequence[ir.Value]:
        if self.shares(node.operands[0]):
            self.barrier(self.has_written)
            self.has_read = True
        return rule(node)

    def load(self, node: Node) -> Sequence[ir.Value]:
        return self._reading(node, super().load)

    def load_record(self, node: Node) -> Sequence[ir.Value]:
        return self._reading(node, super().load_record)

    def _begin_write(self) -> Scalar:
        """Tells whether this is the thread that writes."""
        self.barrier(self.has_read)
        self.has_written = True
        return threads.lane() == 0

    def store(self, node: Node) -> None:
        if not self.shares(node.operands[1]):
            super().store(node)
            return
        with when(self._begin_write()):
            super().store(node)

    def atomic(self, node: Node) -> Sequence[ir.Value]:
        access = super().atomic
        if not self.shares(node.operands[0]):
            return access(node)
        (before,) = choose(self._begin_write(), lambda: [Scalar.of(access(node)[0])], lambda: [0])
        return [threads.from_first_lane(before).ir]

    def local(self, node: Node) -> None:
        (array,), warps = node.results, self.mapping.block // WARP
        dtype, length = size_of(array.type)
        size = -(-length * dtype.itemsize // RECORD_ALIGNMENT) * RECORD_ALIGNMENT
        if not self.in_unison or (size <= COPIED_BYTES and array not in self.accesses.spread_writes):
            super().local(node)
        elif self.shared_bytes + size <= (SHARED_BYTES if warps > 1 else LONE_SHARED_BYTES):
            spacing = size // dtype.itemsize
            self.places[array] = OnChip(self._on_chip(array.type.element_type, spacing * warps), spacing=spacing)
            self.shared_bytes += size
        else:
            self.places[array] = BufferView(self.in_scratch(array.type))

    def _on_chip(self, element: ir.Type, length: int) -> ir.Value:
        space = ir.Attribute.parse(str(SHARED_SPACE))
        kind, name = ir.MemRefType.get([length], element, memory_space=space), f"{self.name}_shared_{self.shared_bytes}"
        with ir.InsertionPoint(self.entry.owner):
            marks: dict[str, Any] = {"sym_visibility": "private", "initial_value": None, "alignment": RECORD_ALIGNMENT}
            create("memref.global", sym_name=name, type=ir.TypeAttr.get(kind), **marks)
        return emit("memref.get_global", (), kind, name=ir.FlatSymbolRefAttr.get(name))

    def position(self, place: BufferView, offset: Scalar) -> Scalar:
        if isinstance(place, OnChip) and self.mapping.block > WARP:
            return threads.in_block() // WARP * place.spacing + offset
        return super().position(place, offset)
