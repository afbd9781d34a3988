"""Passing values and buffers from the kernel that makes them to later ones."""

from collections.abc import Sequence

from evofuse.analysis.uniformity import LOCALS
from evofuse.builder.memory import argument_names, global_memref
from evofuse.builder.ops import after, clone_here, create, descendants, emit, ops_of, replace
from evofuse_dialects.mlir import ir

RECOMPUTED_OPS = 24  # A value that takes more than these is stored, and not computed again in each kernel.


class Linker:
    """Gives each kernel the values that it uses from earlier ones: computed again if cheap, or through a global."""

    def __init__(self, module: ir.Module, blocks: Sequence[ir.Block]) -> None:
        self.homes = {value: block for block in blocks for op in block.operations for value in op.results}
        self.arguments = argument_names(module)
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
            if op.name in LOCALS and op.result in self.names:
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
        if op.name in LOCALS:
            local[value] = self.shared_memory(value)
        elif self.size(value) <= RECOMPUTED_OPS:
            copies = {operand: self.fetch(operand, local) for operand in op.operands}
            local[value] = clone_here(op, copies).result
        else:
            cell = ir.MemRefType.get([], value.type)
            if value not in self.names:
                self.names[value] = f"shared.{len(self.names)}"
                with after(op):
                    create("memref.store", [value, global_memref(self.names[value], cell)])
            local[value] = emit("memref.load", [global_memref(self.names[value], cell)], value.type)
        return local[value]
