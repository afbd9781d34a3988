"""Rewriting a live Python function, and all that it refers to, as the source of a pipeline."""

import ast
import builtins
import inspect
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from evofuse.ga import literal
from evofuse_runtime.errors import UserError

LONGEST_LITERAL = 20_000  # In characters.

_OTHER_NAMES = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2")},
    "absolute": "abs",
    "fabs": "abs",
    "amin": "min",
    "amax": "max",
    "asarray": "array",
    "fsum": "sum",
}
_BY_FORMULA = {
    "square": "lambda x: x * x",
    "power": "lambda x, y: x ** y",
    "pow": "lambda x, y: x ** y",
    "hypot": "lambda x, y: sqrt(x * x + y * y)",
    "matmul": "lambda a, b: a @ b",
}


class NotLiftable(UserError):
    def __init__(self, message: str) -> None:
        super().__init__(message)


def _library() -> dict[int, str]:
    """By identity, so that it does not matter how the user imported them."""
    import evofuse.frontend.program  # noqa: F401  (It fills the table of built-ins.)
    from evofuse.frontend.library.registry import BUILTINS

    meanings = {name: name for name in BUILTINS} | _OTHER_NAMES | _BY_FORMULA
    found = (
        (vars(module).get(name), text) for module in (builtins, math, np, np.linalg) for name, text in meanings.items()
    )
    return {id(value): text for value, text in found if callable(value)}


def _syntax(function: types.FunctionType) -> ast.FunctionDef | ast.Lambda:
    code = function.__code__
    try:
        tree = ast.parse("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):
        raise NotLiftable(f"the source of `{code.co_name}` is not available") from None
    places = [(line, column) for line, _, column, end in code.co_positions() if line and column is not None and end]

    def is_it(node: ast.FunctionDef | ast.Lambda) -> bool:
        if isinstance(node, ast.FunctionDef):
            return node.name == code.co_name and not node.decorator_list and node.lineno == code.co_firstlineno
        start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
        return code.co_name == "<lambda>" and bool(places) and all(start <= place < end for place in places)

    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda) and is_it(node)]
    if not nodes:
        raise NotLiftable(f"`{code.co_name}` has a decorator, or its source has changed")
    return nodes[-1]


class Lifted:
    """`lines` define `name`. `params` are the numbers and arrays that the function has closed over."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.library = _library()
        self.lines: list[str] = []
        self.params: dict[str, Any] = {}
        self.names: dict[tuple[str, int], tuple[str, Any]] = {}
        self.name = self.define("fitness", function)

    def define(self, hint: str, value: Any) -> str:
        """The pipeline's name for a value."""
        if (hint, id(value)) not in self.names:
            name = f"{hint}__{len(self.names)}"
            self.names[hint, id(value)] = name, value  # Holding the value keeps its id from being reused.
            self.lines.append(self._definition(name, hint, value))
        return self.names[hint, id(value)][0]

    def _definition(self, name: str, hint: str, value: Any) -> str:
        if id(value) in self.library:
            return f"{name} = {self.library[id(value)]}"
        if isinstance(value, types.FunctionType) and not value.__module__.startswith("numpy"):
            return self._function(name, value)
        if type(value) is np.ndarray and value.dtype.name in ("bool", "int32", "int64", "float32", "float64"):
            self.params[f"{name}_data"] = value.astype(np.int64) if value.dtype.kind in "bi" else value.astype(float)
            dtype = "int64" if value.dtype.kind == "i" else value.dtype.name
            return f'param {name}_data = path("{hint}.npy")\n{name} = data.array({name}_data).astype("{dtype}")'
        if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**63:
            self.params[name] = value
            return f"param {name} = {'0' if isinstance(value, int) else '0.0'}"
        try:
            text = literal(value)
        except (UserError, RecursionError):
            raise NotLiftable(f"`{hint}` ({type(value).__name__}) is not within the language") from None
        if len(text) > LONGEST_LITERAL:
            raise NotLiftable(f"`{hint}` is too long to compile, unless it is a NumPy array")
        return f"{name} = {text}"

    def _function(self, name: str, function: types.FunctionType) -> str:
        node, code = _syntax(function), function.__code__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        try:
            outside = vars(builtins) | function.__globals__ | {free: cell.cell_contents for free, cell in cells}
        except ValueError:
            raise NotLiftable(f"`{code.co_name}` refers to a variable that has no value yet") from None
        node.args.defaults = []
        renamed = _Renamer(self, outside).visit(node)
        renamed.args.defaults = [ast.Name(self.define("default", value)) for value in function.__defaults__ or ()]
        if isinstance(renamed, ast.Lambda):
            return f"{name} = {ast.unparse(renamed)}"
        renamed.name = name
        return ast.unparse(renamed)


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

    def __init__(self, lifted: Lifted, outside: dict[str, Any]) -> None:
        self.lifted, self.outside = lifted, outside
        self.local: set[str] = set()

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.FunctionDef() | ast.Lambda() | ast.ListComp() | ast.GeneratorExp():
                if isinstance(node, ast.FunctionDef):
                    node.returns = None
                outer, self.local = self.local, self.local | _bound_by(node)
                self.generic_visit(node)
                self.local = outer
                return node
            case ast.arg():
                return ast.arg(node.arg)
            case ast.AnnAssign(value=ast.expr() as value):
                return self.visit(ast.Assign([node.target], value, lineno=node.lineno))
            case ast.Subscript(slice=ast.Constant(value=str() as field), ctx=ast.Load()) if field.isidentifier():
                return ast.Attribute(self.visit(node.value), field)  # A record is a dict in Python.
            case ast.Name() | ast.Attribute() if found := self._outer_value(node):
                return ast.Name(self.lifted.define(*found))
        return self.generic_visit(node)

    def _outer_value(self, node: ast.expr) -> tuple[str, Any] | None:
        if isinstance(node, ast.Name) and node.id not in self.local and node.id in self.outside:
            return node.id, self.outside[node.id]
        owner = self._outer_value(node.value) if isinstance(node, ast.Attribute) else None
        if owner and isinstance(node, ast.Attribute) and inspect.ismodule(owner[1]) and hasattr(owner[1], node.attr):
            return node.attr, getattr(owner[1], node.attr)
        return None
