"""A whole file: params, imports, outputs and the statements around the loop."""

import ast
import importlib
import pkgutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evofuse import stdlib
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, add_block, create, function
from evofuse.builder.scalar import lift
from evofuse.frontend import builtins
from evofuse.frontend.evolve.evolution import Evolution, IslandEnds
from evofuse.frontend.evolve.loop import enter_generation, record
from evofuse.frontend.imports import Imports
from evofuse.frontend.library import Library
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.nodes import Evolve, Output, Param, Source
from evofuse.frontend.tracing import expressions, statements
from evofuse.frontend.tracing.aliasing import Traits
from evofuse.frontend.tracing.attributes import attribute
from evofuse.frontend.tracing.errors import CascadingError, NotConstant, together
from evofuse.frontend.tracing.inputs import Inputs
from evofuse.frontend.tracing.list_storage import learn_capacities
from evofuse.frontend.tracing.outputs import publish
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.tracer import Context, Frame, Tracer
from evofuse.frontend.tracing.values import PopulationValue, Unusable, Value
from evofuse_dialects.ga import structure
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.errors import Span, UserError, WrongSetting, suggest
from evofuse_runtime.params import settings

PIPELINE = "pipeline"

for _module in pkgutil.iter_modules(builtins.__path__):
    importlib.import_module(f"{builtins.__name__}.{_module.name}")


@dataclass(frozen=True)
class Graph:
    """A pipeline in the graph dialects, and what the runtime must know of its source."""

    module: ir.Module
    sources: dict[str, Source]
    inputs: Inputs
    outputs: dict[str, manifest.ValueLayout]
    cross_island_reads: list[tuple[str, Span]]
    imports: dict[str, str | None]
    stop_reasons: tuple[str, ...]
    algorithm_call: Span | None  # Where the pipeline calls the built-in algorithm that holds its loop.
    fitness_changes: bool = False
    score_params: tuple[str, ...] = ()
    fitness_call: int | None = None
    stop_params: tuple[str, ...] = ()


class _Fix(Exception):
    """Trace again, with these params and data as constants."""


def build_graph(
    source: Source, given: Mapping[str, Any], capacity_factor: int = 1, single_island_of: int = 0, rescore: bool = False
) -> Graph:
    """Traces the program again for as long as a trace finds out something that it should have known at its start."""
    fixed, traits, imports = frozenset[str](), Traits(), Imports(source)
    while True:
        module = ir.Module.create()
        with ir.InsertionPoint(module.body):
            block = add_block(function(PIPELINE, []))
        with ir.InsertionPoint(block):
            program = _Program(imports, Inputs(given, fixed, capacity_factor, single_island_of), traits, rescore)
            tracer, wanted = program.tracer, frozenset[str]()
            try:
                program.trace(source)
            except _Fix as fix:
                wanted = fix.args[0]
            create("func.return")
        learn_capacities(tracer.aliasing.resizes)
        # What was traced after a write that had no storage to go to is wrong, and so are its errors.
        if (learnt := tracer.aliasing.learnt()) != traits:
            traits = learnt
        elif wanted:
            fixed |= wanted
        elif program.errors and not tracer.aliasing.fallbacks <= traits:
            traits |= tracer.aliasing.fallbacks
        elif program.errors:
            raise together(program.errors)
        elif (traits := tracer.aliasing.check(block, tracer.lists)) == learnt:
            return program.graph(module)


class _Program:
    def __init__(self, imports: Imports, inputs: Inputs, traits: Traits, rescore: bool) -> None:
        self.imports, self.rescore, source = imports, rescore, imports.pipeline
        self.sources: dict[str, Source] = {}
        self.modules: dict[str, Frame | None] = {source.file: None}
        self.outputs: dict[str, manifest.ValueLayout] = {}
        self.errors: list[UserError] = []
        self.builtins = Frame(source, None, frozenset(), env=dict(BUILTINS))
        self.tracer = Tracer(self.builtins, Context(lift(0)), inputs, traits)
        self.library = Library(self.tracer, self.builtins)
        self.builtins.define = self.library.public
        self.evolution = Evolution(self.tracer, rescore)

    def trace(self, source: Source) -> None:
        tracer, inputs, evolution = self.tracer, self.tracer.inputs, self.evolution
        tracer.context = replace(tracer.context, **enter_generation(tracer, lift(0)))
        frame = self.file(source, main=True)
        if evolution.outcome and not self.errors:
            self.errors += evolution.outcome.faults()
        if self.errors:
            return
        if not inputs.single_island_of:
            settings.require_known(inputs.given, list(inputs.params))
        scored = [value for value in frame.env.values() if isinstance(value, PopulationValue) and value.type.directions]
        if scored and not evolution.span:
            structure.Result.build(population=scored[-1].value, champion=record(scored[-1], None, lift(0), {}).value)
        if self.rescore and evolution.outcome:
            self.outputs = evolution.renewed_scores()
        Buffer.named(manifest.EVALUATIONS, I64, 1)[0] = self.tracer.evaluations.get()

    def graph(self, module: ir.Module) -> Graph:
        tracer, call = self.tracer, self.evolution.algorithm_call
        imports, reasons = self.imports.sought, tuple(tracer.memory.stop_reasons)
        graph = Graph(
            module, self.sources, tracer.inputs, self.outputs, tracer.cross_island_reads, imports, reasons, call
        )
        if not (outcome := self.evolution.outcome):
            return graph
        return replace(
            graph,
            fitness_changes=outcome.fitness_changes,
            score_params=outcome.score_params(),
            fitness_call=outcome.fitness_call(),
            stop_params=outcome.stop_params(),
        )

    def file(self, source: Source, main: bool) -> Frame:
        tree, tracer = self.imports.tree(source), self.tracer
        self.sources[source.file] = source
        errors, unknown = self.imports.misspelt(source)
        self.errors += errors
        frame = Frame(source, self.builtins, scopes.bound(tree), scopes.written(tree), scopes.captured(tree))
        frame.env = {name: Unusable(CascadingError()) for name in unknown}
        # An importer may ask for any name, and with no loop any name may hold the result.
        evolving = frozenset(node.target.id for node in tree if isinstance(node, Evolve))
        kept = frame.local if not main else evolving or frame.local - frame.written
        with tracer.inside(frame), suppress(IslandEnds):
            for node, live in zip(tree, scopes.live_before(tree, kept, frozenset())[1:], strict=True):
                self.guarded(node, live | frame.captured, main)
        return frame

    def guarded(self, node: ast.stmt, live: scopes.Names, main: bool) -> None:
        frame, before = self.tracer.frame, dict(self.tracer.frame.env)
        self.evolution.is_skipped, self.evolution.is_faulty = not main, bool(self.errors)
        try:
            with self.tracer.at(node):
                self.statement(node, live, main)
        except WrongSetting:
            raise
        except UserError as error:
            if isinstance(error, NotConstant) and (names := self.tracer.inputs.remedy(error)):
                raise _Fix(names) from None
            self.errors.append(error)
            frame.env = before | statements.spoilt_by(node)

    def statement(self, node: ast.stmt, live: scopes.Names, main: bool) -> None:
        tracer = self.tracer
        match node:
            case Param():
                default, inputs = expressions.evaluate(tracer, node.value), tracer.inputs
                is_param = main or self.imports.is_param(tracer.frame.source, node.name, inputs.given)
                tracer.bind(node.name, inputs.declare(node.name, default) if is_param else default)
            case ast.Import():
                self.import_modules(node)
            case ast.ImportFrom():
                self.take_from(node)
            case Output() if not main:
                pass  # An imported file lends its definitions, and does not run.
            case Output():
                if node.name in self.outputs:
                    raise UserError(f"there is already an output `{node.name}`")
                self.outputs[node.name] = publish(f"output.{node.name}", expressions.evaluate(tracer, node.value))
            case _:
                edge = statements.statement(tracer, node, live)
                assert edge is not None  # Only a function or the loop can be left early.
                tracer.frame.env = edge.env
                tracer.after_statement(node)

    def import_modules(self, node: ast.Import) -> None:
        for alias in node.names:
            if (module := self.library.module(alias.name)) is None:
                advice = (
                    f"it has {', '.join(filter(None, stdlib.modules()))}; for a .ga file, write `from name import f`"
                )
                raise UserError(f"the standard library has no module `{alias.name}`", help=advice)
            package = alias.name.partition(".")[0]
            self.tracer.bind(alias.asname or package, module if alias.asname else self.library.module(package))

    def take_from(self, node: ast.ImportFrom) -> None:
        module = str(node.module)
        for alias in node.names:
            if source := self.imports.find(self.tracer.frame.source, module, alias.name):
                value = self.take(source, alias.name)
            elif built_in := self.library.module(module):
                value = attribute(built_in, alias.name)
            else:
                raise self.imports.missing(module, alias.name)
            self.tracer.bind(alias.asname or alias.name, value)

    def take(self, source: Source, name: str) -> Value:
        path = Path(source.file)
        if source.file not in self.modules:
            self.modules[source.file] = None
            self.modules[source.file] = self.file(source, main=False)
        if (module := self.modules[source.file]) is None:
            raise UserError(f"{path.name} imports itself, directly or through other files")
        if name not in module.env:
            raise UserError(f"{path.name} has no `{name}`", help=suggest(name, module.env))
        return module.env[name]
