"""The entry in which one block runs several kernels. All of its threads take every branch and reach every barrier."""

import itertools
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from evofuse.analysis.schedule import Kernel
from evofuse.builder.control import Var, loop, loop_while, when
from evofuse.builder.ops import U8, blocks_of, create, descendants, replace, to_index, type_of
from evofuse.builder.scalar import Scalar, lift
from evofuse.targets.arena import bytes_of, view
from evofuse.targets.cuda import threads
from evofuse.targets.cuda.entries import Entries
from evofuse.targets.cuda.mapping import Mapping
from evofuse.targets.cuda.threads import MOST_BLOCK_THREADS, RECORD_ALIGNMENT, Group
from evofuse.targets.emitter import Signature
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.cuda import GOES_ON, entry_of
from evofuse_runtime.abi.thread_pool import PROFILED

BLOCK = Group(MOST_BLOCK_THREADS)  # Its barriers are those of a block of any size.


@dataclass(frozen=True)
class Member:
    """An emitted kernel. `place` is its number among those of all phases."""

    kernel: Kernel
    mapping: Mapping
    signature: Signature
    function: ir.OpView
    place: int


class MergedEntry:
    def __init__(self, entries: Entries, name: str, block: int, members: Sequence[Member]) -> None:
        self.entries, self.name, self.block, self.members = entries, name, block, members
        self.scratch_bytes = max(member.mapping.block_bytes(member.signature) for member in members)
        _confine_to_one_block([member.function for member in members], f"{name}_on_chip")

    def emit(self, depth: int, counts: bool) -> None:
        """If it `counts`, it also ends the generation."""
        entries, is_step = self.entries, self.members[0].kernel.phase == "step"
        with (
            entries.entry(entry_of(self.name), self.block, self.scratch_bytes, alone=True),
            when(entries[GOES_ON][0] != 0) if is_step else nullcontext(),
        ):
            self._once(depth, counts)

    def emit_generations(self) -> None:
        entries = self.entries

        def goes_on() -> Scalar:
            BLOCK.barrier()
            return entries[GOES_ON][0] != 0

        with entries.entry(entry_of(self.name), self.block, alone=True):
            last_generation = entries.take_run()
            with when(threads.in_block() == 0):
                entries.begin(last_generation)
            with loop_while(goes_on):
                self._once(0, counts=True)

    def _once(self, depth: int, counts: bool) -> None:
        self.is_first = threads.in_block() == 0
        self.healthy = Var(BLOCK.in_all(self.entries.healthy()))
        self.is_timed = self.is_first & (self.entries[PROFILED][0] != 0)
        self._lap(self.entries.kernels)
        self._run(self.members, depth)
        if counts:
            with when(self.is_first):
                self.entries.count()

    def _run(self, members: Sequence[Member], depth: int) -> None:
        for flags, group in itertools.groupby(members, lambda member: member.kernel.loops[depth:][:1]):
            if flags:
                self._repeat(flags[0], list(group), depth)
            else:
                for member in group:
                    self._rounds(member)

    def _repeat(self, flag: str, members: Sequence[Member], depth: int) -> None:
        def goes_on() -> Scalar:
            is_set = self.entries[flag][0] != 0
            self._check_health()  # Also keeps the body from changing the flag before all have read it.
            return is_set & self.healthy.get()

        with loop_while(goes_on):
            self._run(members, depth + 1)

    def _rounds(self, member: Member) -> None:
        rounds = member.kernel.rounds
        with loop(rounds) if rounds > 1 else nullcontext(lift(0)) as number:
            wanted, thread = self.healthy.get(), threads.in_block_anew()
            if member.kernel.guard:
                wanted &= self.entries[member.kernel.guard][0] != 0
            if member.mapping.block < self.block:
                wanted &= thread < member.mapping.block
            with when(wanted):
                self.entries.call(member.kernel, member.mapping, member.signature, thread, number)
            if any(key == manifest.FAULT for key, _ in member.signature.buffers):
                self._check_health()
            else:
                BLOCK.barrier()
        self._lap(member.place)

    def _check_health(self) -> None:
        """A barrier. An interrupt may come between two threads' questions, and they must all take one answer."""
        self.healthy.set(BLOCK.in_all(self.entries.healthy()))

    def _lap(self, place: int) -> None:
        with when(self.is_timed):
            self.entries.lap(place)


def _confine_to_one_block(functions: Sequence[ir.OpView], name: str) -> None:
    """Each sees a grid of one block. They run in turn, so their arrays on the chip take the same memory."""
    arrays: list[tuple[ir.OpView, int]] = []
    size = 0
    for function in functions:
        offsets: dict[str, int] = {}
        end = 0
        with ir.InsertionPoint.at_block_begin(blocks_of(function)[0]):
            thread = to_index(threads.in_block_anew().ir)  # Else the addresses of all would fill the registers.
        for op in list(descendants(function)):
            if op.name == "gpu.thread_id":
                replace(op, [thread])
            elif op.name in ("gpu.block_id", "gpu.grid_dim"):
                with ir.InsertionPoint(op), op.location:
                    replace(op, [to_index(lift(int(op.name == "gpu.grid_dim")).ir)])
            elif op.name == "memref.get_global" and op.result.type.memory_space is not None:
                if (symbol := op.attributes["name"].value) not in offsets:
                    offsets[symbol] = end + -end % RECORD_ALIGNMENT
                    end = offsets[symbol] + bytes_of(op.result.type)
                arrays.append((op, offsets[symbol]))
        size = max(size, end)
    if not arrays:
        return
    with ir.InsertionPoint(arrays[0][0]):
        declared = threads.shared_memory(name, type_of(U8), size).owner
    for op, offset in arrays:
        with ir.InsertionPoint(op), op.location:
            memory = create("memref.get_global", (), declared.results.types, name=declared.attributes["name"]).result
            replace(op, [view(memory, offset, op.result.type)])
    declared.erase()
