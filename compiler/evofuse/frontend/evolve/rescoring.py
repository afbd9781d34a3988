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
from evofuse.builder.ops import F64, I32, defining_op
from evofuse.builder.scalar import is_nan
from evofuse.frontend.builtins.group_scores import score_in_groups
from evofuse.frontend.builtins.operators import apply, evaluate_population
from evofuse.frontend.builtins.scores import read
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.nodes import Evolve
from evofuse.frontend.tracing import statements
from evofuse.frontend.tracing.control_flow import RewindPoint
from evofuse.frontend.tracing.operator_state import Grouping, Scorer
from evofuse.frontend.tracing.tracer import Frame, Tracer
from evofuse.frontend.tracing.values import Builtin, Function, PopulationValue, Unusable, Value, map_arrays
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.archive import Offer
from evofuse_runtime.errors import UserError

SUBJECT = "scored again"  # A name that no variable can have.

Node = TypeVar("Node", bound=ast.AST)


def score_again(tracer: Tracer, loop: Evolve, population: PopulationValue, slices: Slices) -> PopulationValue | None:
    """Gives None if the function cannot be made again outside the loop."""
    ops = evaluations(population.value)
    ops = list(filter(in_loop, ops)) or ops
    is_one_function = not in_loop(ops[0]) or slices.are_alike(ops)
    scorers = [tracer.memory.scorers[op.site] for op in (ops[:1] if is_one_function else ops)]
    frame, mark = tracer.frame, RewindPoint(tracer)
    scorers = [replace(one, grouping=one.grouping and _at_end(one.grouping, population, frame)) for one in scorers]
    carried = {name for name, value in frame.env.items() if not isinstance(value, Unusable)}
    replay = _Replay(frame, loop.target, population, is_one_function, carried, tracer.written_by)
    if in_loop(ops[0]):
        body = replay.cut(loop.body, [_within(scorer, len(tracer.context.calls)) for scorer in scorers])
    else:
        body = [
            replay.assign(lambda _: _evaluate_again(tracer, population, scorers[0].grouping, **scorers[0].functions))
        ]
    frame.env = {name: map_arrays(Array.detached, value) for name, value in mark.env.items() if name in carried}
    frame.env[SUBJECT] = population
    nodes = (part for node in body for part in ast.walk(node) if isinstance(part, ast.stmt))
    for name in sorted(carried.intersection(name for node in nodes for name in tracer.written_by.get(node, ()))):
        tracer.bind(name, frame.env[name])  # A copy, which may be changed.
    try:
        end = statements.block(tracer, body, frozenset([SUBJECT]))
    except UserError:
        mark.rewind()
        return None
    assert end is not None
    frame.env = dict(mark.env)
    return end.env[SUBJECT]


def _at_end(grouping: Grouping, population: PopulationValue, frame: Frame) -> Grouping:
    """With those populations that hold its scores when the loop ends, or that the loop never changed."""
    alive = [value for value in frame.env.values() if isinstance(value, PopulationValue)]
    found = []
    for site, given in zip(grouping.sites, grouping.populations, strict=True):
        source = defining_op(given.value)
        heirs = [one for one in alive if any(op.site == site for op in evaluations(one.value))]
        heirs += [given] if source is not None and not in_loop(source) else []
        is_own = site == grouping.sites[grouping.side]
        found += [population] if is_own else sorted(heirs, key=lambda one: -one.type.count)[:1]
    return replace(grouping, populations=tuple(found))


def _evaluate_again(
    tracer: Tracer, population: PopulationValue, grouping: Grouping | None, **functions: Value
) -> PopulationValue:
    """Those whom a mask has skipped stay so. An archive is filled anew with its elites, which may change cells."""
    if grouping:
        if len(grouping.populations) < len(grouping.sizes):
            raise UserError("the other members of its groups are gone")
        return score_in_groups(tracer, grouping, **functions)[grouping.side]
    kind, where = population.type, None
    if kind.cells or any(op.where is not None for op in evaluations(population.value)):
        fitness = read(tracer, population, "fitness", F64, kind.total * len(kind.directions))
        where = Array.generate([kind.total], lambda index: ~is_nan(fitness[index[0] * len(kind.directions)]))
    if not kind.cells:
        return evaluate_population(tracer, population, where=where, **functions)
    cells = Array.generate([kind.count], lambda index: index[0].to(I32)).copy()
    elites = PopulationValue(structure.Take.of(population.value, cells.buffer().memref))
    elites = evaluate_population(tracer, elites, where=where, **functions)
    return apply(tracer, Offer, archive=population, population=elites, empties=True)


def _within(scorer: Scorer, depth: int) -> Scorer:
    """As seen from the function that is `depth` calls deep."""
    return replace(scorer, calls=scorer.calls[depth:], helpers=scorer.helpers[depth:])


def _leading_to(call: ast.AST, body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The statements that run before a call, on the way to it."""
    for number, node in enumerate(body):
        if call in ast.walk(node):
            sides = (node.body, node.orelse) if isinstance(node, ast.If | ast.For) else ()
            inner = [each for side in sides for each in _leading_to(call, side)]
            if isinstance(node, ast.For) and call not in ast.walk(node.iter):
                inner = [_with_body(node, inner)]
            return [*body[:number], *inner]
    return []


def _with_body(node: ast.For, body: list[ast.stmt]) -> ast.For:
    return ast.copy_location(ast.For(node.target, node.iter, body, []), node)


@dataclass
class _Replay:
    """Goes backwards through the loop or a helper, and keeps what it takes to score `population`."""

    frame: Frame
    place: ast.AST  # Where new nodes stand, in the file of the statements around them.
    population: PopulationValue
    is_one_function: bool  # If so, it is applied whichever way the branches go.
    carried: set[str]
    written: Mapping[ast.stmt, set[str]]
    wanted: set[str] = field(default_factory=set)

    def cut(self, body: Sequence[ast.stmt], scorers: Sequence[Scorer]) -> list[ast.stmt]:
        """Statements that leave the scored population in `SUBJECT`."""
        if not self.is_one_function:
            return self._needed(body, scorers)
        last = self.assign(self._remade(scorers))
        return [*self._needed(_leading_to(scorers[0].calls[0], body), []), last]

    def assign(self, value: ast.expr | Callable[[Tracer], Value]) -> ast.stmt:
        target = self._placed(ast.Name(SUBJECT, ast.Store()))
        return self._placed(ast.Assign([target], value if isinstance(value, ast.expr) else self._call(value)))

    def _return(self) -> ast.stmt:
        return self._placed(ast.Return(self._placed(ast.Name(SUBJECT, ast.Load()))))

    def _remade(self, scorers: Sequence[Any]) -> ast.Call:
        """Their first call, cut down to what makes the fitness function, which may be a closure."""
        call, helpers = scorers[0].calls[0], scorers[0].helpers
        if not helpers:
            functions = [keyword for keyword in call.keywords if keyword.arg in ("minimize", "maximize", None)]
            self._want(name for keyword in functions for name in scopes.reads(keyword))

            def score(tracer: Tracer, minimize: Value = None, maximize: Value = None, **_: Value) -> Value:
                return _evaluate_again(
                    tracer, self.population, scorers[0].grouping, minimize=minimize, maximize=maximize
                )

            return self._call(score, keywords=functions)
        helper, inner = helpers[0], replace(self, place=helpers[0], carried=set(), wanted=set())
        body = scopes.body_of(helper)
        same = (scorer for scorer in scorers if scorer.helpers[:1] == helpers[:1])
        within = [_within(scorer, 1) for scorer in same]
        kept = [self.assign(lambda _: self.population), *inner.cut(body, within), self._return()]
        cut = ast.copy_location(ast.FunctionDef(getattr(helper, "name", "lambda"), helper.args, kept, []), helper)
        names, nothing = scopes.parameters(helper), self._placed(ast.Constant(None))
        is_spread = any(isinstance(argument, ast.Starred) for argument in call.args)
        args = [
            arg if is_spread or helper.args.vararg or name in inner.wanted else nothing
            for name, arg in itertools.zip_longest(names, call.args)
            if arg
        ]
        keywords = [
            one if one.arg not in set(names) - inner.wanted else self._placed(ast.keyword(one.arg, nothing))
            for one in call.keywords
        ]
        self._want(inner.wanted - scopes.bound(body).union(names))
        self._want(name for part in (call.func, *args, *keywords) for name in scopes.reads(part))

        def callee(_: Tracer, function: Value) -> Function:
            if not isinstance(function, Function) or function.node is not helper:
                raise UserError("this call leads to several functions")
            return replace(function, node=cut)

        return self._placed(ast.Call(self._call(callee, call.func), args, keywords))

    def _call(self, body: Callable[..., Value], *args: ast.expr, keywords: Sequence[ast.keyword] = ()) -> ast.Call:
        builtins = self.frame.builtins.env  # Where imported files see it too.
        name = f"scorer {len(builtins)}"
        builtins[name] = Builtin(name, body, traced=True)
        return self._placed(ast.Call(self._placed(ast.Name(name, ast.Load())), list(args), list(keywords)))

    def _placed(self, node: Node) -> Node:
        return ast.copy_location(node, self.place)

    def _needed(self, body: Sequence[ast.stmt], scorers: Sequence[Scorer]) -> list[ast.stmt]:
        kept: list[ast.stmt] = []
        for node in reversed(body):
            changed = scopes.bound([node]) | self.written.get(node, set())
            parts = set(ast.walk(node))
            held = [scorer for scorer in scorers if scorer.calls[0] in parts]
            if isinstance(node, ast.If):
                then, otherwise = (self._needed(side, scorers) for side in (node.body, node.orelse))
                if then or otherwise:
                    self._want(scopes.reads(node.test))
                    kept.append(ast.copy_location(ast.If(node.test, then, otherwise), node))
            elif isinstance(node, ast.For) and (held or changed & self.wanted - self.carried):
                wanted = None
                while wanted != self.wanted:  # An iteration may need what the one before has left.
                    wanted, inner = set(self.wanted), self._needed(node.body, scorers)
                self._want(scopes.reads(node.iter))
                kept.append(_with_body(node, inner))
            else:
                if isinstance(node, ast.Return) and not self.is_one_function:
                    kept.append(self._return())
                if isinstance(node, ast.Break | ast.Continue) or changed & self.wanted - self.carried:
                    self._want(scopes.reads(node))
                    kept.append(node)
                if held:
                    kept.append(self.assign(self._remade([one for one in held if one.calls[0] is held[0].calls[0]])))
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
