"""Defining the functions of the standard library, each when a program first uses it."""

import ast
import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from evofuse import stdlib
from evofuse.frontend.builtins.registry import INTRINSICS
from evofuse.frontend.syntax.desugaring import statements_of
from evofuse.frontend.syntax.nodes import LibrarySource, Source
from evofuse.frontend.tracing import expressions
from evofuse.frontend.tracing.control_flow import RewindPoint
from evofuse.frontend.tracing.joins import UNBOUND
from evofuse.frontend.tracing.tracer import Frame, Tracer
from evofuse.frontend.tracing.values import Builtin, ObjectValue, Value


@functools.cache
def parsed(definition: stdlib.Definition) -> ast.FunctionDef | ast.Assign:
    (node,) = statements_of(Source(str(definition.file), "\n" * (definition.line - 1) + definition.text))
    assert isinstance(node, ast.FunctionDef | ast.Assign)
    return node


class Module(ObjectValue):
    """A module of the library, such as `numpy`."""

    def __init__(self, library: "Library", name: str) -> None:
        self.library, self.name, self.noun = library, name, f"`{name}`"

    def attributes(self) -> dict[str, Callable[[], Value]]:
        inner = (name.removeprefix(f"{self.name}.") for name in stdlib.modules() if name.startswith(f"{self.name}."))
        modules = {name: functools.partial(self.library.module, f"{self.name}.{name}") for name in inner}
        own = stdlib.modules()[self.name]
        return modules | {name: functools.partial(self.library.value, own[name]) for name in own}

    def called(self) -> Value:
        """A folder that stands for an object, such as `scipy.stats.norm`, may define `__call__`."""
        own = (file.definitions.get("__call__") for file in stdlib.files().values() if file.module == self.name)
        return next(map(self.library.value, filter(None, own)), self)


class Library:
    """The library within one trace.

    Its files see the built-ins, the modules (`numpy` as `np`) and the shared helpers, and none of the user's names. In
    a module's file, `sum` is the built-in even where that file defines `np.sum`.
    """

    def __init__(self, tracer: Tracer, builtins: Frame) -> None:
        self.tracer, self.builtins = tracer, builtins
        self.start = RewindPoint(tracer)  # Definitions go here, so the function that first uses one is no different.
        self.frames: dict[Path, Frame] = {}
        self.values: dict[stdlib.Definition, Value] = {}
        self.modules: dict[str, Module] = {}
        tracer.library_value = self.value

    def public(self, name: str) -> Value:
        return self.value(definition) if (definition := stdlib.public().get(name)) else UNBOUND

    def module(self, name: str) -> Module | None:
        return self.modules.setdefault(name, Module(self, name)) if name and name in stdlib.modules() else None

    def value(self, definition: stdlib.Definition) -> Value:
        if definition not in self.values:
            with self.tracer.inside(self._frame(definition.file)), self.start.before():
                if isinstance(node := parsed(definition), ast.Assign):
                    value = expressions.evaluate(self.tracer, node.value)
                    is_unnamed = isinstance(value, Builtin) and not value.name
                    self.values[definition] = replace(value, name=definition.name) if is_unnamed else value
                else:
                    self.values[definition] = expressions.define(self.tracer, node)
        return self.values[definition]

    def _frame(self, file: Path) -> Frame:
        if file not in self.frames:
            source = LibrarySource.called_at(self.tracer.frame.source.span(self.tracer.node))
            define = functools.partial(self._find, stdlib.files()[file])
            module = stdlib.files()[file].module
            self.frames[file] = Frame(
                source, self.builtins, frozenset(), env=dict(INTRINSICS), define=define, module=module
            )
        return self.frames[file]

    def _find(self, file: stdlib.File, name: str) -> Value:
        if not name.startswith("_"):
            return self.module("numpy" if name == "np" else name) or UNBOUND
        definition = file.definitions.get(name) or stdlib.shared().get(name)
        return self.value(definition) if definition else UNBOUND
