"""Working out in Python the expressions that depend on fixed objects alone, and have no side effects."""

import ast
import enum
import inspect
import re
from collections.abc import ItemsView, Iterator, KeysView, Mapping, Set, ValuesView
from typing import Any

import numpy as np

from evofuse.tools.minimize.library_names import library_name
from evofuse.tools.minimize.outside import UNBOUND, Outside, is_from_library, is_numeric, package_of, pandas_rank
from evofuse.tools.minimize.sources import NotLiftable

_PURE_BUILTINS = {id(function) for function in (len, list, tuple, sorted, sum, min, max, abs, float, int)}
_INSPECTING = (isinstance, hasattr, getattr, callable, ord, chr)
_PURE_MODULES = ("math", "cmath", "statistics", "numpy", "scipy.special", "scipy.linalg", "scipy.spatial.distance")
_IMPURE_NUMPY = ("save", "load", "from", "gen", "set", "put", "place", "copyto", "fill", "empty", "apply", "piece")
_PURE_METHODS = re.findall(
    r"\w+",
    """get keys values items index count lower upper strip split startswith endswith find
    sum prod mean median std var min max cov corr quantile abs cumsum cumprod diff pct_change shift rolling ewm dropna
    fillna astype copy to_numpy tolist to_list to_dict head tail unique nunique dot transpose reshape flatten ravel
    iterrows itertuples drop reset_index set_index sort_values groupby isna notna isin idxmin idxmax any all clip""",
)


def is_narrow(value: Any) -> bool:
    """Whether it holds numbers of a type that the language lacks."""
    if not isinstance(value, np.ndarray | np.number) and pandas_rank(value) != 1:
        return False
    return bool(value.dtype.kind in "iuf" and value.dtype.name not in ("int64", "float32", "float64"))


def is_object(value: Any) -> bool:
    """Whether Python should take it apart, since the language would lose something of it."""
    if isinstance(value, list | tuple):
        return hasattr(value, "_fields") or any(is_object(item) or isinstance(item, str) for item in value[:8])
    return is_narrow(value) or not (is_numeric(value) or value is None or isinstance(value, str | range))


def folded(node: ast.expr) -> Outside | None:
    """The node's children have been folded already."""
    match node:
        case ast.Attribute(value=Outside(value=np.ufunc() as ufunc)) if library_name(ufunc):
            return None  # The library's ufuncs have their own `reduce` and `accumulate`.
        case ast.Attribute(value=Outside() as owner, attr=name) if is_object(owner.value):
            return owner.attribute(name)
        case ast.Attribute(value=Outside(value=str()) as owner, attr=name):
            return owner.attribute(name)
        case ast.Subscript(value=Outside(value=value)) if is_object(value) and _has_plain_items(value):
            return _evaluated(node)
        case ast.BinOp() | ast.UnaryOp() | ast.Compare() if any(map(_is_foreign, _values(node))):
            return _evaluated(node)
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()) if any(map(_is_setting, _values(node))):
            return _evaluated(node)
        case ast.Call(func=Outside(value=function)) if _is_pure(function, node):
            return _evaluated(node)
    return None


def is_fixed(value: Any) -> bool:
    """Whether a function is written anew for this argument."""
    return is_object(value) or _is_setting(value)


def _is_setting(value: Any) -> bool:
    return value is None or isinstance(value, bool | str | enum.Enum)


def _has_plain_items(value: Any) -> bool:
    """Whether indexing it runs none of the user's code, and adds no key."""
    return not hasattr(value, "__missing__") and (isinstance(value, tuple) or is_from_library(value))


def _is_foreign(value: Any) -> bool:
    return bool(pandas_rank(value)) or is_narrow(value)


def _values(node: ast.AST) -> list[Any]:
    return [part.value for part in ast.walk(node) if isinstance(part, Outside)]


def _is_pure(function: Any, call: ast.Call) -> bool:
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    arguments = _values(call)[1:]
    if any(keyword.arg in ("out", "inplace") for keyword in call.keywords):
        return False
    if any(function is inspecting for inspecting in _INSPECTING):
        return True
    if any(callable(value) and not isinstance(value, type) for value in arguments):
        return False
    if name == "copy" and not _is_foreign(owner):  # The function may go on to change it.
        return False
    if isinstance(owner, str | tuple | list | Mapping | np.ndarray) or package_of(owner) == "pandas":
        return name in _PURE_METHODS and (inspect.isbuiltin(function) or is_from_library(function))
    if id(function) in _PURE_BUILTINS:
        return any(_is_foreign(value) or (function is len and isinstance(value, Mapping | Set)) for value in arguments)
    module = str(getattr(function, "__module__", "")).partition("._")[0]
    if not (isinstance(function, np.ufunc) or module in (*_PURE_MODULES, "numpy.linalg", "numpy.fft")):
        return False
    return not name.startswith(_IMPURE_NUMPY) and (any(map(_is_foreign, arguments)) or not library_name(function))


def _evaluated(node: ast.expr) -> Outside | None:
    if any(isinstance(part, ast.Name | ast.Lambda) for part in ast.walk(node)):
        return None
    if any(isinstance(part, ast.Call) and part is not node for part in ast.walk(node)):
        return None
    parts = [part for part in ast.walk(node) if isinstance(part, Outside)]
    names = {part: f"_{number}" for number, part in enumerate(parts)}
    code = compile(ast.unparse(_named(node, names)), "<fixed>", "eval")
    text = ast.unparse(_named(node, {part: part.text for part in parts}))

    def read() -> Any:
        value = eval(code, {name: part.read() for part, name in names.items()})
        return list(value) if isinstance(value, Iterator | KeysView | ValuesView | ItemsView) else value

    try:
        return Outside(text, read) if all(part.value is not UNBOUND for part in parts) else None
    except Exception as error:
        raise NotLiftable(f"`{text}` raises {type(error).__name__}") from None


def _named(node: Any, names: dict[Outside, str]) -> Any:
    """A copy with a name in place of each outside value."""
    if isinstance(node, Outside):
        return ast.Name(names[node])
    if isinstance(node, ast.AST):
        return type(node)(**{field: _named(child, names) for field, child in ast.iter_fields(node)})
    return [_named(child, names) for child in node] if isinstance(node, list) else node
