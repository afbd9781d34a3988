"""A pipeline's operators and the populations that pass between them, read from its IR."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from evofuse.builder.ops import ancestors, constant_of, defining_op, descendants, terminator
from evofuse_dialects.declare import PACK, Count, Number, users
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.base import Operator
from evofuse_dialects.ga.populations import Init
from evofuse_dialects.ga.types import Population, is_population
from evofuse_dialects.mlir import ir

_INSIDE = ("nn.", "physics.")  # The dialects of an individual's function that are worth naming.


@dataclass(eq=False)
class Node:
    """`kind` is state, kernel or population. `entries` are its operators, each with a line of detail."""

    kind: str
    phase: str
    entries: list[tuple[str, str]]
    sources: list["Node"] = field(default_factory=list)


def _phase(op: ir.OpView, loop: ir.OpView | None) -> str:
    around = [op, *ancestors(op)]
    if loop is None or loop in around:
        return "setup" if loop is None else "step"
    return "setup" if around[-3].is_before_in_block(loop) else "finish"


def _entry(op: Operator) -> tuple[str, str]:
    population = Population.of(op.result)
    details = [f"n={population.total:,}", *([str(population.genome)] if isinstance(op, Init) else [])]
    for name, argument in op.arguments.items():
        value = getattr(op, name) if isinstance(argument, Number | Count) and name != "count" else None
        number = constant_of(value) if isinstance(value, ir.Value) else value
        if number is not None and number != argument.default:
            details.append(f"{name}={number:.3g}")
    inner = (part.name for part in descendants(op))
    details += dict.fromkeys(name.partition(".")[0] for name in inner if name.startswith(_INSIDE))
    return op.name, ", ".join(details)


def _populations(op: ir.OpView) -> Iterator[ir.Value]:
    for value in op.operands:
        if isinstance(value.type, ir.TupleType):
            yield from _populations(value.owner)
        elif is_population(value):
            yield value


def nodes_of(module: ir.Module) -> list[Node]:
    """In the order of the program. What the compiler adds for its own bookkeeping is left out."""
    ops = list(descendants(module.operation))
    loop = next((op for op in ops if isinstance(op, structure.Evolve)), None)
    order = {op: number for number, op in enumerate(ops)}
    makers: dict[ir.Value, Node] = {}
    inputs: dict[Node, list[ir.Value]] = {}
    for op in ops:
        if isinstance(op, structure.Fused):
            entries = [_entry(inner) for inner in op.body.operations if isinstance(inner, Operator)]
            makers[op.result] = node = Node("kernel", _phase(op, loop), entries)
            inputs[node] = [inner.population for inner in op.body.operations if isinstance(inner, structure.Gather)]
        elif isinstance(op, Operator) and not isinstance(next(ancestors(op)), structure.Fused):
            kind = "kernel" if op.per_individual else "population"
            makers[op.result] = node = Node(kind, _phase(op, loop), [_entry(op)])
            tables = [value for value in op.operands if isinstance(value.type, ir.MemRefType)]
            # Operators on species follow one another through the tables that they share.
            earlier = [makers[table] for table in tables if table in makers][:1]
            inputs[node] = [*_populations(op), *tables][bool(earlier) :]
            makers |= {table: makers.get(table, node) for table in tables if not isinstance(op, Init)}
        elif isinstance(op, structure.Evolve):
            carried = zip(op.names, op.initial, op.body.arguments, terminator(op.body).yielded, op.given, strict=False)
            for name, first, current, following, final in carried:
                if is_population(first) and name.partition(".")[0].isidentifier():
                    makers[current] = start = Node("state", "step", [(name, "")])
                    makers[final] = end = Node("state", "step", [(f"next {name}", "")])
                    inputs[start], inputs[end] = [first], [following]

    def made_by(value: ir.Value) -> Iterator[Node]:
        op = defining_op(value)
        if value in makers:
            yield makers[value]
        elif isinstance(op, structure.Take) and op.indices in makers:
            yield makers[op.indices]
        elif isinstance(op, structure.Current):
            for assign in (user for user in users(op.variable) if isinstance(user, structure.Assign)):
                if order[assign] < order[op]:
                    yield from made_by(assign.population)
        elif op is not None and is_population(value) and op.name != PACK and op is not loop:
            yield from (node for source in _populations(op) for node in made_by(source))

    for node, values in inputs.items():
        node.sources = list(
            dict.fromkeys(source for value in values for source in made_by(value) if source is not node)
        )
    return list(inputs)
