"""The `kernel` dialect: what the code of one individual needs beyond `arith`, `scf` and `memref`."""

from evofuse_dialects.declare import Op, Operand, Operands, Static, Word
from evofuse_dialects.mlir import ext


class Kernel(ext.Dialect, name="kernel"):  # type: ignore[call-arg]
    pass


class KernelOp(Op, dialect=Kernel):
    pass


class Local(KernelOp, name="local"):
    """An array of the enclosing individual or loop pass, with no first value. The target decides where it lives."""


class View(KernelOp, name="view", traits=[ext.Pure]):
    """The `length` elements of a buffer from `offset` on."""

    buffer = Operand()
    offset = Operand()
    length = Operand()


class Row(KernelOp, name="row"):
    """A view of one genome's genes that is only read or, if `written`, wholly written within its block.

    That promise lets a target work on a copy with another layout.
    """

    buffer = Operand()
    offset = Operand()
    written = Static[bool]()


class Extent(KernelOp, name="extent", traits=[ext.Pure]):
    """A memref with a length and no contents, which gives a `linalg` reduction its range."""

    length = Operand()


class LoadRecord(KernelOp, name="load_record"):
    """Neighbouring elements, four at a time, from an `offset` that is a multiple of four."""

    buffer = Operand()
    offset = Operand()


class Math(KernelOp, name="math", traits=[ext.Pure]):
    """An elementary function. Unlike the ops of `math`, nothing folds it with the host's library."""

    function = Word()
    inputs = Operands()


class Atomic(KernelOp, name="atomic"):
    """One indivisible access to an int64 that threads share. It gives the value from before."""

    action = Word(choices=("load", "store", "add", "compare_exchange"))
    buffer = Operand()
    offset = Operand()
    inputs = Operands()


class Fail(KernelOp, name="fail"):
    """Records a fault, unless there is one already. The run ends with this kernel. `{}` shows the float64 `value`."""

    returns = False
    message = Word()
    advice = Word("")
    code = Word("check")  # One of the runtime's `FaultCode`.
    value = Operand()
    individual = Operand()  # -1 if it is about none.


class Alive(KernelOp, name="alive"):
    """Whether there has been no fault and no interrupt. Loops that may be long ask this."""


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
