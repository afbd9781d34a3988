"""Naming values after the user's variables. The names follow from source locations, so a compile pays nothing."""

import ast
import re
from collections.abc import Sequence

from evofuse.builder.control import COUNTED_LOOPS
from evofuse.builder.locations import operator_of, routines_of
from evofuse.builder.ops import ancestors, blocks_of, descendants, terminator
from evofuse.driver.dumps.sources import SourceMap
from evofuse_dialects.constraints import SCALAR
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.base import Operator
from evofuse_dialects.mlir import ir

_NUMBERED = re.compile(r"column\.\d+")  # Globals whose symbols say nothing.
_COUNTERS = "ijklmn"


def name_globals(module: ir.Module, source_map: SourceMap) -> dict[str, str]:
    """A name for each symbol. One with only a number is named by the statement that is the first to use it."""
    names: dict[str, str] = {}
    for op in descendants(module.operation):
        if op.name == "memref.get_global" and (symbol := op.attributes["name"].value) not in names:
            definition = source_map.definition(op) if _NUMBERED.fullmatch(symbol) else None
            names[symbol] = definition.name if definition else symbol
    return names


def name_values(module: ir.Module, source_map: SourceMap, global_names: dict[str, str]) -> None:
    ops = list(descendants(module.operation))
    namer = _Namer(ops, source_map, global_names)
    for op in ops:
        namer.name_arguments(op)
        if len(op.results) and (name := namer.of_results(op)):
            namer.names |= dict.fromkeys(op.results, name)
    for op in reversed(ops):
        namer.follow_assignments(op)
    for op in ops:
        namer.follow_aliases(op)

    def named(values: Sequence[ir.Value]) -> ir.Location:
        names = {namer.names[value] for value in values if value in namer.names}
        return ir.Location.name(names.pop()) if len(names) == 1 else ir.Location.unknown()

    for op in ops:  # The printer takes a value's name from its location.
        op.location = named(op.results)
        for argument in (argument for block in blocks_of(op) for argument in block.arguments):
            argument.set_location(named([argument]))


def _constant_name(op: ir.OpView) -> str | None:
    value = op.attributes["value"]
    if not isinstance(value, ir.FloatAttr):
        return None  # MLIR names integers well.
    return f"c{value.value:.4g}_{value.type}".replace("+", "")


class _Namer:
    def __init__(self, ops: list[ir.OpView], source_map: SourceMap, global_names: dict[str, str]) -> None:
        self.source_map = source_map
        self.global_names = global_names
        self.names: dict[ir.Value, str] = {}
        # The scalars of a statement that breeds or scores are the compiler's, such as the count of evaluations.
        fused = (op for op in ops if (operator_of(op) or op.name).startswith(structure.Fused.OPERATION_NAME))
        operators = (op for op in ops if isinstance(op, Operator))
        self.of_populations = {source_map.definition(op) for op in (*fused, *operators)}

    def of_results(self, op: ir.OpView) -> str | None:
        match op.name:
            case "arith.constant":
                return _constant_name(op)
            case "memref.get_global":
                return self.global_names[op.attributes["name"].value]
            case "arith.index_cast" | "memref.reinterpret_cast":
                return None
            case "linalg.index":
                return self._counter(op)
            case "kernel.local" | "func.call" if routines := routines_of(op):
                return (op.name == "func.call" and self._variable(op)) or routines[0].rpartition(".")[2]
            case "kernel.row" if operator_of(op) == structure.Gather.OPERATION_NAME:
                return "parent"
        return self._variable(op)

    def _variable(self, op: ir.OpView) -> str | None:
        """A statement's variable holds the last of its values that are used beyond it, other than by what it calls."""
        if (definition := self.source_map.definition(op)) is None or isinstance(op.parent.opview, structure.Fused):
            return None
        is_scalar = SCALAR.allows(op.results[0].type)
        if is_scalar and (operator_of(op) or definition in self.of_populations):
            return None
        is_anywhere = isinstance(definition.node, ast.Return) or not is_scalar
        scope = self.source_map.function(op)
        users = [use.owner for result in op.results for use in result.uses]
        beyond = [user for user in users if self.source_map.definition(user) != definition]
        if is_scalar and any(len(user.results) for user in users if user not in beyond):
            return None
        is_held = any(is_anywhere or self.source_map.function(user) is scope for user in beyond)
        return definition.name if is_held else None

    def _counter(self, op: ir.OpView) -> str:
        return _COUNTERS[sum(map(_counts, ancestors(op))) % len(_COUNTERS) - (op.name == "linalg.index")]

    def name_arguments(self, op: ir.OpView) -> None:
        for block in blocks_of(op):
            arguments = list(block.arguments)
            if isinstance(op, structure.Evolve):
                self.names.update(zip(arguments, op.names, strict=True))
            elif isinstance(op, Operator):
                self.names[arguments[0]] = "individual"
                self.names.update(zip(arguments[1:], self._parameters(block), strict=False))
            elif _counts(op) and not op.name.startswith("linalg."):
                self.names[arguments[0]] = self.source_map.counter(op) or self._counter(op)

    def _parameters(self, block: ir.Block) -> list[str]:
        """Of the user's function whose code this is, if it has one for each genome."""
        function = next(filter(None, map(self.source_map.function, block.operations)), None)
        names = [parameter.arg for parameter in function.args.args] if function else []
        return names if len(names) == len(block.arguments) - 1 else []

    def follow_assignments(self, op: ir.OpView) -> None:
        """A variable keeps its name in memory, from one iteration to the next, and after a loop or a branch."""
        if op.name == "memref.store" and len(op.operands) == 2:
            self._share([op.operands[0]], [op.operands[1]])
        elif op.name in ("scf.for", "scf.if", "scf.while") and len(op.results):
            first, last = blocks_of(op)[0], blocks_of(op)[-1]
            carried = list(first.arguments)[op.name == "scf.for" :]
            self._share(list(terminator(last).operands), carried)
            leaving = list(terminator(first).operands)[op.name == "scf.while" :]
            self._share(leaving, list(op.results))
            if op.name == "scf.while":
                self._share(leaving, list(last.arguments))

    def follow_aliases(self, op: ir.OpView) -> None:
        """A cast, a view or a copy that has no name of its own is called after its source."""
        if not len(op.operands) or (name := self.names.get(op.operands[0])) is None:
            return
        if op.name == "arith.index_cast":
            self.names.setdefault(op.result, f"{name.removesuffix('.i64')}.{op.result.type}")
        elif op.name in ("memref.reinterpret_cast", "kernel.view"):
            self.names.setdefault(op.result, name.removeprefix("state."))
        elif op.name == "linalg.generic" and terminator(body := blocks_of(op)[0]).operands[0] == body.arguments[0]:
            self.names.setdefault(op.operands[len(op.operands) - 1], name)

    def _share(self, sources: list[ir.Value], targets: list[ir.Value]) -> None:
        for source, target in zip(sources, targets, strict=False):
            if source in self.names and getattr(source.owner, "name", "") != "arith.constant":
                self.names.setdefault(target, self.names[source])


def _counts(op: ir.OpView) -> bool:
    return op.name in (*COUNTED_LOOPS, "linalg.generic")
