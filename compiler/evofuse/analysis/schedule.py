"""A module's schedule as a list, which is how the targets and the runtime take it."""

from collections.abc import Iterator
from dataclasses import dataclass

from evofuse_dialects.mlir import ir
from evofuse_dialects.schedule import Launch, Launches, LaunchIf, LaunchWhile, Schedule


@dataclass(frozen=True)
class Kernel:
    """A function of (first item, end item, round).

    It runs if the global `guard` is not 0, within the loops whose flags are `loops`, the outermost first.
    """

    name: str
    phase: str
    guard: str | None
    loops: tuple[str, ...]
    items: int
    rounds: int
    pauses: bool
    location: ir.Location


def launches_in(op: Launches, loops: tuple[str, ...] = ()) -> Iterator[tuple[Launch, str | None, tuple[str, ...]]]:
    """Each launch, with its guard and its loops."""
    for inner in list(op.body.operations):
        if isinstance(inner, Launch):
            yield inner, op.flag if isinstance(op, LaunchIf) else None, loops
        else:
            yield from launches_in(inner, (*loops, inner.flag) if isinstance(inner, LaunchWhile) else loops)


def schedules_of(module: ir.Module) -> list[Schedule]:
    return [op for op in module.body.operations if isinstance(op, Schedule)]


def kernels_of(module: ir.Module) -> list[Kernel]:
    return [
        Kernel(op.kernel, schedule.phase, guard, loops, op.items, op.rounds, op.pauses, op.location)
        for schedule in schedules_of(module)
        for op, guard, loops in launches_in(schedule)
    ]
