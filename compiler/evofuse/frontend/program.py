"""A whole file: params, imports, outputs and the statements around the loop."""

import ast
import dataclasses
import importlib
import itertools
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evofuse import stdlib
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, add_block, create, function
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend import builtins
from evofuse.frontend.evolve.loop import enter_generation, evolve, record
from evofuse.frontend.evolve.outcome import Outcome
from evofuse.frontend.library import Library
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.desugaring import statements_of
from evofuse.frontend.syntax.nodes import Evolve, Output, Param, Source, read_source
from evofuse.frontend.tracing import expressions, statements
from evofuse.frontend.tracing.aliasing import Traits
from evofuse.frontend.tracing.attributes import attribute
from evofuse.frontend.tracing.control_flow import RewindPoint
from evofuse.frontend.tracing.errors import CascadingError, NotConstant, together
from evofuse.frontend.tracing.inputs import Inputs, argument
from evofuse.frontend.tracing.list_storage import learn_capacities
from evofuse.frontend.tracing.outputs import publish
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.spelling import misspellings, unknown_names
from evofuse.frontend.tracing.tracer import Context, Frame, Tracer
from evofuse.frontend.tracing.values import PopulationValue, Unusable
from evofuse_dialects.ga import structure
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.errors import Span, UserError, WrongSetting, suggest
from evofuse_runtime.params import settings

PIPELINE = "pipeline"
MAX_MISSPELT = 20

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
    fitness_changes: bool = False
    score_params: tuple[str, ...] = ()
    fitness_call: int | None = None


class _Fix(Exception):
    """Trace again, with these params and data as constants."""


def build_graph(
    source: Source, given: Mapping[str, Any], capacity_factor: int = 1, single_island_of: int = 0, rescore: bool = False
) -> Graph:
    """Traces the program again for as long as a trace finds out something that it should have known at its start."""
    fixed, traits, trees = frozenset[str](), Traits(), dict[Source, list[ast.stmt]]()
    while True:
        module = ir.Module.create()
        with ir.InsertionPoint(module.body):
            block = add_block(function(PIPELINE, []))
        with ir.InsertionPoint(block):
            program = _Program(source, Inputs(given, fixed, capacity_factor, single_island_of), traits, trees, rescore)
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
            outcome = program.outcome
            scores = (outcome.fitness_changes, outcome.score_params(), outcome.fitness_call()) if outcome else ()
            return Graph(module, program.sources, tracer.inputs, program.outputs, tracer.cross_island_reads, *scores)


class _Program:
    def __init__(
        self, source: Source, inputs: Inputs, traits: Traits, trees: dict[Source, list[ast.stmt]], rescore: bool
    ) -> None:
        self.trees, self.rescore = trees, rescore
        self.sources: dict[str, Source] = {}
        self.modules: dict[Path, Frame | None] = {Path(source.file).resolve(): None}
        self.outputs: dict[str, manifest.ValueLayout] = {}
        self.errors: list[UserError] = []
        self.evolved = False
        self.outcome: Outcome | None = None
        self.builtins = Frame(source, None, frozenset(), env=dict(BUILTINS))
        self.tracer = Tracer(self.builtins, Context(lift(0)), inputs, traits)
        self.library = Library(self.tracer, self.builtins)
        self.builtins.define = self.library.public

    def trace(self, source: Source) -> None:
        inputs = self.tracer.inputs
        self.enter_generation(lift(0))
        frame = self.file(source, main=True)
        if self.outcome and not self.errors:
            self.errors += self.outcome.faults()
        if self.errors:
            return
        if not inputs.single_island_of:
            settings.require_known(inputs.given, list(inputs.params))
        scored = [value for value in frame.env.values() if isinstance(value, PopulationValue) and value.type.directions]
        if scored and not self.evolved:
            structure.Result.build(population=scored[-1].value, champion=record(scored[-1], None, lift(0), {}).value)
        if self.rescore and self.outcome:
            # What follows the loop must not run, but it was traced, since it too may fix a param.
            self.loop_end.rewind()
            with self.tracer.inside(frame):
                self.outputs = self.outcome.renewed_scores()
        Buffer.named(manifest.EVALUATIONS, I64, 1)[0] = self.tracer.evaluations.get()

    def enter_generation(self, number: Scalar) -> None:
        self.tracer.context = dataclasses.replace(self.tracer.context, **enter_generation(self.tracer, number))

    def file(self, source: Source, main: bool) -> Frame:
        if source not in self.trees:
            self.trees[source] = statements_of(source)
        tree, tracer = self.trees[source], self.tracer
        self.sources[source.file] = source
        self.errors += itertools.islice(misspellings(source, tree), MAX_MISSPELT)
        frame = Frame(source, self.builtins, scopes.bound(tree), scopes.written(tree), scopes.captured(tree))
        frame.env = {name.id: Unusable(CascadingError()) for name, _ in unknown_names(tree)}
        # An importer may ask for any name, and with no loop any name may hold the result.
        evolving = frozenset(node.target.id for node in tree if isinstance(node, Evolve))
        kept = frame.local if not main else evolving or frame.local - frame.written
        with tracer.inside(frame):
            for node, live in zip(tree, scopes.live_before(tree, kept, frozenset())[1:], strict=True):
                self.guarded(node, live | frame.captured, main)
        return frame

    def guarded(self, node: ast.stmt, live: scopes.Names, main: bool) -> None:
        frame, before = self.tracer.frame, dict(self.tracer.frame.env)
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
            case _ if self.evolved and tracer.inputs.single_island_of:
                pass  # What follows the loop runs where the islands are joined.
            case Param():
                tracer.bind(node.name, tracer.inputs.declare(node.name, expressions.evaluate(tracer, node.value)))
            case ast.Import():
                self.import_modules(node)
            case ast.ImportFrom():
                self.take_from(node)
            case Evolve() | Output() if not main:
                pass  # An imported file lends its definitions, and does not run.
            case Evolve():
                if self.evolved:
                    raise UserError("a pipeline has one `evolve` loop", help="branch on `generation` for stages")
                self.evolved = True
                loop = evolve(tracer, node, live)
                self.enter_generation(argument(manifest.GENERATION, I64)[0])
                self.loop_end = RewindPoint(tracer)
                if not self.errors:
                    self.outcome = Outcome(tracer, node, loop)
                    if not self.rescore:
                        self.outcome.report()
            case Output():
                if node.name in self.outputs:
                    raise UserError(f"there is already an output `{node.name}`")
                self.outputs[node.name] = publish(f"output.{node.name}", expressions.evaluate(tracer, node.value))
            case _:
                edge = statements.statement(tracer, node, live)
                assert edge is not None  # Only a function or the loop can be left early.
                tracer.frame.env = edge.env
                if main and self.outcome and not self.rescore:
                    self.outcome.follow()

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
        frame = self.tracer.frame
        path = Path(frame.source.file).with_name(f"{node.module}.ga")
        if not path.exists() and (built_in := self.library.module(str(node.module))):
            for alias in node.names:
                self.tracer.bind(alias.asname or alias.name, attribute(built_in, alias.name))
            return
        if path.resolve() not in self.modules:
            self.modules[path.resolve()] = None
            self.modules[path.resolve()] = self.file(read_source(path), main=False)
        if (module := self.modules[path.resolve()]) is None:
            raise UserError(f"{path.name} imports itself, directly or through other files")
        for alias in node.names:
            if alias.name not in module.env:
                raise UserError(f"{path.name} has no `{alias.name}`", help=suggest(alias.name, module.env))
            self.tracer.bind(alias.asname or alias.name, module.env[alias.name])
