"""Rewriting a live Python function, and all that it refers to, as the source of a pipeline."""

import ast
import builtins
import functools
import inspect
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from evofuse.ga import literal, require
from evofuse.tools.minimize.hazards import Hazards
from evofuse.tools.minimize.meanings import MEANINGS, NAME, Meaning, built_in
from evofuse.tools.minimize.sources import NotLiftable, syntax_of
from evofuse_runtime.errors import UserError
from evofuse_runtime.genomes.bits import Bits

LONGEST_LITERAL = 20_000  # In characters.
WRITTEN_ELEMENTS = 20_000  # Of all the arrays together that `written_out` puts in the text.
SAMPLED_ELEMENTS = 16_384
_DTYPES = ("bool", "int64", "float32", "float64")
_UNBOUND = object()

Reader = Callable[[], Any]


class Lifted:
    """`lines` define `name`. `params` are the numbers and arrays that the function has closed over.

    The lines do not hold their values, so that other values need no compiling.
    """

    def __init__(self, function: Callable[..., Any], has_bits: bool = False) -> None:
        self.lines = [f'__booleans__ = "{"numpy and bits" if has_bits else "numpy"}"']  # See tracing/booleans.py.
        self.params: dict[str, Any] = {}
        self._places: dict[str, int] = {}  # The line of each param.
        self._names: dict[tuple[str, int], tuple[str, Any]] = {}
        self._functions: list[str] = []
        self._watched: list[tuple[str, Reader, Any]] = []
        self.name = self.define("fitness", function)
        hazards = Hazards(ast.parse("\n".join(self._functions)), dict(self._names.values()))
        hazards.refuse_writes_through_asarray()

    def written_out(self) -> tuple[list[str], dict[str, Any]]:
        """The lines with the values in them, and the params that are too large for that."""
        lines, left, budget = list(self.lines), {}, WRITTEN_ELEMENTS
        for name, value in self.params.items():
            if not isinstance(value, np.ndarray):
                lines[self._places[name]] = f"param {name} = {value!r}"
            elif value.size <= budget:
                budget -= value.size
                lines[self._places[name]] = (
                    f"{name.removesuffix('_data')} = array({value.tolist()}, {value.dtype.name})"
                )
            else:
                left[name] = value
        return lines, left

    def changed(self, quickly: bool = False) -> str | None:
        """The name of an outside value that is no longer what was compiled. `quickly` only samples large arrays."""
        return next((hint for hint, read, then in self._watched if not _is_same(read(), then, quickly)), None)

    def watch(self, hint: str, read: Reader) -> str:
        """The pipeline's name for an outside value."""
        if (value := read()) is _UNBOUND:
            raise NotLiftable(f"`{hint}` has no value")
        name = self.define(hint, value)
        self._watched.append((hint, read, _snapshot(value)))
        return name

    def define(self, hint: str, value: Any) -> str:
        if (hint, id(value)) not in self._names:
            name = f"{hint}__{len(self._names)}"
            self._names[hint, id(value)] = name, value  # Holding the value keeps its id from being reused.
            self.lines.append(self._definition(name, hint, value))
        return self._names[hint, id(value)][0]

    def _definition(self, name: str, hint: str, value: Any) -> str:
        if value is require:
            return f"{name} = ga.require"
        if isinstance(meaning := MEANINGS.get(id(value), value), Meaning):
            return meaning.definition.replace(NAME, name)
        if isinstance(value, types.FunctionType) and not str(value.__module__).startswith("numpy"):
            self._functions.append(self._function(name, value))
            return self._functions[-1]
        if type(value) in (np.ndarray, Bits) or isinstance(value, np.number | np.bool_):
            if value.dtype.name not in _DTYPES:
                raise NotLiftable(f"`{hint}` holds {value.dtype}, and the language has only {', '.join(_DTYPES)}")
            if not value.ndim:
                return f"{name} = {value.dtype.name}({self.define(hint, value.item())})"
            self._param(f"{name}_data", np.array(value))
            return f'param {name}_data = path("{hint}.npy")\n{name} = data.array({name}_data)'
        if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**63:
            self._param(name, int(value) if isinstance(value, int) else float(value))
            return f"param {name} = {'0' if isinstance(value, int) else '0.0'}"
        try:
            text = literal(value)
        except (UserError, RecursionError):
            raise NotLiftable(f"`{hint}` ({type(value).__name__}) is not within the language") from None
        if len(text) > LONGEST_LITERAL:
            raise NotLiftable(f"`{hint}` is too long to compile, unless it is a NumPy array")
        return f"{name} = {text}"

    def _param(self, name: str, value: Any) -> None:
        self.params[name], self._places[name] = value, len(self.lines)

    def _function(self, name: str, function: types.FunctionType) -> str:
        node = syntax_of(function.__code__)
        node.args.defaults = []
        renamed = _Renamer(self, function).visit(node)
        renamed.args.defaults = [
            ast.Name(self.watch("default", functools.partial(operator.getitem, function.__defaults__, number)))
            for number in range(len(function.__defaults__ or ()))
        ]
        if isinstance(renamed, ast.Lambda):
            return f"{name} = {ast.unparse(renamed)}"
        renamed.name = name
        return ast.unparse(renamed)


def _snapshot(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_snapshot, value))
    return value.copy() if isinstance(value, np.ndarray) else value


def _is_same(now: Any, then: Any, quickly: bool) -> bool:
    if now is then or type(now) is not type(then):
        return now is then
    if isinstance(now, list | tuple):
        return len(now) == len(then) and all(_is_same(a, b, quickly) for a, b in zip(now, then, strict=True))
    if isinstance(now, np.ndarray):
        step = now.size // SAMPLED_ELEMENTS + 1 if quickly else 1
        first, second = (np.asarray(array).reshape(-1)[::step].tobytes() for array in (now, then))
        return (now.dtype, now.shape, first) == (then.dtype, then.shape, second)
    return bool(now == then)


def _reader(function: types.FunctionType, name: str) -> Reader:
    """Gives what an outside name means to the function at the time."""
    if name not in function.__code__.co_freevars:
        return lambda: function.__globals__.get(name, vars(builtins).get(name, _UNBOUND))

    def contents() -> Any:
        try:
            return (function.__closure__ or ())[function.__code__.co_freevars.index(name)].cell_contents
        except ValueError:
            return _UNBOUND

    return contents


def _bound_by(node: ast.AST) -> set[str]:
    """The names that a scope's own code assigns."""
    names = set()
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.FunctionDef(name=name) | ast.arg(arg=name) | ast.Name(id=name, ctx=ast.Store()):
                names.add(name)
            case ast.Lambda() | ast.ListComp() | ast.GeneratorExp():
                pass
            case _:
                names |= _bound_by(child)
    return names


class _Renamer(ast.NodeTransformer):
    """Gives each name from outside the function its definition's name, and drops annotations."""

    def __init__(self, lifted: Lifted, function: types.FunctionType) -> None:
        self.lifted, self.function = lifted, function
        self.local: set[str] = set()
        self.names: dict[str, str] = {}

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.FunctionDef() | ast.Lambda() | ast.ListComp() | ast.GeneratorExp():
                if isinstance(node, ast.FunctionDef):
                    node.returns = None
                outer, self.local = self.local, self.local | _bound_by(node)
                self.generic_visit(node)
                self.local = outer
                return node
            case ast.Global() | ast.Nonlocal() | ast.Import() | ast.ImportFrom():
                raise NotLiftable(f"`{ast.unparse(node)}` is not within the language")
            case ast.arg():
                return ast.arg(node.arg)
            case ast.AnnAssign(value=ast.expr() as value):
                return self.visit(ast.Assign([node.target], value, lineno=node.lineno))
            case ast.Subscript(slice=ast.Constant(value=str() as field), ctx=ast.Load()) if field.isidentifier():
                return ast.Attribute(self.visit(node.value), field)  # A record is a dict in Python.
            case ast.Call() if call := self._call(node):
                return call
            case ast.Name() | ast.Attribute() if read := self._outside(node):
                if (path := ast.unparse(node)) not in self.names:
                    self.names[path] = self.lifted.watch(path.rpartition(".")[2], read)
                return ast.Name(self.names[path])
        return self.generic_visit(node)

    def _call(self, node: ast.Call) -> ast.expr | None:
        """A call whose meaning depends on its form."""
        function = read() if (read := self._outside(node.func)) else None
        if not read and isinstance(node.func, ast.Attribute) and node.func.attr == "argsort":
            self.generic_visit(node)
            return ast.Call(self._named("argsort", np.argsort), [node.func.value, *node.args], node.keywords)
        if node.keywords or id(function) not in MEANINGS:
            return None
        name, meaning = getattr(function, "__name__", ""), MEANINGS[id(function)]
        if function in (min, max) and len(node.args) > 1:
            return ast.Call(self._named(name, built_in(name)), [self.visit(part) for part in node.args], [])
        if len(node.args) != 1 or not isinstance(node.args[0], ast.ListComp | ast.GeneratorExp):
            return None
        if isinstance(node.args[0], ast.GeneratorExp) and getattr(function, "__module__", "") == "numpy":
            raise NotLiftable(f"`np.{name}` does not go through a generator")
        if not meaning.of_items:
            return None
        call = ast.Call(self._named(name, built_in(meaning.of_items)), [self.visit(node.args[0])], [])
        # Reducing that one value again gives it the function's own checks and type.
        return ast.Call(self.visit(node.func), [ast.List([call])], []) if meaning.has_more else call

    def _named(self, hint: str, value: Any) -> ast.Name:
        return ast.Name(self.lifted.define(hint, value))

    def _outside(self, node: ast.expr) -> Reader | None:
        if isinstance(node, ast.Name) and node.id not in self.local:
            return _reader(self.function, node.id)
        if isinstance(node, ast.Attribute) and (owner := self._outside(node.value)) and inspect.ismodule(owner()):
            return lambda: getattr(owner(), node.attr, _UNBOUND)
        return None
