"""Single-island mode: code for one island of several, which meets the others only to migrate, as on a cluster."""

from collections.abc import Sequence

from evofuse.builder.ops import mark
from evofuse.lowering.core.graph import SINGLE_ISLAND_OF
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import Span, UserError

ADVICE = (
    "run it without `--cluster`, or move this after the loop; with one objective, `ga.best(pop)` may also stand in "
    "the `log` lines and the `stop when` that end the loop"
)


def restrict_to_single_island(
    pipeline: ir.OpView, islands: int, cross_island_reads: Sequence[tuple[str, Span]]
) -> None:
    """Refuses what needs the other islands, and tells the lowering how many there are."""
    for what, span in cross_island_reads:
        raise UserError(f"{what} reads all islands at once, and on a cluster they meet only to migrate", span, ADVICE)
    mark(pipeline, SINGLE_ISLAND_OF, islands)
