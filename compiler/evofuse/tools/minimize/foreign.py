"""Keeping the meaning of pandas' objects and of narrow integers, which compiled code holds as plain arrays.

Their types are followed through a function by its syntax. The referee notices where that guesses wrongly.
"""

import ast
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evofuse import stdlib
from evofuse.tools.minimize.folding import is_narrow
from evofuse.tools.minimize.outside import Outside, pandas_rank
from evofuse.tools.minimize.sources import NotLiftable

SERIES = "pandas.Series"
_REDUCTIONS = ("sum", "prod", "mean", "std", "var", "min", "max")
_WINDOWS = {"rolling": "pandas.Rolling", "ewm": "pandas.ExponentialMovingWindow"}
_WRAPPING = (ast.Add, ast.Sub, ast.Mult, ast.Pow, ast.LShift, ast.MatMult)

Importer = Callable[[str, str], ast.expr]


@dataclass(frozen=True)
class Foreign:
    """`rank` is that of a pandas object, `dtype` a narrow type, and `is_int` says that it is Python's own `int`."""

    rank: int = 0
    dtype: np.dtype[Any] | None = None
    is_int: bool = False
    is_labelled: bool = False  # Its labels are not its positions.
    selection: tuple[Hashable, ...] = ()  # The keys that chose its rows. Equal keys give equal labels.
    is_mask: bool = False
    methods: str = SERIES  # The library's module that has them.
    frame: Outside | None = None  # With `columns`, see frames.py.
    columns: tuple[tuple[str, "Foreign"], ...] = ()


PLAIN = Foreign()


def type_of(node: ast.AST) -> Foreign:
    if not isinstance(node, Outside | ast.Constant):
        return getattr(node, "foreign", PLAIN)
    value: Any = node.value
    rank = pandas_rank(value)
    is_labelled = bool(rank) and not np.array_equal(value.index, np.arange(len(value)))
    dtype = np.dtype(value.dtype.name.lower()) if is_narrow(value) and value.dtype.kind != "f" else None
    return Foreign(rank, dtype, type(value) is int, is_labelled)


def typed(node: ast.expr, foreign: Foreign) -> ast.expr:
    vars(node)["foreign"] = foreign
    return node


def combined(*operands: ast.AST) -> Foreign:
    types = [type_of(operand) for operand in operands]
    narrow = [each.dtype for each in types if each.dtype]
    stays_narrow = narrow and all(each.dtype or each.is_int for each in types)
    return Foreign(
        max((each.rank for each in types), default=0),
        np.result_type(*narrow) if stays_narrow else None,
        all(each.is_int for each in types),
        any(each.is_labelled for each in types),
        aligned(*operands),
    )


def aligned(*operands: ast.AST) -> tuple[Hashable, ...]:
    """The selection that the operands share. A fixed one has been sliced by pandas, and only its length is checked."""
    series = [operand for operand in operands if type_of(operand).rank]
    found = {type_of(each).selection for each in series if not isinstance(each, Outside)}
    is_sliced = all(isinstance(key, tuple) and key[0] is ast.Slice for selection in found for key in selection)
    if len(found) > 1 or (not is_sliced and any(isinstance(each, Outside) for each in series)):
        raise NotLiftable("pandas would align these rows by their labels", help="use `.to_numpy()` on both")
    return next(iter(found), ())


def selected(own: Foreign, key: ast.expr) -> Foreign:
    return replace(own, is_labelled=True, selection=(*own.selection, _identity(key)))


def _identity(node: Any) -> Hashable:
    """Equal for two expressions only if their values are. The rewriter gives a variable a `version` at each change."""
    if isinstance(node, Outside):
        return node.text
    if isinstance(node, ast.Name):
        return node.id, getattr(node, "version", None)
    if isinstance(node, ast.AST):
        return type(node), *(_identity(child) for _, child in ast.iter_fields(node))
    return tuple(map(_identity, node)) if isinstance(node, list) else node


def is_mask(node: ast.expr) -> bool:
    match node:
        case ast.Compare():
            return True
        case ast.BinOp(left=part, op=ast.BitAnd() | ast.BitOr() | ast.BitXor()) | ast.UnaryOp(ast.Invert(), part):
            return is_mask(part)
        case ast.Call(args=args, keywords=keywords):
            parts = (*args, *(keyword.value for keyword in keywords))
            if any(isinstance(each, Outside) and (each.value is bool or each.value is np.bool_) for each in parts):
                return True
        case Outside(value=value):
            return bool(getattr(value, "ndim", 0) == 1 and value.dtype == np.bool_)
    return type_of(node).is_mask


def checked(node: ast.expr, foreign: Foreign, imported: Importer) -> ast.expr:
    """With a fault where a narrow integer would wrap."""
    if foreign.dtype is None or foreign.dtype.kind == "f":
        return typed(node, foreign)
    limits = np.iinfo(foreign.dtype)
    bounds = [ast.Constant(limits.min), ast.Constant(min(limits.max, 2**63 - 1))]
    return typed(ast.Call(imported("lifted", "unwrapped"), [node, *bounds], []), foreign)


def translated(node: ast.expr, imported: Importer) -> ast.expr:
    """The node's children have been translated already."""
    match node:
        case ast.BinOp(left=left, op=op, right=right):
            both = combined(left, right)
            if isinstance(op, ast.MatMult):
                both = replace(both, rank=max(both.rank - 1, 0), is_int=False)
            if isinstance(op, ast.Div):
                return typed(node, _like(both))
            return checked(node, both, imported) if isinstance(op, _WRAPPING) else typed(node, both)
        case ast.UnaryOp(op=ast.USub() | ast.Invert(), operand=operand):
            return checked(node, type_of(operand), imported)
        case ast.Compare(left=left, comparators=others):
            return typed(node, _like(combined(left, *others)))
        case ast.Attribute(value=owner, attr="empty") if type_of(owner).rank:
            return ast.Compare(ast.Attribute(owner, "size", ast.Load()), [ast.Eq()], [ast.Constant(0)])
        case ast.Attribute(value=owner, attr="values" | "iloc" | "iat") if type_of(owner).rank:
            whole = typed(_whole(owner), Foreign(dtype=type_of(owner).dtype))
            vars(whole)["indexed"] = type_of(owner) if node.attr == "iloc" else None
            return whole
        case ast.Subscript(value=owner, slice=ast.Slice() as key) if indexed := getattr(owner, "indexed", None):
            return typed(node, selected(indexed, key))
        case ast.Subscript(value=ast.Attribute(value=owner, attr="loc"), slice=key) if (
            is_mask(key) and type_of(owner).rank
        ):
            return translated(ast.Subscript(owner, key, node.ctx), imported)
        case ast.Attribute(value=owner, attr="T"):
            return typed(node, type_of(owner))
        case ast.Subscript(value=owner, slice=key) if type_of(node) is PLAIN:
            own = type_of(owner)
            is_rows = isinstance(key, ast.Slice) or type_of(key).rank == 1 or (own.rank and is_mask(key))
            if not is_rows and (own.rank == 2 or own.is_labelled):
                raise NotLiftable("this looks up a pandas label that depends on the genome", help="index `.to_numpy()`")
            if own.rank and is_rows:
                aligned(owner, *([key] if is_mask(key) else []))
                return typed(node, selected(own, key))
            return typed(node, Foreign(dtype=own.dtype))
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if type_of(owner).rank:
            return _method(node, owner, method, imported)
        case ast.Call(func=Outside(value=function), args=[first, *rest]) if any(type_of(a).rank for a in node.args):
            name = getattr(function, "__name__", "")
            if isinstance(function, np.ufunc) or function is abs:
                return typed(node, _like(combined(*node.args)))
            if name in _REDUCTIONS and function is getattr(np, name) and type_of(first).rank == 1:
                has_ddof = name not in ("std", "var") or any(keyword.arg == "ddof" for keyword in node.keywords)
                ddof = [] if has_ddof else [ast.keyword("ddof", ast.Constant(0))]
                return ast.Call(imported(SERIES, name), [first, *rest], [*node.keywords, *ddof])
    return node


def _like(own: Foreign) -> Foreign:
    """Other values with the same labels."""
    return Foreign(own.rank, is_labelled=own.is_labelled, selection=own.selection)


def _whole(node: ast.expr) -> ast.expr:
    return ast.Subscript(node, ast.Slice(), ast.Load())


def _method(call: ast.Call, owner: ast.expr, method: str, imported: Importer) -> ast.expr:
    own = type_of(owner)
    if method == "to_numpy" and not call.args and not call.keywords:
        return typed(_whole(owner), Foreign(dtype=own.dtype))
    if method not in stdlib.modules()[own.methods]:
        raise NotLiftable(f"pandas' `{method}` cannot be compiled", help="work on `.to_numpy()`")
    rank = own.rank - (method in (*_REDUCTIONS, "dot", "any", "all", "count", "median") and own.methods == SERIES)
    aligned(owner, *call.args, *(keyword.value for keyword in call.keywords))
    result = ast.Call(imported(own.methods, method), [owner, *call.args], call.keywords)
    after = replace(_like(own), rank=rank, methods=_WINDOWS.get(method, SERIES), is_mask=method in ("isna", "notna"))
    if method in ("copy", "abs", "clip", "fillna", "dropna"):
        after = replace(after, dtype=own.dtype)
    return typed(result, PLAIN if not rank else selected(after, call) if method == "dropna" else after)
