"""The elementary functions, expanded into plain arithmetic so that every target gives the same bits.

Each takes strong Scalars of one float dtype and returns that dtype, and folds when they are constants. Zeros,
subnormals, infinities and NaN are treated as in C99. The sign and payload of a NaN are not defined.
"""

from collections.abc import Callable

from evofuse.builder.scalar import Scalar
from evofuse.elementary.exponential import cosh, exp, sinh, tanh
from evofuse.elementary.inverse_trigonometric import acos, asin, atan, atan2
from evofuse.elementary.logarithm import log, log2, log10, log_normal
from evofuse.elementary.power import power
from evofuse.elementary.remainder import fmod
from evofuse.elementary.trigonometric import cos, sin, sincos, sincos_turns, tan

__all__ = ["EXPANSIONS", "MAX_ULP", "log_normal", "sincos", "sincos_turns"]

# Each function, with its largest error in float32 and in float64.
_FUNCTIONS: dict[str, tuple[Callable[..., Scalar], float, float]] = {
    "exp": (exp, 3.5, 3.5),
    "log": (log, 3.5, 3.5),
    "log2": (log2, 3.5, 3.5),
    "log10": (log10, 3.5, 3.5),
    "sin": (sin, 3.5, 3.5),
    "cos": (cos, 3.5, 3.5),
    "tan": (tan, 3.5, 3.5),
    "asin": (asin, 3.5, 3.5),
    "acos": (acos, 3.5, 3.5),
    "atan": (atan, 3.5, 3.5),
    "atan2": (atan2, 3.5, 3.5),
    "sinh": (sinh, 3.5, 3.5),
    "cosh": (cosh, 3.5, 3.5),
    "tanh": (tanh, 6.0, 3.5),
    "pow": (power, 1.5, 1.5),
    "fmod": (fmod, 0.0, 0.0),
}

EXPANSIONS: dict[str, Callable[..., Scalar]] = {name: function for name, (function, *_) in _FUNCTIONS.items()}

# The stated error over the whole range, in units in the last place of the true result.
MAX_ULP: dict[tuple[str, str], float] = {
    (name, dtype): bound
    for name, (_, single, double) in _FUNCTIONS.items()
    for dtype, bound in (("float32", single), ("float64", double))
}
