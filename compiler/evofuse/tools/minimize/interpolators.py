"""An `interp1d` that was made outside the function, as the call that makes it again."""

from typing import Any

from evofuse.tools.minimize.definitions import Definitions
from evofuse.tools.minimize.library_names import library_name
from evofuse.tools.minimize.outside import Outside

_CLASS = ("scipy.interpolate", "interp1d")


def is_interpolator(value: Any) -> bool:
    return library_name(type(value)) == _CLASS


def interpolator_text(lifted: Definitions, outside: Outside) -> str:
    x, y, kind, checks, fill = (
        lifted.name_of(outside.attribute(name)) for name in ("x", "y", "_kind", "bounds_error", "fill_value")
    )
    options = f"bounds_error={checks}, fill_value={fill}, assume_sorted=True"
    return f"{lifted.imported(*_CLASS).id}({x}, {y}, {kind}, {options})"
