"""Loops that test much and seldom act, as a local search does.

A tight loop, which has the registers to itself, skips the iterations that find nothing. It leaves out the last one, so
an index that wraps round only there needs no test.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evofuse.analysis.costs import work
from evofuse.analysis.tree import Node
from evofuse.builder.ops import BOOL, I64, constant_of, create, type_of
from evofuse.builder.scalar import Scalar, decided, lift
from evofuse.passes.ranges import SIGNED_RELATIONS
from evofuse.targets.emitter import Emitter
from evofuse_dialects.mlir import ir

DEARER = 4  # An action must cost this many tests, so that testing again before it costs little, however often it runs.
FAR = 2**62  # More iterations than any loop can make.


@dataclass(frozen=True)
class Search:
    """`test` are the ops that compute `found`. An iteration that finds nothing changes nothing."""

    loop: Node
    test: list[Node]
    found: ir.Value

    @staticmethod
    def of(loop: Node) -> "Search | None":
        (body,) = loop.blocks
        if loop.is_parallel or not body.nodes or constant_of(loop.operands[2]) != 1:
            return None
        *test, action = body.nodes
        if action.name != "scf.if" or any(side.nodes for side in action.blocks[1:]):
            return None
        if not all(node.name.startswith(("arith.", "math.", "memref.load")) for node in test):
            return None
        found = action.operands[0]
        otherwise = dict(zip(action.results, action.blocks[-1].yielded, strict=True))
        for node in test:
            if node.name == "arith.select" and node.operands[0] == found:
                otherwise[node.results[0]] = node.operands[2]
        is_idle = [otherwise.get(value, value) for value in body.yielded] == body.arguments[1:]
        is_dear = sum(map(work, action.blocks[0].nodes)) >= DEARER * sum(map(work, test)) > 0
        return Search(loop, test, found) if is_idle and is_dear else None

    def outcome_before_last(self, node: Node) -> bool | None:
        """Of a comparison that is the same in all iterations but the last."""
        if node.name != "arith.cmpi" or (limit := constant_of(node.operands[1])) is None:
            return None
        terms = _terms(node.operands[0])
        terms.subtract([self.loop.blocks[0].arguments[0]])
        terms.update(_terms(self.loop.operands[1]))
        offset, relation = terms.pop(None, 0), SIGNED_RELATIONS.get(node.op.attributes["predicate"].value)
        if not relation or any(terms.values()) or abs(offset) >= FAR:
            return None
        return decided(relation, (offset - FAR, offset - 2), (limit, limit))


def _terms(value: ir.Value, depth: int = 6) -> Counter[ir.Value | None]:
    """A value as a sum: how often it holds each other value, and under None a constant."""
    if value.type == type_of(I64) and not isinstance(value, ir.BlockArgument):
        if (number := constant_of(value)) is not None:
            return Counter({None: number})
        if depth and value.owner.name in ("arith.addi", "arith.subi"):
            total, other = (_terms(operand, depth - 1) for operand in value.owner.operands)
            (total.update if value.owner.name == "arith.addi" else total.subtract)(other)
            return total
    return Counter([value])


def emit_search(emitter: Emitter, search: Search) -> Sequence[ir.Value]:
    loop, (body,) = search.loop, search.loop.blocks
    end, types = Scalar.of(emitter.values[loop.operands[1]]), emitter.types(body.arguments)
    start = [emitter.values[value] for value in (loop.operands[0], *loop.operands[3:])]
    op = create("scf.while", start, types, regions=2)
    with emitter.region(op, types) as arguments:
        create("scf.condition", [(Scalar.of(arguments[0]) < end).ir, *arguments])
    with emitter.region(op, types, 1) as (first, *carried):
        counter = _first_find(emitter, search, first, end - 1, carried)
        following = emitter.yielded(body, [counter, *carried], body.arguments[1:])
        create("scf.yield", [(Scalar.of(counter) + 1).ir, *following])
    return list(op.results)[1:]


def _first_find(
    emitter: Emitter, search: Search, first: ir.Value, last: Scalar, carried: Sequence[ir.Value]
) -> ir.Value:
    """The first iteration that finds something, or else the last."""
    op = create("scf.while", [first], [first.type], regions=2)
    with emitter.region(op, [first.type]) as (counter,):
        skips = create("scf.if", [(Scalar.of(counter) < last).ir], [type_of(BOOL)], regions=2)
        with emitter.region(skips):
            emitter.values.update(zip(search.loop.blocks[0].arguments, (counter, *carried), strict=True))
            for node in search.test:
                if (outcome := search.outcome_before_last(node)) is None:
                    emitter.visit(node)
                else:
                    emitter.values[node.results[0]] = lift(outcome).ir
            create("scf.yield", [(~Scalar.of(emitter.values[search.found])).ir])
        with emitter.region(skips, number=1):
            create("scf.yield", [lift(False).ir])
        create("scf.condition", [skips.result, counter])
    with emitter.region(op, [first.type], 1) as (counter,):
        create("scf.yield", [(Scalar.of(counter) + 1).ir])
    return op.result
