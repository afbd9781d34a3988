"""The order in which kernels run. Conditions are globals of one int64, which kernels set."""

from evofuse_dialects.declare import Body, InvalidOp, Static, Word
from evofuse_dialects.kernel import KernelOp
from evofuse_dialects.mlir import ir


class Launch(KernelOp, name="launch"):
    """Runs the function `kernel` on `items` items, in any order, `rounds` times in a row.

    One that `pauses` has asked for a Python function, which the runtime calls before the next launch.
    """

    returns = False
    kernel = Word()
    items = Static[int]()
    rounds = Static[int]()
    pauses = Static[bool]()

    def check(self) -> None:
        if not isinstance(self.operation.parent.opview, Launches):
            raise InvalidOp("must stand in a schedule")
        if min(self.items, self.rounds) < 1:
            raise InvalidOp("needs at least one item and one round")


class Launches(KernelOp):
    returns = False
    body = Body()

    def check(self) -> None:
        if not all(isinstance(op, Launch | LaunchIf | LaunchWhile) for op in self.body.operations):
            raise InvalidOp("holds only launches")


class Schedule(Launches, name="schedule", traits=[ir.NoTerminatorTrait]):
    """The launches of one phase."""

    phase = Word(choices=("setup", "step", "finish"))


class LaunchIf(Launches, name="launch_if", traits=[ir.NoTerminatorTrait]):
    """Each launch of the body takes place if the global `flag` is not 0."""

    flag = Word()


class LaunchWhile(Launches, name="launch_while", traits=[ir.NoTerminatorTrait]):
    """The body is repeated for as long as the global `flag` is not 0, and there is no fault."""

    flag = Word()
