"""What the functions of Python, `math` and NumPy mean, written in the language.

A built-in of the language often has a wider meaning than its namesake. Where Python would raise, or would give what
the language cannot, a definition faults with `assert`, and the search then goes over to Python.
"""

import builtins
import functools
import math
from dataclasses import dataclass, replace

import numpy as np

NAME = "NAME"  # Stands for the name that a definition is given.


@dataclass(frozen=True)
class Meaning:
    """`definition` defines `NAME`. `of_items` is the built-in that reduces a comprehension in its place.

    Only a built-in takes a comprehension of any length. With `has_more`, the definition adds something to its value.
    """

    definition: str
    of_items: str | None = None
    has_more: bool = False


def _is(expression: str, of_items: str | None = None) -> Meaning:
    return Meaning(f"{NAME} = {expression}", of_items)


@functools.cache
def built_in(name: str) -> Meaning:
    return _is(name)


def _checked(parameters: str, value: str, condition: str, message: str, result: str = "y") -> Meaning:
    body = f'y = {value}\n    assert {condition}, "{message}"\n    return {result}'
    return Meaning(f"def {NAME}({parameters}):\n    {body}")


def _python_extreme(name: str) -> Meaning:
    """Python's answer with NaN depends on the order. For several arguments, the language's is the same."""
    checked = _checked("a", f"{name}(a, axis=0)", "not isnan(y)", f"the built-in `{name}` met NaN")
    return Meaning(checked.definition, name, has_more=True)


def _python_logic(name: str) -> Meaning:
    return _is(f"lambda a: True if {name}(a, axis=0) else False", name)


def _numpy_extreme(name: str) -> Meaning:
    return _is(f"lambda a, axis=None, keepdims=False: {name}(a, axis=axis, keepdims=keepdims)", name)


def _finite(name: str, parameters: str = "x", value: str | None = None) -> Meaning:
    message = f"`math.{name}` has no finite value here"
    return _checked(parameters, value or f"{name}(float(x))", "isfinite(y)", message, "float(y)")


def _same(names: str) -> dict[str, Meaning]:
    return {name: built_in(name) for name in names.split()}


_BUILTINS = _same("bool int float abs len range enumerate zip reversed") | {
    "sum": _is("lambda a, start=0: start + sum(a, axis=0)", "sum"),
    "min": _python_extreme("min"),
    "max": _python_extreme("max"),
    "any": _python_logic("any"),
    "all": _python_logic("all"),
    "pow": _is("lambda x, y: x ** y"),
    # Python rounds the exact decimal value of a float, and NumPy a product that may have been rounded to a half.
    "round": _checked(
        "x, ndigits=None", "round(x, ndigits)", "ndigits is None or x * 10.0**ndigits % 1 != 0.5", "`round` met a half"
    ),
}
_MATH = {
    **_same("isnan isfinite"),
    **{name: _finite(name) for name in ("sqrt", "exp", "log", "log2", "log10", "asin", "acos", "sinh", "cosh")},
    **{name: _is(f"lambda x: float({name}(float(x)))") for name in ("sin", "cos", "tan", "atan", "tanh")},
    **{name: _is(f"lambda x: int({name}(x))") for name in ("floor", "ceil")},
    "pow": _finite("pow", "x, power", "float(x) ** float(power)"),
    "hypot": _finite("hypot", "a, b", "sqrt(float(a) ** 2 + float(b) ** 2)"),
    "atan2": _is("lambda y, x: float(atan2(float(y), float(x)))"),
    "fabs": _is("lambda x: abs(float(x))"),
    "fsum": replace(_is("lambda a: float(sum(float64(a), axis=0))", "sum"), has_more=True),
    "prod": _is("lambda a: prod(a, axis=0)", "prod"),
}
_NUMPY = {
    **_same("bool int64 float64 float32 abs sign sqrt exp log log2 log10 floor ceil isnan isfinite"),
    **_same("sin cos tan asin acos atan atan2 sinh cosh tanh where clip interp minimum maximum dot outer"),
    **_same("sum prod mean var std any all argmin argmax cumsum sort"),
    **_same("full zeros ones eye array arange linspace reshape concatenate"),
    **{name: _numpy_extreme(name[-3:]) for name in ("min", "max", "amin", "amax")},
    "asarray": _is("array"),  # `hazards.py` refuses a function that could tell the copy from the array.
    "round": _is("lambda a, decimals=0: round(a, decimals)"),
    "fabs": _is("lambda x: abs(1.0 * x)"),
    "square": _is("lambda x: x * x"),
    "power": _is("lambda x, y: x ** y"),
    "hypot": _checked("a, b", "sqrt((1.0 * a) ** 2 + (1.0 * b) ** 2)", "all(isfinite(y))", "`hypot` is not finite"),
    "matmul": _is("lambda a, b: a @ b"),
    "argsort": Meaning(
        f"def {NAME}(a, axis=-1, kind=None):\n"
        "    order = argsort(a, axis)\n"
        '    if kind != "stable":\n'
        "        keys = array(a)[order] if array(a).ndim == 1 else sort(a, axis)\n"
        "        keys = keys if axis == 0 else keys.T\n"
        "        assert all(keys[1:] > keys[:-1]), \"`argsort` met a tie, and has no `kind='stable'`\"\n"
        "    return order"
    ),
}

# By identity, so that it does not matter how the user imported them.
MEANINGS = {
    id(getattr(module, name)): meaning
    for module, table in ((builtins, _BUILTINS), (math, _MATH), (np, _NUMPY), (np.linalg, _same("norm outer")))
    for name, meaning in table.items()
}
