"""The files that a pipeline imports, and which of their params become its own."""

import ast
import functools
import itertools
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath

from evofuse import stdlib
from evofuse.frontend import search_path
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.desugaring import statements_of
from evofuse.frontend.syntax.nodes import Evolve, Output, Param, Source, read_source
from evofuse.frontend.tracing.spelling import misspellings, unknown_names
from evofuse_runtime.errors import UserError, suggest

MAX_MISSPELT = 20


class Imports:
    """Each file is read, parsed and checked for spelling once, however often the pipeline is traced."""

    def __init__(self, pipeline: Source) -> None:
        self.pipeline = pipeline
        self.sought: dict[str, str | None] = {}  # As in the manifest's `imports`.
        self._read: dict[str, Source] = {}
        self._trees: dict[Source, list[ast.stmt]] = {}
        self._misspelt: dict[Source, tuple[list[UserError], set[str]]] = {}
        self._used: set[tuple[Source, str]] = set()
        for node in self.tree(pipeline):
            for name in sorted(scopes.bound([node])) if isinstance(node, ast.ImportFrom | Param) else ():
                self._use(pipeline, name)

    def tree(self, source: Source) -> list[ast.stmt]:
        if source not in self._trees:
            self._trees[source] = statements_of(source)
        return self._trees[source]

    def misspelt(self, source: Source) -> tuple[list[UserError], set[str]]:
        """The first faults of spelling in a file, and the names that it reads but nothing defines."""
        if source not in self._misspelt:
            errors = list(itertools.islice(misspellings(source, tree := self.tree(source)), MAX_MISSPELT))
            self._misspelt[source] = errors, {name.id for name, _ in unknown_names(tree)} if errors else set()
        return self._misspelt[source]

    def find(self, importer: Source, module: str, name: str) -> Source | None:
        """The file in which `from module import name` looks. A file within a folder sees its neighbours first."""
        own = next((sought for sought, file in self.sought.items() if file == importer.file), "")
        for dotted in (module, f"{module}.{name}"):
            for folder in (PurePosixPath(own).parent, PurePosixPath()):
                sought = str(folder / f"{dotted.replace('.', '/')}.ga")
                if os.path.realpath(Path(self.pipeline.file).parent / sought) == os.path.realpath(self.pipeline.file):
                    return self.pipeline
                if sought not in self.sought:
                    self.sought[sought] = search_path.find(sought, self.pipeline.file)
                if file := self.sought[sought]:
                    if file not in self._read:
                        self._read[file] = read_source(Path(file))
                    return self._read[file]
        return None

    def missing(self, module: str, name: str) -> UserError:
        if module == stdlib.ALGORITHMS.name:
            known = list(stdlib.algorithms())
            return UserError(
                f"there is no algorithm `{name}`", help=suggest(name, known) or f"there are {', '.join(known)}"
            )
        places = ", ".join(f"`{folder}`" for folder in search_path.folders(self.pipeline.file))
        advice = "put it beside the pipeline, or add its folder to EVOFUSE_PATH"
        return UserError(f"there is no file `{module.replace('.', '/')}.ga` in {places}", help=advice)

    def is_param(self, source: Source, name: str, given: Collection[str]) -> bool:
        """Whether a `param` of this file is one of the pipeline. One that nothing imported uses may still be set."""
        if (source, name) in self._used:
            return True
        rivals = (node for file, used in self._used if used == name for node in self.tree(file))
        return name in given and not any(isinstance(node, Param) and node.name == name for node in rivals)

    def _use(self, source: Source, name: str) -> None:
        if (source, name) in self._used:
            return
        self._used.add((source, name))
        for node in self.tree(source):
            if isinstance(node, ast.ImportFrom):
                for alias in (alias for alias in node.names if name == (alias.asname or alias.name)):
                    with suppress(UserError):  # Tracing reports it, at its line.
                        if file := self.find(source, str(node.module), alias.name):
                            self._use(file, alias.name)
            elif source != self.pipeline and name in _may_change(node):
                for read in sorted(scopes.reads(node)):
                    self._use(source, read)


@functools.lru_cache(maxsize=1 << 12)
def _may_change(node: ast.stmt) -> scopes.Names:
    if isinstance(node, Evolve | Output):
        return frozenset()
    calls = (inner for inner in scopes.own_nodes(node) if isinstance(inner, ast.Expr))
    return scopes.bound([node]).union(scopes.written([node]), *map(scopes.reads, calls))
