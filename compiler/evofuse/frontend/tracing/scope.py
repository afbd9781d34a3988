"""The outermost scope, which the modules of `builtins` fill."""

from collections.abc import Callable

from evofuse.builder.array import Array
from evofuse.frontend.tracing.values import Value

BUILTINS: dict[str, Value] = {}
ARRAY_PROPERTIES: dict[str, Callable[[Array], Value]] = {}
