"""The IR as text for people. It is valid MLIR, and is made from a copy, so that showing a program never changes it."""

from dataclasses import dataclass

from evofuse.builder.ops import blocks_of, descendants, functions_of
from evofuse.driver.compilation import Compilation
from evofuse.driver.dumps.comments import insert_comments
from evofuse.driver.dumps.names import name_globals, name_values
from evofuse.driver.dumps.routines import CONSTANTS, drop_bodies, outline_routines
from evofuse.driver.dumps.sources import SourceMap
from evofuse.driver.dumps.text import brief_text
from evofuse.targets.llvm import run_passes
from evofuse.targets.target import Step
from evofuse_dialects.declare import PACK
from evofuse_dialects.mlir import ir

SIMPLIFIED_STAGES = ("graph", "fused", "linalg")  # They come before the compiler's own simplification.


@dataclass(frozen=True)
class Printer:
    """Shows one `stage`, or else the exact ops after every pass. Only a `full` dump has the bodies of routines."""

    stage: str | None = None
    full: bool = False
    source_lines: bool = False

    def __call__(self, build: Compilation, step: Step[Compilation]) -> str:
        if self.stage not in (None, step.stage):
            return ""
        module, source_map = _copy_of(build.module), SourceMap(build.graph.sources)
        global_names = name_globals(module, source_map)
        if self.stage in SIMPLIFIED_STAGES:
            self._simplify(module)
        comments = insert_comments(module, source_map, self.source_lines)
        name_values(module, source_map, global_names)
        return brief_text(module, comments)

    def _simplify(self, module: ir.Module) -> None:
        # Canonicalizing would undo the packing of mixed operands.
        is_packed = any(op.name == PACK for op in descendants(module.operation))
        run_passes(module, "mem2reg", *["canonicalize"] * (not is_packed))
        routines = outline_routines(module)
        for function in functions_of(module):
            _hoist_constants_and_globals(function)
        run_passes(module, "cse")  # Only now, or routines would share their values.
        if not self.full:
            drop_bodies(module, routines)


def _hoist_constants_and_globals(function: ir.OpView) -> None:
    for body in blocks_of(function):
        for kinds in (("memref.get_global",), CONSTANTS):
            for op in reversed([op for op in descendants(function) if op.name in kinds]):
                if op != (first := body.operations[0]):
                    op.move_before(first)


def _copy_of(module: ir.Module) -> ir.Module:
    copy = ir.Module.create()
    for op in module.body.operations:
        op.clone(ip=ir.InsertionPoint(copy.body))
    return copy
