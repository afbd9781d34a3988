"""Leaving a multiprocessor enough registers for half of the threads that it can hold, where that causes no spill."""

from collections.abc import Iterable

from evofuse.analysis.tree import Block
from evofuse.builder.control import when
from evofuse.builder.ops import I32, blocks_of, constant_of, inline, type_of
from evofuse.builder.scalar import Scalar
from evofuse.targets.cuda.group_costs import ROLLOUT_REGISTERS
from evofuse.targets.cuda.nvvm import REGISTER_LIMIT
from evofuse.targets.cuda.register_plan import RegisterPlan
from evofuse.targets.cuda.registers import RegisterEmitter
from evofuse.targets.cuda.threads import MOST_THREADS, WARP
from evofuse_dialects.mlir import ir

SPARE_REGISTERS = 14  # For addresses, and for what ptxas computes early.
CALL_REGISTERS = 22  # That a seldom-used function takes beside its caller's.
HALF_OCCUPANCY = 64  # Registers a thread: a multiprocessor has 65,536, and holds 2,048 threads.


def raise_occupancy(emitter: RegisterEmitter, items: int) -> int | None:
    """Gives each group of an emitted kernel one item, if it can, and tells how many blocks that takes.

    Whatever is hoisted out of a loop over items takes a register all along, and a long genome has none to spare.
    """
    mapping, plan, loop = emitter.mapping, emitter.plan, emitter.item_loop
    if mapping.refilled_blocks and _is_light_rollout(emitter):
        _limit_registers(emitter, ROLLOUT_REGISTERS)
    blocks = -(-items * mapping.width // mapping.block)
    if loop is None or not plan.slots or mapping.width < WARP:
        return None
    if emitter.signature.scratch_bytes or blocks > MOST_THREADS:
        return None
    first, end, _ = map(Scalar.of, loop.operands)
    with ir.InsertionPoint(loop), loop.location, when(first < end):
        inline(blocks_of(loop)[0], [first.ir])
    loop.erase()
    if mapping.block > WARP and _most_live(emitter.body, {}, plan) + SPARE_REGISTERS <= HALF_OCCUPANCY:
        _limit_registers(emitter, HALF_OCCUPANCY)
    return blocks


def _is_light_rollout(emitter: RegisterEmitter) -> bool:
    """A spill around a seldom-used call costs little. A thread's own arrays must be small, as they are not counted."""
    needed = _most_live(emitter.body, {}, emitter.plan) + SPARE_REGISTERS - CALL_REGISTERS
    return needed <= ROLLOUT_REGISTERS and emitter.stack_bytes <= 4 * SPARE_REGISTERS


def _limit_registers(emitter: RegisterEmitter, most: int) -> None:
    emitter.entry.owner.attributes[REGISTER_LIMIT] = ir.IntegerAttr.get(type_of(I32), most)


def _most_live(block: Block, live: dict[ir.Value, int], plan: RegisterPlan) -> int:
    """The most registers that values take at once, in the order written.

    `live` has those of each value that is needed after the block, and then of each that is needed before it.
    """

    def need(values: Iterable[ir.Value]) -> None:
        live.update({value: plan.registers.get(value) or _registers_of(value) for value in values if value not in live})

    def release(values: Iterable[ir.Value]) -> None:
        for value in values:
            live.pop(value, None)

    most = 0
    need(block.yielded)
    for node in reversed(block.nodes):
        release(node.results)
        most = max([most, *(_most_live(inner, live, plan) for inner in reversed(node.blocks))])
        need(node.operands)
        most = max(most, sum(live.values()) + CALL_REGISTERS * (node.name == "func.call"))
    release(block.arguments)
    return most


def _registers_of(value: ir.Value) -> int:
    """Most int64 are indices or random words, of which ptxas keeps the lower half."""
    if isinstance(value.type, ir.MemRefType) or constant_of(value) is not None:
        return 0
    return 2 if isinstance(value.type, ir.F64Type) else 1
