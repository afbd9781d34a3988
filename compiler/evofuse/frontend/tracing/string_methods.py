"""The methods of strings. Python works out those of constants, and the library the others."""

import functools
from collections.abc import Callable, Sequence

from evofuse import stdlib
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing import expressions
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Builtin, Label, String, Value

_PREFIX = "_str_"


def _call(name: str, text: Value, tracer: Tracer, /, *arguments: Value) -> Value:
    if name != "join" and all(isinstance(one, str) for one in (text, *arguments)):
        try:
            result = getattr(text, name)(*arguments)
            return result if isinstance(result, str) else lift(result)
        except (TypeError, ValueError):
            pass  # The library says what is wrong.
    return expressions.call(tracer, tracer.library_value(stdlib.shared()[_PREFIX + name]), (text, *arguments), {})


def of(text: Value) -> dict[str, Callable[[], Value]]:
    names = (name.removeprefix(_PREFIX) for name in stdlib.shared() if name.startswith(_PREFIX))
    return {name: functools.partial(Builtin, name, functools.partial(_call, name, text), True) for name in names}


def is_parsed(arguments: Sequence[Value], named: dict[str, Value]) -> bool:
    """Whether `int` has a base, or a string that is not known yet."""
    return len(arguments) + len(named) > 1 or any(isinstance(one, String | Label) for one in arguments)


def to_integer(tracer: Tracer, *arguments: Value, **named: Value) -> Scalar:
    parse = tracer.library_value(stdlib.shared()["_integer_of_string"])
    return lift(expressions.call(tracer, parse, arguments, named))
