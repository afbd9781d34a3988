"""A pipeline's one loop, whether it stands in the file or in a function, and what it means for the code after it."""

import ast
from dataclasses import replace

from evofuse import stdlib
from evofuse.builder.ops import I64, ancestors
from evofuse.frontend.evolve.loop import enter_generation, evolve
from evofuse.frontend.evolve.outcome import Outcome
from evofuse.frontend.syntax.nodes import Evolve
from evofuse.frontend.syntax.scopes import Names
from evofuse.frontend.tracing.control_flow import RewindPoint
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.inputs import argument
from evofuse.frontend.tracing.tracer import Tracer
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.errors import Span, UserError


class IslandEnds(Exception):
    """What follows the loop runs where the islands are joined."""


class Evolution:
    def __init__(self, tracer: Tracer, rescore: bool) -> None:
        self.tracer, self.rescore, self.block = tracer, rescore, ir.InsertionPoint.current.block
        self.span: Span | None = None  # Of the loop, or of the call in the pipeline's file that leads to it.
        self.algorithm_call: Span | None = None
        self.outcome: Outcome | None = None
        self.is_skipped = False  # An imported file lends its definitions, and does not run.
        self.is_faulty = False
        tracer.evolve, tracer.after_statement = self.trace, self.follow

    def trace(self, node: Evolve, live: Names) -> None:
        tracer = self.tracer
        if self.is_skipped:
            return
        if self.span:
            message = f"a pipeline has one `evolve` loop, and {self.span.file}:{self.span.line} has run it already"
            raise UserError(message, help="branch on `generation` for stages")
        self._require_top_level()
        self.span = next(iter(tracer.context.call_spans), tracer.frame.source.span(node))
        if stdlib.is_algorithm_file(tracer.frame.source.file):
            own = (span for span in reversed(tracer.context.call_spans) if not stdlib.is_algorithm_file(span.file))
            self.algorithm_call = next(own, None)
        loop = evolve(tracer, node, live)
        tracer.context = replace(tracer.context, **enter_generation(tracer, argument(manifest.GENERATION, I64)[0]))
        tracer.last_key = tracer.context.key
        self.end, self.context = RewindPoint(tracer), tracer.context
        self.callers = {frame: dict(frame.env) for frame in tracer.callers if frame.parent}
        if not self.is_faulty:
            self.outcome = Outcome(tracer, node, loop)
            if not self.rescore:
                self.outcome.report()
        if tracer.inputs.single_island_of:
            raise IslandEnds

    def _require_top_level(self) -> None:
        tracer, block = self.tracer, ir.InsertionPoint.current.block
        if tracer.context.operator or tracer.frame.loops:
            raise UserError("`evolve` cannot stand in another loop, or in the function of one individual")
        if block != self.block:
            causes = [value for op in (block.owner, *ancestors(block.owner)) for value in op.operands]
            message = "whether this `evolve` loop is reached must be known when compiling"
            raise NotConstant(message, [*causes, *tracer.context.counters], "move it out of the branch or the loop")

    def follow(self, node: ast.stmt) -> None:
        if self.outcome and not self.rescore and ir.InsertionPoint.current.block == self.block:
            self.outcome.follow(node)

    def renewed_scores(self) -> dict[str, manifest.ValueLayout]:
        """In place of all that follows the loop, which was traced only since it too may fix a param."""
        assert self.outcome
        self.end.rewind()
        for frame, env in self.callers.items():
            frame.env = env
        with self.tracer.inside(self.end.frame, **vars(self.context)):
            return self.outcome.renewed_scores()
