"""The one module that names the source of the MLIR bindings."""

from torch_mlir import ir
from torch_mlir._mlir_libs._mlir import globals as registry
from torch_mlir._mlir_libs._mlirDialectsLLVM import translate_module_to_llvmir
from torch_mlir.dialects import ext
from torch_mlir.passmanager import PassManager

__all__ = ["PassManager", "ext", "ir", "translate_to_llvm_ir"]

# Upstream ops are made and read by name. Their generated Python classes would take longer to import than a compile.
registry.dialect_search_modules = []


def translate_to_llvm_ir(module: ir.Operation) -> str:
    """The text of a module that holds only the `llvm` and `nvvm` dialects."""
    return translate_module_to_llvmir(module)
