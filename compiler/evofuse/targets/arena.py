"""Giving every global a place in the one arena."""

from dataclasses import dataclass, field

import numpy as np

from evofuse.builder.ops import BOOL, U8, DType, dtype_of, emit, to_index
from evofuse.builder.scalar import Like, lift
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.manifest import Slot

ALIGNMENT = 64


def padded(size: int) -> int:
    """Room for `size` bytes, such that the next buffer starts a cache line and a vector may read past the end."""
    return -(-size // ALIGNMENT) * ALIGNMENT + ALIGNMENT


def size_of(kind: ir.MemRefType) -> tuple[DType, int]:
    dtype = dtype_of(kind.element_type)
    return U8 if dtype == BOOL else dtype, kind.shape[0] if kind.rank else 1


def bytes_of(kind: ir.MemRefType) -> int:
    dtype, length = size_of(kind)
    return dtype.itemsize * length


def view(memory: ir.Value, offset: Like, kind: ir.Type) -> ir.Value:
    """A buffer that lies this many bytes into the arena or the scratch."""
    return emit("memref.view", [memory, to_index(lift(offset).ir)], kind)


@dataclass
class Arena:
    """`constants` are what some of the buffers must hold before a run."""

    slots: dict[str, Slot] = field(default_factory=dict)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    size: int = 0

    def add(self, name: str, dtype: DType, length: int) -> None:
        if name not in self.slots:
            self.slots[name] = Slot(self.size, dtype.name, length)
            self.size += padded(dtype.itemsize * length)

    @staticmethod
    def plan(module: ir.Module) -> "Arena":
        arena = Arena()
        for name in (manifest.SEED, manifest.GENERATION, manifest.LIMIT, manifest.STOPPED):
            arena.add(name, np.dtype("int64"), 1)
        arena.add(manifest.FAULT, np.dtype("int64"), 3)
        for op in reversed(list(module.body.operations)):
            if op.name == "memref.global":
                arena.add(name := op.attributes["sym_name"].value, *size_of(op.attributes["type"].value))
                if "initial_value" in op.attributes:
                    values = np.array(op.attributes["initial_value"]).ravel()
                    arena.constants[name] = np.resize(values, arena.slots[name].length).view(arena.slots[name].dtype)
        return arena
