"""Refusing what has one meaning in NumPy and another in the language, and cannot be told from a name alone.

Values are followed by name through all of the lifted functions, so this errs towards refusing.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evofuse.tools.minimize.sources import NotLiftable

_KEEPING_DTYPE = (np.array, np.asarray, np.concatenate, np.reshape, np.sort, np.outer, np.any, np.all, np.abs)
_KEEPING_DTYPE_METHODS = ("copy", "flatten", "reshape", "any", "all")


def _root(node: ast.AST) -> ast.AST:
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Starred):
        node = node.value
    return node


def _parameters(function: ast.FunctionDef | ast.Lambda) -> list[str]:
    return [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]


class Hazards:
    """`tree` has the lifted functions, and `outside` the Python value of each name that they take from elsewhere."""

    def __init__(self, tree: ast.Module, outside: Mapping[str, Any]) -> None:
        self.nodes, self.outside = list(ast.walk(tree)), outside
        self.functions: dict[str, ast.FunctionDef | ast.Lambda] = {}
        for node in self.nodes:
            match node:
                case ast.FunctionDef(name=name):
                    self.functions[name] = node
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda() as function):
                    self.functions[name] = function
        self.calls = [node for node in self.nodes if isinstance(node, ast.Call) and self._is(node.func, np.asarray)]
        self.flows = [flow for node in self.nodes for flow in self._flows(node)]

    def refuse_writes_through_asarray(self) -> None:
        """The language has no conversion that copies a list and keeps an array."""
        shared = {root.id for call in self.calls for root in map(_root, call.args[:1]) if isinstance(root, ast.Name)}
        while more := {name for name, value in self.flows if name not in shared and self._is_shared(value, shared)}:
            shared |= more
        for node in self.nodes:
            match node:
                case ast.AugAssign(target=target) | (ast.Subscript(ctx=ast.Store()) as target):
                    if self._is_shared(target, shared):
                        raise NotLiftable("it may change an array that `np.asarray` shares: use `np.array` for a copy")

    def _is(self, node: ast.AST, *values: Any) -> bool:
        return isinstance(node, ast.Name) and any(self.outside.get(node.id) is value for value in values)

    def _flows(self, node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
        """Each name that the node gives a value, with that value. A function's name stands for what it returns."""
        match node:
            case ast.Assign():
                yield from ((name, node.value) for target in node.targets for name in _stored(target))
            case ast.For() | ast.comprehension():
                yield from ((name, node.iter) for name in _stored(node.target))
            case ast.FunctionDef():
                yield from (
                    (node.name, end.value) for end in ast.walk(node) if isinstance(end, ast.Return) and end.value
                )
            case ast.arguments():
                yield from zip((each.arg for each in reversed(node.args)), reversed(node.defaults), strict=False)
            case ast.Call(func=ast.Name(id=name)) if name in self.functions:
                yield from zip(_parameters(self.functions[name]), node.args, strict=False)
                yield from ((str(keyword.arg), keyword.value) for keyword in node.keywords)

    def _is_shared(self, node: ast.AST, names: set[str]) -> bool:
        """Whether the value may be taken from `np.asarray`, or from one of the names."""
        if node in self.calls:
            return True
        parts: list[ast.expr] = []
        match node:
            case ast.Name():
                return node.id in names
            case ast.Attribute(attr="shape" | "size" | "ndim"):
                pass
            case ast.Subscript(value=part) | ast.Attribute(value=part) | ast.Starred(value=part):
                parts = [part]
            case ast.UnaryOp(op=ast.Invert(), operand=part) | ast.Lambda(body=part) | ast.ListComp(elt=part):
                parts = [part]
            case ast.IfExp():
                parts = [node.body, node.orelse]
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.BoolOp(values=items):
                parts = items
            case ast.Call(func=ast.Attribute(attr=method, value=part)) if method in _KEEPING_DTYPE_METHODS:
                parts = [part]
            case ast.Call() if self._is(node.func, *_KEEPING_DTYPE, zip, enumerate, reversed):
                parts = [] if any(keyword.arg == "dtype" for keyword in node.keywords) else node.args
            case ast.Call(func=ast.Name() as function):
                parts = [function]
        return any(self._is_shared(part, names) for part in parts)


def _stored(target: ast.AST) -> list[str]:
    return [node.id for node in ast.walk(target) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
