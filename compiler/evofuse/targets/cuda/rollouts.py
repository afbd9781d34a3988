"""Laying out kernels in which each individual runs a long loop, such as a simulation.

Each gets the width of group that costs least, and a group copies the genome that it reads again and again to shared
memory. If there are more individuals than groups that run at once, a group that has finished claims the next.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from evofuse.analysis.costs import ITEMS, work
from evofuse.analysis.tree import Block, Node
from evofuse.analysis.uniformity import Uniformity
from evofuse.builder.control import INDEPENDENT, alive, loop, loop_while, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, after, functions_of, mark, ops_of, replace
from evofuse.builder.scalar import Scalar
from evofuse.lowering.core.parallel import INDIVIDUALS
from evofuse.passes.simplify import simplify
from evofuse.targets.arena import bytes_of, size_of
from evofuse.targets.atomics import atomic
from evofuse.targets.cuda import threads
from evofuse.targets.cuda.group_costs import WIDTHS, Load, Sharing
from evofuse.targets.cuda.mapping import GROUP, ON_CHIP, REFILLED_BLOCK, REFILLED_BLOCKS, Accesses, Mapping
from evofuse.targets.cuda.thread_memory import STACK_ARRAY_BYTES
from evofuse.targets.cuda.threads import WARP, Group
from evofuse.targets.cuda.warps import COPIED_BYTES
from evofuse.targets.resumable import Machine, Path, can_resume, is_most_work, loops_within
from evofuse_dialects.mlir import ir

ROLLOUT_WORK = 20_000
ROLLOUT_SHARED_BYTES = threads.BLOCK_SHARED_BYTES * 7 // 8  # The rest is for padding and small arrays.
# The low half counts the claims of a launch, and the high half the warps that have left it. It is 0 between launches.
CLAIMS, LEFT = "groups.claims", 1 << 32


def lay_out_rollouts(module: ir.Module) -> None:
    for function in functions_of(module):
        ops = ops_of(function.regions[0].blocks[0])
        if any(ITEMS in op.attributes and INDIVIDUALS in op.attributes for op in ops):
            _lay_out(function)


def _items_loop(function: ir.OpView) -> tuple[Block, Node]:
    body = Block.of(function.regions[0].blocks[0])
    return body, next(node for node in body.nodes if ITEMS in node.op.attributes)


def _long_loops(items: Node) -> list[Path]:
    """They may be within a short parallel loop, such as one over episodes."""
    paths = loops_within(items, lambda node: not node.is_parallel and work(node) >= ROLLOUT_WORK)
    return [path for path in paths if not any(node.is_parallel and node.trips > WARP for node, _ in path[1:])]


def _has_parallel_loop(path: Path) -> bool:
    return any(node.is_parallel for node in (*(node for node, _ in path[1:]), *path[-1][1].walk()))


def _lay_out(function: ir.OpView) -> None:
    body, items = _items_loop(function)
    if not (paths := _long_loops(items)):
        return
    count, arrays = items.op.attributes[ITEMS].value, _Arrays(items.blocks[0])
    can_share = any(map(_has_parallel_loop, paths))
    if not can_share and Mapping.of(body, count).width > 1:
        return
    if not (arrays.rows and arrays.fit(WARP)) and Mapping.of(body, count).group.is_block:  # A very long genome.
        return
    load = min(map(arrays.load, WIDTHS if can_share else WIDTHS[:1]), key=lambda load: load.time(count))
    mark(items.op, GROUP, load.width)
    if load.width > 1:
        if not arrays.fit(load.width):
            return
        for row in arrays.rows:
            _copy_to_chip(row)
    if load.width < WARP and count > load.resident:  # The GPU itself replaces a warp that has finished.
        # A block for which there was no room starts last, and finds nothing to claim.
        _refill(function, load.width, -(-min(count, load.most_resident) * load.width // REFILLED_BLOCK))


def _bytes(node: Node) -> int:
    return bytes_of(node.results[0].type)


class _Arrays:
    """`rows` are those that an individual only reads, and reads often."""

    def __init__(self, body: Block) -> None:
        self.body, self.accesses = body, Accesses(body, Mapping())
        self.rows = [
            node
            for node in body.nodes
            if node.name == "kernel.row" and not node.op.written and self.accesses.is_reused(node.results[0])
        ]
        self.locals = [node for node in body.walk() if node.name == "kernel.local" and _bytes(node) > COPIED_BYTES]
        self.size = sum(map(_bytes, self.rows + self.locals))

    def fit(self, width: int) -> bool:
        return width > 1 and self.size * max(REFILLED_BLOCK // width * (width < WARP), 1) <= ROLLOUT_SHARED_BYTES

    def load(self, width: int) -> Load:
        ops = Sharing(self.body, width).ops
        if self.fit(width):
            return Load(width, ops, on_chip=self.size)
        far = (node.results[0] for node in self.rows + self.locals if width > 1 or _bytes(node) > STACK_ARRAY_BYTES)
        traffic = sum(self.accesses.counts[array] * size_of(array.type)[0].itemsize for array in far)
        return Load(width, ops, traffic=traffic)


def _copy_to_chip(node: Node) -> None:
    row = Buffer.of(node.results[0])
    with after(node.op), node.op.location:
        copy = Buffer.local(row.dtype, len(row))
        mark(copy.memref.owner, ON_CHIP)
        row.memref.replace_all_uses_with(copy.memref)
        with loop(len(row), marks={INDEPENDENT: None}) as j:
            copy[j] = row[j]


def _refill(function: ir.OpView, width: int, blocks: int) -> None:
    _, items = _items_loop(function)
    path = max(_long_loops(items), key=lambda path: work(path[-1][0]))
    if not Sharing(items.blocks[0], width).spread.isdisjoint(node for node, _ in path):
        return
    if is_most_work(path) and can_resume(path) and Uniformity(items, WARP, False).diverges(path[-1][0]):
        _GroupMachine(path, **{REFILLED_BLOCKS: blocks})
        simplify(function)


class _GroupMachine(Machine):
    slice_length = 4

    @contextmanager
    def slices(self) -> Iterator[None]:
        """The vote brings a warp's groups together after each slice, so that they take their steps as one."""
        with loop_while(lambda: ~Group(WARP).in_all(self.finished.get())), when(~self.finished.get()):
            self.is_alive = alive()
            yield

    def test(self, node: Node, state: Sequence[ir.Value]) -> tuple[Scalar, Sequence[ir.Value]]:
        """To ask whether the run goes on is to wait for memory, so once in a slice is enough."""
        if node.name == "scf.while":
            for poll in (inner for inner in node.blocks[0].nodes if inner.name == "kernel.alive"):
                replace(poll.op, [self.is_alive.ir])
        return super().test(node, state)

    def claim(self) -> Scalar:
        return Buffer.named(CLAIMS, I64, 1).atomic("add", 0, 1) & LEFT - 1


def leave_launch(claims: ir.Value, block: int) -> None:
    """Every warp of a refilled launch ends with this, even after a fault. The last makes ready for the next launch."""
    warp, warps = Group(WARP), threads.count(block) // WARP
    warp.barrier()
    with when(warp.lane() == 0), when(atomic("add", claims, 0, [LEFT]) // LEFT == warps - 1):
        atomic("store", claims, 0, [0])
