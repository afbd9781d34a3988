"""Rewriting the syntax of one Python function, so that it takes nothing from outside but named definitions."""

import ast
import builtins
import collections
import functools
import importlib
import inspect
import types
from dataclasses import replace
from typing import Any

import numpy as np

from evofuse.frontend.syntax.desugaring import in_try, is_guarded
from evofuse.tools.minimize import foreign
from evofuse.tools.minimize.calls import SCOPES, bound_by, call, defaults_of, is_users_function
from evofuse.tools.minimize.classes import inherited
from evofuse.tools.minimize.definitions import Definitions, Known
from evofuse.tools.minimize.folding import folded, is_object
from evofuse.tools.minimize.foreign import PLAIN, Foreign, type_of, typed
from evofuse.tools.minimize.frames import Frames, root
from evofuse.tools.minimize.library_names import library_name
from evofuse.tools.minimize.outside import Outside, is_from_library, package_of, pandas_rank, variable
from evofuse.tools.minimize.sources import NotLiftable, span_in, syntax_of

_CHANGING = {*dir(list), *dir(set), *dir(dict), *dir(collections.deque)} - {
    *dir(tuple),
    *dir(frozenset),
    *dir(types.MappingProxyType),
}
_SIDE_EFFECT = "compiled code changes nothing outside the function: leave that out, or move it to a `callback`"


class Rewriter(ast.NodeTransformer):
    """`known` has what the caller knows of each parameter: the fixed object that it is, or its type."""

    def __init__(self, lifted: Definitions, function: types.FunctionType, known: Known) -> None:
        self.lifted, self.function, self.given = lifted, function, known
        self.counts: dict[str, int] = {}
        self.known: Known = {}
        self.returned = PLAIN
        self.frames = Frames(lifted, syntax_of(function.__code__))
        self.versions: dict[str, object] = collections.defaultdict(object)

    def rewritten(self) -> ast.FunctionDef | ast.Lambda:
        node = syntax_of(self.function.__code__)
        defaults: dict[str, ast.expr] = {
            name: ast.Constant(None) if isinstance(self.given.get(name), Outside) else default
            for name, default in defaults_of(self.function).items()
        }
        node.args.kw_defaults = [defaults.pop(each.arg, None) for each in node.args.kwonlyargs]
        node.args.defaults = list(defaults.values())
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []  # They have been applied already.
        for part in ast.walk(node):
            match part:
                case ast.Attribute(attr=name) | ast.Constant(value=str(name)):
                    self.lifted.mentioned.add(name)
        return _Namer(self.lifted, self.function).visit(self.visit(node))

    def visit(self, node: ast.AST) -> Any:
        try:
            result = self._visit(node)
        except NotLiftable as error:
            error.span = error.span or span_in(self.function, getattr(node, "lineno", 0))
            raise
        return ast.copy_location(result, node) if isinstance(result, ast.AST) else result

    def _visit(self, node: ast.AST) -> Any:
        match node:
            case _ if isinstance(node, SCOPES):
                return self._scope(node)
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                if changed := [name for name in names if name in self.counts]:
                    raise NotLiftable(f"it assigns to `{changed[0]}`", help=_SIDE_EFFECT)
                return ast.Pass()
            case ast.Import() | ast.ImportFrom():
                return self._import(node)
            case ast.If() | ast.IfExp():
                return self._branch(node)
            case ast.Subscript(ast.Name(name), ast.Constant(int(at))) if known := self.known.get(f"{name}[{at}]"):
                return Outside(known.text, known.read) if isinstance(known, Outside) else typed(node, known)
            case ast.Call():
                node.args = [item for argument in node.args for item in self._forwarded(argument)]
                if plain := self._inherited(node):
                    return plain
            case ast.arg():
                return ast.arg(node.arg)
            case ast.AnnAssign(value=ast.expr() as value):
                line = self.visit(ast.copy_location(ast.Assign([node.target], value), node))
                return in_try(line) if is_guarded(node) else line
            case ast.Assign(targets=[ast.Name(id=name)]):
                node.value = self.frames.bound(name, self.visit(node.value), self.known.get(name), node)
                self.versions.pop(name, None)
                if (
                    isinstance(node.value, Outside)
                    and is_object(node.value.value)
                    and self._is_shared(name, node.value)
                ):
                    self.known[name] = node.value
                    return ast.Pass()
                self.known[name] = _type_as_variable(node.value)
                return node
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)) if _are_paired(
                targets, values
            ):
                values[:] = map(self.visit, values)
                for place, target in enumerate(targets):
                    name = self.visit(target).id
                    values[place] = self.frames.bound(name, values[place], self.known.get(name), node)
                    self.known[name] = _type_as_variable(values[place])
                return node
            case ast.Assign(targets=[target]) | ast.AugAssign(target=target) if self._is_frame(name := root(target)):
                node.value = self.frames.assigned(node, name, self.visit)
                self.known[name] = type_of(node.value)
                self.versions.pop(name, None)
                return ast.Assign([ast.Name(name, ast.Store())], node.value)
            case ast.AugAssign(target=ast.Name(id=name)):
                node.value = self.visit(node.value)
                self.versions.pop(name, None)
                self.known[name] = after = foreign.combined(self.visit(ast.Name(name, ast.Load())), node.value)
                check = foreign.checked(ast.Name(name, ast.Load()), after, self.lifted.imported)
                return [node, ast.copy_location(ast.Assign([node.target], check), node)] if after.dtype else node
            case ast.Name(ctx=ast.Load()):
                if node.id not in self.counts:
                    return variable(self.function, node.id)
                known, vars(node)["version"] = self.known.get(node.id, PLAIN), self.versions[node.id]
                return Outside(node.id, known.read) if isinstance(known, Outside) else typed(node, known)
            case ast.Name(id=name):
                self.versions.pop(name, None)
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                if self._is_frame(root(node)):
                    raise NotLiftable("this changes a frame", help="assign one column at a time")
                self.versions.pop(root(node), None)
                self.generic_visit(node)
                if isinstance(node.value, Outside):
                    advice = "change a `.copy()`" if pandas_rank(node.value.value) else _SIDE_EFFECT
                    raise NotLiftable(f"it changes `{node.value.text}`", help=advice)
                return node
        self.generic_visit(node)
        return self._expression(node) if isinstance(node, ast.expr) else node

    def _is_frame(self, name: str) -> bool:
        return isinstance(known := self.known.get(name), Foreign) and known.frame is not None

    def _inherited(self, node: ast.Call) -> ast.expr | None:
        """`super().method(…)` of an object that compiled code has made, as a call of that function."""
        match node.func:
            case ast.Attribute(ast.Call(ast.Name("super")), name):
                owner = self.function.__code__.co_varnames[0]
                if not isinstance(self.known.get(owner), Outside):
                    method = inherited(variable(self.function, "__class__"), name)
                    if method.value is object.__init__:
                        return ast.Constant(None)
                    node.func, node.args = method, [ast.Name(owner, ast.Load()), *node.args]
                    return self.visit(node)
        return None

    def _branch(self, node: ast.If | ast.IfExp) -> Any:
        """A branch that a setting rules out is dropped, since it may hold what cannot be compiled, such as `print`."""
        test, node.test = self.visit(node.test), ast.Constant(True)
        if isinstance(test, Outside) and (test.value is None or type(test.value) is bool):
            self.lifted.watch(test)
            if isinstance(node, ast.IfExp):
                return self.visit(node.body if test.value else node.orelse)
            node.body = node.body if test.value else node.orelse or [ast.copy_location(ast.Pass(), node)]
            node.orelse, test = [], node.test
        self.generic_visit(node)
        node.test = test
        return node

    def _forwarded(self, node: ast.expr) -> list[ast.expr]:
        """`*args` item by item, where the caller has told of each."""
        if not (isinstance(node, ast.Starred) and isinstance(node.value, ast.Name)):
            return [node]
        count = sum(key.startswith(f"{node.value.id}[") for key in self.known)
        return [ast.Subscript(node.value, ast.Constant(number), ast.Load()) for number in range(count)] or [node]

    def _is_shared(self, name: str, outside: Outside) -> bool:
        """Whether a variable can stand for the object itself. A new list is the function's own to change."""
        return self.counts[name] == 1 and not (isinstance(outside.value, list) and outside.read() is not outside.value)

    def _scope(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        outer, own = (self.counts, self.known), bound_by(node)
        self.known = {
            name: known for name, known in self.known.items() if name.partition("[")[0] not in own
        } | self.given
        self.counts, self.given = self.counts | own, {}
        self.generic_visit(node)
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            last = node.body if isinstance(node, ast.Lambda) else getattr(node.body[-1], "value", None)
            self.returned = type_of(last) if last else PLAIN
        self.counts, self.known = outer
        return node

    def _import(self, node: ast.Import | ast.ImportFrom) -> ast.stmt:
        for alias in node.names:
            name = alias.asname or alias.name.partition(".")[0]
            try:
                if isinstance(node, ast.ImportFrom):
                    module = __import__(node.module or "", self.function.__globals__, {}, [alias.name], node.level)
                    self.known[name] = Outside(name, functools.partial(getattr, module, alias.name))
                else:
                    importlib.import_module(alias.name)
                    path = alias.name if alias.asname else name
                    self.known[name] = Outside(name, functools.partial(importlib.import_module, path))
            except (ImportError, AttributeError):
                raise NotLiftable(f"`{alias.name}` cannot be imported") from None
        return ast.Pass()

    def _expression(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Attribute(value=Outside(value=value) as owner, attr=name):
                member = inspect.getattr_static(type(value), name, None)
                if isinstance(member, property) and is_users_function(member.fget):
                    return call(self.lifted, ast.Call(Outside(name, lambda: member.fget), [owner], []))
                if name in _CHANGING and isinstance(value, list | dict | set | collections.deque):
                    raise NotLiftable(f"it changes `{owner.text}`", help=_SIDE_EFFECT)
            case ast.Call(func=Outside(value=function) as called, args=[ast.GeneratorExp(), *_]) if (
                package_of(function) == "numpy" and function is not np.fromiter
            ):
                raise NotLiftable(f"`{called.text}` does not go through a generator", help="make it a list")
            case ast.Call(func=Outside(value=builtins.super), args=[]):
                kind = variable(self.function, "__class__")
                if isinstance(instance := self.known.get(self.function.__code__.co_varnames[0]), Outside):
                    return Outside("super()", lambda: super(kind.read(), instance.read()))
            case ast.Attribute(value=ast.Subscript() as rows) if getattr(rows, "may_be_series", False):
                typed(rows, foreign.selected(Foreign(1), rows.slice))  # One number would have no such attribute.
            case ast.Call(func=ast.Attribute(value=array, attr="argsort")) if not type_of(array).rank:
                # NumPy's order of ties is not the language's, and the library's function knows it.
                node.func, node.args = Outside("argsort", lambda: np.argsort), [array, *node.args]
            case ast.Call():
                node.args = [item for argument in node.args for item in _spread(argument)]
                node.keywords = [item for keyword in node.keywords for item in _spread_keywords(keyword)]
        if outside := folded(node):
            return outside
        if part := self.frames.translated(node):
            return part
        node = foreign.translated(_column_first(_unfolded(node)), self.lifted.imported)
        return call(self.lifted, node) if isinstance(node, ast.Call) else node


def _are_paired(targets: list[ast.expr], values: list[ast.expr]) -> bool:
    is_spread = any(isinstance(value, ast.Starred) for value in values)
    return len(targets) == len(values) and not is_spread and all(isinstance(each, ast.Name) for each in targets)


def _type_as_variable(value: ast.expr) -> Foreign:
    return replace(type_of(value), is_mask=foreign.is_mask(value))


def _unfolded(node: ast.expr) -> ast.expr:
    """A method of a library's object, or an indexer of pandas, that meets the genome is the language's to look up."""
    match node:
        case ast.Call(func=Outside(value=method) as outside) if not library_name(method):
            owner = getattr(method, "__self__", None)
            is_data = pandas_rank(owner) or isinstance(owner, dict | list | tuple | str | set | frozenset | np.ndarray)
            if is_data and is_from_library(method):
                own = Outside(outside.text.rpartition(".")[0], outside.attribute("__self__").read)
                node.func = ast.Attribute(own, method.__name__, ast.Load())
        case ast.Subscript(value=Outside(value=indexer) as outside) if type(indexer).__name__.endswith("Indexer"):
            text, _, name = outside.text.rpartition(".")
            frame, key = Outside(text, outside.attribute("obj").read), node.slice
            if name in ("iloc", "iat"):
                node.value = frame.part("", np.asarray)
            elif isinstance(key, ast.Tuple) and isinstance(column := key.elts[-1], ast.Constant | Outside):
                node.value, node.slice = frame.item(column.value), key.elts[0]
            else:
                node.value = frame
            vars(node)["frame"] = frame if name == "iloc" and not isinstance(key, ast.Tuple) else None
            vars(node)["may_be_series"] = name == "iloc" and pandas_rank(frame.value) == 1
    return node


def _column_first(node: ast.expr) -> ast.expr:
    """`frame.iloc[i]["x"]` as `frame["x"].to_numpy()[i]`."""
    match node:
        case (
            ast.Subscript(value=ast.Subscript() as rows, slice=ast.Constant(value=str(name)))
            | ast.Attribute(value=ast.Subscript() as rows, attr=name)
        ) if (frame := getattr(rows, "frame", None)) and name in getattr(frame.value, "columns", ()):
            node = ast.Subscript(frame.item(name).part("", np.asarray), rows.slice, ast.Load())
            vars(node)["may_be_series"] = True
    return node


def _spread(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Starred(value=Outside(value=tuple() as items) as outside):
            return [outside.item(number) for number in range(len(items))]
    return [node]


def _spread_keywords(node: ast.keyword) -> list[ast.keyword]:
    match node:
        case ast.keyword(arg=None, value=Outside(value=dict() as items) as outside):
            return [ast.keyword(key, outside.item(key)) for key in items]
    return [node]


class _Namer(ast.NodeTransformer):
    """Gives each outside value that is left the name of its definition."""

    def __init__(self, lifted: Definitions, function: types.FunctionType) -> None:
        self.lifted, self.function = lifted, function

    def visit(self, node: ast.AST) -> Any:
        try:
            if isinstance(node, Outside):
                return ast.Name(self.lifted.name_of(node))
            named: Any = self.generic_visit(node)
            return in_try(named) if is_guarded(node) else named
        except NotLiftable as error:
            error.span = error.span or span_in(self.function, getattr(node, "lineno", 0))
            raise
