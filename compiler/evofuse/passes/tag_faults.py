"""Telling each check which individual it is about, so that a fault can name it."""

from evofuse.builder.control import COUNTED_LOOPS
from evofuse.builder.ops import blocks_of, descendants
from evofuse.lowering.core.parallel import INDIVIDUAL, INDIVIDUALS
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir


def tag_faults(module: ir.Module) -> None:
    for op in descendants(module.operation):
        if op.name in COUNTED_LOOPS and INDIVIDUALS in op.attributes:
            _tag(op, blocks_of(op)[0].arguments[0])
        elif op.name.startswith("arith.") and INDIVIDUAL in op.attributes:
            _tag(op.parent, op.result)


def _tag(holder: ir.OpView, individual: ir.Value) -> None:
    for inner in descendants(holder):
        if isinstance(inner, kernel.Fail):
            inner.operands[1] = individual
