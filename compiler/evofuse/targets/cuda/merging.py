"""Choosing the neighbouring kernels that one block runs, with barriers between them, sooner than a launch for each."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from evofuse.analysis.schedule import Kernel
from evofuse.analysis.tree import Block
from evofuse.analysis.uniformity import LOCALS
from evofuse.targets.arena import bytes_of
from evofuse.targets.cuda.block_width import thread_work
from evofuse.targets.cuda.mapping import Mapping
from evofuse.targets.cuda.threads import BLOCK_SHARED_BYTES, WARP

# In nanoseconds.
LAUNCH = 3_000
HOST_WAIT = 20_000  # For each test of a loop that the host repeats.
LATENCY = 6  # Of an op in a warp that has a multiprocessor to itself.
THROUGHPUT = 0.35  # Of an op of a warp on a busy multiprocessor.

MULTIPROCESSORS = 100
# The most threads for a kernel of up to this many ops. They have 64K registers between them.
THREADS_BY_LENGTH = {200: 1024, 2_000: 512}
FEWEST_THREADS = 256
BLOCK_SCRATCH_BYTES = 16 << 20


@dataclass(eq=False)
class Candidate:
    """A kernel, with the layout that it has in a launch of its own."""

    kernel: Kernel
    body: Block
    mapping: Mapping

    @cached_property
    def most_threads(self) -> int:
        length = sum(1 for _ in self.body.walk())
        return next((threads for longest, threads in THREADS_BY_LENGTH.items() if length <= longest), FEWEST_THREADS)

    @cached_property
    def item_work(self) -> float:
        """What each thread of a group does for one item."""
        return sum(thread_work(node, self.mapping.spread, self.mapping.width) for node in self.body.nodes)

    @cached_property
    def _most_items(self) -> int:
        """How many have room for their arrays at once."""
        size = sum(bytes_of(node.results[0].type) for node in self.body.walk() if node.name in LOCALS)
        room = BLOCK_SHARED_BYTES if self.mapping.width > 1 else BLOCK_SCRATCH_BYTES
        return max(room // max(size, 1), 1)

    def within(self, block: int) -> Mapping:
        """Its layout on the first threads of a block."""
        if self.mapping.group.is_block:
            return replace(self.mapping, width=block, block=block)
        width = self.mapping.width
        return replace(self.mapping, block=min(self.kernel.items, self._most_items, block // width) * width)

    def time_within(self, block: int) -> float:
        if self.mapping.refilled_blocks:  # It needs a launch of its own.
            return math.inf
        mapping = self.within(block)
        turns = -(-self.kernel.items * self.mapping.width // mapping.block)
        return self.kernel.rounds * self.item_work * max(turns * LATENCY, self._warps * THROUGHPUT)

    @property
    def time_alone(self) -> float:
        pace = max(LATENCY, self._warps * THROUGHPUT / min(MULTIPROCESSORS, self.kernel.items))
        return self.kernel.rounds * (LAUNCH + self.item_work * pace)

    @property
    def _warps(self) -> int:
        return -(-self.kernel.items * self.mapping.width // WARP)


@dataclass(frozen=True)
class Merged:
    """Kernels for one block. The first `depth` of their loops are around the launch, and the others within it."""

    members: tuple[Candidate, ...]
    depth: int = 0

    @property
    def block(self) -> int:
        most = min(member.most_threads for member in self.members)
        wanted = max(
            member.mapping.width if member.mapping.group.is_block else member.within(most).block
            for member in self.members
        )
        if any(member.mapping.group.is_block for member in self.members):
            wanted = 1 << (wanted - 1).bit_length()  # Its loops are laid out for a power of two.
        return min(-(-wanted // WARP) * WARP, most)

    @property
    def time_apart(self) -> float:
        """With a launch for each kernel. Times are for one iteration of each loop."""
        loops = {flag for member in self.members for flag in member.kernel.loops[self.depth :]}
        return len(loops) * HOST_WAIT + sum(member.time_alone for member in self.members)

    @property
    def time(self) -> float:
        block = self.block
        return sum(member.time_within(block) for member in self.members)

    @property
    def gain(self) -> float:
        return self.time_apart - self.time

    @property
    def slowdown(self) -> float:
        return self.time / self.time_apart

    @property
    def can_repeat(self) -> bool:
        """Whether one block can run them again and again, without the host."""
        return bool(self.members) and not self.pauses and math.isfinite(self.time)

    @property
    def saves_launches(self) -> bool:
        first = self.members[0].kernel
        return len(self.members) > 1 or first.rounds > 1 or len(first.loops) > self.depth

    @property
    def pauses(self) -> bool:
        return any(member.kernel.pauses for member in self.members)


def plan_launches(phase: Sequence[Candidate], depth: int = 0) -> Iterator[Candidate | Merged]:
    """The launches for the kernels of a phase, or of the body of a loop that the host repeats."""
    run: tuple[Candidate, ...] = ()
    for piece in _pieces(phase, depth):
        is_loop = len(piece.members[0].kernel.loops) > depth
        is_small = piece.gain >= 0 and not (is_loop and piece.pauses)
        if run and not (is_small and Merged(run + piece.members, depth).gain >= Merged(run, depth).gain):
            yield Merged(run, depth)
            run = ()
        if not is_small:
            yield from plan_launches(piece.members, depth + 1) if is_loop else piece.members
        elif piece.pauses:
            yield Merged(run + piece.members, depth)
            run = ()
        else:
            run += piece.members
    if run:
        yield Merged(run, depth)


def _pieces(candidates: Sequence[Candidate], depth: int) -> Iterator[Merged]:
    """Each kernel, or each whole loop."""
    for _, members in itertools.groupby(candidates, lambda each: each.kernel.loops[depth:][:1] or each):
        yield Merged(tuple(members), depth)
