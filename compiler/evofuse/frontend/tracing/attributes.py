"""What follows a dot."""

import functools
from collections.abc import Callable
from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.scalar import lift
from evofuse.frontend.tracing import lists
from evofuse.frontend.tracing.constants import static_string
from evofuse.frontend.tracing.scope import ARRAY_PROPERTIES, BUILTINS
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Builtin, Label, ObjectValue, Record, Value, describe, is_list
from evofuse_runtime.errors import UserError, suggest

_REDUCTIONS = ("sum", "mean", "std", "var", "prod", "any", "all", "argmin", "argmax")
_METHODS = (*_REDUCTIONS, "argsort", "cumsum", "dot", "clip", "round", "reshape")


def _copy(array: Array, tracer: Tracer) -> Array:
    """The copy of a nested list shares its items."""
    copy = array.snapshot() if array.reads else array.detached()
    return lists.holding(tracer, copy, spread=array) if is_list(array) else copy


def _of_array(array: Array) -> dict[str, Callable[[], Value]]:
    plain = replace(array, tag=None)

    def extreme(name: str) -> Callable[[], Value]:
        body = BUILTINS[name].body
        return method(name, lambda a, axis=None, keepdims=False: body(a, axis=axis, keepdims=keepdims))

    def method(name: str, body: Callable[..., Value]) -> Callable[[], Value]:
        return lambda: Builtin(name, functools.partial(body, plain))

    return {name: method(name, BUILTINS[name].body) for name in _METHODS} | {
        "min": extreme("min"),
        "max": extreme("max"),
        **{name: functools.partial(read, array) for name, read in ARRAY_PROPERTIES.items()},
        "shape": lambda: tuple(map(lift, array.shape)),
        "size": lambda: lift(array.size),
        "ndim": lambda: lift(array.rank),
        "dtype": lambda: BUILTINS[array.dtype.name],
        "astype": method("astype", lambda array, dtype: BUILTINS["array"].body(array, dtype)),
        "copy": lambda: Builtin("copy", functools.partial(_copy, array), traced=True),
        "flatten": method("flatten", lambda array: array.flattened().detached()),
    }


def _replace(record: Record, /, **changes: Value) -> Record:
    for name in changes:
        if name not in record.changeable():
            raise UserError(f"{record.noun} has no field `{name}` to change", help=suggest(name, record.changeable()))
        if isinstance(old := record.fields[name], Label) and isinstance(changes[name], str):
            index = old.fixed.index(static_string(changes[name], f"`{name}`", old.fixed))
            changes[name] = Label({"index": lift(index)}, old.fixed)
    return replace(record, fields=record.fields | changes)


def attribute(value: Value, name: str) -> Value:
    known = (
        _of_array(value) if isinstance(value, Array) else value.attributes() if isinstance(value, ObjectValue) else {}
    )
    if name in known:
        return known[name]()
    if name == "replace" and isinstance(value, Record):
        return Builtin("replace", functools.partial(_replace, value))
    advice = suggest(name, known)
    if name in ("append", "extend", "pop", "insert") and isinstance(value, Array):
        advice = "arrays have a fixed size: use a comprehension, or make it with `zeros(n)` and assign its items"
    elif name == "sort" and isinstance(value, Array):
        advice = "write `a = sort(a)`"
    raise UserError(f"{describe(value)} has no `{name}`", help=advice)
