"""Removing index checks that the bounds of integers decide, once those are followed through local arrays.

The builder knows the bounds of genes, but loses them in an array that is written. Yet a copy of a permutation whose
elements only change places still holds nothing but valid indices.
"""

import operator
from collections.abc import Callable

from evofuse.analysis.tree import Block, Node
from evofuse.analysis.uniformity import VIEWS
from evofuse.builder.folding import limits
from evofuse.builder.linalg import BOUNDS
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I32, I64, after, dtype_of, functions_of, replace
from evofuse.builder.scalar import Bounds, decided, lift
from evofuse_dialects.mlir import ir

ROUNDS = 4  # Bounds that still grow after these many are given up.

_ARITHMETIC = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul}
_SIGNED: dict[int, Callable[[int, int], bool]] = dict(
    enumerate((operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge))
)


def fold_by_ranges(module: ir.Module) -> None:
    for function in functions_of(module):
        body = Block.of(function.regions[0].blocks[0])
        nodes = list(body.walk())
        if any(node.name == "kernel.fail" for node in nodes) and (ranges := _Ranges(nodes)).contents:
            ranges.fold()


def _hull(*parts: Bounds | None) -> Bounds | None:
    known = [part for part in parts if part]
    return (min(low for low, _ in known), max(high for _, high in known)) if known else None


def _is_word(kind: ir.Type) -> bool:
    return isinstance(kind, ir.IntegerType) and dtype_of(kind) in (I32, I64)


class _Ranges:
    """Starts from empty arrays, and widens. Bounds of None belong to what nothing has reached yet."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self.bounds: dict[ir.Value, Bounds | None] = {}
        self.roots: dict[ir.Value, ir.Value] = {}
        locals_ = (node.results[0] for node in nodes if node.name == "kernel.local")
        self.contents: dict[ir.Value, Bounds | None] = {
            local: None for local in locals_ if _is_word(local.type.element_type)
        }
        rounds = 0
        while self.contents and (grown := self.sweep()):
            if (rounds := rounds + 1) >= ROUNDS:
                self.contents |= {local: limits(dtype_of(local.type.element_type)) for local in grown}

    def __getitem__(self, value: ir.Value) -> Bounds | None:
        return self.bounds[value] if value in self.bounds else limits(dtype_of(value.type))

    def sweep(self) -> set[ir.Value]:
        grown = set()
        for node in self.nodes:
            if node.name in VIEWS:
                self.roots[node.results[0]] = self.roots.get(node.operands[0], node.operands[0])
            elif (
                node.name == "memref.store"
                and (root := self.roots.get(node.operands[1], node.operands[1])) in self.contents
            ):
                if (wider := _hull(self.contents[root], self[node.operands[0]])) != self.contents[root]:
                    self.contents[root] = wider
                    grown.add(root)
            elif node.name == "scf.for":
                first, end = self[node.operands[0]], self[node.operands[1]]
                self.bounds[node.blocks[0].arguments[0]] = first and end and (first[0], max(first[0], end[1] - 1))
            elif len(node.results) == 1 and not node.blocks and _is_word(node.results[0].type):
                (least, most), found = limits(dtype_of(node.results[0].type)), self.of_result(node)
                self.bounds[node.results[0]] = (
                    found if not found or least <= found[0] <= found[1] <= most else (least, most)
                )
        return grown

    def of_result(self, node: Node) -> Bounds | None:
        match node.name:
            case "arith.constant":
                return (value := node.op.attributes["value"].value), value
            case "memref.load" if BOUNDS in node.op.attributes:
                low, high = node.op.attributes[BOUNDS]
                return low.value, high.value
            case "memref.load" if (root := self.roots.get(node.operands[0], node.operands[0])) in self.contents:
                return self.contents[root]
            case "arith.extsi" | "arith.trunci" if _is_word(node.operands[0].type):
                return self[node.operands[0]]
            case "arith.select":
                return _hull(*map(self.__getitem__, node.operands[1:]))
            case name if name in _ARITHMETIC:
                a, b = map(self.__getitem__, node.operands)
                corners = [_ARITHMETIC[name](x, y) for x in a or () for y in b or ()]
                return (min(corners), max(corners)) if corners else None
        return limits(dtype_of(node.results[0].type))

    def fold(self) -> None:
        folded = []  # Replaced only at the end, since the nodes still refer to their results.
        for node in self.nodes:
            if node.name == "arith.cmpi" and _is_word(node.operands[0].type):
                relation, (a, b) = (
                    _SIGNED.get(node.op.attributes["predicate"].value),
                    map(self.__getitem__, node.operands),
                )
                if relation and a and b and (outcome := decided(relation, a, b)) is not None:
                    folded.append((node.op, outcome))
        for op, outcome in folded:
            with ir.InsertionPoint(op), op.location:
                replace(op, [lift(outcome).ir])
        for local, bounds in self.contents.items() if folded else ():
            # After a fault, the first element may be read before anything was stored.
            with after(local.owner), local.owner.location:
                Buffer.of(local)[0] = bounds[0] if bounds else 0
