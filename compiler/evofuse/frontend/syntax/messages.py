"""The message of a `raise` or an `assert`, as an f-string that shows variables and computes nothing."""

import ast
import re
import string
from collections.abc import Iterator

_PERCENT_FIELD = re.compile(r"%[-+ #0-9.]*[a-zA-Z]")


def message_of(node: ast.expr | None, is_exception: bool = True) -> ast.JoinedStr:
    if isinstance(node, ast.JoinedStr) or (node and not is_exception):
        parts = list(_parts(node))
    elif isinstance(node, ast.Call):
        parts = [ast.unparse(node.func), *([": ", *_parts(node.args[0])] if node.args else [])]
    else:
        parts = [ast.unparse(node) if node else "an exception is raised"]
    return ast.JoinedStr(list(map(_shown, parts)))


def _shown(part: str | ast.expr) -> ast.expr:
    if isinstance(part, ast.Name):
        return ast.FormattedValue(part, -1, None)
    return ast.Constant(part if isinstance(part, str) else f"{{{ast.unparse(part)}}}")


def _parts(node: ast.expr) -> Iterator[str | ast.expr]:
    match node:
        case ast.Constant():
            yield str(node.value)
        case ast.JoinedStr():
            yield from (part for value in node.values for part in _parts(value))
        case ast.FormattedValue(value=value) | ast.Call(func=ast.Name(id="str" | "repr"), args=[value]):
            yield value
        case ast.BinOp(op=ast.Add()):
            yield from (*_parts(node.left), *_parts(node.right))
        case ast.BinOp(left=ast.Constant(value=str() as text), op=ast.Mod()):
            values = iter(node.right.elts if isinstance(node.right, ast.Tuple) else [node.right])
            first, *others = _PERCENT_FIELD.split(text)
            yield from (first, *(part for other in others for part in (next(values, "…"), other)))
        case ast.Call(func=ast.Attribute(value=ast.Constant(value=str() as text), attr="format")):
            yield from _formatted(text, node)
        case _:
            yield node


def _formatted(text: str, call: ast.Call) -> Iterator[str | ast.expr]:
    in_order = iter(call.args)
    named = {str(number): value for number, value in enumerate(call.args)} | {k.arg: k.value for k in call.keywords}
    try:
        for literal, field, _, _ in string.Formatter().parse(text):
            yield literal
            if field is not None:
                yield named.get(field, "…") if field else next(in_order, "…")
    except ValueError:
        yield "…"
