"""A may-alias analysis that finds where a copy, made where Python would share one array, changes a program's meaning.

Lists and variables that differ from path to path hold copies. That shows only if one of the two arrays is then changed
and the other one read. The events stand in the IR as `kernel.event` ops, which gives them its control flow.
"""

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
class _Regions:
    """An op that holds events, without all else that it holds."""

    is_branch: bool
    bodies: "list[list[Event | _Regions]]"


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
        if other is self or not other.size:
            return self
        aliases = self.aliases if other.aliases is self.aliases else other.aliases | self.aliases
        return _State(aliases, other.stale | self.stale)

    @property
    def size(self) -> int:
        return len(self.aliases) + len(self.stale)

    def assigned(self, sources: dict[Object, Object | None], span: Span) -> "_State":
        holders: dict[Object, list[Object]] = {copy: [] for copy in sources}
        for copy, source in sources.items():
            if source is not None:
                holders.setdefault(source, [source]).append(copy)
        aliases = self.aliases.copy()
        affected = [(x, y, aliases.pop((x, y))) for x, y in self.aliases if x in holders or y in holders]
        aliases |= {(a, b): span for group in holders.values() for a in group for b in group if a != b}
        aliases |= {(a, b): at for x, y, at in affected for a in holders.get(x, (x,)) for b in holders.get(y, (y,))}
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
    markers: list[ir.OpView] = []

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

    def steps_of(block: ir.Block) -> list[Event | _Regions]:
        steps: list[Event | _Regions] = []
        for op in ops_of(block):
            if isinstance(op, kernel.Event):
                markers.append(op)
                steps.append(events[op.number])
            elif len(op.regions) and any(bodies := [steps_of(inner) for inner in blocks_of(op)]):
                steps.append(_Regions(op.name == "scf.if", bodies))
        return steps

    def after_steps(steps: list[Event | _Regions], state: _State) -> _State:
        for step in steps:
            if not isinstance(step, _Regions):
                state = after_event(step, state)
            elif step.is_branch:
                then, *otherwise = (after_steps(side, state) for side in step.bodies)
                state = then | next(iter(otherwise), state)
            else:  # Any other region may run any number of times.
                size = -1
                while state.size > size:
                    size = state.size
                    for body in step.bodies:
                        state |= after_steps(body, state)
        return state

    after_steps(steps_of(block), _State())
    for marker in markers:
        marker.erase()
    return list(conflicts.values())
