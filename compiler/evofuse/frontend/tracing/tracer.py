"""The state of tracing: the scopes, the calls and loops that are open, and the source location."""

import ast
import itertools
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from evofuse.builder.array import Array, Index
from evofuse.builder.control import Var, check
from evofuse.builder.locations import in_library
from evofuse.builder.ops import I64, type_of
from evofuse.builder.scalar import Like, Scalar, lift
from evofuse.frontend.syntax.nodes import Evolve, LibrarySource, Source
from evofuse.frontend.syntax.scopes import Names
from evofuse.frontend.tracing import list_storage, ragged
from evofuse.frontend.tracing.aliasing import Aliasing, Allocation, Traits, allocation_of, attach, note_read, settled
from evofuse.frontend.tracing.constants import static_array
from evofuse.frontend.tracing.errors import CascadingError, NotConstant, place_name
from evofuse.frontend.tracing.joins import UNBOUND
from evofuse.frontend.tracing.operator_state import OperatorState
from evofuse.frontend.tracing.sequences import items_of
from evofuse.frontend.tracing.unrolled_lists import IsUnrolled
from evofuse.frontend.tracing.values import (
    Builtin,
    DictView,
    MaybeUnbound,
    UnrolledList,
    Unusable,
    Value,
    arrays_in,
    is_from_library,
    is_list,
    map_arrays,
    may_call_user,
)
from evofuse.stdlib import Definition
from evofuse_dialects import rng
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import Span, UserError

if TYPE_CHECKING:
    from evofuse.frontend.tracing.inputs import Inputs

Env = dict[str, Value]

STOPPED = "stop when"  # The variable, live in the `evolve` loop alone, with the code of its reason to stop.

MAX_TRACED = 50_000  # Expressions and statements, with every call inlined and every unrolled loop written out.
MAX_COPIES = 10_000  # Of the body of unrolled loops within one another.
MAX_NESTED = 600  # Expressions, statements and calls within one another.


@dataclass(eq=False)
class Edge:
    """A point that control reaches, with the variables there, or with the `value` that it returns."""

    point: ir.InsertionPoint
    env: Env
    value: Value = None


@dataclass(eq=False)
class Loop:
    """The jumps of one loop. A loop that is not unrolled goes on while `going` is true."""

    live: Names
    going: Var | None = None
    sources: Names = frozenset()  # The variables whose values an unrolled loop goes through.
    breaks: list[Edge] = field(default_factory=list)
    continues: list[Edge] = field(default_factory=list)


@dataclass(eq=False)
class Frame:
    """The variables of a file, a call or a comprehension."""

    source: Source
    parent: "Frame | None"
    local: Names
    written: Names = frozenset()  # The names that are written through, by the look of the source.
    captured: Names = frozenset()
    env: Env = field(default_factory=dict)
    loops: list[Loop] = field(default_factory=list)
    returns: list[Edge] = field(default_factory=list)
    returned: Var | None = None
    define: Callable[[str], Value] | None = None  # Gives the names that are defined on first use.
    module: str | None = None  # Of a file of the library.

    @property
    def builtins(self) -> "Frame":
        return self.parent.builtins if self.parent else self

    def find(self, name: str) -> Value:
        value = self.env.get(name, UNBOUND)
        return self.define(name) if value is UNBOUND and self.define else value


@dataclass(frozen=True)
class Context:
    """What the code being traced is inside of."""

    key: Scalar  # With `individual`, `counter` and `path`, this tells a random draw from all others.
    individual: Scalar = field(default_factory=lambda: lift(0))
    generation: Scalar | None = None  # Only inside the `evolve` loop.
    counter: Scalar | None = None
    path: tuple[object, ...] = ()
    shared_path: int | None = None  # Within an individual's function: where its part of `path` begins.
    signature: Hashable = None  # The shapes and dtypes of that function's arguments.
    counters: tuple[ir.Value, ...] = ()
    trips: tuple[int, ...] = ()  # The most iterations of each loop around.
    unpolled: int = 1  # Iterations of the loops around, since one of them last asked whether to go on.
    copies: int = 1  # How many times the unrolled loops around write this code out.
    violation: Var | None = None
    behaviour: list[Var] | None = None  # In a fitness function. It is empty until one is given.
    calls: tuple[ast.AST, ...] = ()
    call_spans: tuple[Span, ...] = ()  # Where each of those functions is called.
    operator: ir.OpView | None = None  # The operator whose function this is.
    is_guarded: bool = False  # Within a `try` that catches errors of arithmetic.

    def folded_key(self) -> Scalar:
        return self.key if self.counter is None else fold(self.key, self.counter)


def fold(key: Scalar, number: Like) -> Scalar:
    return Scalar(rng.Fold.build([type_of(I64)], key=key.ir, number=lift(number).to(I64).ir).result, I64)


class Tracer:
    library_value: Callable[[Definition], Value]  # What a definition of the standard library stands for.
    evolve: Callable[[Evolve, Names], None]
    after_statement: Callable[[ast.stmt], None]

    def __init__(self, frame: Frame, context: Context, inputs: "Inputs", traits: Traits) -> None:
        self.frame = frame
        self.callers: list[Frame] = []  # The frames that wait for this one.
        self.context = context
        self.inputs = inputs
        self.node: ast.AST = ast.Pass()
        self.sites: dict[tuple[object, ...], int] = {}
        self.common_draws: dict[tuple[object, ...], dict[tuple[object, ...], int]] = {}
        self.aliasing = Aliasing(traits, lambda: self.frame.source.span(self.node), inputs.capacity_factor)
        self.lists: set[Hashable] = set()  # The sites of the lists that could hold references.
        self.written_by: dict[ast.stmt, set[str]] = {}  # The variables whose arrays each statement has changed.
        self.traced = 0
        self.nested = 0
        self.requirements = 0  # How many `ga.require` have been traced.
        self.evaluations = Var(Scalar(0, I64))
        self.champion: Value = None  # The best individual up to the last generation, once the loop has begun.
        self.closing: set[ast.AST] = set()  # The calls of `ga.best` that an island may answer for itself.
        self.cross_island_reads: list[tuple[str, Span]] = []
        self.memory = OperatorState([])
        self.last_key: Scalar | None = None  # That of the draws after the loop, also in the functions that led to it.

    def note_cross_island_read(self, what: str = "this") -> None:
        self.cross_island_reads.append((what, self.frame.source.span(self.node)))

    @contextmanager
    def at(self, node: ast.AST) -> Iterator[None]:
        """Gives the ops that are made, and any error that has no place yet, the place of this node."""
        span, outer, self.node = self.frame.source.span(node), self.node, node
        self.traced, self.nested = self.traced + 1, self.nested + 1
        try:
            self._require_room()
            location = ir.Location.file(span.file, span.line, span.column, span.line, span.column + span.width)
            if isinstance(self.frame.source, LibrarySource):
                location = in_library(getattr(node, "lineno", 0), getattr(node, "col_offset", 0), location)
            with location:
                yield
        except UserError as error:
            error.span = error.span or span
            raise
        finally:
            self.node, self.nested = outer, self.nested - 1

    def _require_room(self) -> None:
        if self.traced > MAX_TRACED + 1:
            raise CascadingError
        if self.traced > MAX_TRACED:
            advice = "calls are inlined, and loops over tuples or around operators are unrolled"
            raise UserError(f"the program grows past the limit of {MAX_TRACED:,} operations here", help=advice)
        if self.nested > MAX_NESTED:
            raise UserError(f"calls and expressions are nested past the limit of {MAX_NESTED} levels here")

    @contextmanager
    def inside(self, frame: Frame | None = None, /, **changes: Value) -> Iterator[None]:
        outer, last_key = (self.frame, self.context, self.callers), self.last_key
        self.callers = [*self.callers, self.frame] if frame else self.callers
        self.frame, self.context = frame or self.frame, replace(self.context, **changes)
        try:
            yield
        finally:
            self.frame, self.context, self.callers = outer
            if self.last_key is not last_key and self.last_key is not None:
                self.context = replace(self.context, key=self.last_key)

    def unrolled_iteration(self, number: int, count: int) -> AbstractContextManager[None]:
        if (copies := self.context.copies * count) > MAX_COPIES:
            advice = "a loop is unrolled if it decides a shape, holds operators or goes through a tuple"
            raise UserError(
                f"these loops unroll to {copies:,} iterations, over the limit of {MAX_COPIES:,}", help=advice
            )
        return self.inside(path=(*self.context.path, number), copies=copies)

    def site(self, shared: bool = False) -> int:
        """A number for the current call.

        A `shared` one is the same in every individual's function that makes this call for the same time, the first, the
        second and so on, through whichever other functions it gets there.
        """
        path = self.context.path
        if shared and (start := self.context.shared_path) is not None:
            earlier = self.common_draws.setdefault((*path[:start], self.node), {})
            path = ("occurrence", earlier.setdefault(path, len(earlier)))
        return self.sites.setdefault((shared, *path, self.node), len(self.sites))

    def here(self, value: Value = None) -> Edge:
        return Edge(ir.InsertionPoint.current, dict(self.frame.env), value)

    def lookup(self, name: str) -> Value:
        frame: Frame | None = self.frame
        value, hidden = UNBOUND, False
        while frame is not None and (value := frame.find(name)) is UNBOUND:
            # As in Python, a function's variable hides outer ones from the start, and a file's once it is assigned.
            hidden |= name in frame.local and frame.parent is not None and frame.parent.parent is not None
            frame = frame.parent
        is_built_in = isinstance(value, Builtin) or is_from_library(value)
        if hidden and not is_built_in:  # `mean = mean(x)` can only mean one thing.
            advice = "a function cannot assign to a variable outside it: return the new value"
            raise UserError(f"`{name}` is used before it has a value", help=advice if frame else "assign it earlier")
        if value is UNBOUND:
            raise UserError(f"`{name}` is used before it has a value", help="assign it earlier, on every path")
        if isinstance(value, Unusable):
            raise CascadingError() if isinstance(value.error, CascadingError) else value.error
        if isinstance(value, MaybeUnbound):
            check(value.bound, f"`{name}` is used before it has a value", advice="assign it on every path")
            value = value.value
        return self.current(value)

    def current(self, value: Value) -> Value:
        """What a variable or an attribute holds, as it is now."""
        if self.aliasing.facts and any(map(list_storage.may_be_resized, arrays_in(value))):
            value = map_arrays(self._with_current_length, value)
        if isinstance(value, DictView) and value.current:
            value = DictView(**vars(value.current()), current=value.current)
        self.aliasing.uses += filter(None, (allocation_of(array) for array in arrays_in(value) if array.put))
        return value

    def _with_current_length(self, array: Array) -> Array:
        """Within a loop, a list may be resized by code that has not been traced yet."""
        if (storage := list_storage.storage_of(array)) is None:
            if list_storage.may_be_resized(array) and (copy := allocation_of(array)):
                note_read(copy)
            return array
        allocation, context = storage.allocation, self.context
        is_settled = allocation.operator is not context.operator or len(allocation.trips) == len(context.trips)
        is_settled |= context.generation is not None and not allocation.is_in_loop  # The loop does not carry it.
        return storage.get(storage.known_length() if is_settled else None, array)

    def is_built_in(self, callee: ast.expr) -> bool:
        """Whether what is called is certain to be no function of the user's."""
        if isinstance(callee, ast.Attribute) and callee.attr in ("pop", "popleft", "heappop"):
            return False  # These write, and give a value.
        while isinstance(callee, ast.Attribute):
            callee = callee.value
        frame: Frame | None = self.frame
        while isinstance(callee, ast.Name) and frame is not None:
            if callee.id in frame.env:
                return not may_call_user(frame.env[callee.id])
            frame = frame.parent
        return False

    def decides_shape(self) -> bool:
        """Whether an earlier trace found that what the loop or the array here computes must be a constant."""
        return place_name(ir.Location.current) in self.inputs.fixed

    def _constant_copy(self, name: str, array: Array) -> Array:
        """An array that is changed while compiling."""
        values, home = static_array(array, f"`{name}`"), ir.InsertionPoint.current.block

        def put(index: Index, value: Scalar) -> None:
            if ir.InsertionPoint.current.block != home or not all(part.is_constant for part in (*index, value)):
                causes = [*self.context.counters, *(part.ir for part in (*index, value))]
                raise NotConstant(f"`{name}` decides a shape or a bound, so this must be known when compiling", causes)
            values[tuple(part.constant for part in index)] = value.constant

        return replace(Array.of_constants(values), put=put, flat=None, reads=frozenset([put]), tag=array.tag)

    def allocation_site(self, *label: Hashable) -> Hashable:
        """By positions in the source, since some nodes are made anew in each trace.

        All operators that call one function share its sites. It is then traced alike, and its scores can be compared.
        """
        steps = (self.context.signature, *self.context.path[self.context.shared_path :], self.node)
        places = (
            tuple(getattr(step, part, 0) for part in step._attributes) if isinstance(step, ast.AST) else step
            for step in steps
        )
        return self.frame.source.file, *places, label

    def allocate(self, *label: Hashable, in_loop: bool = False) -> Allocation:
        """A new array, which the `label` tells from others at this node. A label begins with its variable's name."""
        context, is_written = self.context, label[0] in self.frame.written
        in_loop |= context.generation is not None
        allocation = self.aliasing.allocate(self.allocation_site(*label), is_written, context.operator, in_loop)
        allocation.trips = context.trips
        return allocation

    def stored_in(self, allocation: Allocation, array: Array, name: str) -> Value:
        """A new array as that allocation: computed now, and with storage of its own if it is mutable."""
        if is_list(array) and allocation.facts(IsUnrolled) and name.isidentifier():
            items = self.named(f"an item of {name}", tuple(items_of(array, "the length of this list")))
            return UnrolledList(list(items), ir.InsertionPoint.current.block)
        if not (is_list(array) and allocation.facts(ragged.IsRagged)):
            return self._stored(allocation, array, name)
        return self.ragged_in(allocation, *ragged.parts_of(array), name)

    def ragged_in(self, allocation: Allocation, rows: Array, lengths: Array, name: str) -> ragged.Ragged:
        counts = self.allocate(name, allocation.site, "lengths")
        allocation.is_mutable = counts.is_mutable = True
        rows = self._stored(allocation, ragged.with_room(allocation, rows), name)
        return ragged.Ragged({"rows": rows, "lengths": self._stored(counts, lengths, name)})

    def _stored(self, allocation: Allocation, array: Array, name: str) -> Array:
        if is_list(array) and list_storage.is_resized(allocation):
            storage = list_storage.ListStorage(allocation, array)
            storage.put(array)
            storage.fixed_length = array.shape[0] if isinstance(array.shape[0], int) else None
            return storage.get(storage.known_length())
        dtype, tag = list_storage.widened(allocation, array.dtype, array.tag)
        if (dtype, tag) != (array.dtype, array.tag):
            array = replace(array.astype(dtype), tag=tag)
        if array.put and array.cheap:
            return attach(array, allocation)
        if allocation.is_mutable:
            array = self._constant_copy(name, array) if self.decides_shape() else array.copy()
        elif array.reads or not array.cheap:
            array = array.snapshot()
        return attach(array, allocation)

    def named(self, name: str, value: Value) -> Value:
        """The value as a variable holds it. Each new array in it gets an identity, and a view stays a view."""
        numbers = itertools.count()

        def name_array(array: Array) -> Array:
            number = next(numbers)
            return settled(array) if array.base else self.stored_in(self.allocate(name, number), array, name)

        return map_arrays(name_array, value)

    def note_writes(self, node: ast.stmt, start: int) -> None:
        """Of a statement that began when there had been `start` writes."""
        if written := set(self.aliasing.writes[start:]):
            held = ((name, array) for name, value in self.frame.env.items() for array in arrays_in(value))
            self.written_by.setdefault(node, set()).update(
                name for name, array in held if allocation_of(array) in written
            )

    def bind(self, name: str, value: Value) -> None:
        value = self.named(name, value)
        self.frame.env.pop(name, None)  # Names stay in the order in which they were last assigned.
        self.frame.env[name] = value
