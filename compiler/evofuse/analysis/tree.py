"""A kernel's ops as plain Python objects, which are much quicker to walk again and again than the IR."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evofuse.builder.control import CONTROL_FLOW, COUNTED_LOOPS, TRIPS, is_parallel
from evofuse.builder.ops import blocks_of, constant_of
from evofuse_dialects.mlir import ir

UNKNOWN_TRIPS = 200


@dataclass(eq=False, slots=True)
class Block:
    arguments: list[ir.Value]
    nodes: list["Node"]
    yielded: list[ir.Value]

    @staticmethod
    def of(block: ir.Block) -> "Block":
        *nodes, last = map(Node.of, block.operations)
        return Block(list(block.arguments), nodes, last.operands)

    @property
    def is_rare(self) -> bool:
        """Whether this side of a branch leads to a fault or to a seldom-used function."""
        return any(node.name in ("kernel.fail", "func.call") for node in self.nodes)

    def walk(self) -> Iterator["Node"]:
        for node in self.nodes:
            yield node
            for block in node.blocks:
                yield from block.walk()


@dataclass(eq=False, slots=True)
class Node:
    op: Any
    name: str
    operands: list[ir.Value]
    results: list[ir.Value]
    blocks: list[Block]

    @staticmethod
    def of(op: ir.OpView) -> "Node":
        name = op.name
        blocks = [Block.of(block) for block in blocks_of(op)] if name.startswith(CONTROL_FLOW) else []
        return Node(op, name, list(op.operands), list(op.results), blocks)

    @property
    def is_parallel(self) -> bool:
        return bool(self.blocks) and is_parallel(self.op)

    @property
    def exact_trips(self) -> int | None:
        return None if (values := fixed_range(self)) is None else len(values)

    @property
    def trips(self) -> int:
        """About how many iterations a loop makes."""
        if (exact := self.exact_trips) is not None:
            return exact
        return self.op.attributes[TRIPS].value if TRIPS in self.op.attributes else UNKNOWN_TRIPS

    @property
    def is_rare(self) -> bool:
        return any(block.is_rare for block in self.blocks)


def fixed_range(loop: "Node | ir.OpView") -> range | None:
    if loop.name not in COUNTED_LOOPS:
        return None
    bounds = [constant_of(value) for value in loop.operands[:3]]
    return None if None in bounds else range(*bounds)
