"""Tidying one function that a pass has rewritten with variables."""

from evofuse_dialects.mlir import PassManager, ir


def simplify(function: ir.OpView) -> None:
    PassManager.parse("func.func(mem2reg,canonicalize,cse)").run(function.operation)
