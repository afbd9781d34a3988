"""`for` and `while`. A loop stays a loop, unless its iterations differ in a way that only the compiler can follow."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from evofuse.builder.array import Dim
from evofuse.builder.control import Var, alive, choose, loop, loop_while, when
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Like, Scalar, lift, select
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.nodes import Stop
from evofuse.frontend.syntax.scopes import Names
from evofuse.frontend.tracing import assignments, expressions, iterators, list_methods, statements
from evofuse.frontend.tracing.control_flow import (
    LoopMismatch,
    RewindPoint,
    infer_loop_types,
    load,
    merge,
    open_loop,
    rebound,
    store,
    variable,
)
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.joins import ValueType
from evofuse.frontend.tracing.sequences import as_sequence, unrolled_length
from evofuse.frontend.tracing.set_loops import only_adds_up
from evofuse.frontend.tracing.tracer import Edge, Env, Loop, Tracer
from evofuse.frontend.tracing.unrolled_lists import Items
from evofuse.frontend.tracing.values import SequenceValue, Value
from evofuse_dialects.mlir import ir

MISMATCHED_ITERATIONS = 16  # A loop in which a variable changes its shape is unrolled, if it is no longer than this.
UNPOLLED_ITERATIONS = 1 << 24  # Loops that may make more iterations than this ask whether the run was interrupted.


@contextmanager
def iteration(tracer: Tracer, counter: Scalar, unpolled: int) -> Iterator[None]:
    outer = tracer.context
    counters = (*outer.counters, counter.ir)
    trips = (*outer.trips, counter.high + 1)
    with tracer.inside(key=outer.folded_key(), counter=counter, counters=counters, trips=trips, unpolled=unpolled):
        yield


@contextmanager
def iterations(
    tracer: Tracer, length: Dim | None, goes_on: Callable[[], Like] | None = None, parallel: bool = False
) -> Iterator[Scalar]:
    """A loop of at most `length` iterations, that ends early when `goes_on()` is false or the run is interrupted."""
    longest = UNPOLLED_ITERATIONS + 1 if length is None else lift(length).high
    polls, unpolled = longest > UNPOLLED_ITERATIONS, tracer.context.unpolled * max(longest, 1)
    if length is not None and not polls and unpolled > UNPOLLED_ITERATIONS:
        length, unpolled = select(alive(), length, 0), longest
    if length is not None and not polls and goes_on is None:
        with loop(length, parallel=parallel) as counter, iteration(tracer, counter, unpolled):
            yield counter
        return
    count = Var(Scalar(0, I64), bounds=(0, 2**62 if length is None else max(longest - 1, 0)), weak=True)

    def condition() -> Scalar:
        within = True if length is None else Scalar(count.get().ir, I64) < length
        with iteration(tracer, count.get(), 1):
            return (alive() if polls else lift(True)) & within & (goes_on() if goes_on else True)

    with loop_while(condition, trips=None if polls else longest // 2 + 1):
        counter = count.get()
        count.set(counter + 1)
        with iteration(tracer, counter, 1 if polls else unpolled):
            yield counter


def _live_in(tracer: Tracer, node: ast.For | ast.While, live_after: Names) -> Names:
    carried = tracer.frame.loops[0].live if tracer.frame.loops and Stop in scopes.exits([node]) else frozenset()
    return scopes.live_before([node], live_after, carried)[0]


def _rolled(
    tracer: Tracer,
    node: ast.For | ast.While,
    live_after: Names,
    begin: Callable[[Callable[[], Env], Var | None], AbstractContextManager[None]],
    may_unroll: bool = False,
) -> Edge | None:
    frame, mark = tracer.frame, RewindPoint(tracer)
    live = _live_in(tracer, node, live_after)
    assigned = scopes.bound([node])
    names = rebound(mark.env, assigned & live, assigned - scopes.bound([node], augmented=False))
    kept = {name: value for name, value in mark.env.items() if name in live or name not in assigned}
    jumps = scopes.exits(node.body)
    result: dict[str, Value] = {}

    def trace(kinds: dict[str, ValueType]) -> Sequence[Env]:
        storages = {name: variable(tracer, name, kind) for name, kind in kinds.items()}
        store(tracer, tracer.here(), storages)
        state = Loop(live, Var(True) if jumps - {ast.Continue} else None)
        heads = [mark.env]

        def head() -> Env:
            heads.append(kept | load(storages))
            return dict(heads[-1])

        with begin(head, state.going), open_loop(tracer, state):
            body = ir.InsertionPoint.current
            end = statements.block(tracer, node.body, live)
        edges = [*state.breaks, *state.continues, *filter(None, [end])]
        result.update(storages=storages, edges=edges, body=body, broke=bool(state.breaks))
        return [heads[0], heads[-1], *(edge.env for edge in edges)]

    infer_loop_types(mark, names, trace, ragged=not may_unroll)
    for edge in result["edges"]:
        store(tracer, edge, result["storages"])
    with result["body"]:
        tracer.aliasing.connect(edge.point for edge in result["edges"])
    endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and node.test.value
    if endless and mark.jumped() and not result["broke"]:
        return None
    may_have_returned = frame.returned is not None and mark.jumped()
    with when(~frame.returned.get()) if frame.returned and may_have_returned else mark.point:
        if may_have_returned:
            tracer.aliasing.connect([ir.InsertionPoint(ir.InsertionPoint.current.block.owner)])
        return Edge(ir.InsertionPoint.current, kept | load(result["storages"]))


def while_loop(tracer: Tracer, node: ast.While, live: Names) -> Edge | None:
    @contextmanager
    def begin(head: Callable[[], Env], going: Var | None) -> Iterator[None]:
        def test() -> list[Scalar]:
            tracer.frame.env = head()
            return [expressions.truth(tracer, node.test)]

        with iterations(tracer, None, lambda: choose(going.get() if going else True, test, lambda: [False])[0]):
            tracer.frame.env = head()
            yield

    return _rolled(tracer, node, live, begin)


def for_loop(tracer: Tracer, node: ast.For, live: Names) -> Edge | None:
    with iterators.made_in_advance(tracer, node) as made:
        with tracer.at(node.iter):
            source = expressions.evaluate(tracer, node.iter)
            is_unordered = hasattr(source, "unordered") and only_adds_up(node, tracer.frame.env, live)
            sequence = as_sequence(source.unordered() if is_unordered else source)
        made()
        start = len(tracer.aliasing.writes), tracer.aliasing.allocations
        end = _for_each(tracer, node, sequence, live)
        if is_unordered and tracer.aliasing.changes_since(*start):
            source.sequence()  # Refuses.
        if isinstance(source, Items):
            source.now()  # Refuses a list that the last iteration has resized.
        return end


def _for_each(tracer: Tracer, node: ast.For, sequence: SequenceValue, live: Names) -> Edge | None:
    counters: set[ir.Value] = set()

    @contextmanager
    def begin(head: Callable[[], Env], going: Var | None) -> Iterator[None]:
        with iterations(tracer, sequence.length, going.get if going else None, sequence.is_parallel) as counter:
            counters.clear()  # That of an earlier trace is gone.
            counters.add(counter.ir)
            tracer.frame.env = head()
            assignments.assign(tracer, node.target, sequence.item(counter))
            yield

    mark = RewindPoint(tracer)
    is_short = isinstance(sequence.length, int) and sequence.length <= MISMATCHED_ITERATIONS
    try:
        if not (sequence.unrolled or tracer.decides_shape()) and lift(sequence.length).high > 0:
            with list_methods.keeping_length(tracer, node, sequence):
                return _rolled(tracer, node, live, begin, is_short)
    except LoopMismatch:
        if not is_short:
            raise
    except NotConstant as error:
        if not error.sources & counters:
            raise
    mark.rewind()
    return _unrolled(tracer, node, sequence, live)


def _unrolled(tracer: Tracer, node: ast.For, sequence: SequenceValue, live_after: Names) -> Edge | None:
    live = _live_in(tracer, node, live_after)
    mark, state = RewindPoint(tracer), Loop(live, sources=scopes.reads(node.iter))
    end: Edge | None = tracer.here()
    with ExitStack() as points, open_loop(tracer, state):
        for number in range(count := unrolled_length(sequence.length, "the length of this loop")):
            if end is None:
                break
            points.enter_context(end.point)
            tracer.frame.env = end.env
            state.continues = []
            start = RewindPoint(tracer)
            with tracer.unrolled_iteration(number, count):
                assignments.assign(tracer, node.target, sequence.item(lift(number)))
                end = statements.block(tracer, node.body, live)
            ends = [*state.continues, *filter(None, [end])]
            state.continues.clear()
            end = merge(tracer, start, ends, live)
    return merge(tracer, mark, [*state.breaks, *filter(None, [end])], live_after)
