"""The stacks on which a tree is evaluated: one of numbers for a row, and one of blocks of rows for a table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from evofuse.builder.control import Var, branches, loop
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, DType
from evofuse.builder.scalar import Like, Scalar, lift

Compute = Callable[[Sequence[Scalar], Scalar], Scalar]  # From the arguments, and the row's place in its block.


class Stack(ABC):
    def __init__(self, dtype: DType, depth: int) -> None:
        self.dtype, self.depth = dtype, depth
        self.height = Var(Scalar(0, I64), bounds=(0, depth), weak=True)

    def _first_argument(self, arity: int) -> Scalar:
        """Its slot, which the result takes over."""
        slot = (self.height.get() - arity).within(0, self.depth - 1)
        self.height.set(slot + 1)
        return slot

    @abstractmethod
    def apply(self, arity: int, compute: Compute, is_constant: Like = False) -> None:
        """Replaces that many entries at the top with one. A leaf takes none.

        Where it `is_constant`, all rows have the same result.
        """


class RowStack(Stack):
    """The top stays in a register, and the entry of slot k lies at k + 1 while another covers it."""

    def __init__(self, dtype: DType, depth: int) -> None:
        super().__init__(dtype, depth)
        self.covered, self.top = Buffer.local(dtype, depth), Var(Scalar(0, dtype))

    def apply(self, arity: int, compute: Compute, is_constant: Like = False) -> None:
        slot = self._first_argument(arity)
        if not arity:
            self.covered[slot] = self.top.get()
        arguments = [*(self.covered[slot + k] for k in range(1, arity)), self.top.get()]
        self.top.set(compute(arguments[:arity], lift(0)))


class BlockStack(Stack):
    """Each entry has a value for each of `rows` rows, so a node is decoded once for all of them."""

    def __init__(self, dtype: DType, depth: int, rows: int) -> None:
        super().__init__(dtype, depth)
        self.rows, self.entries = rows, Buffer.local(dtype, depth * rows)

    def at(self, slot: Like, row: Scalar) -> Scalar:
        return self.entries[slot * self.rows + row]

    def apply(self, arity: int, compute: Compute, is_constant: Like = False) -> None:
        slot = self._first_argument(arity)

        def result(row: Scalar) -> Scalar:
            return compute([self.at(slot + k, row) for k in range(arity)], row)

        if is_constant is False:
            self._fill(slot, result)
            return
        once, for_each = branches(is_constant)
        with once:
            value = result(lift(0))
            self._fill(slot, lambda _: value)
        with for_each:
            self._fill(slot, result)

    def _fill(self, slot: Scalar, value: Callable[[Scalar], Scalar]) -> None:
        with loop(self.rows, parallel=True) as row:
            self.entries[slot * self.rows + row] = value(row)
