"""From `kernel.parallel` to `scf.for`, which MLIR's `mem2reg` and hoisting can see through."""

from evofuse.builder.control import INDEPENDENT, PARALLEL, convert_loop
from evofuse_dialects.mlir import ir, nested_ops


def lower_parallel(module: ir.Module) -> None:
    for op in [op for op in nested_ops(module) if op.name == PARALLEL]:
        convert_loop(op, "scf.for", **{INDEPENDENT: None})
