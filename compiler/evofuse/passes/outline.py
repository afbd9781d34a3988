"""Cutting the pipeline into kernels: each large parallel loop is one, and so is the code between two of them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evofuse.analysis.costs import ITEMS, work
from evofuse.analysis.tree import Node
from evofuse.builder.control import COUNTED_LOOPS
from evofuse.builder.memory import ARGUMENT, Buffer, global_memref
from evofuse.builder.ops import (
    I64,
    add_block,
    after,
    blocks_of,
    create,
    descendants,
    emit,
    function,
    move_here,
    ops_of,
    replace,
    type_of,
)
from evofuse.builder.scalar import Like, Scalar
from evofuse.lowering.core.parallel import ROUNDS
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir

RECOMPUTED_OPS = 24  # A value that takes more than these is stored, and not computed again in each kernel.

IsLarge = Callable[[int, float], bool]


@dataclass(eq=False)
class Kernel:
    """A function of (first item, end item, round). It runs if the global `guard` is not 0."""

    phase: str
    guard: str | None
    ops: list[ir.OpView] = field(default_factory=list)
    items: int = 1
    rounds: int = 1
    is_loop: bool = False
    pauses: bool = False
    name: str = ""
    location: ir.Location | None = None


def outline(module: ir.Module, pipeline: ir.OpView, is_large: IsLarge) -> list[Kernel]:
    """`is_large(items, work)` says whether a parallel loop is worth a kernel of its own."""
    cutter = _Cutter(is_large)
    cutter.cut(ops_of(blocks_of(pipeline)[0])[:-1], None)
    kernels = [part for part in cutter.kernels if part.ops]
    blocks = [_move_into_function(module, part, number) for number, part in enumerate(kernels)]
    linker = _Linker(module, blocks)
    for block in reversed(blocks):
        linker.link(block)
    pipeline.erase()
    return kernels


class _Cutter:
    def __init__(self, is_large: IsLarge) -> None:
        self.is_large = is_large
        self.kernels = [Kernel("setup", None)]
        self.guards = itertools.count()

    def is_kernel(self, op: ir.OpView) -> bool:
        if op.name not in COUNTED_LOOPS:
            return False
        node = Node.of(op)
        return ROUNDS in op.attributes or (
            node.is_parallel and (node.exact_trips or 0) > 1 and self.is_large(node.trips, work(node))
        )

    def holds_kernel(self, op: ir.OpView) -> bool:
        inner = (inner for block in blocks_of(op) for inner in ops_of(block))
        return op.name == "scf.if" and any(
            isinstance(part, kernel.Pause) or self.is_kernel(part) or self.holds_kernel(part) for part in inner
        )

    def serial(self, guard: str | None) -> list[ir.OpView]:
        last = self.kernels[-1]
        if last.is_loop or last.pauses or last.guard != guard:
            self.kernels.append(Kernel(last.phase, guard))
        return self.kernels[-1].ops

    def cut(self, ops: Sequence[ir.OpView], guard: str | None) -> None:
        for op in ops:
            if isinstance(op, kernel.Phase):
                self.kernels.append(Kernel(op.phase, None))
            elif isinstance(op, kernel.Pause):
                self.kernels[-1].pauses = True
            elif self.is_kernel(op):
                self.kernels.append(Kernel(self.kernels[-1].phase, guard, [op], is_loop=True))
            elif self.holds_kernel(op):
                self.branch(op, guard)
            else:
                self.serial(guard).append(op)

    def branch(self, op: ir.OpView, guard: str | None) -> None:
        """Each side's kernels get a guard, which is 0 if the branch itself is not reached."""
        names = [f"guard.{next(self.guards)}" for _ in blocks_of(op)]

        def set_guards(under: str | None, values: Callable[[], Sequence[Like]]) -> None:
            with ir.InsertionPoint(op), op.location:
                holder = create("scf.execute_region", regions=1)
                with ir.InsertionPoint(block := add_block(holder)):
                    for name, value in zip(names, values(), strict=False):
                        Buffer.named(name, I64, 1)[0] = value
            self.serial(under).extend(ops_of(block))

        if guard:  # The condition is not safe to compute out here: it may divide by a number that was never set.
            set_guards(None, lambda: (0, 0))
        set_guards(guard, lambda: (holds := Scalar.of(op.operands[0]), ~holds))
        for name, side in zip(names, blocks_of(op), strict=True):
            self.cut(ops_of(side)[:-1], name)


def _move_into_function(module: ir.Module, part: Kernel, number: int) -> ir.Block:
    part.name, part.location = f"{part.phase}_{number}", part.ops[-1].location
    with ir.InsertionPoint(module.body), part.location:
        block = add_block(function(part.name, [type_of(I64)] * 3), [type_of(I64)] * 3)
        first, end, current_round = block.arguments
        ops = part.ops
        if part.is_loop and ROUNDS in ops[0].attributes:
            part.rounds, (body,) = Node.of(ops[0]).trips, blocks_of(ops[0])
            body.arguments[0].replace_all_uses_with(current_round)
            ops = ops_of(body)[:-1]
        with ir.InsertionPoint(block):
            move_here(ops)
            create("func.return")
        if part.is_loop:
            loop = ops[-1]
            part.items = Node.of(loop).trips
            loop.operands[0], loop.operands[1] = first, end
            loop.attributes[ITEMS] = ir.IntegerAttr.get(type_of(I64), part.items)
    return block


class _Linker:
    """Gives each kernel the values that it uses from earlier ones: computed again if cheap, or through a global."""

    def __init__(self, module: ir.Module, blocks: Sequence[ir.Block]) -> None:
        self.homes = {value: block for block in blocks for op in block.operations for value in op.results}
        self.arguments = {op.attributes["sym_name"].value for op in module.body.operations if ARGUMENT in op.attributes}
        self.names: dict[ir.Value, str] = {}
        self.sizes: dict[ir.Value, int] = {}

    def link(self, block: ir.Block) -> None:
        local: dict[ir.Value, ir.Value] = {}
        ops = list(descendants(block.owner))
        with ir.InsertionPoint(ops[0]), block.owner.location:
            for op in ops:
                for position, value in enumerate(op.operands):
                    if (home := self.homes.get(value)) is not None and home != block:
                        op.operands[position] = self.fetch(value, local)
        for op in ops_of(block):
            if op.name in ("kernel.local", "memref.alloca") and op.result in self.names:
                with ir.InsertionPoint(op), op.location:
                    replace(op, [self.shared_memory(op.result)])

    def size(self, value: ir.Value) -> int:
        """How many ops it takes to compute a value again."""
        if value not in self.sizes:
            op = value.owner
            if isinstance(value.type, ir.MemRefType) or op.name == "arith.constant":
                self.sizes[value] = 0
            elif op.name.startswith("arith.") or (op.name == "memref.load" and self.is_argument(op.operands[0])):
                sizes = [self.size(part) for part in op.operands]
                self.sizes[value] = 1 + sum(size if size <= RECOMPUTED_OPS else 1 for size in sizes)
            else:
                self.sizes[value] = RECOMPUTED_OPS + 1
        return self.sizes[value]

    def is_argument(self, memref: ir.Value) -> bool:
        op = memref.owner
        return op.name == "memref.get_global" and op.attributes["name"].value in self.arguments

    def shared_memory(self, memref: ir.Value) -> ir.Value:
        return global_memref(self.names.setdefault(memref, f"shared.{len(self.names)}"), memref.type)

    def fetch(self, value: ir.Value, local: dict[ir.Value, ir.Value]) -> ir.Value:
        if value in local:
            return local[value]
        op = value.owner
        if op.name in ("kernel.local", "memref.alloca"):
            local[value] = self.shared_memory(value)
        elif self.size(value) <= RECOMPUTED_OPS:
            operands = [self.fetch(operand, local) for operand in op.operands]
            copy = op.clone()
            for position, operand in enumerate(operands):
                copy.operands[position] = operand
            local[value] = copy.result
        else:
            cell = ir.MemRefType.get([], value.type)
            if value not in self.names:
                self.names[value] = f"shared.{len(self.names)}"
                with after(op):
                    create("memref.store", [value, global_memref(self.names[value], cell)])
            local[value] = emit("memref.load", [global_memref(self.names[value], cell)], value.type)
        return local[value]


def drop_idle_kernels(module: ir.Module, kernels: Sequence[Kernel]) -> list[Kernel]:
    """Removes the kernels of which simplifying has left nothing."""
    functions, kept = ir.SymbolTable(module.operation), []
    for part in kernels:
        if len(blocks_of(functions[part.name])[0].operations) > 1:
            kept.append(part)
        else:
            functions[part.name].erase()
    return kept
