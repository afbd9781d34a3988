"""The types that an operand or a result may have.

The verifier tests them in Python. In IRDL each would add to the time that it takes to load the dialects.
"""

import functools
from collections.abc import Callable

from evofuse_dialects.mlir import ir


class Constraint:
    """A set of types. `a | b` allows those of both."""

    def __init__(self, description: str, allows: Callable[[ir.Type], bool]) -> None:
        self.description = description
        self.allows = functools.cache(allows)

    def __or__(self, other: "Constraint") -> "Constraint":
        return Constraint(f"{self} or {other}", lambda kind: self.allows(kind) or other.allows(kind))

    def __str__(self) -> str:
        return self.description


def exactly(name: str) -> Constraint:
    return Constraint(name, lambda kind: str(kind) == name)


ANY = Constraint("any type", lambda kind: True)
I1, I8, I32, I64, F32, F64, INDEX = map(exactly, ("i1", "i8", "i32", "i64", "f32", "f64", "index"))
INTEGER = Constraint("an integer", lambda kind: isinstance(kind, ir.IntegerType))
FLOAT = F32 | F64
SCALAR = Constraint("a scalar", (INTEGER | FLOAT).allows)


def memref(element: Constraint = SCALAR, rank: int | None = None) -> Constraint:
    def allows(kind: ir.Type) -> bool:
        return isinstance(kind, ir.MemRefType) and rank in (None, kind.rank) and element.allows(kind.element_type)

    shape = "a memref" if rank is None else f"a memref of rank {rank}"
    return Constraint(shape if element is SCALAR else f"{shape} of {element}", allows)


MEMREF = memref()
