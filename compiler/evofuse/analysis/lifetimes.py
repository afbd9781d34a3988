"""When each local or carried array is read and written, by the positions of the ops in the pipeline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evofuse.analysis.effects import ALIASES, written_memrefs
from evofuse.builder.linalg import only_reads
from evofuse.builder.ops import ancestors
from evofuse_dialects import kernel
from evofuse_dialects.declare import PACK, Op
from evofuse_dialects.ga.structure import Evolve, Yield
from evofuse_dialects.mlir import ir, nested_ops

Positions = dict[ir.Operation, int]

GENERATION = 1  # The phases are before, in and after the `evolve` loop.


@dataclass(eq=False)
class Life:
    """The positions at which a buffer is read and written."""

    buffer: ir.Value
    is_local: bool  # Otherwise the loop gives it, and it must stay as it is.
    phase: int
    reads: list[float]
    writes: list[float]

    @property
    def accesses(self) -> list[float]:
        return self.reads + self.writes


@dataclass(frozen=True)
class Time:
    """When an op runs. All ops of one loop have its position, since their order is unknown."""

    position: float
    sides: dict[int, ir.Block]  # Of the branches around it, by their positions.

    def is_never_after(self, other: "Time") -> bool:
        return self.position < other.position or any(
            other.sides.get(branch, side) != side for branch, side in self.sides.items()
        )


class Lifetimes:
    """An op's hash is that of its structure, so the IR must not change while this is in use."""

    def __init__(self, ops: Sequence[ir.Operation]) -> None:
        self.ops = ops
        self.positions = {op: number for number, op in enumerate(ops) if len(op.operands) or len(op.regions)}
        self.made = {op.result: number for number, op in enumerate(ops) if op.name == "kernel.local"}
        loop = next((op.opview for op in ops if op.name == "ga.evolve"), None)
        end = self.positions[loop.operation] + 1 if loop else 0
        self.edges = [end - len(nested_ops(loop)), end] if loop else []
        self.phases = {buffer: self.phase_at(number) for buffer, number in self.made.items()}
        if loop:
            self.phases |= dict.fromkeys(loop.body.arguments, GENERATION) | dict.fromkeys(loop.given, GENERATION + 1)
        self.merged: dict[ir.Value, ir.Value] = {}
        self._lives: dict[ir.Value, Life] = {}
        self._times: dict[tuple[float, int], Time] = {}

    def phase_at(self, position: int) -> int:
        return sum(position >= edge for edge in self.edges)

    def of(self, buffer: ir.Value) -> Life:
        while buffer in self.merged:
            buffer = self.merged[buffer]
        if buffer not in self._lives:
            self._lives[buffer] = life = Life(buffer, buffer in self.made, self.phases[buffer], [], [])
            for position, is_write in _accesses(buffer, self.positions):
                (life.writes if is_write else life.reads).append(position)
        return self._lives[buffer]

    def merge(self, first: Life, second: Life) -> Life:
        """The one that is made earlier stands for both from now on."""
        kept, dropped = sorted((first, second), key=lambda life: self.made.get(life.buffer, -1))
        kept.reads += dropped.reads
        kept.writes += dropped.writes
        self.merged[dropped.buffer] = kept.buffer
        return kept

    def time(self, position: float, phase: int) -> Time:
        """For a buffer of this phase. Only one that each generation makes anew does not see `evolve` as a loop."""
        if (position, phase) not in self._times:
            inner, found = self.ops[int(position)], Time(position, {})
            for outer in (op.operation for op in ancestors(inner)):
                if outer.name == "func.func" or (outer.name == "ga.evolve" and phase == GENERATION):
                    break
                if outer.name == "scf.if":
                    found.sides[self.positions[outer]] = inner.block
                else:
                    found = Time(self.positions[outer], {})
                inner = outer
            self._times[position, phase] = found
        return self._times[position, phase]


def _accesses(memref: ir.Value, positions: Positions) -> Iterator[tuple[float, bool]]:
    """The position of each access, and whether it may write. Operators are lowered lazily, so theirs is infinite."""
    for user in (use.owner for use in memref.uses):
        if user.name in ALIASES:
            yield from _accesses(user.result, positions)
        elif user.name == PACK:
            (consumer, *others) = (use.owner for use in user.result.uses)
            is_carried = not others and isinstance(consumer, Evolve | Yield)
            yield (positions[consumer.operation], False) if is_carried else (math.inf, True)
        else:
            outers = (user, *ancestors(user))
            is_lazy = any(outer.name.startswith("ga.") and outer.name != "ga.evolve" for outer in outers)
            is_declared = isinstance(user, Op) and not isinstance(user, kernel.Row)
            is_write = memref in written_memrefs(user) if is_declared else not only_reads(user, memref)
            yield math.inf if is_lazy else positions[user.operation], is_write
