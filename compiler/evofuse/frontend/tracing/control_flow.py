"""Bringing the paths of branches and loops together again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from evofuse.builder.array import Array
from evofuse.builder.control import Var, when
from evofuse.builder.ops import ops_of
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.syntax.scopes import Names
from evofuse.frontend.tracing import list_storage, strings
from evofuse.frontend.tracing.errors import NotConstant, Tentative
from evofuse.frontend.tracing.joins import (
    UNBOUND,
    ArrayType,
    Mismatch,
    Same,
    Storage,
    ValueType,
    arrays_of,
    join,
    put_all,
)
from evofuse.frontend.tracing.tracer import Edge, Env, Loop, Tracer
from evofuse.frontend.tracing.values import JOINED, Complex, ListTag, Unusable, Value, arrays_in, is_list
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

GUESSED_GROWTH = 1024


class RewindPoint:
    """A place in the IR to come back to."""

    def __init__(self, tracer: Tracer) -> None:
        self.op = lift(0).ir.owner
        self.point = ir.InsertionPoint.current
        self.frame = tracer.frame
        self.env = dict(tracer.frame.env)
        self.jumps = [(jumps, len(jumps)) for loop in self.frame.loops for jumps in (loop.breaks, loop.continues)]
        self.jumps.append((self.frame.returns, len(self.frame.returns)))
        self.tracer, self.resizes = tracer, len(tracer.aliasing.resizes)

    def before(self) -> ir.InsertionPoint:
        return ir.InsertionPoint(self.op)

    def jumped(self) -> bool:
        """Whether control may have left, since this mark, for somewhere outside."""
        return any(len(jumps) > count for jumps, count in self.jumps)

    def holds(self, values: Sequence[Value]) -> bool:
        """Whether all of these are one array that was there before this mark, and that so needs no copy."""
        earlier = (array for value in self.env.values() for array in arrays_in(value))
        if storage := list_storage.storage_of(values[0]):
            return all(list_storage.storage_of(value) is storage for value in values) and any(
                list_storage.storage_of(array) is storage for array in earlier
            )
        same = isinstance(values[0], Array) and all(value is values[0] for value in values)
        return same and any(array is values[0] for array in earlier)

    def rewind(self) -> None:
        ops, end = ops_of(self.point.block), self.point.ref_operation
        for op in reversed(ops[ops.index(self.op) + 1 : None if end is None else ops.index(end)]):
            op.erase()
        self.frame.env = dict(self.env)
        for jumps, count in self.jumps:
            del jumps[count:]
        del self.tracer.aliasing.resizes[self.resizes :]


def variable(tracer: Tracer, name: str, kind: ValueType) -> Storage:
    return Storage(kind, partial(tracer.allocate, name))


def _join_paths(tracer: Tracer, values: Sequence[Value]) -> ValueType:
    """Lists may differ in length, and strings at all, unless the path can be chosen while compiling."""
    try:
        return join(values)
    except Mismatch:
        kind = join(values, ragged=True)
        is_text = tracer.context.operator and all(map(strings.is_string, values))
        if is_text or tracer.aliasing.falls_back(tracer.allocation_site("paths")):
            return kind
        raise


def merge(
    tracer: Tracer, mark: RewindPoint, edges: Sequence[Edge], live: Names, causes: Sequence[Scalar] = ()
) -> Edge | None:
    """The one point that all of these paths from the mark lead to. `causes` decided between them."""
    if len(edges) <= 1:
        return next(iter(edges), None)
    env, storages = dict(mark.env), {}
    for name in sorted({name for edge in edges for name in edge.env}):
        values = [edge.env.get(name, UNBOUND) for edge in edges]
        if all(value is env.get(name, UNBOUND) for value in values):
            continue
        env.pop(name, None)
        if mark.holds(values):
            env[name] = values[0]
            continue
        try:
            if name in live:
                with mark.before():
                    storages[name] = variable(tracer, name, _join_paths(tracer, values))
        except Mismatch as mismatch:
            advice = "give it one shape and kind on every path"
            env[name] = Unusable(NotConstant(f"`{name}` is {mismatch}", [cause.ir for cause in causes], advice))
    with mark.before():
        reached = Var(False)
    for edge in edges:
        store(tracer, edge, storages)
        with edge.point:
            reached.set(True)
    with mark.point, when(reached.get()) if mark.jumped() else mark.point:
        tracer.aliasing.connect(edge.point for edge in edges)
        return Edge(ir.InsertionPoint.current, env | load(storages))


def merge_values(tracer: Tracer, mark: RewindPoint, edges: Sequence[Edge]) -> Value:
    """The value that arrives by one of these paths from the mark. Raises Mismatch."""
    values = [edge.value for edge in edges]
    is_straight = len(edges) == 1 and edges[0].point.block == mark.point.block
    if is_straight or mark.holds(values):
        tracer.aliasing.connect(edge.point for edge in edges)
        return values[0] if is_straight else list_storage.current(values[0])
    with mark.before():
        # A missing `return` is a mistake far more often than a None that is meant.
        kind = join(values) if any(value is None for value in values) else _join_paths(tracer, values)
        storage = variable(tracer, "the result", kind)
    for edge in edges:
        with edge.point:
            storage.put(edge.value)
            tracer.aliasing.assign(list(storage.copies(edge.value)))
    tracer.aliasing.connect(edge.point for edge in edges)
    return storage.get()


def load(storages: dict[str, Storage]) -> Env:
    return {name: storage.get() for name, storage in storages.items()}


def store(tracer: Tracer, edge: Edge, storages: dict[str, Storage]) -> None:
    pairs = [(storage, edge.env.get(name, UNBOUND)) for name, storage in storages.items()]
    with edge.point:
        put_all(pairs)
        tracer.aliasing.assign([copy for storage, value in pairs for copy in storage.copies(value)])


def rebound(env: Env, names: Names, only_augmented: Names) -> list[str]:
    """The names that get a new value. `+=` changes an array in place, unless it is a list that never grows."""
    held = {name: env[name].real if isinstance(env.get(name), Complex) else env.get(name) for name in only_augmented}
    arrays = {name: value for name, value in held.items() if isinstance(value, Array)}
    in_place = {name for name, array in arrays.items() if not is_list(array) or list_storage.storage_of(array)}
    in_place |= {name for name in only_augmented if hasattr(env.get(name), "combine_in_place")}
    return sorted(names - in_place)


def infer_loop_types(
    mark: RewindPoint,
    names: Sequence[str],
    trace: Callable[[dict[str, ValueType]], Sequence[Env]],
    ragged: bool = False,
) -> None:
    """Traces a loop again until each of its variables has a kind that holds what every iteration leaves in it.

    `trace` gives the variables at the loop's head, and wherever an iteration ends.
    """
    kinds = {name: join([mark.env.get(name, UNBOUND)], bounded=False) for name in names}
    for attempt in range(8):
        ends, wider = trace(kinds), {}
        for name in names:
            try:
                wider[name] = join([end.get(name, UNBOUND) for end in ends], bounded=False, ragged=ragged)
            except Mismatch as mismatch:
                raise LoopMismatch(name, mismatch) from None
            if isinstance(kind := wider[name], Same) and isinstance(kind.value, Unusable):
                raise kind.value.error
            if attempt >= 2:
                wider[name] = _with_room(mark.tracer, kinds[name], wider[name])
        if wider == kinds:
            return
        growing, kinds = [name for name in names if wider[name] != kinds[name]], wider
        mark.rewind()
    for name in growing:  # As by `a = a + [x]`. The next trace gives it room.
        for place, kind in arrays_of(kinds[name]):
            if isinstance(kind.tag, ListTag):
                room = list_storage.Capacity(max(list_storage.GUESSED_CAPACITY, kind.dims[0][1]))
                mark.tracer.allocate(name, *place).learn(room)
    raise UserError("an array in this loop grows with every iteration", help="make it at its full size before the loop")


def _with_room(tracer: Tracer, old: ValueType, new: ValueType) -> ValueType:
    """An array that keeps growing, as by `a = np.append(a, x)`, gets room. A run that needs more compiles again."""
    if not (isinstance(old, ArrayType) and isinstance(new, ArrayType) and new.tag is JOINED):
        return new
    if old.can_overflow:
        room = old.dims[0][1]
    elif new.dims[0][1] > old.dims[0][1]:
        room = (new.dims[0][1] + GUESSED_GROWTH) * tracer.aliasing.capacity_factor**2
    else:
        return new
    return replace(new, dims=((0, room), *new.dims[1:]), can_overflow=True)


class LoopMismatch(Tentative):
    def __init__(self, name: str, mismatch: Mismatch) -> None:
        message = f"`{name}` is {mismatch.first} when this loop starts, but {mismatch.second} after an iteration"
        super().__init__(message, help="a variable keeps its shape and kind from one iteration to the next")


@contextmanager
def open_loop(tracer: Tracer, loop: Loop) -> Iterator[None]:
    frame = tracer.frame
    frame.loops.append(loop)
    try:
        yield
    finally:
        frame.loops.pop()
