"""Values from outside a function: reading them, telling their kinds apart, and noticing that they have changed."""

import ast
import builtins
import itertools
import sys
import types
from collections.abc import Callable, Mapping, MappingView, Set
from typing import Any

import numpy as np

SAMPLED_ELEMENTS = 16_384
SAMPLED_ITEMS = 256
UNBOUND = object()

Reader = Callable[[], Any]


class Outside(ast.expr):
    """An expression that no genome changes. `read` gives its value at the time, and `value` is the first one."""

    _fields = ()

    def __init__(self, text: str, read: Reader) -> None:
        self.text, self.read, self.value = text, read, read()

    def part(self, suffix: str, take: Callable[[Any], Any]) -> "Outside":
        return Outside(self.text + suffix, lambda: take(self.read()))

    def attribute(self, name: str) -> "Outside":
        return self.part(f".{name}", lambda owner: getattr(owner, name, UNBOUND))

    def item(self, key: Any) -> "Outside":
        return self.part(f"[{key!r}]", lambda owner: owner[key])


def variable(function: types.FunctionType, name: str) -> Outside:
    """A global, a built-in or a variable of an enclosing function."""

    def read() -> Any:
        if name not in function.__code__.co_freevars:
            return function.__globals__.get(name, vars(builtins).get(name, UNBOUND))
        try:
            return (function.__closure__ or ())[function.__code__.co_freevars.index(name)].cell_contents
        except ValueError:
            return UNBOUND

    return Outside(name, read)


def package_of(value: Any) -> str:
    """The top-level package that defines a function, or else an object's class."""
    if isinstance(value, np.ufunc):
        return "numpy"
    if isinstance(value, types.FunctionType):  # `functools.wraps` gives a wrapper the `__module__` of another.
        return str(value.__globals__.get("__name__")).partition(".")[0]
    return str(getattr(value, "__module__", None) or type(value).__module__).partition(".")[0]


def is_from_library(value: Any) -> bool:
    package = package_of(value)
    return package in ("numpy", "scipy", "pandas", "sklearn", "torch") or package in sys.stdlib_module_names


def pandas_rank(value: Any) -> int:
    """1 for a Series, 2 for a DataFrame, and 0 for anything else."""
    pandas = sys.modules.get("pandas")
    return value.ndim if pandas and isinstance(value, pandas.Series | pandas.DataFrame) else 0


def is_numeric(value: Any) -> bool:
    return isinstance(value, int | float | complex | np.number | np.bool_ | np.ndarray)


def snapshot(value: Any) -> Any:
    """What `is_same` compares a value with later. An object stands for itself, as its attributes are watched apart."""
    if pandas_rank(value):
        return type(value), [snapshot(np.asarray(part)) for part in (value, *value.axes)]
    if isinstance(value, np.ndarray):
        return type(value), snapshot(value.tolist()) if value.dtype == object else value.copy()
    if isinstance(value, Mapping):
        return type(value), [snapshot(item) for item in value.items()]
    if isinstance(value, list | tuple | Set | MappingView):
        return type(value), [snapshot(item) for item in value]  # type: ignore[union-attr]
    return type(value), value


def is_same(now: Any, snapshot: Any, quickly: bool) -> bool:
    """`quickly` only samples large arrays and containers."""
    kind, then = snapshot
    if now is then or type(now) is not kind:
        return now is then
    if isinstance(then, np.ndarray):
        step = now.size // SAMPLED_ELEMENTS + 1 if quickly else 1
        first, second = (np.asarray(array).reshape(-1)[::step].tobytes() for array in (now, then))
        return (now.dtype, now.shape, first) == (then.dtype, then.shape, second)
    if isinstance(now, np.ndarray):
        return is_same(now.tolist(), then, quickly)
    if not isinstance(then, list):
        return bool(now == then or (now != now and then != then))
    if pandas_rank(now):
        now = [np.asarray(part) for part in (now, *now.axes)]
    items = now.items() if isinstance(now, Mapping) else now
    pairs = itertools.islice(zip(items, then, strict=False), 0, None, len(then) // SAMPLED_ITEMS + 1 if quickly else 1)
    return len(now) == len(then) and all(is_same(a, b, quickly) for a, b in pairs)
