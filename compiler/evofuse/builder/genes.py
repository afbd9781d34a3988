"""How the genes of a field are stored, and what is known about them."""

import numpy as np

from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, DType
from evofuse_dialects.ga.types import Field
from evofuse_dialects.mlir import ir


def wide_dtype(field: Field) -> DType:
    """The dtype in which users' functions see the genes."""
    return I64 if np.dtype(field.dtype).kind == "i" else np.dtype(field.dtype)


def stored_genes(field: Field, memref: ir.Value) -> Buffer:
    """A memref of valid genes."""
    dtype, possible = np.dtype(field.dtype), (*field.low, *field.high, *field.values)
    return Buffer(memref, dtype, (int(min(possible)), int(max(possible))) if dtype.kind == "i" else None)
