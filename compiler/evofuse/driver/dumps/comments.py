"""Comments that say which operator, function or source line the ops after them come from."""

from evofuse.builder.locations import operator_of, position_of
from evofuse.builder.ops import blocks_of, call, functions_of, ops_of
from evofuse.driver.dumps.routines import CONSTANTS, STORAGE
from evofuse.driver.dumps.sources import SourceMap
from evofuse_dialects.mlir import ir

# MLIR prints no comments, so the n-th stands in the IR as a call of `@comment.n` until the module is text.
PLACEHOLDER = "comment."
_SILENT = (*CONSTANTS, *STORAGE, "arith.index_cast", "linalg.index", "builtin.unrealized_conversion_cast")

Origin = tuple[str, ir.Location | None]  # A comment, and what tells two uses of one operator apart.


def insert_comments(module: ir.Module, source_map: SourceMap, source_lines: bool) -> list[str]:
    comments: list[str] = []

    def origin(op: ir.OpView) -> list[Origin]:
        if op.name == "linalg.generic" and len(steps := ops_of(blocks_of(op)[0])) > 1:
            op = steps[-2]  # A lazy array is computed where it is stored, but belongs to what makes its elements.
        found: list[Origin] = []
        if operator := operator_of(op):
            found.append((operator, position_of(op.location)))
        elif function := source_map.function(op):
            found.append((f"def {function.name}", None))
        if source_lines and (line := source_map.quote(op)):
            found.append((line, None))
        return found

    def visit(block: ir.Block, around: list[Origin]) -> None:
        said = around
        for op in ops_of(block)[:-1]:
            if op.name in _SILENT:
                continue
            if new := [each for each in origin(op) if each not in said]:
                said = [*around, *origin(op)]
                with ir.InsertionPoint(op):
                    for text, _ in new:
                        call(f"{PLACEHOLDER}{len(comments)}", [])
                        comments.append(text)
            before = len(comments)
            for inner in blocks_of(op):
                visit(inner, said)
            if len(comments) > before:
                said = around

    for function in functions_of(module):
        for body in blocks_of(function):
            visit(body, [])
    return comments
