"""The methods of arrays and numbers. Each is the library's `_method_NAME`, or else the `numpy` function of its name."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evofuse import stdlib
from evofuse.builder.array import Array
from evofuse.builder.scalar import Scalar
from evofuse.frontend.tracing import expressions
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Builtin, Value

_REDUCTIONS = ("sum", "mean", "std", "var", "prod", "any", "all", "argmin", "argmax")
_BUILT_IN = (*_REDUCTIONS, "argsort", "cumsum", "dot", "clip", "round", "reshape")  # These need no library.
_UNLIKE_THEIR_FUNCTIONS = ("compress", "resize")


@functools.cache
def _definitions() -> dict[str, stdlib.Definition]:
    names = (name for name in dir(np.ndarray) if callable(getattr(np.ndarray, name)))
    functions, special = stdlib.modules()["numpy"], stdlib.shared()
    found = {name: special.get(f"_method_{name}") or functions.get(name) for name in names}
    return {name: one for name, one in found.items() if one and name not in _UNLIKE_THEIR_FUNCTIONS}


def _built_in(name: str) -> Callable[..., Value] | None:
    if name in ("min", "max"):
        return lambda a, axis=None, keepdims=False: BUILTINS[name].body(a, axis=axis, keepdims=keepdims)
    if name == "flatten":
        return lambda a: a.flattened().detached()
    return BUILTINS[name].body if name in _BUILT_IN else None


def _takes(body: Callable[..., Value], positional: tuple[Value, ...], named: dict[str, Value]) -> bool:
    try:
        return not isinstance(inspect.signature(body).bind(*positional, **named).arguments.get("axis"), tuple)
    except TypeError:
        return False


def _call(name: str, owner: Array | Scalar, tracer: Tracer, /, *positional: Value, **named: Value) -> Value:
    body, definition, arguments = _built_in(name), _definitions().get(name), (owner, *positional)
    if body and (not definition or (isinstance(owner, Array) and _takes(body, arguments, named))):
        return expressions.call(tracer, Builtin(name, body), arguments, named)
    assert definition
    return expressions.call(tracer, tracer.library_value(definition), arguments, named)


def of(value: Array | Scalar) -> dict[str, Callable[[], Value]]:
    owner = replace(value, tag=None) if isinstance(value, Array) else value

    def method(name: str) -> Builtin:
        return Builtin(name, functools.partial(_call, name, owner), traced=True)

    return {name: functools.partial(method, name) for name in (*_BUILT_IN, "min", "max", *_definitions())}
