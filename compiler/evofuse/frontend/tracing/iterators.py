"""Generators, `zip` and the like. Python makes their items on demand and once, and the compiler all at once.

Where the two could be told apart, the program is refused.
"""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.ops import I64
from evofuse.frontend.syntax import scopes
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.unrolled_lists import items_now
from evofuse.frontend.tracing.values import IteratorValue, ListTag, SequenceValue, Value
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

_ADVICE = "make it a list, as in `[x for x in …]`"


def _home(tracer: Tracer) -> tuple[object, ...]:
    context = tracer.context
    return context.operator, context.generation is None, *context.counters


def deferred(tracer: Tracer, items: Callable[[], Value], node: ast.expr | None = None) -> IteratorValue:
    return IteratorValue(items, _home(tracer), scopes.reads(node) if node else frozenset(), tracer.frame)


def kept(tracer: Tracer, value: Value) -> Value:
    """The value as a variable keeps it."""
    if isinstance(value, SequenceValue) and value.is_iterator:
        return deferred(tracer, for_later(tracer, value))
    return value


def for_later(tracer: Tracer, sequence: SequenceValue) -> Callable[[], SequenceValue]:
    """Gives the sequence when it is gone through, by which time its length must be the same."""
    start = len(tracer.aliasing.resizes)

    def unchanged() -> SequenceValue:
        if tracer.aliasing.has_resized(sequence.reads, start):
            raise UserError("a list has been resized since this iterator was made of it", help=_ADVICE)
        return sequence

    return unchanged


def wraps_generator(tracer: Tracer, node: ast.Call) -> bool:
    return scopes.is_wrapper(node) and tracer.is_built_in(node.func) and bool(_generators(tracer, node))


def consumed(tracer: Tracer, value: Value, exhausts: bool = False) -> Value:
    """The items of an iterator, for a use that `exhausts` it or that may not. Any other value stays as it is."""
    if not isinstance(value, IteratorValue):
        return items_now(value)
    user, here = (tracer.context.path, tracer.node), ir.InsertionPoint.current.block
    if value.home != _home(tracer):
        raise UserError("this iterator gives its items only once, but is used in a loop", help=_ADVICE)
    if value.user not in (None, user):
        if value.exhausted_in is None or value.exhausted_in != here:
            raise UserError("this iterator has been used before, and gives its items only once", help=_ADVICE)
        return replace(Array.of_items([], dtype=I64), tag=ListTag(weak=True))
    value.user, value.exhausted_in = user, here if exhausts else None
    return value.items()


@contextmanager
def made_in_advance(tracer: Tracer, node: ast.For) -> Iterator[Callable[[], None]]:
    """Around a loop, which calls the given function once it has its items. Its body must not change them."""
    aliasing, generators = tracer.aliasing, _generators(tracer, node.iter)
    first_use, allocations = len(aliasing.uses), aliasing.allocations
    used, start = set[object](), len(aliasing.writes)

    def made() -> None:
        used.update(aliasing.uses[first_use:])

    yield made
    rebinds = any(names & scopes.bound(node.body) for names in generators)
    if rebinds or (generators and used & aliasing.changes_since(start, allocations)):
        span = tracer.frame.source.span(node.iter)
        raise UserError("this loop changes what its generator reads", span, f"test inside the loop, or {_ADVICE}")


def _own_reads(tracer: Tracer, iterator: IteratorValue) -> scopes.Names:
    """Those of the current function's variables that it reads. A caller's are others, whatever their names."""
    frame = iterator.frame
    while frame is not None and frame is not tracer.frame:
        frame = frame.parent
    return iterator.reads if frame else frozenset()


def _generators(tracer: Tracer, node: ast.expr) -> list[scopes.Names]:
    """For each generator in an expression, the variables that it reads."""
    values = (tracer.frame.env.get(name) for name in scopes.reads(node))
    named = [_own_reads(tracer, value) for value in values if isinstance(value, IteratorValue) and value.reads]
    return named + [scopes.reads(part) for part in ast.walk(node) if isinstance(part, ast.GeneratorExp)]
