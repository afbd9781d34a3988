"""What a pipeline may not do when it is compiled for one island, which runs apart from the others.

There is one way to look across islands. What the end of the loop makes of `ga.best(pop)` is right on the island that
holds the best, and the runtime takes the logged values and the decision to stop from that one.
"""

import ast
import itertools

from evofuse.frontend.syntax.nodes import Evolve, Log, Stop
from evofuse_runtime.errors import UserError

ADVICE = (
    "run it without `--cluster`, or move this after the loop; with one objective, `ga.best(pop)` may also stand in "
    "the `log` lines and the `stop when` that end the loop"
)


def refuse_if_apart(one_of: int, what: str = "this") -> None:
    if one_of:
        raise UserError(f"{what} reads all islands at once, and on a cluster they meet only to migrate", help=ADVICE)


def closing_calls(loop: Evolve) -> set[ast.AST]:
    """The calls on the evolving population in the lines that only report on a finished generation."""
    stop = [line for line in loop.body[-1:] if isinstance(line, Stop)]
    logs = itertools.takewhile(lambda line: isinstance(line, Log), reversed(loop.body[: len(loop.body) - len(stop)]))
    calls = (node for line in (*stop, *logs) for node in ast.walk(line) if isinstance(node, ast.Call))
    return {call for call in calls if [getattr(part, "id", None) for part in call.args] == [loop.target.id]}


def islands_here(one_of: int, islands: int) -> int:
    if one_of and islands != one_of:
        message = f"on a cluster every population must have the same {one_of} islands, but this one has {islands}"
        raise UserError(message, help=f"give it `islands={one_of}`, or run without `--cluster`")
    return 1 if one_of else islands
