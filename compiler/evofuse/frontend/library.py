"""Defining the functions of the standard library, each when a program first uses it."""

import ast
import functools
from pathlib import Path

from evofuse import stdlib
from evofuse.frontend.builtins.registry import INTRINSICS
from evofuse.frontend.syntax.nodes import LibrarySource, Source
from evofuse.frontend.syntax.parser import parse
from evofuse.frontend.tracing import expressions
from evofuse.frontend.tracing.joins import UNBOUND
from evofuse.frontend.tracing.tracer import Frame, Tracer
from evofuse.frontend.tracing.values import Value


@functools.cache
def parsed(definition: stdlib.Definition) -> ast.FunctionDef:
    (node,) = parse(Source(str(definition.file), "\n" * (definition.line - 1) + definition.text))
    assert isinstance(node, ast.FunctionDef)
    return node


class Library:
    """The library within one trace. Its files see the built-ins, and none of the user's names."""

    def __init__(self, tracer: Tracer, builtins: Frame) -> None:
        self.tracer, self.builtins = tracer, builtins
        self.frames: dict[Path, Frame] = {}

    def public(self, name: str) -> Value:
        definition = stdlib.public().get(name)
        return self._frame(definition.file).find(name) if definition else UNBOUND

    def _frame(self, file: Path) -> Frame:
        if file not in self.frames:
            source = LibrarySource.called_at(self.tracer.frame.source.span(self.tracer.node))
            define = functools.partial(self._define, file)
            self.frames[file] = Frame(source, self.builtins, frozenset(), env=dict(INTRINSICS), define=define)
        return self.frames[file]

    def _define(self, file: Path, name: str) -> Value:
        if (definition := stdlib.files()[file].definitions.get(name)) is None:
            return UNBOUND
        frame = self.frames[file]
        with self.tracer.inside(frame):
            frame.env[name] = expressions.define(self.tracer, parsed(definition))
        return frame.env[name]
