"""A may-alias analysis that finds where a copy, made where Python would share one array, changes a program's meaning.

Lists and variables that differ from path to path hold copies. That shows only if one of the two arrays is then changed
and the other one read. The events stand in the IR as `kernel.event` ops, which gives them its control flow.
"""

import functools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from evofuse.builder.ops import blocks_of, ops_of
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import Span

Object = Hashable


@dataclass(frozen=True)
class Assign:
    """All at once, each object becomes a copy of its source or, with None, something new."""

    sources: dict[Object, Object | None]
    span: Span


@dataclass(frozen=True)
class Insert:
    """A list takes a copy of an array, and keeps what else it holds."""

    container: Object
    item: Object
    span: Span


@dataclass(frozen=True)
class Write:
    target: Object
    span: Span


@dataclass(frozen=True)
class Read:
    source: Object
    span: Span


@dataclass(frozen=True, eq=False)
class Label:
    """Where the paths that `Jump` here go on. The IR has flags for this, which would not tell the analysis as much."""


@dataclass(frozen=True)
class Jump:
    label: Label


Event = Assign | Insert | Write | Read | Label | Jump


@dataclass(frozen=True)
class Conflict:
    """`read` does not see `write`, because of the copy that was made at `copied`."""

    copied: Span
    write: Write
    read: Read


@dataclass(frozen=True)
class _State:
    """`aliases` has both orders of each pair. An object is its own alias if it holds one array twice."""

    aliases: dict[tuple[Object, Object], Span] = field(default_factory=dict)
    stale: dict[Object, tuple[Span, Write]] = field(default_factory=dict)

    def __or__(self, other: "_State") -> "_State":
        return _State(other.aliases | self.aliases, other.stale | self.stale)

    @property
    def size(self) -> int:
        return len(self.aliases) + len(self.stale)

    def assigned(self, sources: dict[Object, Object | None], span: Span) -> "_State":
        @functools.cache
        def holders(source: Object) -> list[Object]:
            return [*(copy for copy, of in sources.items() if of == source), *[source] * (source not in sources)]

        groups = [holders(source) for source in sources.values() if source is not None]
        aliases = {(a, b): span for group in groups for a in group for b in group if a != b}
        aliases |= {(a, b): at for (x, y), at in self.aliases.items() for a in holders(x) for b in holders(y)}
        return _State(aliases, {old: cause for old, cause in self.stale.items() if old not in sources})

    def inserted(self, event: Insert) -> "_State":
        others = [event.item, *(b for a, b in self.aliases if a == event.item)]
        pairs = (pair for other in others for pair in ((event.container, other), (other, event.container)))
        return self | _State(dict.fromkeys(pairs, event.span))

    def written(self, event: Write) -> "_State":
        return self | _State(stale={b: (at, event) for (a, b), at in self.aliases.items() if a == event.target})


def find_conflicts(block: ir.Block, events: Sequence[Event]) -> list[Conflict]:
    """Also removes the `kernel.event` ops."""
    conflicts: dict[Object, Conflict] = {}
    arriving = defaultdict[Label, _State](_State)
    markers: set[ir.OpView] = set()

    def after_event(event: Event, state: _State) -> _State:
        match event:
            case Assign():
                return state.assigned(event.sources, event.span)
            case Jump():
                arriving[event.label] |= state
                return _State()
            case Label():
                return state | arriving.pop(event, _State())
            case Insert():
                return state.inserted(event)
            case Write():
                return state.written(event)
        if event.source in state.stale:
            conflicts.setdefault(event.source, Conflict(*state.stale[event.source], event))
        return state

    def after_block(block: ir.Block, state: _State) -> _State:
        for op in ops_of(block):
            if isinstance(op, kernel.Event):
                markers.add(op)
                state = after_event(events[op.number], state)
            elif op.name == "scf.if":
                then, *otherwise = (after_block(side, state) for side in blocks_of(op))
                state = then | next(iter(otherwise), state)
            elif len(op.regions):  # Any other region may run any number of times.
                size = -1
                while state.size > size:
                    size = state.size
                    for inner in blocks_of(op):
                        state |= after_block(inner, state)
        return state

    after_block(block, _State())
    for marker in markers:
        marker.erase()
    return list(conflicts.values())
