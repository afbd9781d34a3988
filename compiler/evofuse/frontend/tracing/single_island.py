"""What tracing must know of single-island mode, since the number of islands decides shapes.

There is one way to look across islands. What the end of the loop makes of `ga.best(pop)` is right on the island that
holds the best, and the runtime takes the logged values and the decision to stop from that one.
"""

import ast
import itertools

from evofuse.frontend.syntax.nodes import Evolve, Log, Stop
from evofuse_runtime.errors import UserError


def closing_calls(loop: Evolve) -> set[ast.AST]:
    """The calls on the evolving population in the lines that only report on a finished generation."""
    stop = [line for line in loop.body[-1:] if isinstance(line, Stop)]
    logs = itertools.takewhile(lambda line: isinstance(line, Log), reversed(loop.body[: len(loop.body) - len(stop)]))
    calls = (node for line in (*stop, *logs) for node in ast.walk(line) if isinstance(node, ast.Call))
    return {call for call in calls if [getattr(part, "id", None) for part in call.args] == [loop.target.id]}


def islands_here(whole: int, islands: int) -> int:
    """How many of a population's `islands` the code is for, in a run of `whole` islands."""
    if islands != whole:
        message = f"on a cluster every population must have the same {whole} islands, but this one has {islands}"
        raise UserError(message, help=f"give it `islands={whole}`, or run without `--cluster`")
    return 1
