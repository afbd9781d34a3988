"""The elementary functions, expanded into plain arithmetic so that every target gives the same bits.

Each takes strong Scalars of one float dtype and returns that dtype, and folds when they are constants. Zeros,
subnormals, infinities and NaN are treated as in C99. The sign and payload of a NaN are not defined.
"""

from collections.abc import Callable

from evofuse.builder.math.exponential import cosh, exp, sinh, tanh
from evofuse.builder.math.inverse_trigonometric import acos, asin, atan, atan2
from evofuse.builder.math.logarithm import log, log2, log10, log_normal
from evofuse.builder.math.power import power
from evofuse.builder.math.remainder import fmod
from evofuse.builder.math.trigonometric import cos, sin, sincos, sincos_turns, tan
from evofuse.builder.scalar import Scalar

__all__ = ["EXPANSIONS", "MAX_ULP", "log_normal", "sincos", "sincos_turns"]

# Each function, with its error in float32 and in float64: the largest that dense sweeps found, plus a margin.
_FUNCTIONS: dict[str, tuple[Callable[..., Scalar], float, float]] = {
    "exp": (exp, 1.2, 1.2),
    "log": (log, 1.5, 1.5),
    "log2": (log2, 2.5, 2.0),
    "log10": (log10, 2.5, 2.0),
    "sin": (sin, 2.5, 2.5),
    "cos": (cos, 2.5, 2.5),
    "tan": (tan, 4.0, 4.0),
    "asin": (asin, 2.5, 2.5),
    "acos": (acos, 1.5, 1.5),
    "atan": (atan, 2.0, 2.0),
    "atan2": (atan2, 2.5, 2.0),
    "sinh": (sinh, 2.5, 3.0),
    "cosh": (cosh, 2.0, 2.0),
    "tanh": (tanh, 5.5, 3.0),
    "pow": (power, 1.0, 1.0),
    "fmod": (fmod, 0.0, 0.0),
}

EXPANSIONS: dict[str, Callable[..., Scalar]] = {name: function for name, (function, *_) in _FUNCTIONS.items()}

# The stated error over the whole range, in units in the last place of the true result.
MAX_ULP: dict[tuple[str, str], float] = {
    (name, dtype): bound
    for name, (_, single, double) in _FUNCTIONS.items()
    for dtype, bound in (("float32", single), ("float64", double))
}
