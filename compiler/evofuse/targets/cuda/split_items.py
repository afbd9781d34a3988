"""Sharing the elements of a few long items over the whole grid."""

from evofuse.analysis.costs import work
from evofuse.analysis.effects import Effects, memory_of
from evofuse.analysis.tree import Node
from evofuse.analysis.uniformity import LOCALS
from evofuse.builder.control import PARALLEL, TRIPS, loop
from evofuse.builder.ops import blocks_of, constant_of, move_here, ops_of
from evofuse.builder.scalar import Scalar, minimum
from evofuse.passes.loop_nests import row_as_view
from evofuse.targets.cuda.threads import WARP
from evofuse_dialects.mlir import ir

ENOUGH_ITEMS = 8192  # A warp for each fills a large GPU.
PIECE_WORK = 4_000  # Less is not worth a warp.


def split_items(block: ir.Block) -> None:
    """Where an item is only one parallel loop, each piece of that loop becomes an item."""
    for op in ops_of(block):
        if op.name == "scf.if":
            for side in blocks_of(op):
                split_items(side)
        elif op.name == PARALLEL and (pieces := _pieces(Node.of(op))) > 1:
            with ir.InsertionPoint(op), op.location:
                _split(op, pieces)


def _counts_up(node: Node) -> bool:
    is_bounded = node.exact_trips is not None or TRIPS in node.op.attributes
    return node.is_parallel and is_bounded and [constant_of(bound) for bound in node.operands[::2]] == [0, 1]


def _pieces(outer: Node) -> int:
    if not _counts_up(outer) or not outer.blocks[0].nodes:
        return 1
    *before, inner = outer.blocks[0].nodes
    if not _counts_up(inner) or any(node.blocks or node.name in LOCALS for node in before):
        return 1
    has_rows = any(node.is_parallel and node.trips >= WARP for node in inner.blocks[0].walk())
    most = inner.trips if has_rows else inner.trips // (4 * WARP)
    pieces = min(most, int(work(inner) // PIECE_WORK), ENOUGH_ITEMS // max(outer.trips, 1))
    if pieces < 2:
        return 1
    written = Effects.of(inner.op).writes

    def can_repeat(node: Node) -> bool:
        if node.name == "memref.load":
            return memory_of(node.operands[0]) not in written
        return node.name.startswith(("arith.", "rng.", "memref.get_global", "kernel.view", "kernel.row", "kernel.math"))

    return pieces if all(map(can_repeat, before)) else 1


def _split(outer: ir.OpView, pieces: int) -> None:
    (body,), trips = blocks_of(outer), Node.of(outer).trips
    *before, inner, _ = ops_of(body)
    length, unit = Node.of(inner).trips, WARP if Node.of(inner).trips >= WARP * pieces else 1
    if Node.of(inner).exact_trips is not None:
        pieces = -(-length // (-(-length // (pieces * unit)) * unit))
    count = Scalar.of(outer.operands[1])
    with loop(count * pieces, parallel=True, marks={} if count.is_constant else {TRIPS: trips * pieces}) as item:
        item = item.within(0, 2**31 - 1)
        body.arguments[0].replace_all_uses_with((item // pieces).ir)
        move_here(before)
        stop = Scalar.of(inner.operands[1])
        size = (stop + (pieces * unit - 1)) // (pieces * unit) * unit
        first = item % pieces * size
        with loop(minimum(stop - first, size), parallel=True, marks={TRIPS: -(-length // pieces)}) as offset:
            blocks_of(inner)[0].arguments[0].replace_all_uses_with((first + offset).ir)
            move_here(ops_of(blocks_of(inner)[0])[:-1])
    outer.erase()
    for row in [op for op in before if op.name == "kernel.row"]:
        row_as_view(row)
