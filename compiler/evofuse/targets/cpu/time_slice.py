"""Letting the last individuals of a thread take turns in its lanes.

With 20 long simulations left for 16 lanes, the last 4 would start when the rest had ended, and take as long again. So
towards the end a thread takes in more individuals than it has lanes, and now and then puts those in its lanes at the
back of a queue. All then end at about the same time.
"""

from collections.abc import Callable

from evofuse.builder.control import Var, branches, loop, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, create, dtype_of, emit, from_index, to_index
from evofuse.builder.scalar import Scalar
from evofuse.targets.resumable import Context, copy_row
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir

QUEUE = 64
INTAKE = 2  # New individuals for each turn: few, so that the threads share them evenly.
EARLY_PERIODS, LATE_TURN = 8, 4  # After so many periods, a turn lasts for this many.
SAVED_ELEMENTS = 64  # An individual with more than this in its arrays is too dear to put aside.
HEAD, TAIL = 0, 1


def _kind(cell: ir.Value) -> ir.Type:
    return cell.type.element_type


class Queue:
    """One for each thread. Its lanes change it one after another, through atomic operations."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.ends = Buffer.local(I64, 2)
        self.ends[HEAD] = self.ends[TAIL] = 0
        self.cells = [Buffer.local(dtype_of(_kind(cell)), QUEUE) for cell in context.cells]
        self.arrays = [Buffer.local(array.dtype, QUEUE * len(array)) for array in context.arrays]

    def length(self) -> Scalar:
        return self.ends.atomic("load", TAIL) - self.ends.atomic("load", HEAD)

    def _copy_arrays(self, place: Scalar, saving: bool) -> None:
        for array, saved in zip(self.context.arrays, self.arrays, strict=True):
            with loop(len(array)) as j:
                if saving:
                    saved[place * len(array) + j] = array[j]
                else:
                    array[j] = saved[place * len(array) + j]

    def push(self) -> None:
        place = self.ends.atomic("add", TAIL, 1) & QUEUE - 1
        for cell, saved in zip(self.context.cells, self.cells, strict=True):
            value = emit("memref.load", [cell], _kind(cell))
            is_index = isinstance(value.type, ir.IndexType)
            saved[place] = Scalar.of(from_index(value) if is_index else value)
        self._copy_arrays(place, saving=True)

    def pop(self) -> None:
        """Does nothing if the queue is empty."""
        ticket = self.ends.atomic("add", HEAD, 1)
        found, empty = branches(ticket < self.ends.atomic("load", TAIL))
        with empty:
            self.ends.atomic("add", HEAD, -1)
        with found:
            place = ticket & QUEUE - 1
            for cell, saved in zip(self.context.cells, self.cells, strict=True):
                value = saved[place].ir
                create("memref.store", [to_index(value) if isinstance(_kind(cell), ir.IndexType) else value, cell])
            self._copy_arrays(place, saving=False)
            for source, cell, copy in self.context.rows:
                offset = emit("memref.load", [cell], _kind(cell))
                copy_row(kernel.Row.build([copy.memref.type], buffer=source, offset=offset, written=False).result, copy)

    def take_turn(self, slices: Scalar, period: int, lane: Scalar, unclaimed: Callable[[], Scalar], busy: Var) -> None:
        """Afterwards a lane that is not `busy` should claim a new individual."""
        takes_new, periods = Var(False), slices // period
        # Changing all lanes is dear, and the longer a kernel runs, the less a ragged end matters.
        changes_all = (periods < EARLY_PERIODS) | (periods % LATE_TURN == 0)
        with when(slices % period == 0), when(busy.get()):
            waiting, left = self.length(), unclaimed()
            takes_new.set((lane < INTAKE) & (left > 0) & (left <= QUEUE) & (waiting < QUEUE // 2 - INTAKE))
            with when(((waiting > 0) & changes_all) | takes_new.get()):
                self.push()
                busy.set(False)
        with when(~busy.get() & ~takes_new.get()):
            self.pop()
