"""A second form of a kernel, for machines with so many cores that whole vectors of individuals would leave some idle.

It takes one or a few individuals at a time, and fills its lanes with their inner loops. The driver runs it if there is
a thread for each such group.
"""

from evofuse.analysis.costs import ITEMS, WIDTH, Lanes, VectorizationPlan, work
from evofuse.analysis.schedule import kernels_of
from evofuse.analysis.tree import Block, Node
from evofuse.builder.ops import after, functions_of, mark, ops_of
from evofuse_dialects.mlir import ir

FEW = 4
MOST_THREADS = 32
ITEM_WORK = 500_000  # Less than this for each individual would not win back the time to compile a second form.
WORTHWHILE = 0.6  # The most that a group may cost, as a share of what a whole vector does.


def narrow_name(name: str) -> str:
    return f"{name}_narrow"


def add_narrow_forms(module: ir.Module, lanes: Lanes) -> None:
    items = {kernel.name: kernel.items for kernel in kernels_of(module) if kernel.phase == "step"}
    for function in functions_of(module):
        count = items.get(name := function.attributes["sym_name"].value, 1)
        if not 1 < count <= FEW * MOST_THREADS:
            continue
        loop = Node.of(_loop_over_items(function))
        if sum(map(work, loop.blocks[0].nodes)) < ITEM_WORK:
            continue
        width, cost = _one_vector(loop, lanes)
        if (narrow := FEW if count > 2 * FEW else 1) >= width:
            continue
        mark(loop.op, WIDTH, narrow)
        if _one_vector(loop, lanes)[1] <= WORTHWHILE * cost:
            with after(function):
                function.clone().attributes["sym_name"] = ir.StringAttr.get(narrow_name(name))
        del loop.op.attributes[WIDTH]


def _loop_over_items(function: ir.OpView) -> ir.OpView:
    return next(op for op in ops_of(function.regions[0].blocks[0]) if ITEMS in op.attributes)


def _one_vector(loop: Node, lanes: Lanes) -> tuple[int, float]:
    """How many individuals a kernel takes at a time, and what they cost."""
    plan = VectorizationPlan(Block([], [loop], []), lanes)
    width = plan.chosen[loop].width if loop in plan.chosen else 1
    return width, plan.cost / -(-loop.op.attributes[ITEMS].value // width)
