"""Cutting the pipeline into kernels and their schedule.

Each large parallel loop is a kernel, and so is the code between two of them. A branch or a sequential loop that holds
one becomes part of the schedule.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from evofuse.analysis.costs import ITEMS, work
from evofuse.analysis.schedule import launches_in, schedules_of
from evofuse.analysis.tree import Node
from evofuse.builder.control import COUNTED_LOOPS, ROUNDS, THREADS, TRIPS, Var, loop
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import (
    I64,
    add_block,
    blocks_of,
    constant_of,
    create,
    function,
    mark,
    move_here,
    ops_of,
    terminator,
    type_of,
)
from evofuse.builder.scalar import Like, Scalar
from evofuse.passes.link_kernels import Linker
from evofuse_dialects import kernel, schedule
from evofuse_dialects.mlir import ir

LAUNCHED_AGAIN = 10  # A kernel within a loop must be this many times as large, since every iteration waits for it.
ROW_WORK = 200  # A loop of unknown length is shared between threads only if each iteration has this much work.

IsLarge = Callable[[int, float], bool]


@dataclass(eq=False)
class _Part:
    """The ops of one kernel. See `analysis.schedule.Kernel`."""

    phase: str
    guard: str | None
    loops: tuple[str, ...] = ()
    ops: list[ir.OpView] = field(default_factory=list)
    items: int = 1
    rounds: int = 1
    is_loop: bool = False
    pauses: bool = False
    name: str = ""
    location: ir.Location = None


def outline(module: ir.Module, pipeline: ir.OpView, is_large: IsLarge) -> None:
    """`is_large(items, work)` says whether a parallel loop is worth a kernel of its own."""
    cutter = _Cutter(is_large)
    cutter.cut(ops_of(blocks_of(pipeline)[0])[:-1], None)
    kernels = [part for part in cutter.kernels if part.ops]
    blocks = [_move_into_function(module, part, number) for number, part in enumerate(kernels)]
    linker = Linker(module, blocks)
    for block in reversed(blocks):
        linker.link(block)
    pipeline.erase()
    for phase, parts in itertools.groupby(kernels, lambda part: part.phase):
        with ir.InsertionPoint(module.body):
            _emit_launches(schedule.Schedule.build(phase=phase), list(parts))


def _emit_launches(op: schedule.Launches, parts: Sequence[_Part], depth: int = 0) -> None:
    with ir.InsertionPoint(add_block(op)):
        for (repeats, guard), group in itertools.groupby(parts, lambda part: _condition(part, op, depth)):
            if repeats:
                _emit_launches(schedule.LaunchWhile.build(flag=repeats), list(group), depth + 1)
            elif guard:
                _emit_launches(schedule.LaunchIf.build(flag=guard), list(group), depth)
            else:
                for part in group:
                    with part.location:
                        schedule.Launch.build(
                            kernel=part.name, items=part.items, rounds=part.rounds, pauses=part.pauses
                        )


def _condition(part: _Part, around: schedule.Launches, depth: int) -> tuple[str | None, str | None]:
    """The flag of the next loop, or else of the guard, between an op of the schedule and a kernel within it."""
    if len(part.loops) > depth:
        return part.loops[depth], None
    return None, None if isinstance(around, schedule.LaunchIf) else part.guard


class _Cutter:
    def __init__(self, is_large: IsLarge) -> None:
        self.is_large = is_large
        self.kernels = [_Part("setup", None)]
        self.loops: tuple[str, ...] = ()
        self.guards = itertools.count()

    def is_worth_sharing(self, node: Node, launches: int = 1) -> bool:
        if THREADS in node.op.attributes:
            return True
        if not node.is_parallel or node.trips < 2:
            return False
        cost = work(node)
        is_regular = node.exact_trips is not None or (TRIPS in node.op.attributes and cost >= ROW_WORK * node.trips)
        return is_regular and self.is_large(node.trips if launches == 1 else 1, cost / launches)

    def is_kernel(self, op: ir.OpView) -> bool:
        return op.name in COUNTED_LOOPS and (ROUNDS in op.attributes or self.is_worth_sharing(Node.of(op)))

    def holds_kernel(self, op: ir.OpView) -> bool:
        inner = (inner for block in blocks_of(op) for inner in ops_of(block))
        return op.name == "scf.if" and any(
            isinstance(part, kernel.Pause)
            or self.is_kernel(part)
            or self.holds_kernel(part)
            or self.repeats_kernel(part)
            for part in inner
        )

    def repeats_kernel(self, op: ir.OpView) -> bool:
        """Whether a sequential loop holds a parallel one that is worth a launch in each iteration."""

        def holds(node: Node) -> bool:
            if node.is_parallel:
                return self.is_worth_sharing(node, LAUNCHED_AGAIN)
            return any(holds(inner) for block in node.blocks for inner in block.nodes)

        return op.name in ("scf.for", "scf.while") and holds(Node.of(op))

    def serial(self, guard: str | None) -> list[ir.OpView]:
        last = self.kernels[-1]
        if last.is_loop or last.pauses or (last.guard, last.loops) != (guard, self.loops):
            self.kernels.append(_Part(last.phase, guard, self.loops))
        return self.kernels[-1].ops

    def cut(self, ops: Sequence[ir.OpView], guard: str | None) -> None:
        for op in ops:
            if isinstance(op, kernel.Phase):
                self.kernels.append(_Part(op.phase, None))
            elif isinstance(op, kernel.Pause):
                self.kernels[-1].pauses = True
            elif self.is_kernel(op):
                if None in map(constant_of, op.operands):
                    op = self.with_fixed_items(op, guard)
                self.kernels.append(_Part(self.kernels[-1].phase, guard, self.loops, [op], is_loop=True))
            elif self.holds_kernel(op):
                self.branch(op, guard)
            elif self.repeats_kernel(op):
                self.repeat(op, guard)
            else:
                self.serial(guard).append(op)

    @contextmanager
    def added(self, at: ir.OpView, guard: str | None) -> Iterator[None]:
        """What is built within this goes to the end of the current kernel."""
        with ir.InsertionPoint(at), at.location:
            holder = create("scf.execute_region", regions=1)
            with ir.InsertionPoint(block := add_block(holder)):
                yield
        self.serial(guard).extend(ops_of(block))

    def new_flags(self, op: ir.OpView, guard: str | None, values: Callable[[], Sequence[Like]]) -> list[str]:
        """Globals that hold these values, or 0 if the op is not reached."""
        names = [f"guard.{next(self.guards)}" for _ in blocks_of(op)]
        # The values are not safe to compute outside the guard: they may divide by a number that was never set.
        for under, compute in ((None, lambda: (0, 0)), (guard, values))[not guard :]:
            with self.added(op, under):
                for name, value in zip(names, compute(), strict=False):
                    Buffer.named(name, I64, 1)[0] = value
        return names

    def with_fixed_items(self, op: ir.OpView, guard: str | None) -> ir.OpView:
        """A launch has a fixed number of items, so each takes every so many iterations, or none."""
        items, (start, stop, step) = 2 * op.attributes[TRIPS].value, map(Scalar.of, op.operands)
        with (
            ir.InsertionPoint(op),
            op.location,
            loop(items, parallel=True) as item,
            loop(stop, start + item * step, items * step.constant, marks={TRIPS: 1}) as counter,
        ):
            blocks_of(op)[0].arguments[0].replace_all_uses_with(counter.ir)
            move_here(ops_of(blocks_of(op)[0])[:-1])
        shared = item.ir.owner.owner.opview
        for bound in shared.operands:
            self.serial(guard).append(bound.owner)
        return shared

    def branch(self, op: ir.OpView, guard: str | None) -> None:
        flags = self.new_flags(op, guard, lambda: (holds := Scalar.of(op.operands[0]), ~holds))
        for flag, side in zip(flags, blocks_of(op), strict=True):
            self.cut(ops_of(side)[:-1], flag)

    def repeat(self, op: ir.OpView, guard: str | None) -> None:
        """Each iteration begins with a kernel that tests the condition. Variables are memory, so none is carried."""
        *before, body = blocks_of(op)
        if not before:
            with self.added(op, guard):
                counter = Var(Scalar.of(op.operands[0]))
        flag, outer = self.new_flags(op, guard, lambda: (1,))[0], self.loops
        self.loops = (*outer, flag)
        self.cut(ops_of(before[0])[:-1] if before else (), None)
        with self.added(op, None):
            if before:
                goes_on = Scalar.of(terminator(before[0]).operands[0])
            else:
                body.arguments[0].replace_all_uses_with((current := counter.get()).ir)
                counter.set(current + Scalar.of(op.operands[2]))
                goes_on = current < Scalar.of(op.operands[1])
            Buffer.named(flag, I64, 1)[0] = goes_on
        self.cut(ops_of(body)[:-1], flag)
        self.loops = outer


def _move_into_function(module: ir.Module, part: _Part, number: int) -> ir.Block:
    part.name, part.location = f"{part.phase}_{number}", part.ops[-1].location
    with ir.InsertionPoint(module.body), part.location:
        block = add_block(function(part.name, [type_of(I64)] * 3), [type_of(I64)] * 3)
        first, end, current_round = block.arguments
        ops = part.ops
        if part.is_loop and ROUNDS in ops[0].attributes:
            part.rounds, (body,) = Node.of(ops[0]).trips, blocks_of(ops[0])
            body.arguments[0].replace_all_uses_with(current_round)
            ops = ops_of(body)[:-1]
        with ir.InsertionPoint(block):
            move_here(ops)
            create("func.return")
        if part.is_loop:
            loop = ops[-1]
            part.items = Node.of(loop).trips
            loop.operands[0], loop.operands[1] = first, end
            mark(loop, ITEMS, part.items)
    return block


def drop_idle_kernels(module: ir.Module) -> None:
    """Removes the kernels of which simplifying has left nothing."""
    functions = ir.SymbolTable(module.operation)
    for launch, _, _ in [each for phase in schedules_of(module) for each in launches_in(phase)]:
        if len(blocks_of(functions[launch.kernel])[0].operations) == 1:
            functions[launch.kernel].erase()
            launch.erase()
