"""What an op, with all that it holds, takes from outside and does to memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from evofuse.analysis.uniformity import VIEWS
from evofuse.builder.control import TRIPS
from evofuse.builder.linalg import STRIDED_VIEW
from evofuse.builder.ops import blocks_of, defining_op
from evofuse_dialects.declare import PACK, Op
from evofuse_dialects.mlir import ir, nested_ops

Memory: TypeAlias = ir.Value | str  # A local buffer, or the name of a global.

ALIASES = (*VIEWS, STRIDED_VIEW)  # Their result is a part of their first operand.
_PINNED = ("ga.", "kernel.atomic", "kernel.pause", "kernel.phase")


def memory_of(memref: ir.Value) -> Memory:
    while (op := defining_op(memref)) is not None and op.name in ALIASES:
        memref = op.operands[0]
    return op.attributes["name"].value if op is not None and op.name == "memref.get_global" else memref


def written_memrefs(op: ir.OpView) -> list[ir.Value]:
    """The operands that an op itself stores into."""
    if isinstance(op, Op):
        return op.written_memory
    if op.name == "memref.store":
        return [op.operands[1]]
    return list(op.operands)[-1:] if op.name.startswith("linalg.") and len(op.regions) else []


def _memrefs(values: list[ir.Value]) -> Iterator[ir.Value]:
    for value in values:
        if isinstance(kind := value.type, ir.MemRefType):
            yield value
        elif isinstance(kind, ir.TupleType) and value.owner.name == PACK:
            yield from _memrefs(list(value.owner.operands))


@dataclass(eq=False)
class Effects:
    """The dicts are ordered sets. `touches` has what is read or written."""

    op: ir.OpView
    captures: dict[ir.Value, None] = field(default_factory=dict)
    touches: dict[Memory, None] = field(default_factory=dict)
    writes: set[Memory] = field(default_factory=set)
    holders: int = 0  # How many of the ops have regions.
    may_fault: bool = False
    may_not_end: bool = False
    is_pinned: bool = False  # It works on populations, or talks to other threads or to the runtime.

    @staticmethod
    def of(op: ir.OpView) -> "Effects":
        effects, own = Effects(op), set[ir.Value]()
        for inner in nested_ops(op) if len(op.regions) else [op.operation]:
            effects._take(inner, own)
        effects.captures = {value: None for value in effects.captures if value not in own}
        effects.touches = {memory: None for memory in effects.touches if memory not in own}
        effects.writes &= effects.touches.keys()
        return effects

    def _take(self, op: ir.Operation, own: set[ir.Value]) -> None:
        name, operands = op.name, list(op.operands)
        own.update(op.results)
        self.captures.update(dict.fromkeys(operands))
        if name.startswith("arith."):
            return
        if len(op.regions):
            self.holders += 1
            own.update(argument for block in blocks_of(op) for argument in block.arguments)
        if name not in (*ALIASES, PACK) and (memrefs := list(_memrefs(operands))):
            self.touches.update(dict.fromkeys(map(memory_of, memrefs)))
            self.writes.update(map(memory_of, written_memrefs(op.opview)))
        self.may_fault |= name == "kernel.fail"
        self.may_not_end |= name == "kernel.alive" or (name == "scf.while" and TRIPS not in op.attributes)
        self.is_pinned |= name.startswith(_PINNED)
