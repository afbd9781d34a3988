"""Scoring a population again after the loop, as its last generation would have.

A fitness function may read variables that live only inside the loop, and a branch may choose between functions. So the
statements of the loop that it takes for that are traced once more.
"""

import ast
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from evofuse.analysis.dependences import in_loop
from evofuse.analysis.scores import Slices, evaluations
from evofuse.builder.array import Array
from evofuse.frontend import scopes, statements
from evofuse.frontend.library.operators import evaluate_population
from evofuse.frontend.memory import Scorer
from evofuse.frontend.paths import Mark
from evofuse.frontend.syntax import Evolve
from evofuse.frontend.tracer import Frame, Tracer
from evofuse.frontend.values import Builtin, Function, PopulationValue, Unusable, Value, map_arrays
from evofuse_runtime.errors import UserError

SUBJECT = "scored again"  # A name that no variable can have.

Node = TypeVar("Node", bound=ast.AST)


def score_again(tracer: Tracer, loop: Evolve, population: PopulationValue, slices: Slices) -> PopulationValue | None:
    """Gives None if the function cannot be made again outside the loop, as when a helper chooses between several."""
    ops = evaluations(population.value)
    ops = list(filter(in_loop, ops)) or ops
    scorers = [tracer.memory.scorers[op.site] for op in ops]
    frame, mark = tracer.frame, Mark(tracer)
    carried = {name for name, value in frame.env.items() if not isinstance(value, Unusable)}
    replay = _Replay(frame, loop, population, carried, tracer.written_by)
    if not in_loop(ops[0]) or slices.are_alike(ops):
        last = replay.scoring(scorers[0])
        body = [*replay.needed(_leading_to(scorers[0].calls[0], loop.body), {}), last]
    elif len(by_call := {scorer.calls[0]: scorer for scorer in scorers}) == len(scorers):
        body = replay.needed(loop.body, by_call)
    else:
        return None
    frame.env = {name: map_arrays(Array.detached, value) for name, value in mark.env.items()} | {SUBJECT: population}
    try:
        end = statements.block(tracer, body, frozenset([SUBJECT]))
    except UserError:
        mark.rewind()
        return None
    assert end is not None
    frame.env = dict(mark.env)
    return end.env[SUBJECT]


def _leading_to(call: ast.AST, body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The statements that run before a call, on the way to it."""
    for number, node in enumerate(body):
        if call in ast.walk(node):
            sides = (node.body, node.orelse) if isinstance(node, ast.If) else ()
            return [*body[:number], *(inner for side in sides for inner in _leading_to(call, side))]
    return []


@dataclass
class _Replay:
    """Goes backwards through the loop or a helper, and keeps what it takes to score `population`."""

    frame: Frame
    loop: Evolve
    population: PopulationValue
    carried: set[str]
    written: Mapping[ast.stmt, set[str]]
    wanted: set[str] = field(default_factory=set)

    def scoring(self, scorer: Scorer) -> ast.stmt:
        if scorer.calls[0] in ast.walk(self.loop):
            call = self._remade(scorer.calls, scorer.helpers)
        else:
            call = self._call(lambda tracer: evaluate_population(tracer, self.population, **scorer.functions))
        return self._placed(ast.Assign([self._placed(ast.Name(SUBJECT, ast.Store()))], call))

    def _remade(self, calls: Sequence[Any], helpers: Sequence[Any]) -> ast.Call:
        """The first of these calls, cut down to what makes the fitness function, which may be a closure."""
        call, *inner_calls = calls
        if not helpers:
            functions = [keyword for keyword in call.keywords if keyword.arg in ("minimize", "maximize")]
            self._want(name for keyword in functions for name in scopes.reads(keyword))

            def score(tracer: Tracer, minimize: Value = None, maximize: Value = None) -> Value:
                return evaluate_population(tracer, self.population, minimize=minimize, maximize=maximize)

            return self._call(score, keywords=functions)
        helper, inner = helpers[0], replace(self, carried=set(), wanted=set())
        body = scopes.body_of(helper)
        last = self._placed(ast.Return(inner._remade(inner_calls, helpers[1:])))
        kept = [*inner.needed(_leading_to(inner_calls[0], body), {}), last]
        cut = ast.copy_location(ast.FunctionDef(getattr(helper, "name", "lambda"), helper.args, kept, []), helper)
        names, nothing = scopes.parameters(helper), self._placed(ast.Constant(None))
        is_spread = any(isinstance(argument, ast.Starred) for argument in call.args)
        args = [
            arg if is_spread or name in inner.wanted else nothing
            for name, arg in itertools.zip_longest(names, call.args)
            if arg
        ]
        keywords = [
            one if one.arg in inner.wanted else self._placed(ast.keyword(one.arg, nothing)) for one in call.keywords
        ]
        self._want(inner.wanted - scopes.bound(body).union(names))
        self._want(name for part in (call.func, *args, *keywords) for name in scopes.reads(part))
        callee = self._call(lambda _, function: replace(function, node=cut), call.func)
        return self._placed(ast.Call(callee, args, keywords))

    def _call(self, body: Callable[..., Value], *args: ast.expr, keywords: Sequence[ast.keyword] = ()) -> ast.Call:
        assert self.frame.parent
        builtins = self.frame.parent.env  # Where imported files see it too.
        name = f"scorer {len(builtins)}"
        builtins[name] = Builtin(name, body, traced=True)
        return self._placed(ast.Call(self._placed(ast.Name(name, ast.Load())), list(args), list(keywords)))

    def _placed(self, node: Node) -> Node:
        return ast.copy_location(node, self.loop.target)

    def needed(self, body: Sequence[ast.stmt], scorers: Mapping[ast.AST, Scorer]) -> list[ast.stmt]:
        kept: list[ast.stmt] = []
        for node in reversed(body):
            changed = scopes.bound([node]) | self.written.get(node, set())
            if isinstance(node, ast.If):
                then, otherwise = (self.needed(side, scorers) for side in (node.body, node.orelse))
                if then or otherwise:
                    self._want(scopes.reads(node.test))
                    kept.append(ast.copy_location(ast.If(node.test, then, otherwise), node))
            elif calls := [inner for inner in ast.walk(node) if inner in scorers]:
                kept.append(self.scoring(scorers[calls[0]]))
            elif changed & self.wanted and not changed & self.carried:
                self._want(scopes.reads(node))
                kept.append(node)
        return kept[::-1]

    def _want(self, names: Iterable[str], scope: Frame | None = None) -> None:
        """These names, and those that the functions among them read."""
        for name in set(names) - self.wanted:
            self.wanted.add(name)
            home = scope or self.frame
            while name not in home.env and home.parent:
                home = home.parent
            if isinstance(function := home.env.get(name), Function):
                self._want(scopes.reads(function.node), function.frame)
