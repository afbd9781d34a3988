"""Grouping operators into kernels, from what each declares about itself."""

from evofuse.analysis.effects import Effects
from evofuse.analysis.size import is_long_function
from evofuse.builder.ops import add_block, after, ancestors, defining_op, descendants, move_here
from evofuse_dialects.declare import PACK, Op, users
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.base import Breeder, Operator
from evofuse_dialects.ga.types import Population, is_population
from evofuse_dialects.mlir import ir


def forward_variables(module: ir.Module) -> None:
    """A population variable that is assigned once is that population."""
    for variable in [op for op in descendants(module.operation) if isinstance(op, structure.Variable)]:
        assigns = [op for op in users(variable.result) if isinstance(op, structure.Assign)]
        reads = [op for op in users(variable.result) if isinstance(op, structure.Current)]
        if len(assigns) == 1 and assigns[0].population.type == variable.result.type:
            block = assigns[0].operation.block
            if all(any(op.operation.block == block for op in (read, *list(ancestors(read))[:-1])) for read in reads):
                for read in reads:
                    read.remove([assigns[0].population])
                assigns[0].remove()
                variable.remove()


def _uses(op: ir.OpView) -> list[ir.OpOperand]:
    """The uses of populations by an op, seen through packing."""
    holders = [op, *(value.owner for value in op.operands if isinstance(value.type, ir.TupleType))]
    values = {value: None for holder in holders for value in holder.operands if is_population(value)}
    return [use for value in values for use in value.uses if use.owner in holders]


def _sources(op: ir.OpView) -> list[ir.Value]:
    return [use.owner.operands[use.operand_number] for use in _uses(op)]


def _stays_alone(op: ir.OpView) -> bool:
    """Whether a user's function needs a kernel of its own.

    A simulation or a search suits other lanes than breeding does. A long function is then compiled only once.
    """
    return is_long_function(op) or any(
        inner.sequential if isinstance(inner, Op) else inner.name in ("scf.for", "scf.while")
        for inner in descendants(op)
    )


def _fuses(producer: ir.OpView | None, consumer: Operator, root: Operator) -> bool:
    """Child i of the producer goes only to child i of the consumer, so no one else needs it stored."""
    return (
        isinstance(producer, Breeder)
        and len(users(producer.result)) == 1
        and producer.operation.block == consumer.operation.block
        and Population.of(producer.result).count == Population.of(consumer.result).count
        and not (_stays_alone(producer) or _stays_alone(consumer))
        and not (
            (len(producer.regions) or getattr(producer, "start", None)) and _memory_changes_between(producer, root)
        )
    )


def _memory_changes_between(first: ir.OpView, last: ir.OpView) -> bool:
    """Whether an array that the first op reads may be written before the last one."""
    read, ops = Effects.of(first).touches, list(first.operation.block.operations)
    return any(not Effects.of(op).writes.isdisjoint(read) for op in ops[ops.index(first) + 1 : ops.index(last)])


def fuse(module: ir.Module, enabled: bool = True) -> None:
    """Puts every operator that works on single individuals in a `ga.fused`, with its neighbours where it can."""
    operators = [op for op in descendants(module.operation) if isinstance(op, Operator) and op.per_individual]
    # A fused operator has one consumer, so each group is a tree, and is found from its root.
    roots: dict[ir.OpView, Operator] = {}
    for consumer in reversed(operators):
        root = roots.setdefault(consumer, consumer)
        producers = map(defining_op, _sources(consumer)) if enabled else ()
        roots.update((producer, root) for producer in producers if _fuses(producer, consumer, root))
    for group in [[op for op in operators if roots[op] == root] for root in dict.fromkeys(roots.values())]:
        _wrap(group)


def _wrap(group: list[Operator]) -> None:
    last, inner = group[-1], {op.result for op in group}
    with after(last), last.location:
        fused = structure.Fused.build([last.result.type])
    last.result.replace_all_uses_with(fused.result)
    with ir.InsertionPoint(add_block(fused)):
        for op in group:
            with op.location:
                for use, source in zip(_uses(op), _sources(op), strict=True):
                    if source not in inner:
                        use.owner.operands[use.operand_number] = structure.Gather.build(
                            [source.type], population=source
                        ).result
                move_here(
                    [
                        *(
                            value.owner
                            for value in op.operands
                            if getattr(value.owner, "name", "") == PACK and isinstance(value.type, ir.TupleType)
                        ),
                        op,
                    ]
                )
                result = op.result
                if isinstance(op, Breeder) and op.may_leave_bounds:
                    clip = structure.Clip.build([result.type], population=result, field=getattr(op, "field", ""))
                    result.replace_all_uses_except(clip.result, clip.operation)
                    inner.add(result := clip.result)
        structure.Yield.build(yielded=[result])
