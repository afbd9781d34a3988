"""Making the code of one individual resumable, so that lanes or threads can take a new one at different times.

Its main loop runs a slice of a few iterations at a time, and in between each lane goes on from wherever it is, claiming
the next individual when it has finished one. The result is still scalar code.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import pairwise

from evofuse.analysis.costs import ITEMS, work
from evofuse.analysis.tree import Block, Node
from evofuse.builder.control import Var, alive, branches, loop, loop_while, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import (
    add_block,
    after,
    ancestors,
    create,
    descendants,
    emit,
    inline,
    move_here,
    new_cell,
    ops_of,
    terminator,
)
from evofuse.builder.scalar import Scalar
from evofuse_dialects.mlir import ir

LONG_LOOP = 64

Path = list[tuple[Node, Block]]  # From the loop over items inwards: each op, and its block that holds the next.


def loops_within(node: Node, is_wanted: Callable[[Node], bool]) -> list[Path]:
    """The paths to the outermost long loops that are wanted."""
    if node.name != "scf.if" and ITEMS not in node.op.attributes and node.trips >= LONG_LOOP and is_wanted(node):
        return [[(node, node.blocks[-1])]]
    blocks = node.blocks if node.name == "scf.if" else node.blocks[-1:]
    inner = ((block, child) for block in blocks for child in block.nodes if child.blocks)
    return [[(node, block), *path] for block, child in inner for path in loops_within(child, is_wanted)]


def is_most_work(path: Path) -> bool:
    return 2 * work(path[1][0]) > sum(map(work, path[0][1].nodes))


def before_loop(path: Path) -> list[Node]:
    return [node for (_, block), (inner, _) in pairwise(path) for node in block.nodes[: block.nodes.index(inner)]]


def can_resume(path: Path) -> bool:
    return not any(node.name == "kernel.row" and node.op.written for node in before_loop(path))


@dataclass
class Context:
    """All that a lane knows of its individual. A row is read again from its buffer, at the offset in a cell."""

    cells: list[ir.Value] = field(default_factory=list)
    arrays: list[Buffer] = field(default_factory=list)
    rows: list[tuple[ir.Value, ir.Value, Buffer]] = field(default_factory=list)


def copy_row(row: ir.Value, copy: Buffer) -> None:
    with loop(len(copy)) as j:
        copy[j] = Buffer.of(row)[j]


class Machine:
    """Rewrites the loop over items. Every op on the path becomes an `if` in one loop, with its state in cells."""

    slice_length: int

    def __init__(self, path: Path, **marks: object) -> None:
        old, self.context = path[0][0].op, Context()
        self.items: int = old.attributes[ITEMS].value
        with ir.InsertionPoint(old), old.location:
            marks |= {name: old.attributes[name] for name in old.attributes}
            self.loop = create("scf.for", old.operands, regions=1, **marks)
            with ir.InsertionPoint(block := add_block(self.loop, [old.operands[0].type])):
                self.finished = Var(False)
                self.top = ir.InsertionPoint(self.finished.cell.owner)
                self.busy = self.flag()
                with self.slices():
                    self.finished.set(self.resume(path)[0])
                    self.each_slice = ir.InsertionPoint.current
                create("scf.yield")
            old.erase()
            for op in list(descendants(self.loop))[::-1]:
                for value in op.results:
                    self.reach_all_uses(value, block)

    def slices(self) -> AbstractContextManager[object]:
        """The loop whose body takes one slice, until `finished`."""
        raise NotImplementedError

    def claim(self) -> Scalar:
        """The number of an item that nobody else gets."""
        raise NotImplementedError

    def cells(self, values: Sequence[ir.Value]) -> list[ir.Value]:
        with self.top:
            cells = [new_cell(value.type) for value in values]
        self.context.cells += cells
        return cells

    def flag(self) -> Var:
        with self.top:
            flag = Var(False)
        self.context.cells.append(flag.cell)
        return flag

    def resume(self, path: Path, state: list[ir.Value] | None = None) -> tuple[Scalar, list[ir.Value]]:
        """Takes the first op of the path a little further. Gives whether it has ended, and the cells of its results."""
        node, block = path[0]
        if node.name == "scf.if":
            return self.resume_branch(path)
        passed, going = self.cells(block.arguments), self.flag()
        state = state or []

        def test() -> Scalar:
            holds, values = self.test(node, _read(state))
            _write(passed, values)
            going.set(holds)
            return holds

        def advance(yielded: Sequence[ir.Value]) -> None:
            counter = (
                [(Scalar.of(_read(passed)[0]) + Scalar.of(node.op.operands[2])).ir] if node.name == "scf.for" else []
            )
            _write(state, [*counter, *yielded][: len(state)])

        if len(path) == 1:
            count = Var(0)
            with loop_while(lambda: test() & (count.get() < self.slice_length), trips=self.slice_length):
                count.set(count.get() + 1)
                advance(inline(_raw(node, block), _read(passed)))
        else:
            entered = self.busy if ITEMS in node.op.attributes else self.flag()
            with when(~entered.get()):
                test()
            with when(going.get()):
                self.resume_block(path, entered, lambda: _read(passed), advance)
        return ~going.get(), passed[node.name == "scf.for" :]

    def test(self, node: Node, state: Sequence[ir.Value]) -> tuple[Scalar, Sequence[ir.Value]]:
        if ITEMS in node.op.attributes:
            item = self.claim()
            return (item < self.items) & alive(), [item.ir]
        if node.name == "scf.for":
            return Scalar.of(state[0]) < Scalar.of(node.op.operands[1]), state
        holds, *values = inline(_raw(node, node.blocks[0]), state)
        return Scalar.of(holds), values

    def resume_branch(self, path: Path) -> tuple[Scalar, list[ir.Value]]:
        (node, on_path), ended = path[0], self.flag()
        results = self.cells(node.results)
        for side, block in zip(branches(Scalar.of(node.op.operands[0])), [*node.blocks, None], strict=False):
            with side:
                if block is on_path:
                    ended.set(self.resume_block(path, self.flag(), list, lambda values: _write(results, values)))
                else:
                    _write(results, inline(_raw(node, block), ()) if block else ())
                    ended.set(True)
        return ended.get(), results

    def resume_block(
        self,
        path: Path,
        entered: Var,
        arguments: Callable[[], list[ir.Value]],
        leave: Callable[[Sequence[ir.Value]], None],
    ) -> Scalar:
        block, inner = _raw(*path[0]), path[1][0].op
        ops = ops_of(block)[:-1]
        split = ops.index(inner)
        initial = [] if inner.name == "scf.if" else list(inner.operands)
        if inner.name == "scf.for":
            del initial[1:3]
        state = self.cells(initial)
        with when(~entered.get()):
            move_here(ops[:split])
            _write(state, initial)
            entered.set(True)
            with ir.InsertionPoint.at_block_begin(ir.InsertionPoint.current.block):
                for formal, actual in zip(block.arguments, arguments(), strict=True):
                    formal.replace_all_uses_with(actual)
        ended, results = self.resume(path[1:], state)
        with when(ended):
            for result, value in zip(inner.results, _read(results), strict=True):
                result.replace_all_uses_with(value)
            move_here(ops[split + 1 :])
            leave(list(terminator(block).operands))
            entered.set(False)
        return ended

    def reach_all_uses(self, value: ir.Value, top: ir.Block) -> None:
        """Carries a value to the uses that are no longer within the block that defines it."""
        op = value.owner.opview
        home = op.operation.block
        if home == top or not (strays := [use for use in value.uses if not _is_within(use.owner, home)]):
            return
        if op.name == "kernel.local":
            with self.top:
                move_here([op])
            self.context.arrays.append(Buffer.of(value))
        elif op.name == "kernel.row":
            with self.top:
                copy = Buffer.local(Buffer.of(value).dtype, value.type.shape[0])
            offset = self.cells([op.offset])
            with after(op):
                _write(offset, [op.offset])
                copy_row(value, copy)
            if _is_within(op.buffer.owner, top):
                self.context.arrays.append(copy)
            else:
                self.context.rows.append((op.buffer, offset[0], copy))
            for use in strays:
                use.owner.operands[use.operand_number] = copy.memref
        else:
            cell = None if isinstance(value.type, ir.MemRefType) else self.cells([value])
            if cell:
                with after(op):
                    _write(cell, [value])
            for use in strays:
                with ir.InsertionPoint(use.owner):
                    use.owner.operands[use.operand_number] = _read(cell)[0] if cell else op.clone().result


def _raw(node: Node, block: Block) -> ir.Block:
    return node.op.regions[node.blocks.index(block)].blocks[0]


def _is_within(op: ir.OpView, block: ir.Block) -> bool:
    return any(outer.operation.block == block for outer in [op, *ancestors(op)][:-1])


def _read(cells: Sequence[ir.Value]) -> list[ir.Value]:
    return [emit("memref.load", [cell], cell.type.element_type) for cell in cells]


def _write(cells: Sequence[ir.Value], values: Sequence[ir.Value]) -> None:
    for cell, value in zip(cells, values, strict=True):
        create("memref.store", [value, cell])
