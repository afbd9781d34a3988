"""What the library's special functions are built from."""

import functools
from dataclasses import replace

from evofuse.builder import scalar
from evofuse.builder.array import Array
from evofuse.builder.ops import F64
from evofuse.builder.scalar import Scalar, floats, fma
from evofuse.frontend.builtins.registry import intrinsic
from evofuse.frontend.tracing import expressions
from evofuse.frontend.tracing.conversions import as_integer, as_scalar, elementwise
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import ObjectValue, Record, Value


@intrinsic
def _of_each_float(tracer: Tracer, function: Value, *values: Value) -> Value:
    """A function of floats, which may branch and loop, of each element of arrays that are broadcast together.

    It computes in float64, and the result has the dtype that NumPy would give.
    """

    def of_numbers(*numbers: Scalar) -> Scalar:
        given = floats(*numbers)
        result: Scalar = expressions.call(tracer, function, [one.to(F64).weakened(False) for one in given], {})
        return result.to(given[0].dtype).weakened(given[0].weak)

    result = elementwise(of_numbers, *values)
    # It is computed here, since the function can be traced only while this call is.
    return replace(result, constant=False).snapshot() if isinstance(result, Array) else result


@intrinsic
def _with_each_member(tracer: Tracer, module: ObjectValue, function: Value) -> Record:
    """A record of `function` of each public name of a module."""
    members = module.attributes().items()
    return Record({name: expressions.call(tracer, function, [read()], {}) for name, read in members})


@intrinsic
def _one_number(x: Value) -> Scalar:
    return as_scalar(x, "the argument")


@intrinsic
def _one_float(x: Value) -> Scalar:
    return as_scalar(x, "the argument").to(F64).weakened()


@intrinsic
def _one_integer(x: Value) -> Scalar:
    return as_integer(x, "the argument").weakened()


@intrinsic
def _horner(x: Scalar, *coefficients: Scalar) -> Scalar:
    """A polynomial of a float. The coefficient of the highest power comes first."""
    return functools.reduce(lambda total, coefficient: fma(total, x, coefficient), coefficients)


@intrinsic
def _with_sign_of(x: Scalar, y: Scalar) -> Scalar:
    return scalar.copysign(*floats(x, y))
