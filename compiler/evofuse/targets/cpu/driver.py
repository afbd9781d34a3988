"""The native code that runs the kernels: the generation loop, and the threads that share a kernel's items.

The first thread posts a kernel as a ticket, from which every thread claims units of work. It waits for the work and not
for the threads, so a thread that has no core costs next to nothing. It also times each kernel now and then, and keeps
a short one to itself.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from evofuse.analysis.schedule import Kernel
from evofuse.builder.control import Var, branches, loop, loop_while, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import (
    F64,
    I32,
    I64,
    U8,
    add_block,
    alloca,
    call,
    create,
    function,
    type_of,
)
from evofuse.builder.scalar import Like, Scalar, clip, lift, maximum, minimum, select
from evofuse.targets.arena import Arena, view
from evofuse.targets.atomics import atomic, is_healthy, out_of_line, pointer
from evofuse.targets.cpu.refill import CURSOR
from evofuse.targets.emitter import Signature
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.thread_pool import DISMISSED, ELAPSED, PAUSED, PROFILED, RUN, THREADS, WORK

TICKET, DONE, GRAIN, COST = "threads.ticket", "threads.done", "threads.grain", "threads.cost"
UNIT_BITS, ROUND_BITS = 32, 8

SHARED_NANOSECONDS = 3_000  # A shorter kernel loses more by moving between caches than it gains.
CLAIM_NANOSECONDS = 2_000
CLAIM_COST = 2**26  # The most work between two looks at whether the run was interrupted.
TIMED_EVERY = 32
SPINS, YIELDS, NAP_MICROSECONDS = 400, 4_000, 200
DEFAULT_MXCSR = 0x1F80


@dataclass(frozen=True)
class Code:
    """A kernel's function. A unit is `width` items. One that `refills` claims its own, and is called once a thread."""

    name: str
    signature: Signature
    width: int
    item_width: int
    cost: float
    refills: bool
    strategy: str
    reason: str


@dataclass(frozen=True)
class Job:
    """`buffers` replace the globals that the code names, if it was made for another kernel."""

    kernel: Kernel
    code: Code
    narrow: Code | None
    buffers: Mapping[str | int, str]

    @property
    def many_threads(self) -> int:
        """From this many on, each unit of the narrowest form has a thread of its own."""
        return -(-self.kernel.items // (self.narrow or self.code).width)


class Driver:
    def __init__(self, arena: Arena, jobs: Sequence[Job], is_x86: bool) -> None:
        self.arena, self.jobs, self.is_x86 = arena, jobs, is_x86
        for name in (TICKET, DONE, CURSOR, THREADS, DISMISSED, PROFILED, PAUSED):
            arena.add(name, I64, 1)
        for name, length in ((GRAIN, 2), (COST, len(jobs)), (ELAPSED, len(jobs))):
            arena.add(name, I64, length)
        codes = (code for job in jobs for code in (job.code, job.narrow) if code)
        self.scratch_bytes = max((code.signature.scratch_bytes for code in codes), default=0)
        self.memory_types = [
            ir.MemRefType.get([max(size, 1)], type_of(U8)) for size in (arena.size, self.scratch_bytes)
        ]
        self.declared: set[str] = set()

    def emit(self) -> None:
        self.module = ir.InsertionPoint.current.block
        # The loader makes room for its table of outside functions only beside writable data.
        kind, one = ir.TypeAttr.get(ir.MemRefType.get([], type_of(I64))), ir.Attribute.parse("dense<1> : tensor<i64>")
        create("memref.global", sym_name="evofuse_writable", type=kind, initial_value=one)
        self.define("run_units", self.run_units, 4)
        self.define("claim_units", self.claim_units, 0)
        self.define("launch", self.launch, 5)
        self.define(RUN, self.run, 2, exported=True)
        self.define(WORK, self.work, 0, exported=True)

    def define(self, name: str, body: Callable[..., Like | None], count: int, exported: bool = False) -> None:
        """A function of the arena, a thread's scratch and `count` int64, that gives an int64."""
        types = [*self.memory_types, *[type_of(I64)] * count]
        op = function(name, types, [type_of(I64)], **({} if exported else out_of_line()))
        with ir.InsertionPoint(block := add_block(op, types)):
            self.memory, numbers = list(block.arguments)[:2], list(block.arguments)[2:]
            result = body(*map(Scalar.of, numbers))
            create("func.return", [lift(0 if result is None else result).to(I64).ir])

    def call(self, name: str, *numbers: Like) -> Scalar:
        return Scalar(
            call(name, [*self.memory, *(lift(number).to(I64).ir for number in numbers)], [type_of(I64)])[0], I64
        )

    def outside(self, name: str, *arguments: ir.Value, results: Sequence[ir.Type] = ()) -> list[ir.Value]:
        """Calls the C library, or an intrinsic."""
        if name not in self.declared:
            self.declared.add(name)
            with ir.InsertionPoint.at_block_begin(self.module):
                function(name, [argument.type for argument in arguments], results, sym_visibility="private")
        return call(name, arguments, results)

    def view(self, key: str | int, kind: ir.Type) -> ir.Value:
        base, offset = (self.memory[0], self.arena.slots[key].offset) if isinstance(key, str) else (self.memory[1], key)
        return view(base, offset, kind)

    def __getitem__(self, name: str) -> Buffer:
        return Buffer(self.view(name, ir.MemRefType.get([self.arena.slots[name].length], type_of(I64))), I64)

    def shared(self, action: str, name: str, *inputs: Like, index: int = 0) -> Scalar:
        return atomic(action, self[name].memref, index, inputs, ordered=True)

    def healthy(self) -> Scalar:
        return is_healthy(self[manifest.FAULT].memref)

    def on_stack(self, length: int) -> Buffer:
        with ir.InsertionPoint.at_block_begin(
            self.module.operations[len(self.module.operations) - 1].regions[0].blocks[0]
        ):
            return Buffer(alloca(ir.MemRefType.get([length], type_of(I64))), I64)

    def now(self) -> Scalar:
        time = self.on_stack(2)
        self.outside("timespec_get", pointer(time.memref), Scalar(1, I32).ir, results=[type_of(I32)])
        return time[0] * 10**9 + time[1]

    def wait(self, idle: Var, naps: bool) -> None:
        """Spins at first, then lets other threads have the core."""
        idle.set(count := idle.get() + 1)
        spinning, yielding = branches(count < SPINS)
        with spinning:
            self.outside("llvm.x86.sse2.pause") if self.is_x86 else self.outside("llvm.aarch64.hint", Scalar(1, I32).ir)
        with yielding:
            napping, giving_way = branches((count > YIELDS) & naps)
            with napping:
                self.outside("usleep", Scalar(NAP_MICROSECONDS, I32).ir, results=[type_of(I32)])
            with giving_way:
                self.outside("sched_yield", results=[type_of(I32)])

    @contextmanager
    def standard_floats(self) -> Iterator[None]:
        """Another library in the process may have turned on flush-to-zero."""
        if self.is_x86:
            saved, standard = self.on_stack(1), self.on_stack(1)
            standard[0] = DEFAULT_MXCSR
            self.outside("llvm.x86.sse.stmxcsr", pointer(saved.memref))
            self.outside("llvm.x86.sse.ldmxcsr", pointer(standard.memref))
            yield
            self.outside("llvm.x86.sse.ldmxcsr", pointer(saved.memref))
        else:
            mode = self.outside("llvm.aarch64.get.fpcr", results=[type_of(I64)])
            self.outside("llvm.aarch64.set.fpcr", lift(0).ir)
            yield
            self.outside("llvm.aarch64.set.fpcr", *mode)

    def forms(self, job: Job) -> Iterator[Code]:
        """Each form of a kernel, within the branch that chooses it."""
        if job.narrow is None:
            yield job.code
            return
        sides = branches(self[THREADS][0] >= job.many_threads)
        for side, code in zip(sides, (job.narrow, job.code), strict=True):
            with side:
                yield code

    def run_units(self, number: Scalar, first: Scalar, end: Scalar, current_round: Scalar) -> None:
        def run_one_of(numbers: range) -> None:
            """By bisection. LLVM's time would grow with the square of a row of tests."""
            if half := len(numbers) // 2:
                for side, part in zip(branches(number < numbers[half]), (numbers[:half], numbers[half:]), strict=True):
                    with side:
                        run_one_of(part)
                return
            for code in self.forms(job := self.jobs[numbers[0]]):
                last = minimum(end * code.width, job.kernel.items)
                items = (0, code.width) if code.refills else (first * code.width, last)
                buffers = [self.view(job.buffers.get(key, key), kind) for key, kind in code.signature.buffers]
                call(code.name, [*(lift(value).ir for value in (*items, current_round)), *buffers])

        with when(self.healthy()):
            run_one_of(range(len(self.jobs)))

    def claim_units(self) -> Scalar:
        """Works on the posted kernel until none of it is left. Gives how many units that was."""
        ticket, total = Var(self.shared("load", TICKET)), Var(0)
        with loop_while(lambda: ticket.get() & 2**UNIT_BITS - 1 != 0):
            seen = ticket.get()
            left, job = seen & 2**UNIT_BITS - 1, seen >> UNIT_BITS
            least, most = self.shared("load", GRAIN), self.shared("load", GRAIN, index=1)
            taken = minimum(clip(left // (2 * self[THREADS][0].within(1, 2**20)), least, most), left)
            with when(self.shared("compare_exchange", TICKET, seen, seen - taken) == seen):
                self.call("run_units", job >> ROUND_BITS, left - taken, left, job & 2**ROUND_BITS - 1)
                self.shared("add", DONE, taken)
                total.set(total.get() + taken)
            ticket.set(self.shared("load", TICKET))
        return total.get()

    def launch(self, number: Scalar, units: Scalar, most: Scalar, current_round: Scalar, timed: Scalar) -> None:
        cost, began, own = self[COST][number], Var(0), Var(units)
        units, most = units.within(1, 2**31), most.within(1, 2**31)
        with when(timed != 0):
            began.set(self.now())
        busy_until = Var(0)
        together, alone = branches((units > 1) & (self[THREADS][0] > 1) & (cost > SHARED_NANOSECONDS))
        with together:
            self.shared("store", DONE, 0)
            self.shared("store", GRAIN, units * CLAIM_NANOSECONDS // cost.within(1, 2**62) + 1)
            self.shared("store", GRAIN, most, index=1)
            self.shared("store", TICKET, (((number << ROUND_BITS) | current_round) << UNIT_BITS) | units)
            own.set(self.call("claim_units"))
            with when(timed != 0):
                busy_until.set(self.now())
            idle = Var(0)
            with loop_while(lambda: self.shared("load", DONE) != units):
                self.wait(idle, naps=False)
        with alone:
            first = Var(0)
            with loop_while(lambda: first.get() < units):
                self.call("run_units", number, first.get(), first.get() + most, current_round)
                first.set(first.get() + most)
        with when(timed != 0):
            ended = self.now()
            self[ELAPSED][number] += ended - began.get()
            with when(own.get() > 0):
                busy = maximum(select(busy_until.get() != 0, busy_until.get(), ended) - began.get(), 1)
                self[COST][number] = (busy.to(F64) * units / own.get()).to(I64)

    def phase(self, name: str, timed: Like) -> None:
        numbers = [number for number, job in enumerate(self.jobs) if job.kernel.phase == name]
        self.in_order(numbers, 0, timed, pauses=any(self.jobs[number].kernel.pauses for number in numbers))
        self.resumed.set(0)

    def in_order(self, numbers: Iterable[int], depth: int, timed: Like, pauses: bool) -> None:
        """The jobs within `depth` loops."""

        def is_reached(number: int) -> Like:
            return (self.resumed.get() <= number) & (self[PAUSED][0] == 0) if pauses else True

        for flags, members in itertools.groupby(numbers, lambda number: self.jobs[number].kernel.loops[depth:][:1]):
            group = list(members)
            if flags:
                with loop_while(lambda: (self[flags[0]][0] != 0) & self.healthy() & is_reached(group[0])):  # noqa: B023
                    self.in_order(group, depth + 1, timed, pauses=False)
            else:
                for number in group:
                    self.run_job(number, is_reached(number), timed)

    def run_job(self, number: int, is_reached: Like, timed: Like) -> None:
        kernel = self.jobs[number].kernel
        due = self[kernel.guard][0] != 0 if kernel.guard else lift(True)
        with when(due & is_reached), loop(kernel.rounds) as current_round:
            for code in self.forms(self.jobs[number]):
                units = -(-kernel.items // code.width)
                if code.refills:
                    self.shared("store", CURSOR, 0)
                    self.call("launch", number, minimum(self[THREADS][0], units), 1, current_round, timed)
                else:
                    most = min(units, int(CLAIM_COST * units / max(code.cost, 1)) + 1)
                    self.call("launch", number, units, most, current_round, timed)
            if kernel.pauses:
                self[PAUSED][0] = select(self.healthy(), number + 1, 0)

    def run(self, phase: Scalar, last_generation: Scalar) -> Scalar:
        """Runs a phase. `step` is repeated up to `last_generation`, a fault, or the pipeline's own stop.

        If it gives other than 0, it has paused for a Python function, and the next call goes on from there.
        """
        generation, stopped, paused = self[manifest.GENERATION], self[manifest.STOPPED], self[PAUSED]
        self.resumed = Var(paused[0])
        paused[0] = 0

        def unbroken() -> Scalar:
            return self.healthy() & (paused[0] == 0)

        with self.standard_floats():
            with when(phase == manifest.PHASES.index("setup")):
                for number, job in enumerate(self.jobs):
                    self[COST][number] = min(int(job.code.cost / 10), 2**60)
                self.phase("setup", True)
            steps = phase == manifest.PHASES.index("step")
            with loop_while(lambda: steps & (generation[0] < last_generation) & (stopped[0] == 0) & unbroken()):
                self.phase("step", (generation[0] % TIMED_EVERY == 1) | (self[PROFILED][0] != 0))
                whole = unbroken()
                generation[0] += whole
                stopped[0] *= whole
            with when(phase == manifest.PHASES.index("finish")):
                self.phase("finish", True)
        return paused[0]

    def work(self) -> None:
        """What every thread but the first does, until it is dismissed."""
        idle = Var(0)
        with self.standard_floats(), loop_while(lambda: self.shared("load", DISMISSED) == 0):
            worked, waiting = branches(self.call("claim_units") > 0)
            with worked:
                idle.set(0)
            with waiting:
                self.wait(idle, naps=True)
