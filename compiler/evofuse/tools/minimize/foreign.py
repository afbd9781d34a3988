"""Keeping the meaning of pandas' objects and of narrow integers, which compiled code holds as plain arrays.

Their types are followed through a function by its syntax. The referee notices where that guesses wrongly.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from evofuse import stdlib
from evofuse.tools.minimize.folding import is_narrow
from evofuse.tools.minimize.outside import Outside, pandas_rank
from evofuse.tools.minimize.sources import NotLiftable

SERIES = "pandas.Series"
_REDUCTIONS = ("sum", "prod", "mean", "std", "var", "min", "max")
_WRAPPING = (ast.Add, ast.Sub, ast.Mult, ast.Pow, ast.LShift, ast.MatMult)

Importer = Callable[[str, str], ast.expr]


@dataclass(frozen=True)
class Foreign:
    """`rank` is that of a pandas object, `dtype` a narrow type, and `is_int` says that it is Python's own `int`."""

    rank: int = 0
    dtype: np.dtype[Any] | None = None
    is_int: bool = False
    is_labelled: bool = False  # Its labels are not its positions.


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
    )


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
                both = Foreign(max(both.rank - 1, 0), both.dtype, False, both.is_labelled)
            if isinstance(op, ast.Div):
                return typed(node, Foreign(both.rank, is_labelled=both.is_labelled))
            return checked(node, both, imported) if isinstance(op, _WRAPPING) else typed(node, both)
        case ast.UnaryOp(op=ast.USub() | ast.Invert(), operand=operand):
            return checked(node, type_of(operand), imported)
        case ast.Compare(left=left, comparators=others):
            both = combined(left, *others)
            return typed(node, Foreign(both.rank, is_labelled=both.is_labelled))
        case ast.Attribute(value=owner, attr="values" | "iloc" | "iat") if type_of(owner).rank:
            return typed(_whole(owner), Foreign(dtype=type_of(owner).dtype))
        case ast.Attribute(value=owner, attr="T"):
            return typed(node, type_of(owner))
        case ast.Subscript(value=owner, slice=key) if type_of(node) is PLAIN:
            own = type_of(owner)
            is_rows = isinstance(key, ast.Slice) or type_of(key).rank == 1
            if not is_rows and (own.rank == 2 or own.is_labelled):
                raise NotLiftable("this looks up a pandas label that depends on the genome", help="index `.to_numpy()`")
            return typed(node, Foreign(own.rank if is_rows else 0, own.dtype, False, bool(own.rank) and is_rows))
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if type_of(owner).rank:
            return _method(node, owner, method, imported)
        case ast.Call(func=Outside(value=function), args=[first, *rest]) if combined(*node.args).rank:
            name = getattr(function, "__name__", "")
            if isinstance(function, np.ufunc) or function is abs:
                return typed(node, Foreign(combined(*node.args).rank, is_labelled=combined(*node.args).is_labelled))
            if name in _REDUCTIONS and function is getattr(np, name) and type_of(first).rank == 1:
                has_ddof = name not in ("std", "var") or any(keyword.arg == "ddof" for keyword in node.keywords)
                ddof = [] if has_ddof else [ast.keyword("ddof", ast.Constant(0))]
                return ast.Call(imported(SERIES, name), [first, *rest], [*node.keywords, *ddof])
    return node


def _whole(node: ast.expr) -> ast.expr:
    return ast.Subscript(node, ast.Slice(), ast.Load())


def _method(call: ast.Call, owner: ast.expr, method: str, imported: Importer) -> ast.expr:
    own = type_of(owner)
    if method == "to_numpy" and not call.args and not call.keywords:
        return typed(_whole(owner), Foreign(dtype=own.dtype))
    if method not in stdlib.modules()[SERIES]:
        raise NotLiftable(f"pandas' `{method}` cannot be compiled", help="work on `.to_numpy()`")
    rank = own.rank - (method in (*_REDUCTIONS, "dot", "any", "all"))
    result = ast.Call(imported(SERIES, method), [owner, *call.args], call.keywords)
    return typed(result, Foreign(rank, is_labelled=bool(rank) and own.is_labelled))
