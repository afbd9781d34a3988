"""The one module that names the source of the MLIR bindings."""

from torch_mlir import ir
from torch_mlir._mlir_libs._mlir import globals as registry
from torch_mlir._mlir_libs._mlirDialectsLLVM import translate_module_to_llvmir
from torch_mlir.dialects import ext
from torch_mlir.passmanager import PassManager

__all__ = ["PassManager", "ext", "ir", "nested_ops", "translate_to_llvm_ir"]

# Upstream ops are made and read by name. Their generated Python classes would take longer to import than a compile.
registry.dialect_search_modules = []


def translate_to_llvm_ir(module: ir.Operation) -> str:
    """The text of a module that holds only the `llvm` and `nvvm` dialects."""
    return translate_module_to_llvmir(module)


def nested_ops(op: ir.OpView) -> list[ir.Operation]:
    """An op and all within it, each after those that it holds. This is much quicker than a walk in Python."""
    found: list[ir.Operation] = []
    advance = ir.WalkResult.ADVANCE

    def visit(inner: ir.Operation) -> ir.WalkResult:
        found.append(inner)
        return advance

    op.operation.walk(visit)
    return found
