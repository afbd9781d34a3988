"""Making complex numbers."""

from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.builtins.registry import builtin, intrinsic
from evofuse.frontend.tracing.complex_numbers import holds_complex
from evofuse.frontend.tracing.conversions import as_complex, complex_of
from evofuse.frontend.tracing.values import Complex, Value


@builtin("complex")
def _complex(real: Value, imag: Value = None) -> Complex:
    return as_complex(real) if imag is None else complex_of(real, imag)


@intrinsic
def _is_complex(value: Value) -> Scalar:
    return lift(holds_complex(value))


@intrinsic
def _is_complex_dtype(dtype: Value) -> Scalar:
    return lift(getattr(dtype, "name", dtype) in ("complex", "complex128"))
