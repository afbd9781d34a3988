"""The `kernel` dialect: what the code of one individual needs beyond `arith`, `scf` and `memref`."""

from evofuse_dialects.constraints import F64, FLOAT, I1, I64, INDEX, MEMREF, SCALAR, memref
from evofuse_dialects.declare import Body, InvalidOp, Op, Operand, Operands, Static, Word, require_types
from evofuse_dialects.mlir import ext, ir

ATOMIC_INPUTS = {"load": 0, "store": 1, "add": 1, "compare_exchange": 2}


class Kernel(ext.Dialect, name="kernel"):  # type: ignore[call-arg]
    pass


class KernelOp(Op, dialect=Kernel):
    pass


class Parallel(KernelOp, name="parallel"):
    """A loop over `range(start, stop, step)` whose iterations are independent, and may run in any order or at once."""

    returns = False
    start = Operand(of=I64)
    stop = Operand(of=I64)
    step = Operand(of=I64)
    body = Body()

    def check(self) -> None:
        if len(self.regions[0].blocks) != 1:
            raise InvalidOp("must have a body of one block")
        require_types("the arguments of the body", list(self.body.arguments), ["i64"])
        if not isinstance(self.body.operations[len(self.body.operations) - 1], ParallelEnd):
            raise InvalidOp("must end with `kernel.parallel_end`")


class ParallelEnd(KernelOp, name="parallel_end", traits=[ir.IsTerminatorTrait]):
    """Ends an iteration of a `kernel.parallel`."""

    returns = False


class Local(KernelOp, name="local"):
    """An array of the enclosing individual or iteration, with no first value. The target decides where it lives."""

    gives = (MEMREF,)

    def check(self) -> None:
        if not self.result.type.has_static_shape:
            raise InvalidOp("must have a fixed length")


class Slice(KernelOp):
    """A part of a buffer."""

    gives = (MEMREF,)

    def check(self) -> None:
        if self.result.type.element_type != self.operands[0].type.element_type:
            raise InvalidOp("must keep the element type of its buffer")


class View(Slice, name="view", traits=[ext.Pure]):
    """The `length` elements of a buffer from `offset` on."""

    buffer = Operand(of=MEMREF)
    offset = Operand(of=INDEX)
    length = Operand(of=INDEX)


class Row(Slice, name="row"):
    """A view of one genome's genes that is only read or, if `written`, wholly written within its block.

    That promise lets a target work on a copy with another layout.
    """

    buffer = Operand(of=MEMREF)
    offset = Operand(of=INDEX)
    written = Static[bool]()


class LoadRecord(KernelOp, name="load_record"):
    """Neighbouring elements, four at a time, from an `offset` that is a multiple of four."""

    gives = SCALAR
    buffer = Operand(of=MEMREF)
    offset = Operand(of=INDEX)

    def check(self) -> None:
        require_types("the results", self.given, [self.buffer.type.element_type] * (len(self.given) // 4 * 4 or 4))


class Math(KernelOp, name="math", traits=[ext.Pure]):
    """An elementary function. Unlike the ops of `math`, nothing folds it with the host's library."""

    gives = (FLOAT,)
    function = Word()
    inputs = Operands(of=FLOAT)

    def check(self) -> None:
        require_types("the inputs", self.inputs, [self.result.type] * (len(self.inputs) or 1))


class Atomic(KernelOp, name="atomic"):
    """One indivisible access to an int64 that threads share. It gives the value from before."""

    gives = (I64,)
    action = Word(choices=tuple(ATOMIC_INPUTS))
    buffer = Operand(of=memref(I64), written=True)
    offset = Operand(of=INDEX)
    inputs = Operands(of=I64)

    def check(self) -> None:
        require_types(f"the inputs of `{self.action}`", self.inputs, ["i64"] * ATOMIC_INPUTS[self.action])


class Fail(KernelOp, name="fail"):
    """Records a fault, unless there is one already. The run ends with this kernel. `{}` shows the float64 `value`."""

    returns = False
    message = Word()
    advice = Word("")
    code = Word("check")  # One of the runtime's `FaultCode`.
    value = Operand(of=F64)
    individual = Operand(of=I64)  # -1 if it is about none.


class Alive(KernelOp, name="alive"):
    """Whether there has been no fault and no interrupt. Loops that may be long ask this."""

    gives = (I1,)


class Event(KernelOp, name="event"):
    """A use of an array, for the frontend's alias analysis, which then removes it."""

    returns = False
    number = Static[int]()


class Phase(KernelOp, name="phase"):
    """What follows, up to the next such op, is the `step` that runs once a generation, or the `finish`."""

    returns = False
    phase = Word(choices=("step", "finish"))


class Pause(KernelOp, name="pause"):
    """Ends a kernel. Before the next one, the runtime calls the Python function that this one has asked for."""

    returns = False
