"""How long a piece of code is. Past these budgets, passes spend no more code on speed."""

from evofuse.analysis.tree import Block
from evofuse_dialects.mlir import ir, nested_ops

LONG_FUNCTION_OPS = 2_000  # Of a user's function, as it was traced.
LONG_KERNEL_LOOPS = 100
LONG_MODULE_OPS = 15_000  # With more, one call of MLIR or LLVM may take a good part of a second.


def is_long_function(operator: ir.OpView) -> bool:
    return len(nested_ops(operator)) > LONG_FUNCTION_OPS


def is_long_kernel(body: Block) -> bool:
    return sum(bool(node.blocks) and node.name != "scf.if" for node in body.walk()) > LONG_KERNEL_LOOPS


def is_long_module(module: ir.Module) -> bool:
    return len(nested_ops(module)) > LONG_MODULE_OPS
