"""What the files of the standard library can call, and users cannot."""

from evofuse.builder.scalar import fma
from evofuse.frontend.builtins.registry import intrinsic
from evofuse.frontend.tracing.constants import static_number
from evofuse.frontend.tracing.conversions import as_condition, elementwise
from evofuse.frontend.tracing.values import Value, describe
from evofuse_runtime.errors import UserError


@intrinsic
def _expect(holds: Value, message: str, *values: Value) -> None:
    """Refuses a call while compiling, where `assert` waits for the run. Each `{}` describes one of the values."""
    if not static_number(as_condition(holds), "the shape of each argument"):
        raise UserError(message.format(*map(describe, values)))


@intrinsic
def _fma(a: Value, b: Value, c: Value) -> Value:
    """`a * b + c`, rounded once."""
    return elementwise(fma, a, b, c)
