"""Writing out the ops within an individual's code as plain arithmetic."""

from evofuse.builder.locations import routine
from evofuse.builder.math import EXPANSIONS
from evofuse.builder.ops import descendants
from evofuse.builder.scalar import Scalar
from evofuse.lowering.core.rules import expansion, group_expansion
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir


def expand_dialects(module: ir.Module, for_groups: bool) -> None:
    """`rng`, `nn` and `physics`."""
    rules = expansion | (group_expansion if for_groups else {})
    for op in [op for op in descendants(module.operation) if type(op) in rules]:
        with ir.InsertionPoint(op), op.location, routine(op.name):
            op.remove([value.ir for value in rules[type(op)](op)])


def expand_elementary(module: ir.Module) -> None:
    for op in [op for op in descendants(module.operation) if isinstance(op, kernel.Math)]:
        with ir.InsertionPoint(op), op.location:
            op.remove([EXPANSIONS[op.function](*map(Scalar.of, op.inputs)).ir])
