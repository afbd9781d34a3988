"""Elementary functions. Each call is one pure op until `passes.expand` writes it out, so that equal calls merge."""

import functools
from collections.abc import Callable

from evofuse.builder.math import EXPANSIONS
from evofuse.builder.ops import type_of
from evofuse.builder.scalar import Like, Scalar, floats
from evofuse_dialects import kernel


def elementary(name: str, *values: Like) -> Scalar:
    inputs = floats(*values)
    dtype, weak = inputs[0].dtype, inputs[0].weak
    if all(value.is_constant for value in inputs):
        return EXPANSIONS[name](*(value.weakened(False) for value in inputs)).weakened(weak)
    op = kernel.Math.build([type_of(dtype)], function=name, inputs=[value.ir for value in inputs])
    return Scalar(op.result, dtype, weak)


def _named(name: str) -> Callable[..., Scalar]:
    return functools.partial(elementary, name)


exp, log, sin, cos, tanh, power, fmod = map(_named, ("exp", "log", "sin", "cos", "tanh", "pow", "fmod"))
