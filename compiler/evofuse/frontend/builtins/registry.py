"""The table of the built-in names that are written in Python. `stdlib` has those written in the language."""

from collections.abc import Callable
from typing import TypeVar

from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.values import Builtin, Namespace, Value

Body = TypeVar("Body", bound=Callable[..., Value])

INTRINSICS: dict[str, Value] = {}


def provide(name: str, value: Value) -> None:
    *spaces, last = name.split(".")
    members = BUILTINS.setdefault(spaces[0], Namespace(spaces[0])).members if spaces else BUILTINS
    members[last] = value


def builtin(name: str, *, traced: bool = False, on_syntax: bool = False) -> Callable[[Body], Body]:
    """Makes a function callable from pipelines, with its own signature."""

    def register(body: Body) -> Body:
        provide(name, Builtin(name, body, traced, on_syntax))
        return body

    return register


def intrinsic(body: Body) -> Body:
    """Makes a function callable from the standard library alone, under its own name. It may take the `tracer` first."""
    INTRINSICS[body.__name__] = Builtin(body.__name__, body, body.__code__.co_varnames[:1] == ("tracer",))
    return body
