"""Calls of a user's functions: what is really called, and what the arguments tell of its parameters."""

import ast
import collections
import functools
import inspect
import types
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evofuse import ga
from evofuse.tools.minimize.definitions import Definitions, Known
from evofuse.tools.minimize.folding import is_fixed
from evofuse.tools.minimize.foreign import type_of, typed
from evofuse.tools.minimize.library_names import library_name
from evofuse.tools.minimize.outside import Outside, is_from_library, package_of, pandas_rank
from evofuse.tools.minimize.sources import NotLiftable, syntax_of

SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)


@dataclass
class Callee:
    """A plain function, and the arguments that a method or a `partial` has bound to it."""

    function: Outside
    args: list[ast.expr] = field(default_factory=list)
    keywords: dict[str, ast.expr] = field(default_factory=dict)


def callee_of(outside: Outside) -> Callee:
    value = outside.value
    if library_name(value):
        return Callee(outside)
    if isinstance(value, functools.partial):
        inner = callee_of(outside.attribute("func"))
        args = [outside.attribute("args").item(number) for number in range(len(value.args))]
        keywords = {key: Outside(key, outside.attribute("keywords").item(key).read) for key in value.keywords}
        return Callee(inner.function, [*inner.args, *args], inner.keywords | keywords)
    if package_of(type(value)) == "numba" and hasattr(value, "py_func"):
        return callee_of(outside.attribute("py_func"))
    if hasattr(value, "cache_info") and package_of(type(value)) == "functools":
        return callee_of(outside.attribute("__wrapped__"))
    if inspect.ismethod(value) and not is_from_library(value):
        inner = callee_of(Outside(outside.text, outside.attribute("__func__").read))
        owner = Outside(outside.text.rpartition(".")[0] or "self", outside.attribute("__self__").read)
        return Callee(inner.function, [*inner.args, owner], inner.keywords)
    if callable(value) and not isinstance(value, type) and not is_from_library(type(value)):
        return callee_of(outside.attribute("__call__"))
    return Callee(outside)


def is_users_function(value: Any) -> bool:
    return isinstance(value, types.FunctionType) and not (is_from_library(value) or value is ga.require)


def bound_by(node: ast.AST) -> collections.Counter[str]:
    """How often a scope's own code assigns each name."""
    names = collections.Counter[str]()
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.FunctionDef(name=name) | ast.arg(arg=name) | ast.Name(id=name, ctx=ast.Store()):
                names[name] += 1
            case ast.alias():
                names[child.asname or child.name.partition(".")[0]] += 1
            case _ if isinstance(child, SCOPES):
                names.update(part.target.id for part in ast.walk(child) if isinstance(part, ast.NamedExpr))
            case _:
                names += bound_by(child)
    return names


def call(lifted: Definitions, node: ast.Call) -> ast.expr:
    """A user's function is defined anew for the fixed objects that it is given, and gets None in their place."""
    if not isinstance(node.func, Outside):
        return node
    if isinstance(node.func.value, np.vectorize):
        return ast.Call(_vectorized(node.func), node.args, node.keywords)
    callee = callee_of(node.func)
    if is_from_library(callee.function.value) and callee.function is node.func:
        return node
    given = {keyword.arg for keyword in node.keywords}
    args = [*callee.args, *node.args]
    keywords = [
        *(ast.keyword(key, value) for key, value in callee.keywords.items() if key not in given),
        *node.keywords,
    ]
    if not is_users_function(function := callee.function.value):
        return ast.Call(callee.function, args, keywords)
    lifted.watch(callee.function)
    known = specialised(function, args, keywords)
    name, returned = lifted.function(function, known)
    return typed(ast.Call(ast.Name(name, ast.Load()), args, keywords), returned)


def _vectorized(outside: Outside) -> ast.expr:
    """The call that would make it."""
    if outside.value.signature or outside.value.excluded:
        raise NotLiftable(f"`{outside.text}` is vectorized with `signature` or `excluded`", help="write a loop")
    dtypes = [
        Outside("otypes", functools.partial(getattr, np.dtype(code), "type")) for code in outside.value.otypes or ""
    ]
    arguments: list[ast.expr] = [outside.attribute("pyfunc"), *[ast.Tuple([*dtypes], ast.Load())] * bool(dtypes)]
    return ast.Call(Outside("vectorize", lambda: np.vectorize), arguments, [])


def specialised(function: types.FunctionType, args: list[ast.expr], keywords: list[ast.keyword]) -> Known:
    """What a call tells of the function's parameters. Fixed objects among the arguments are replaced with None."""
    code, known = function.__code__, Known()
    counts, (names, rest, _) = bound_by(syntax_of(code)), inspect.getargs(code)
    is_counted = not any(isinstance(argument, ast.Starred) for argument in args)

    def is_kept(name: str, argument: Outside) -> bool:
        """A frame may be replaced, as in `frame = frame.copy()`, which frames.py follows."""
        return counts[name.partition("[")[0]] == 1 or (pandas_rank(argument.value) == 2 and "[" not in name)

    def passed(name: str, argument: ast.expr) -> ast.expr:
        if isinstance(argument, Outside) and is_fixed(argument.value) and is_kept(name, argument):
            known[name] = argument
            return ast.Constant(None)
        if (own := type_of(argument)).rank or own.dtype or "[" in name:
            known[name] = own
        return argument

    places = names[: code.co_argcount]
    if rest and is_counted and _only_forwards(syntax_of(code), rest):
        places += [f"{rest}[{number}]" for number in range(len(args) - len(places))]
    for number, (name, argument) in enumerate(zip(places, args, strict=False)):
        if isinstance(argument, ast.Starred):
            break
        args[number] = passed(name, argument)
    for keyword in keywords:
        keyword.value = passed(keyword.arg, keyword.value) if keyword.arg in names else keyword.value
    if is_counted and all(keyword.arg for keyword in keywords):
        given = {*places[: len(args)], *(keyword.arg for keyword in keywords)}
        for name, default in defaults_of(function).items():
            if name not in given:
                passed(name, default)
    return known


def _only_forwards(function: ast.AST, name: str) -> bool:
    """Whether it does nothing with a parameter but spread it in calls."""
    nodes = list(ast.walk(function))
    arguments = (argument for node in nodes if isinstance(node, ast.Call) for argument in node.args)
    spread = [argument.value for argument in arguments if isinstance(argument, ast.Starred)]
    return all(node in spread for node in nodes if isinstance(node, ast.Name) and node.id == name)


def defaults_of(function: types.FunctionType) -> dict[str, Outside]:
    own, code = Outside(function.__name__, lambda: function), function.__code__
    names = code.co_varnames[code.co_argcount - len(function.__defaults__ or ()) : code.co_argcount]
    found = {name: own.attribute("__defaults__").item(number) for number, name in enumerate(names)}
    found |= {name: own.attribute("__kwdefaults__").item(name) for name in function.__kwdefaults__ or ()}
    return {name: Outside(name, default.read) for name, default in found.items()}
