"""Variables, branches and loops as `with` blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager

from evofuse.builder.ops import (
    BOOL,
    F64,
    I64,
    DType,
    add_block,
    call,
    create,
    current_module,
    emit,
    function,
    new_cell,
    terminator,
    type_of,
)
from evofuse.builder.scalar import Bounds, Like, Scalar, convert, lift, promote
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.faults import FaultCode

PARALLEL = "kernel.parallel"
COUNTED_LOOPS = ("scf.for", PARALLEL)  # Both take (start, stop, step), and give their body an int64 counter.
LOOPS = (*COUNTED_LOOPS, "scf.while")
CONTROL_FLOW = ("scf.", PARALLEL)  # How the names of branches and loops begin.
INDEPENDENT = "independent"  # On the `scf.for` that a parallel loop is lowered to, for the vectorizer.
ROUNDS = "rounds"  # On a loop whose body is one parallel loop.
THREADS = "threads"  # On a parallel loop over tiles: how many threads share the parallel loops within each.
TRIPS = "trips"  # On a loop: about how many iterations to expect.


class Var:
    """A number that can be assigned to. `mem2reg` makes plain values of it. `bounds` must hold for all of them."""

    def __init__(self, first: Like | DType, bounds: Bounds | None = None, weak: bool = False) -> None:
        self.dtype: DType = lift(first).dtype if isinstance(first, Scalar | int | float) else first
        self.bounds = bounds
        self.weak = weak
        self.cell = new_cell(type_of(self.dtype))
        if isinstance(first, Scalar | int | float):
            self.set(first)

    def get(self) -> Scalar:
        return Scalar(emit("memref.load", [self.cell], type_of(self.dtype)), self.dtype, self.weak, self.bounds)

    def set(self, value: Like) -> None:
        create("memref.store", [lift(value).to(self.dtype).ir, self.cell])


def _enter(op: ir.OpView, types: Sequence[ir.Type] = (), region: int = 0) -> ir.Block:
    block = add_block(op, types, region)
    with ir.InsertionPoint(block):
        _end(op)
    return block


def _end(op: ir.OpView) -> None:
    create(kernel.ParallelEnd.OPERATION_NAME if op.name == PARALLEL else "scf.yield")


def at_end(block: ir.Block) -> ir.InsertionPoint:
    return ir.InsertionPoint(terminator(block))


def branches(condition: Like) -> tuple[ir.InsertionPoint, ir.InsertionPoint]:
    """The two sides of an `if`, each for a `with` block."""
    op = create("scf.if", [lift(condition).ir], regions=2)
    return at_end(_enter(op, region=0)), at_end(_enter(op, region=1))


def when(condition: Like) -> AbstractContextManager[object]:
    return at_end(_enter(create("scf.if", [lift(condition).ir], regions=2)))


def choose(
    condition: Like, if_true: Callable[[], Sequence[Like]], if_false: Callable[[], Sequence[Like]]
) -> list[Scalar]:
    """The values of one function or the other. Unlike `select`, only the chosen one runs."""
    condition = lift(condition)
    if condition.is_constant:
        return [lift(value) for value in (if_true if condition.constant else if_false)()]
    then, otherwise = branches(condition)
    with then:
        firsts = if_true()
    with otherwise:
        seconds = if_false()
    results = []
    for first, second in zip(firsts, seconds, strict=True):
        # Stand-ins of the same types tell the joined type without making any op.
        joined, _ = promote(*(Scalar(0, lift(value).dtype, lift(value).weak) for value in (first, second)))
        low, high = min(lift(first).low, lift(second).low), max(lift(first).high, lift(second).high)
        with ir.InsertionPoint(then.block.owner):
            result = Var(joined.dtype, (low, high), joined.weak)
        for side, value in ((then, first), (otherwise, second)):
            with side:
                result.set(value)
        results.append(result.get())
    return results


@contextmanager
def loop(
    stop: Like, start: Like = 0, step: int = 1, *, parallel: bool = False, marks: Mapping[str, object] = {}
) -> Iterator[Scalar]:
    """`for i in range(start, stop, step)`, with a positive step. A `parallel` loop may run in any order."""
    first, last = lift(start).to(I64), lift(stop).to(I64)
    if not (first.is_constant and last.is_constant) and (longest := (last.high - first.low) // step) < 2**30:
        marks = {TRIPS: longest // 2 + 1, **marks}
    op = create(PARALLEL if parallel else "scf.for", [first.ir, last.ir, lift(step).ir], regions=1, **marks)
    block = _enter(op, [type_of(I64)])
    with at_end(block):
        yield Scalar(block.arguments[0], I64, weak=True, bounds=(first.low, max(first.low, last.high - 1)))


def is_parallel(op: ir.OpView) -> bool:
    """Whether an op is a loop whose iterations are independent, before `lower-parallel` or after it."""
    return (name := op.name) == PARALLEL or (name == "scf.for" and INDEPENDENT in op.attributes)


def convert_loop(old: ir.OpView, name: str, **marks: object) -> None:
    """Replaces a loop with another of the `COUNTED_LOOPS`, which takes over its body and attributes."""
    with ir.InsertionPoint(old), old.location:
        new = create(name, old.operands, regions=1, **{key: old.attributes[key] for key in old.attributes}, **marks)
        old.regions[0].blocks[0].append_to(new.regions[0])
        terminator(body := new.regions[0].blocks[0]).erase()
        with ir.InsertionPoint(body):
            _end(new)
    old.erase()


@contextmanager
def loop_while(condition: Callable[[], Like], trips: int | None = None) -> Iterator[None]:
    """`while condition()`. `trips` tells the targets about how many iterations to expect."""
    op = create("scf.while", regions=2, **({} if trips is None else {TRIPS: trips}))
    with ir.InsertionPoint(add_block(op)):
        create("scf.condition", [lift(condition()).ir])
    with at_end(_enter(op, region=1)):
        yield


@contextmanager
def probe() -> Iterator[Scalar]:
    """An index for code that is built only to learn its types, and then thrown away."""
    with loop(2) as index:
        yield index
    index.ir.owner.owner.erase()


def alive() -> Scalar:
    """Whether there has been no fault and no interrupt."""
    return Scalar(kernel.Alive.build([type_of(BOOL)]).result, BOOL)


def check(holds: Like, message: str, value: Like = 0, advice: str = "", code: FaultCode = FaultCode.CHECK) -> None:
    """Ends the run with an error at the current location unless `holds`. `{}` in the message shows `value`.

    The kernel goes on for a while, so what follows must be safe either way.
    """
    if lift(holds).constant is not True:
        with when(~lift(holds)):
            kernel.Fail.build(
                message=message,
                advice=advice,
                code=code.value,
                value=convert(value, F64, False).ir,
                individual=lift(-1).ir,
            )


def rarely(name: str, body: Callable[..., Scalar], *arguments: Scalar) -> Scalar:
    """`body(*arguments)` as a call to one shared scalar function, for long code that seldom runs.

    The result has the dtype of the first argument.
    """
    if all(argument.is_constant for argument in arguments):
        return body(*arguments)
    dtype = arguments[0].dtype
    symbol, types = f"{name}_{dtype}", [type_of(argument.dtype) for argument in arguments]
    module = current_module()
    if symbol not in ir.SymbolTable(module):
        with ir.InsertionPoint.at_block_begin(module.regions[0].blocks[0]):
            block = add_block(function(symbol, types, types[:1], sym_visibility="private"), types)
        with ir.InsertionPoint(block):
            formals = [Scalar(formal, actual.dtype) for formal, actual in zip(block.arguments, arguments, strict=True)]
            create("func.return", [body(*formals).to(dtype).ir])
    return Scalar(call(symbol, [argument.ir for argument in arguments], types[:1])[0], dtype)
