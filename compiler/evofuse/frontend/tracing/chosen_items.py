"""Changing one of several lists or sets, as in `groups[key].append(x)`, where the key is known only at run time."""

import ast
import contextlib
from collections.abc import Sequence

from evofuse.builder.array import Array
from evofuse.builder.control import when
from evofuse.builder.scalar import Scalar
from evofuse.frontend.tracing import attributes, expressions, indexing, list_methods
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Value

_CHANGES = ("append", "extend", "add", "update", "discard", "remove")  # They give nothing back.


def _choices(container: Value, key: Value) -> tuple[Sequence[Value], Scalar] | None:
    if isinstance(container, tuple) and isinstance(key, Scalar) and not key.is_constant:
        return container, indexing.checked_index(key, len(container))
    return container.choices(key) if hasattr(container, "choices") else None


def change_chosen(tracer: Tracer, call: ast.Call) -> bool:
    """Makes the call in one branch for each item, if it is of that kind."""
    match call:
        case ast.Call(
            func=ast.Attribute(value=ast.Subscript(value=ast.Name() as owner, slice=index), attr=name), keywords=[]
        ) if name in _CHANGES and not any(isinstance(argument, ast.Starred) for argument in call.args):
            container = expressions.evaluate(tracer, owner)
        case _:
            return False
    if not (isinstance(container, tuple) or hasattr(container, "choices")):
        return False
    key = expressions.evaluate(tracer, index)
    items, place = _choices(container, key) or ([indexing.subscript(container, key)], None)
    for item in items:
        if name in list_methods.RESIZES and isinstance(item, Array):
            list_methods.will_resize(tracer, item)
    arguments = expressions.in_order(tracer, call.args)
    for number, item in enumerate(items):
        with contextlib.nullcontext() if place is None else when(place == number):
            expressions.call(tracer, attributes.attribute(item, name), arguments, {})
    return True
