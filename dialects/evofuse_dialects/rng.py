"""The `rng` dialect. A draw is a pure function of its operands, so no pass can merge two draws or freeze one."""

from evofuse_dialects.constraints import F32, F64, I64
from evofuse_dialects.declare import Op, Operand, Static
from evofuse_dialects.mlir import ext


class Rng(ext.Dialect, name="rng"):  # type: ignore[call-arg]
    pass


class RngOp(Op, dialect=Rng, traits=[ext.Pure]):
    pass


class Fold(RngOp, name="fold"):
    """A new key from a key and a number, such as the generation or a loop counter."""

    gives = (I64,)
    key = Operand(of=I64)
    number = Operand(of=I64)


class Draw(RngOp):
    """`site` tells the calls of a program apart, and `counter` the draws of one call."""

    key = Operand(of=I64)
    individual = Operand(of=I64)
    counter = Operand(of=I64)
    site = Static[int]()


class Uniform(Draw, name="uniform"):
    """Two float64, uniform in [0, 1)."""

    gives = (F64, F64)


class Normal(Draw, name="normal"):
    """Two float64 from the standard normal distribution."""

    gives = (F64, F64)


class UniformF32(Draw, name="uniform_f32"):
    """Four float32, uniform in (0, 1)."""

    gives = (F32, F32, F32, F32)


class NormalF32(Draw, name="normal_f32"):
    """Four float32 from the standard normal distribution."""

    gives = (F32, F32, F32, F32)


class Integer(Draw, name="integer"):
    """Two int64, uniform in [0, bound)."""

    gives = (I64, I64)
    bound = Operand(of=I64)
