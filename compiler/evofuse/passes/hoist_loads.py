"""Hoisting loads out of a loop that only writes when it finds something, as a local search does.

What such a load gives is kept in a variable, and read again after each find.
"""

from evofuse.analysis.tree import Block, Node
from evofuse.builder.control import at_end, when
from evofuse.builder.ops import clone_here, create, emit, functions_of, new_cell, ops_of
from evofuse.builder.scalar import Scalar
from evofuse_dialects.mlir import PassManager, ir

_READS = ("arith.", "math.", "scf.", "memref.load", "kernel.view", "kernel.math", "kernel.local", "kernel.fail")


def hoist_loads(module: ir.Module) -> None:
    for function in functions_of(module):
        nodes = Block.of(function.regions[0].blocks[0]).walk()
        if sum(_hoist(node) for node in nodes if node.name == "scf.for" and not node.is_parallel):
            PassManager.parse("func.func(mem2reg,canonicalize)").run(function.operation)


def _writes(block: Block) -> bool:
    return not all(node.name.startswith(_READS) for node in block.walk())


def _hoist(loop: Node) -> bool:
    (body,) = loop.blocks
    writers = [node for node in body.nodes if _writes(Block([], [node], []))]
    if len(writers) != 1 or (find := writers[0]).name != "scf.if" or any(map(_writes, find.blocks[1:])):
        return False
    changing, steady = set(body.arguments), []
    for op in ops_of(body.arguments[0].owner):
        if op == find.op:
            break
        if op.name.startswith(("arith.", "memref.load")) and changing.isdisjoint(op.operands):
            steady.append(op)
        else:
            changing.update(op.results)
    if not any(op.name == "memref.load" for op in steady):
        return False
    with ir.InsertionPoint(loop.op), loop.op.location:
        cells = [new_cell(op.result.type) for op in steady]
        with when(Scalar.of(loop.op.operands[0]) < Scalar.of(loop.op.operands[1])):
            _compute(steady, cells)
        with at_end(find.op.regions[0].blocks[0]):
            _compute(steady, cells)
        for op, cell in zip(steady, cells, strict=True):
            with ir.InsertionPoint(op):
                op.result.replace_all_uses_with(emit("memref.load", [cell], op.result.type))
    return True


def _compute(ops: list[ir.OpView], cells: list[ir.Value]) -> None:
    copies: dict[ir.Value, ir.Value] = {}
    for op, cell in zip(ops, cells, strict=True):
        create("memref.store", [clone_here(op, copies).result, cell])
