"""What a run with a loop reports as its result, such that `best` is never a stale score."""

import ast

from evofuse.analysis.dependences import Slice, in_loop
from evofuse.analysis.scores import Slices, evaluations, keeps_old_scores
from evofuse.builder.array import Array
from evofuse.builder.ops import F64, ops_of, terminator
from evofuse.frontend.builtins.scores import read
from evofuse.frontend.evolve.rescoring import score_again
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.nodes import Evolve
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.inputs import PARAM
from evofuse.frontend.tracing.outputs import publish
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import PopulationValue, Value
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.archive import Archive
from evofuse_dialects.ga.types import Population, is_population
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.errors import UserError


class _OwnCauses(NotConstant):
    """Leaves out what has only bred the populations that a value reads."""

    def _follow(self, value: ir.Value) -> None:
        if not is_population(value):
            super()._follow(value)


class Outcome:
    """Made where the loop ends.

    `fitness_changes` is whether the evolving population's scores from different times cannot be compared. The result is
    then the best of the last population, whose older scores are renewed.
    """

    def __init__(self, tracer: Tracer, node: Evolve, loop: structure.Evolve) -> None:
        self.tracer, self.node, self.loop, self.target = tracer, node, loop, node.target.id
        self.span = tracer.frame.source.span(node.target)
        self.holders = {tracer.frame: self.target}  # The variable with the evolving population, in each open call.
        self.callers = list(tracer.callers)
        self.slices = Slices(self._aliases())
        self.last: PopulationValue = tracer.frame.env[self.target]
        self.evaluations = evaluations(self.last.value)
        self.is_archive = bool(self.last.type.cells)  # Its elites keep the scores that won them their cells.
        self.fitness_changes = not (self.is_archive or self.slices.are_comparable(self.evaluations))
        self.is_stale = False
        self.scored = {
            name: PopulationValue(value)
            for name, value in zip(loop.names, loop.given, strict=True)
            if is_population(value) and Population.of(value).directions
        }
        self.buffers = {name for each in self.scored.values() for name in self.slices.buffers(evaluations(each.value))}

    def _aliases(self) -> dict[str, str]:
        """Each call of a Python function has a buffer of its own for the answers."""
        return {call.answer.buffer: PARAM + call.param for call in self.tracer.inputs.calls}

    def _params_among(self, buffers: set[str]) -> tuple[str, ...]:
        """A param that was compiled in has left no trace to follow, and so is taken to matter."""
        return tuple(
            name
            for name, param in self.tracer.inputs.params.items()
            if PARAM + name in buffers or not (param.buffer or param.kind == "function")
        )

    def score_params(self) -> tuple[str, ...]:
        """An archive's cells are part of its scores."""
        spaces = [op.space for op in ops_of(self.loop.operation.block) if isinstance(op, Archive)]
        return self._params_among(self.buffers | _OwnCauses("", spaces).globals)

    def stop_params(self) -> tuple[str, ...]:
        return self._params_among(_OwnCauses("", terminator(self.loop.body).yielded[-1:]).globals)

    def fitness_call(self) -> int | None:
        """Only running a Python function can show whether it gives one genome one score."""
        calls, ops = self.tracer.inputs.calls, evaluations(self.last.value)
        if self.is_archive or not (calls and ops and self.slices.are_comparable(ops)):
            return None
        buffers = Slice(ops[0], {}).buffers
        return next((number for number, call in enumerate(calls) if buffers == {call.answer.buffer}), None)

    def renewed_scores(self) -> dict[str, manifest.ValueLayout]:
        """Outputs with the fitness, the violation and any behaviours of each carried population, scored again."""
        outputs = {}
        for name, population in self.scored.items():
            if again := score_again(self.tracer, self.node, population, self.slices):
                count = again.type.total
                lengths = {"fitness": count * len(again.type.directions), "violation": count}
                lengths |= {"behaviours": count * again.type.behaviours} if again.type.behaviours else {}
                columns = (Array.over(read(self.tracer, again, what, F64, size)) for what, size in lengths.items())
                outputs[name] = publish(f"renewed.{name}", tuple(columns))
        return outputs

    def _keeps_to_budget(self) -> bool:
        """Whether the count of evaluations decides who is evaluated, so that the compiler must add none."""
        count = self.loop.body.arguments[self.loop.names.index(manifest.EVALUATION_COUNT)]
        return any(Slice(op, {}).mask_depends_on(count) for op in self.evaluations)

    def report(self) -> None:
        tracer = self.tracer
        is_stale = self.fitness_changes and keeps_old_scores(terminator(self.loop.body).yielded[0])
        may_renew = any(map(in_loop, self.evaluations)) and not tracer.inputs.single_island_of
        if is_stale and may_renew and not self._keeps_to_budget():
            again = score_again(tracer, self.node, self.last, self.slices)
            self.last, self.is_stale = again or self.last, again is None
            tracer.bind(self.target, self.last)
        champion = None if self.fitness_changes else tracer.champion.value
        self.result = structure.Result.build(population=self.last.value, champion=champion)

    def faults(self) -> list[UserError]:
        """At the end of the file."""
        message = f"`{self.target}` ends with old scores, and its fitness function cannot be made again after the loop"
        advice = f"score it after the loop: `{self.target} = ga.evaluate_population({self.target}, …)`"
        return [UserError(message, self.span, advice)] if self.is_stale else []

    def _is_alike(self, value: Value) -> bool:
        kind = self.last.type
        return isinstance(value, PopulationValue) and (value.type.genome, value.type.directions) == (
            kind.genome,
            kind.directions,
        )

    def follow(self, node: ast.stmt) -> None:
        """After a later statement. If it has scored the evolving population anew, that is the last population."""
        frame = self.tracer.frame
        if frame in self.callers:  # This statement has called the function with the loop.
            self.callers.remove(frame)
            if names := [name for name in sorted(scopes.bound([node])) if self._is_alike(frame.env.get(name))]:
                self.holders[frame] = max(names, key=lambda name: frame.env[name].value == self.last.value)
        if frame not in self.holders:
            return
        now: Value = frame.env.get(self.holders[frame])
        if not self._is_alike(now) or now.value == self.last.value:
            return
        ops = evaluations(now.value)
        if set(ops) <= set(evaluations(self.last.value)):
            return
        self.slices.aliases |= self._aliases()
        champion = self.tracer.champion.value if self.slices.are_comparable([*self.evaluations, *ops]) else None
        self.result.remove()
        self.is_stale = False
        self.last, self.result = now, structure.Result.build(population=now.value, champion=champion, contested=True)
