"""The functions that the runtime launches: one around each kernel, and two that count generations."""

from collections.abc import Iterator
from contextlib import contextmanager

from evofuse.analysis.schedule import Kernel
from evofuse.builder.control import when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, U8, add_block, call, create, function, type_of
from evofuse.builder.scalar import Scalar, lift
from evofuse.targets.arena import Arena, view
from evofuse.targets.atomics import is_healthy, out_of_line
from evofuse.targets.cuda import threads
from evofuse.targets.cuda.mapping import Mapping
from evofuse.targets.cuda.rollouts import CLAIMS, leave_launch
from evofuse.targets.cuda.threads import WARP, Group
from evofuse.targets.emitter import Signature
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.cuda import BEGIN, COUNT, GOES_ON, LAST_GENERATION, MOST_RUNS, RUN_WORDS, RUNS, entry_of
from evofuse_runtime.abi.thread_pool import ELAPSED, PROFILED

_LAP = "add_lap"


class Entries:
    """Each takes the arena, the scratch and one int64."""

    def __init__(self, arena: Arena, kernels: int) -> None:
        self.arena, self.kernels = arena, kernels
        for name in (GOES_ON, LAST_GENERATION, PROFILED):
            arena.add(name, I64, 1)
        arena.add(ELAPSED, I64, kernels + 2)
        arena.add(RUNS, I64, RUN_WORDS * MOST_RUNS)
        self._define_lap()

    @contextmanager
    def entry(self, name: str, block: int, scratch_bytes: int = 0, alone: bool = False) -> Iterator[Scalar]:
        """A block that is `alone` on its multiprocessor may take all the registers."""
        memories = [ir.MemRefType.get([max(size, 1)], type_of(U8)) for size in (self.arena.size, scratch_bytes)]
        types = [*memories, type_of(I64)]
        op = create(
            "gpu.func",
            regions=1,
            sym_name=name,
            function_type=ir.TypeAttr.get(ir.FunctionType.get(types, [])),
            known_block_size=ir.DenseI32ArrayAttr.get([block, 1, 1]),
            kernel=None,
            **({"alone": None} if alone else {}),
        )
        with ir.InsertionPoint(body := add_block(op, types)):
            self.memory, self.scratch, number = body.arguments
            yield Scalar.of(number)
            create("gpu.return")

    def __getitem__(self, name: str) -> Buffer:
        slot = self.arena.slots[name]
        return Buffer(view(self.memory, slot.offset, ir.MemRefType.get([slot.length], type_of(I64))), I64)

    def healthy(self) -> Scalar:
        return is_healthy(self[manifest.FAULT].memref)

    def around(self, kernel: Kernel, mapping: Mapping, signature: Signature, scratch_bytes: int) -> None:
        with self.entry(entry_of(kernel.name), mapping.block, scratch_bytes) as current_round:
            together = Group(WARP) if mapping.refilled_blocks else mapping.group
            wanted = together.in_all(self.healthy()) if together.width > 1 else self.healthy()
            for flag in filter(None, (kernel.guard, GOES_ON if kernel.phase == "step" else None)):
                wanted &= self[flag][0] != 0
            with when(wanted):
                self.call(kernel, mapping, signature, threads.in_grid(mapping.block), current_round)
            if mapping.refilled_blocks:
                leave_launch(self[CLAIMS].memref, mapping.block)

    def call(self, kernel: Kernel, mapping: Mapping, signature: Signature, thread: Scalar, number: Scalar) -> None:
        portion = thread // mapping.scratch_group.width
        buffers = [
            view(self.memory, self.arena.slots[key].offset, kind)
            if isinstance(key, str)
            else view(self.scratch, portion * signature.scratch_bytes + key, kind)
            for key, kind in signature.buffers
        ]
        call(kernel.name, [(thread // mapping.width).ir, lift(kernel.items).ir, number.ir, *buffers])

    def counters(self) -> None:
        with self.entry(entry_of(BEGIN), 1) as last_generation:
            self.begin(last_generation)
        with self.entry(entry_of(COUNT), 1), when(self[GOES_ON][0] != 0):
            self.count()

    def begin(self, last_generation: Scalar) -> None:
        self[LAST_GENERATION][0] = last_generation
        self._decide()

    def take_run(self) -> Scalar:
        """Within the entry `GENERATIONS`, turns to this block's memory, and gives its last generation."""
        runs = Buffer(view(self.scratch, 0, ir.MemRefType.get([RUN_WORDS * MOST_RUNS], type_of(I64))), I64)
        arena, scratch, last_generation = (runs[threads.block_number() * RUN_WORDS + word] for word in range(RUN_WORDS))
        self.memory, self.scratch = (view(self.memory, offset, self.memory.type) for offset in (arena, scratch))
        return last_generation

    def count(self) -> None:
        whole = self.healthy()
        self[manifest.GENERATION][0] += whole
        self[manifest.STOPPED][0] *= whole
        self._decide()

    def lap(self, place: int) -> None:
        """Adds the time since the last call to that of a kernel. The place after the last kernel's is a spare."""
        call(_LAP, [self[ELAPSED].memref, lift(place).ir])

    def _define_lap(self) -> None:
        types = [ir.MemRefType.get([self.arena.slots[ELAPSED].length], type_of(I64)), type_of(I64)]
        with ir.InsertionPoint(block := add_block(function(_LAP, types, **out_of_line(cold=True)), types)):
            elapsed, now = Buffer.of(block.arguments[0]), threads.nanoseconds()
            elapsed[Scalar.of(block.arguments[1])] += now - elapsed[self.kernels + 1]
            elapsed[self.kernels + 1] = now
            create("func.return")

    def _decide(self) -> None:
        is_due = self[manifest.GENERATION][0] < self[LAST_GENERATION][0]
        self[GOES_ON][0] = is_due & (self[manifest.STOPPED][0] == 0) & self.healthy()
