"""What the source says about the place that an op comes from."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evofuse.builder.locations import position_of
from evofuse.frontend.syntax.nodes import Log, Output, Param, Source
from evofuse.frontend.syntax.parser import parse
from evofuse_dialects.mlir import ir


@dataclass(frozen=True)
class Definition:
    """A statement, or a part of one, that gives a value its name."""

    name: str
    node: ast.AST


def _definitions(node: ast.AST, function: str) -> Iterator[Definition]:
    match node:
        case ast.Assign([ast.Tuple(targets), *_], ast.Tuple(values)) if len(targets) == len(values):
            pairs = zip(targets, values, strict=True)
            yield from (Definition(target.id, value) for target, value in pairs if isinstance(target, ast.Name))
        case ast.Assign([ast.Name(name), *_]) | ast.AugAssign(ast.Name(name)) | Param(name) | Log(name) | Output(name):
            yield Definition(name, node)
        case ast.Return():
            yield Definition(function, node)


def _holds(node: Any, place: ir.FileLineColLoc) -> bool:
    start = place.start_line, place.start_col - 1
    return (node.lineno, node.col_offset) <= start < (node.end_lineno, node.end_col_offset)


class SourceMap:
    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources
        self._definitions = defaultdict[tuple[str, int], list[Definition]](list)
        self._functions: dict[tuple[str, int], ast.FunctionDef] = {}
        self._counters: dict[tuple[str, int], str] = {}
        for file, source in sources.items():
            for statement in parse(source):
                self._add(file, statement, "")

    def _add(self, file: str, node: Any, function: str) -> None:
        for definition in _definitions(node, function):
            for line in range(node.lineno, node.end_lineno + 1):
                self._definitions[file, line].append(definition)
        match node:
            case ast.FunctionDef(function):
                self._functions |= {(file, line): node for line in range(node.lineno, (node.end_lineno or 0) + 1)}
            case ast.For(ast.Name(counter), ast.Call(ast.Name("range"))):
                self._counters[file, node.lineno] = counter
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                self._add(file, child, function)

    def definition(self, op: ir.OpView) -> Definition | None:
        place = position_of(op.location)
        return next((each for each in self._definitions.get(_line_of(op), ()) if _holds(each.node, place)), None)

    def function(self, op: ir.OpView) -> ast.FunctionDef | None:
        return self._functions.get(_line_of(op))

    def counter(self, loop: ir.OpView) -> str | None:
        return self._counters.get(_line_of(loop))

    def quote(self, op: ir.OpView) -> str | None:
        file, line = _line_of(op)
        source = self._sources.get(file)
        return f"{Path(file).name}:{line}: {source.lines[line - 1].strip()}" if source else None


def _line_of(op: ir.OpView) -> tuple[str, int]:
    place = position_of(op.location)
    return ("", 0) if place is None else (place.filename, place.start_line)
