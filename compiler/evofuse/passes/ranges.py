"""Removing index checks that the bounds of integers decide, once those are followed through local arrays and loops.

The builder knows the bounds of genes, but loses them in an array that is written. Yet a copy of a permutation whose
elements only change places still holds nothing but valid indices. So does a variable that a loop keeps wrapping
round.
"""

import operator
from collections.abc import Callable

from evofuse.analysis.tree import Block, Node
from evofuse.analysis.uniformity import VIEWS
from evofuse.builder.folding import limits
from evofuse.builder.linalg import BOUNDS
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I32, I64, after, constant_of, defining_op, dtype_of, functions_of, replace
from evofuse.builder.scalar import Bounds, Scalar, decided, lift, select
from evofuse_dialects.mlir import ir

ROUNDS = 4  # Bounds that still grow after these many are given up.

_ARITHMETIC = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul}
SIGNED_RELATIONS: dict[int, Callable[[int, int], bool]] = dict(
    enumerate((operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge))
)


def fold_by_ranges(module: ir.Module) -> None:
    for function in functions_of(module):
        body = Block.of(function.regions[0].blocks[0])
        nodes = list(body.walk())
        if any(node.name == "kernel.fail" for node in nodes) and (ranges := _Ranges(nodes)).bounds:
            ranges.fold()


def _hull(*parts: Bounds | None) -> Bounds | None:
    known = [part for part in parts if part]
    return (min(low for low, _ in known), max(high for _, high in known)) if known else None


def _is_word(kind: ir.Type) -> bool:
    return isinstance(kind, ir.IntegerType) and dtype_of(kind) in (I32, I64)


def _carried(loop: Node) -> list[tuple[ir.Value, ir.Value, ir.Value]]:
    """Each integer variable of a loop, with its first value and its next."""
    if loop.name not in ("scf.for", "scf.while"):
        return []
    variables = loop.blocks[0].arguments[loop.name == "scf.for" :]
    firsts = loop.operands[len(loop.operands) - len(variables) :]
    return [each for each in zip(variables, firsts, loop.blocks[-1].yielded, strict=True) if _is_word(each[0].type)]


def _wraps(value: ir.Value) -> bool:
    """Whether a value may be what `%` gives."""
    return (op := defining_op(value)) is not None and op.name in ("arith.andi", "arith.select")


def _added_if_negative(choice: Node) -> int | None:
    """The n of `x + n if x < 0 else x`."""
    (test, raised), plain = map(defining_op, choice.operands[:2]), choice.operands[2]
    if test is None or raised is None or (test.name, raised.name) != ("arith.cmpi", "arith.addi"):
        return None
    is_less = SIGNED_RELATIONS.get(test.attributes["predicate"].value) is operator.lt
    fits = is_less and test.operands[0] == raised.operands[0] == plain and constant_of(test.operands[1]) == 0
    return constant_of(raised.operands[1]) if fits else None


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
        if wrapping := [each for node in nodes for each in _carried(node) if _wraps(each[2])]:
            if not self.contents:
                self.sweep()
            # So far a variable could hold anything, so these bounds are true of its next value whatever it holds.
            for variable, first, following in wrapping:
                self.bounds[variable] = _hull(self[first], self[following])
            self.sweep()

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
            elif node.name == "scf.while":
                before, body = node.blocks
                for argument, passed in zip(body.arguments, before.yielded[1:], strict=True):
                    if passed in before.arguments and passed in self.bounds:
                        self.bounds[argument] = self.bounds[passed]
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
            case "arith.andi" if (mask := constant_of(node.operands[1])) is not None and mask >= 0:
                return 0, mask
            case "arith.remsi" if (divisor := constant_of(node.operands[1])) is not None and divisor > 0:
                return 1 - divisor, divisor - 1
            case "arith.select" if (added := _added_if_negative(node)) and (plain := self[node.operands[2]]):
                return min(plain[0] + added, 0), max(plain[1], added - 1)
            case "arith.select":
                return _hull(*map(self.__getitem__, node.operands[1:]))
            case name if name in _ARITHMETIC:
                a, b = map(self.__getitem__, node.operands)
                corners = [_ARITHMETIC[name](x, y) for x in a or () for y in b or ()]
                return (min(corners), max(corners)) if corners else None
        return limits(dtype_of(node.results[0].type))

    def _is_short_remainder(self, node: Node) -> bool:
        """Whether a subtraction can stand for a division."""
        if node.name != "arith.remsi" or (divisor := constant_of(node.operands[1])) is None:
            return False
        number = self[node.operands[0]]
        return number is not None and -divisor < number[0] and number[1] < 2 * divisor

    def _compared(self, left: ir.Value, right: ir.Value) -> tuple[Bounds | None, Bounds | None]:
        """Bounds that compare as these do. A check for overflow compares `x + step` or `x - step` with x."""
        op = defining_op(left)
        is_step = op is not None and op.name in ("arith.addi", "arith.subi") and op.operands[0] == right
        if op is None or not is_step or self[left] == limits(dtype_of(left.type)):
            return self[left], self[right]
        step = self[op.operands[1]]
        return (step, (0, 0)) if op.name == "arith.addi" else ((0, 0), step)

    def fold(self) -> None:
        folded = []  # Replaced only at the end, since the nodes still refer to their results.
        for node in self.nodes:
            if node.name == "arith.cmpi" and _is_word(node.operands[0].type):
                relation = SIGNED_RELATIONS.get(node.op.attributes["predicate"].value)
                a, b = self._compared(*node.operands)
                if relation and a and b and (outcome := decided(relation, a, b)) is not None:
                    folded.append((node.op, outcome))
        for node in [node for node in self.nodes if self._is_short_remainder(node)]:
            with ir.InsertionPoint(node.op), node.op.location:
                number, divisor = map(Scalar.of, node.op.operands)
                replace(node.op, [select(number >= divisor, number - divisor, number).ir])
        for op, outcome in folded:
            with ir.InsertionPoint(op), op.location:
                replace(op, [lift(outcome).ir])
        for local, bounds in self.contents.items() if folded else ():
            # After a fault, the first element may be read before anything was stored.
            with after(local.owner), local.owner.location:
                Buffer.of(local)[0] = bounds[0] if bounds else 0
