"""The `rng` dialect. A draw is a pure function of its operands, so no pass can merge two draws or freeze one."""

from evofuse_dialects.declare import Op, Operand, Static
from evofuse_dialects.mlir import ext


class Rng(ext.Dialect, name="rng"):  # type: ignore[call-arg]
    pass


class RngOp(Op, dialect=Rng, traits=[ext.Pure]):
    pass


class Fold(RngOp, name="fold"):
    """A new key from a key and a number, such as the generation or a loop counter."""

    key = Operand()
    number = Operand()


class Draw(RngOp):
    """`site` tells the calls of a program apart, and `counter` the draws of one call."""

    key = Operand()
    individual = Operand()
    counter = Operand()
    site = Static[int]()


class Uniform(Draw, name="uniform"):
    """Two float64, uniform in [0, 1)."""


class Normal(Draw, name="normal"):
    """Two float64 from the standard normal distribution."""


class Integer(Draw, name="integer"):
    """Two int64, uniform in [0, bound)."""

    bound = Operand()
