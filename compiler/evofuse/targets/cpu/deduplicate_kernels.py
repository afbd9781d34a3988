"""Finding kernels that differ only in which buffers they use, as the first and the later evaluations do."""

import re
from dataclasses import dataclass

from evofuse.analysis.schedule import kernels_of
from evofuse.builder.ops import descendants
from evofuse_dialects.mlir import ir

_GLOBAL = re.compile(r'memref\.get_global @(?:"(?:[^"\\]|\\.)*"|\S+)')


@dataclass(frozen=True)
class Duplicate:
    """A kernel is the function `original`, with `buffers[name]` in place of each of that one's globals."""

    original: str
    buffers: dict[str | int, str]


def deduplicate_kernels(module: ir.Module) -> dict[str, Duplicate]:
    functions, duplicates = ir.SymbolTable(module.operation), {}
    originals: dict[object, tuple[str, list[str]]] = {}
    for kernel in reversed([kernel for kernel in kernels_of(module) if kernel.items > 1]):
        function = functions[kernel.name]
        ops = list(descendants(function))
        names = [op.attributes["name"].value for op in ops if op.name == "memref.get_global"]
        text = _GLOBAL.sub("", function.operation.get_asm(use_local_scope=True, assume_verified=True))
        faults = tuple(str(op.location) for op in ops if op.name == "kernel.fail")
        shape = text.replace(f"@{kernel.name}(", "("), tuple(map(names.index, names)), faults
        original, its_names = originals.setdefault(shape, (kernel.name, names))
        if original != kernel.name:
            duplicates[kernel.name] = Duplicate(original, dict(zip(its_names, names, strict=True)))
            function.erase()
    return duplicates
