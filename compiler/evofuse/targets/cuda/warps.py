"""A group of threads for each item: part of a warp, a warp or a block.

The spread loops share their iterations among its threads. All other code runs in every thread, with the same values,
and only the first thread stores to what they share. The threads need not be in step, so a barrier stands
between any two accesses to shared memory of which one writes, unless the first thread makes both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evofuse.analysis.tree import Block, Node
from evofuse.builder.control import choose, when
from evofuse.builder.scalar import Scalar
from evofuse.targets.arena import bytes_of, size_of
from evofuse.targets.atomics import is_healthy
from evofuse.targets.cuda import threads
from evofuse.targets.cuda.thread_memory import Own, ThreadEmitter
from evofuse.targets.cuda.threads import RECORD_ALIGNMENT, WARP
from evofuse.targets.emitter import BufferView, Site
from evofuse_dialects.mlir import ir

SHARED_BYTES = 6 << 10  # For each warp. More would leave a multiprocessor too few warps to hide its waits.
LONE_SHARED_BYTES = 32 << 10  # For a block of one group.
BANK_BYTES = 4
COPIED_BYTES = 128  # Each thread may keep a copy of an array up to this size.


@dataclass(frozen=True)
class PerGroup(BufferView):
    """An array that a group shares. Those of `groups` neighbouring groups lie `spacing` elements apart."""

    spacing: int = 0
    groups: int = 1


class WarpEmitter(ThreadEmitter):
    def __init__(self, source: ir.OpView, sites: dict[Site, int], items: int | None) -> None:
        super().__init__(source, sites, items)
        self.in_unison = self.mapping.width > 1
        self.has_read = self.has_written = False  # Since the last barrier.
        self.shared_bytes = 0  # Of a block.
        self.rules["kernel.alive"] = self.alive

    @property
    def group(self) -> threads.Group:
        return self.mapping.group

    def barrier(self, needed: bool) -> None:
        if needed and self.in_unison:
            self.group.barrier()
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
        self.strided(node, first + self.group.lane() * step, step * self.group.width)
        self.in_unison = True
        self.barrier(True)
        return []

    def alive(self, _: Node) -> Sequence[ir.Value]:
        """The answer may change between one thread's question and the next one's."""
        healthy = is_healthy(self.fault())
        return [(self.group.in_all(healthy) if self.in_unison else healthy).ir]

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
        return self.group.lane() == 0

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
        return [self.group.broadcast(before, f"{self.name}_before_{len(self.values)}").ir]

    def local(self, node: Node) -> None:
        (array,) = node.results
        if not self.in_unison or (bytes_of(array.type) <= COPIED_BYTES and array not in self.accesses.spread_writes):
            super().local(node)
        else:
            self.places[array] = self.on_chip(array.type) or self.off_chip(array.type)

    def on_chip(self, like: ir.MemRefType) -> PerGroup | None:
        """An array in shared memory, if there is room."""
        (dtype, length), block = size_of(like), self.mapping.block
        size, groups = _staggered(dtype.itemsize, length, self.group.width), block // self.group.width
        room = SHARED_BYTES * block // WARP if groups > 1 else LONE_SHARED_BYTES
        if self.mapping.is_rollout:  # Its width was chosen with its arrays in mind.
            room = threads.BLOCK_SHARED_BYTES
        if self.shared_bytes + size * groups > min(room, threads.BLOCK_SHARED_BYTES):
            return None
        spacing, name = size // dtype.itemsize, f"{self.name}_shared_{self.shared_bytes}"
        self.shared_bytes += size * groups
        return PerGroup(threads.shared_memory(name, like.element_type, spacing * groups), (), spacing, groups)

    def off_chip(self, like: ir.MemRefType) -> PerGroup:
        dtype, length = size_of(like)
        spacing = _aligned(length * dtype.itemsize) // dtype.itemsize
        groups = self.mapping.scratch_group.width // self.group.width
        return PerGroup(self.in_scratch(ir.MemRefType.get([spacing], like.element_type), groups), (), spacing, groups)

    def position(self, place: BufferView, offset: Scalar) -> Scalar:
        if isinstance(place, PerGroup) and place.groups > 1:
            return threads.in_block() // self.group.width % place.groups * place.spacing + offset
        return super().position(place, offset)


def _staggered(itemsize: int, length: int, width: int) -> int:
    """An odd multiple of what a group reads at once, so that the groups of a warp meet in no bank of shared memory."""
    if width >= WARP:
        return _aligned(itemsize * length)
    at_once = width * max(itemsize, BANK_BYTES)
    return (-(-itemsize * length // at_once) | 1) * at_once


def _aligned(size: int) -> int:
    return -(-size // RECORD_ALIGNMENT) * RECORD_ALIGNMENT
