"""Turning each run of ops that `builder.locations.routine` has labelled into the call of a function."""

import itertools
from collections.abc import Sequence

from evofuse.builder.locations import routines_of
from evofuse.builder.ops import add_block, blocks_of, create, descendants, function, functions_of, move_here, ops_of
from evofuse_dialects.mlir import ir

CONSTANTS = ("arith.constant", "ub.poison")
STORAGE = ("memref.get_global", "memref.alloca", "kernel.local")
FEWEST_OPS = 4  # A shorter run is easier to read than a call.


def outline_routines(module: ir.Module) -> list[ir.OpView]:
    """Gives the new functions."""
    outliner = _Outliner(module)
    for outer in functions_of(module):
        for block in blocks_of(outer):
            outliner.visit(block, 0)
    return list(outliner.functions.values())


def drop_bodies(module: ir.Module, routines: Sequence[ir.OpView]) -> None:
    """Leaves the declarations of the routines that are still called, and the globals that are still used."""
    for routine in routines:
        kind = routine.attributes["function_type"].value
        with ir.InsertionPoint(routine):
            function(routine.attributes["sym_name"].value, kind.inputs, kind.results, sym_visibility="private")
        routine.erase()
    references = {"func.call": "callee", "memref.get_global": "name"}
    used = {op.attributes[references[op.name]].value for op in descendants(module.operation) if op.name in references}
    for op in ops_of(module.body):
        if not blocks_of(op) and op.attributes["sym_name"].value not in used:
            op.erase()


class _Outliner:
    def __init__(self, module: ir.Module) -> None:
        self.body = module.body
        self.functions: dict[tuple[str, str], ir.OpView] = {}  # By the routine's name and its code.

    def visit(self, block: ir.Block, depth: int) -> None:
        """Of a block that lies within `depth` routines."""
        ops = [op for op in ops_of(block)[:-1] if op.name not in (*CONSTANTS, *STORAGE)]
        for names, group in itertools.groupby(ops, lambda op: routines_of(op)[depth : depth + 1]):
            run = list(group)
            if names and (len(run) >= FEWEST_OPS or any(map(blocks_of, run))):
                self._outline(names[0], run, depth)
            else:
                for inner in (inner for op in run for inner in blocks_of(op)):
                    self.visit(inner, depth)

    def _outline(self, name: str, run: list[ir.OpView], depth: int) -> None:
        ops = [op for outer in run for op in (outer, *descendants(outer))]
        inside = set(ops)

        def escapes(value: ir.Value) -> bool:
            return any(use.owner not in inside for use in value.uses)

        own = {value for op in ops for block in blocks_of(op) for value in block.arguments}
        own.update(value for op in ops for value in op.results)
        inputs, copied = list[ir.Value](), list[ir.Value]()
        for value in {value: None for op in ops for value in op.operands if value not in own}:
            maker = value.owner.name if isinstance(value, ir.OpResult) else None
            is_private = maker in STORAGE and name in routines_of(value.owner) and not escapes(value)
            (copied if maker in CONSTANTS or is_private else inputs).append(value)
        outputs = [value for op in run for value in op.results if escapes(value)]
        takes, gives = ([value.type for value in values] for values in (inputs, outputs))
        with run[-1].location:
            with ir.InsertionPoint(self.body):
                routine = function(name, takes, gives, sym_visibility="private")
            with ir.InsertionPoint(run[-1]):
                caller = create("func.call", inputs, gives)
            for value, result in zip(outputs, caller.results, strict=True):
                for use in [use for use in value.uses if use.owner not in inside]:
                    use.owner.operands[use.operand_number] = result
            with ir.InsertionPoint(block := add_block(routine, takes)):
                inner = dict(zip(inputs, block.arguments, strict=True))
                inner |= {value: value.owner.clone().result for value in copied}
                move_here(run)
                create("func.return", outputs)
        for op in ops:
            for number, value in enumerate(op.operands):
                if value in inner:
                    op.operands[number] = inner[value]
        for value in copied:
            if not any(value.uses):
                value.owner.erase()
        self.visit(block, depth + 1)
        caller.attributes["callee"] = ir.FlatSymbolRefAttr.get(self._symbol(name, routine))

    def _symbol(self, name: str, routine: ir.OpView) -> str:
        """Routines with the same code are one function, and the others are numbered."""
        key = name, routine.operation.get_asm(use_local_scope=True, assume_verified=True)
        if key in self.functions:
            routine.erase()
        else:
            if earlier := sum(other == name for other, _ in self.functions):
                routine.attributes["sym_name"] = ir.StringAttr.get(f"{name}.{earlier + 1}")
            self.functions[key] = routine
        return self.functions[key].attributes["sym_name"].value
