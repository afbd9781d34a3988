"""From the tree to the graph dialects."""

# Expressions, statements and values refer to one another. Entering that cycle here lets any module be imported first.
from evofuse.frontend.tracing import expressions  # noqa: F401
