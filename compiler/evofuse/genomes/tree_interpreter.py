"""Evaluating a tree. One interpreter serves a row and a table, so a row has the same value either way."""

import functools
import operator
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from evofuse.builder.array import Array
from evofuse.builder.control import Var, branches, loop
from evofuse.builder.linalg import parallel_map
from evofuse.builder.math.calls import elementary, power
from evofuse.builder.math.trigonometric import cos, sin, tan
from evofuse.builder.memory import Buffer, Combine
from evofuse.builder.scalar import Scalar, lift, minimum, sqrt
from evofuse.genomes.kind import short_loop
from evofuse.genomes.tree import Tree
from evofuse.genomes.tree_nodes import Nodes
from evofuse.genomes.tree_stacks import BlockStack, Compute, RowStack, Stack

BLOCK_BYTES = 1024  # Of one entry of the stack. The entries in use then stay in the first-level cache.
WIDEST_STEP = 32  # A block of a multiple of this many rows needs no mask on any target.

ELEMENTARY: dict[str, Callable[..., Scalar]] = {
    "**": power,
    **{name: functools.partial(elementary, name) for name in ("exp", "log", "tanh")},
    # Random products and quotients make huge angles on whole tables.
    **{function.__name__: functools.partial(function, often_huge=True) for function in (sin, cos, tan)},
}
BUILT_IN: dict[str, Callable[..., Scalar]] = ELEMENTARY | {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "min": Combine.MIN,
    "max": Combine.MAX,
    "neg": operator.neg,
    "square": lambda x: x * x,
    "sqrt": sqrt,
    "abs": abs,
}


def _block_rows(rows: int, itemsize: int) -> int:
    """Equal blocks, so that little of the last one is padding."""
    if rows <= WIDEST_STEP:
        return 1 << max(rows - 1, 0).bit_length()
    blocks = -(-rows * itemsize // BLOCK_BYTES)
    return -(-rows // (blocks * WIDEST_STEP)) * WIDEST_STEP


@dataclass(frozen=True)
class Interpreter:
    """`inline(name, arguments, use)` builds a call of a user's function. `use` differs for each node and row."""

    kind: Tree
    nodes: Nodes
    inline: Callable[[str, Sequence[Scalar], Scalar], Scalar]

    @property
    def depth(self) -> int:
        """The most entries that the stack can hold, which the tree's depth and its leaves both limit."""
        waiting = max(self.kind.symbols.widest - 1, 0)
        return 1 + waiting * min(self.kind.field.max_depth - 1, -(-(self.kind.max_size - 1) // (waiting + 1)))

    def on_row(self, row: Array) -> Scalar:
        stack = RowStack(row.dtype, self.depth)
        self._run(stack, lambda variable, _: row[variable], lift(0))
        return stack.top.get()

    def on_table(self, table: Array) -> Array:
        rows, variables = lift(table.shape[0]), len(self.kind.field.variables)
        size = _block_rows(rows.high, table.dtype.itemsize)
        blocks = (rows + (size - 1)) // size
        room = max(blocks.high, 1) * size
        # This does not depend on the tree, so it is hoisted. The padding repeats a row, and so meets no new fault.
        columns = Array.empty([max(blocks.high, 1), variables, size], table.dtype)

        def transpose(index: Sequence[Scalar]) -> None:
            block, variable, row = index
            columns[tuple(index)] = table[minimum(block * size + row, rows - 1), variable]

        if variables and rows.high:
            parallel_map([blocks, variables, size], transpose)
        values = Buffer.local(table.dtype, room)
        with loop(blocks) as block:
            stack = BlockStack(table.dtype, self.depth, size)
            self._run(stack, lambda variable, row: columns[block, variable, row], block * size)
            with loop(size, parallel=True) as row:
                values[block * size + row] = stack.at(0, row)
        return Array.over(values.view(0, rows.high) if 0 < rows.high < room else values, table.shape[:1])

    def _run(self, stack: Stack, read: Callable[[Scalar, Scalar], Scalar], first_row: Scalar) -> None:
        """`read(variable, row)` counts rows from the first."""
        field, constant = self.kind.field, self.kind.symbols.constant
        last_varying = Var(-1)  # The latest node that may differ from row to row.
        with short_loop(self.nodes.count) as node, ExitStack() as remaining:
            symbol, number = self.nodes.symbol(node), self.nodes.value(node).to(stack.dtype)

            def case(holds: Scalar, name: str, arity: int, compute: Compute) -> None:
                then, otherwise = branches(holds)
                with then:
                    if name not in BUILT_IN:
                        last_varying.set(node)
                    is_constant = name in ELEMENTARY and node - self.nodes.size(node) >= last_varying.get()
                    stack.apply(arity, compute, is_constant)
                remaining.enter_context(otherwise)

            def variable(_: Sequence[Scalar], row: Scalar) -> Scalar:
                value = read((symbol - (constant + 1)).within(0, len(field.variables) - 1), row)
                return number * value if field.weighted else value

            def function(name: str, arguments: Sequence[Scalar], row: Scalar) -> Scalar:
                if name in BUILT_IN:
                    return BUILT_IN[name](*arguments)
                return self.inline(name, arguments, (first_row + row) * self.kind.max_size + node)

            if field.variables:
                case(symbol > constant, "", 0, variable)
            for own, (name, arity) in enumerate(zip(field.functions, field.arities, strict=True)):
                case(symbol == own, name, arity, functools.partial(function, name))
            stack.apply(0, lambda _, row: number)
