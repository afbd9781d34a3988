"""Scan, sort, top-k and compaction: the ops of the `kernel` dialect in which a result depends on a whole line.

Each has one result, whatever algorithm a target takes for it, and however many threads.
"""

from evofuse_dialects.constraints import FLOAT, I8, I32, I64, memref
from evofuse_dialects.declare import Body, Count, InvalidOp, Operand, Operands
from evofuse_dialects.kernel import KernelOp
from evofuse_dialects.mlir import ir

SCAN_BLOCK = 1024

_INDICES = memref(I32, rank=1)


class Collective(KernelOp):
    """Each memref holds `lines` lines of equal capacity, one after another: islands, or the rows of a matrix.

    The op works on each line by itself. What it writes shares no memory with what it reads.
    """

    returns = False
    sequential = True
    lines = Count(1)

    @property
    def capacity(self) -> int:
        """The most elements that a line can have."""
        return self.destination.type.shape[0] // self.lines

    def check(self) -> None:
        if self.lines < 1 or not self.destination.type.has_static_shape or self.capacity < 1:
            raise InvalidOp("needs a `destination` of a fixed length, with an element for each line", "destination")
        self.require_size("destination", [self.destination], self.capacity)

    def require_size(self, name: str, values: list[ir.Value], size: int) -> None:
        if any(value.type.shape[0] != self.lines * size for value in values):
            raise InvalidOp(f"`{name}` must hold {self.lines} lines of {size}", name)


class Ragged(Collective):
    """With `lengths`, only that many elements of each line count, and the rest of its destination is undefined."""

    lengths = Operand(None, of=_INDICES)

    def check(self) -> None:
        super().check()
        self.require_size("lengths", [] if self.lengths is None else [self.lengths], 1)


class SameType(Ragged):
    def check(self) -> None:
        super().check()
        if self.source.type != self.destination.type:
            raise InvalidOp("`source` and `destination` must have one type", "destination")


class Scan(SameType, name="scan"):
    """Element i is the sum of the source's up to and including i. Integers wrap around, so their order is free.

    Floats go in blocks of `SCAN_BLOCK`. Each block is added from left to right, starting at 0, and so are the blocks'
    totals. An element is the sum of the totals before its block, plus its sum within the block.
    """

    source = Operand(of=memref(rank=1))
    destination = Operand(of=memref(rank=1), written=True)


class Sort(SameType, name="sort"):
    """The numbers in rising order, with NaN last. Equal ones, such as 0 and -0 or two NaN, keep their order."""

    source = Operand(of=memref(I32 | I64 | FLOAT, rank=1))
    destination = Operand(of=memref(rank=1), written=True)


class Argsort(Ragged, name="argsort"):
    """The indices in the order of the signed `keys`, of which the first counts most. Ties go to the lower index."""

    keys = Operands(of=memref(I32 | I64, rank=1))
    destination = Operand(of=_INDICES, written=True)

    def check(self) -> None:
        super().check()
        if not self.keys:
            raise InvalidOp("needs a key", "keys")
        self.require_size("keys", self.keys, self.capacity)


class Compact(Ragged, name="compact"):
    """The indices of the `flags` that are not 0, in rising order, and in `counts` how many those are.

    Each later element of the destination stays as it was, or gets some index below the line's length.
    """

    flags = Operand(of=memref(I8 | I32, rank=1))
    destination = Operand(of=_INDICES, written=True)
    counts = Operand(of=_INDICES, written=True)

    def check(self) -> None:
        super().check()
        self.require_size("flags", [self.flags], self.capacity)
        self.require_size("counts", [self.counts], 1)


class Key(KernelOp, name="key", traits=[ir.IsTerminatorTrait]):
    """Ends the body of a `kernel.top_k`."""

    returns = False
    yielded = Operands(of=I64)


class TopK(Collective, name="top_k"):
    """The first indices that `kernel.argsort` would give for `count` elements: as many as the destination holds.

    The body gives the key of (line, index), so that the keys need not be stored.
    """

    destination = Operand(of=_INDICES, written=True)
    count = Count()
    body = Body()

    def check(self) -> None:
        super().check()
        if self.capacity > self.count:
            raise InvalidOp(f"cannot find {self.capacity} among {self.count}", "destination")
        last = self.body.operations[len(self.body.operations) - 1]
        arguments = [I64.allows(argument.type) for argument in self.body.arguments]
        if arguments != [True, True] or not isinstance(last, Key) or not last.yielded:
            raise InvalidOp("needs a body from two i64 to a `kernel.key`", "body")
