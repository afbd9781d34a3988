"""Giving a lane a new individual as soon as its last one is done.

Simulations end at different times, and a lane that has ended would wait for the slowest. So the code of one individual
is made resumable, and lanes run it like any other.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from evofuse.analysis.costs import IN_LANES, ITEMS, WIDTH, Lanes, VectorizationPlan, work
from evofuse.analysis.tree import Block
from evofuse.analysis.uniformity import Uniformity
from evofuse.builder.control import Var, loop_while, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, after, functions_of, mark, ops_of
from evofuse.builder.scalar import Scalar
from evofuse.passes.simplify import simplify
from evofuse.targets.cpu.time_slice import SAVED_ELEMENTS, Queue
from evofuse.targets.resumable import LONG_LOOP, Machine, Path, can_resume, is_most_work, loops_within
from evofuse_dialects.mlir import ir

CURSOR = "threads.cursor"  # The next item that no lane has claimed.
REFILLS = "refills"  # On a kernel that claims its own items.

SLICE = 16
TURN_COST, LONGEST_TURN = 1_000_000, 16  # The work, and the most slices, between two changes of turn.
TOLERATED_COST = 1.5  # Lanes that are at different iterations can no longer share what depends on the iteration.


def refill_lanes(module: ir.Module, lanes: Lanes) -> None:
    for function in functions_of(module):
        block = function.regions[0].blocks[0]
        loops = [op for op in ops_of(block) if ITEMS in op.attributes and op.attributes[ITEMS].value > lanes.width]
        if loops and WIDTH not in loops[0].attributes and (main := _main_loop(Block.of(block), lanes)):
            _LaneMachine(main[0], SLICE * main[1])
            mark(function, REFILLS)
            simplify(function)


def _main_loop(body: Block, lanes: Lanes) -> tuple[Path, float] | None:
    """The loop to run in slices, if there is one, and the cost of one iteration."""
    if not any(node.name == "scf.while" and node.trips >= LONG_LOOP for node in body.walk()):
        return None
    choices = VectorizationPlan(body, lanes)
    items = next((node for node in choices.chosen if ITEMS in node.op.attributes), None)
    if items is None or not (paths := loops_within(items, (strides := choices.chosen[items]).diverges)):
        return None
    path = max(paths, key=lambda path: work(path[-1][0]))
    main = path[-1][0]
    iterations = [argument for node, _ in path[1:] for block in node.blocks for argument in block.arguments]
    apart = Uniformity(items, strides.width, False, varying=iterations)
    cost = choices.in_lanes(main.blocks[-1], apart)
    worthwhile = is_most_work(path) and cost < TOLERATED_COST * choices.in_lanes(main.blocks[-1], strides)
    return (path, cost) if worthwhile and can_resume(path) else None


class _LaneMachine(Machine):
    slice_length = SLICE

    def __init__(self, path: Path, slice_cost: float) -> None:
        super().__init__(path, **{IN_LANES: None})
        period = math.ceil(TURN_COST / slice_cost)
        if period <= LONGEST_TURN and sum(map(len, self.context.arrays)) <= SAVED_ELEMENTS:
            lane = Scalar.of(self.loop.regions[0].blocks[0].arguments[0])
            with ir.InsertionPoint(self.loop), self.loop.location:
                queue = Queue(self.context)
                with after(self.count.ir.owner):
                    queue.take_turn(self.count, period, lane, self.unclaimed, self.busy)
                with self.each_slice, when(self.finished.get()):
                    self.finished.set(queue.length() == 0)

    @contextmanager
    def slices(self) -> Iterator[None]:
        taken = Var(0)
        with loop_while(lambda: ~self.finished.get()):
            self.count = taken.get() + 1
            taken.set(self.count)
            yield

    def claim(self) -> Scalar:
        return Buffer.named(CURSOR, I64, 1).atomic("add", 0, 1)

    def unclaimed(self) -> Scalar:
        return self.items - Buffer.named(CURSOR, I64, 1).atomic("load", 0)
