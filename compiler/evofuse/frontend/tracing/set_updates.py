"""Telling whether `s = s | t` can change the set in place, which a loop or a branch needs."""

import ast

_READERS = ("len", "sorted", "sum", "min", "max")


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _added(name: str, source: ast.expr) -> ast.expr | None:
    match source:
        case ast.BinOp(left, ast.BitOr(), other) if _is_name(left, name):
            return other
        case ast.Call(ast.Attribute(owner, "union"), [other], []) if _is_name(owner, name):
            return None if isinstance(other, ast.Starred) else other
    return None


def _harmless(node: ast.AST, name: str) -> list[ast.expr]:
    """The parts of a node in which the name can stand without sharing its set."""
    match node:
        case ast.Assign([target], ast.Set() | ast.SetComp() | ast.BinOp() | ast.Call(ast.Name("set"))):
            return [target]
        case ast.Assign([target], source) if _added(name, source):
            return [target]
        case ast.Call(ast.Name(reader), [argument], []) if reader in _READERS:
            return [argument]
        case ast.Call(ast.Attribute(part)) | ast.Return(ast.expr() as part) | ast.If(part) | ast.While(part):
            return [part]
        case ast.BinOp():
            return [node.left, node.right]
        case ast.Compare():
            return [node.left, *node.comparators]
    return []


def added_in_place(function: ast.AST, name: str, source: ast.expr) -> ast.expr | None:
    """The `t` of `s | t` or `s.union(t)`, if nothing but the variable `s` of this function can ever hold its set."""
    if not (other := _added(name, source)):
        return None
    nodes = list(ast.walk(function))
    if any(isinstance(node, ast.arg) and node.arg == name for node in nodes):
        return None
    harmless = {part for node in nodes for part in _harmless(node, name)}
    inner = (node for node in nodes[1:] if isinstance(node, ast.FunctionDef | ast.Lambda))
    harmless -= {part for node in inner for part in ast.walk(node)}
    return other if all(node in harmless for node in nodes if _is_name(node, name)) else None
