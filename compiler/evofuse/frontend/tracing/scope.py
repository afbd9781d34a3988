"""The outermost scope, which the modules of `builtins` fill."""

from collections.abc import Callable

from evofuse.builder.array import Array
from evofuse.frontend.tracing.values import Value

BUILTINS: dict[str, Value] = {}
ARRAY_PROPERTIES: dict[str, Callable[[Array], Value]] = {}

# Python's own `min`, `max` and `sum`, by name and by the keyword that only they take.
PYTHON_FORMS: dict[tuple[str, str | None], Value] = {}
