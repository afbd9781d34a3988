"""A loop over the running sums of an array, which a target may take as a scan and a parallel loop."""

from collections.abc import Iterator
from contextlib import contextmanager

from evofuse.builder.control import Var, loop_while, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import mark
from evofuse.builder.scalar import Scalar
from evofuse_dialects.mlir import ir

RUNNING_SUM = "running_sum"  # On that loop: the number of amounts.


@contextmanager
def running_sums(total: Var, amounts: Buffer, limit: int) -> Iterator[Scalar]:
    """Adds each of the int32 `amounts` to `total`, and gives its index if `total` is still below `limit`.

    The amounts are from 1 to `limit + 1`. Only `total` may pass from one iteration to the next, and once it reaches
    `limit` it may end as anything that is not less.
    """
    count, step = len(amounts), Var(0)
    with loop_while(lambda: (step.get() < count) & (total.get() < limit), trips=count):
        if (count + 1) * (limit + 1) < 2**31:  # A scan adds them all.
            mark(ir.InsertionPoint.current.block.owner, RUNNING_SUM, count)
        k = step.get()
        step.set(k + 1)
        total.set(total.get() + amounts[k])
        with when(total.get() < limit):
            yield k
