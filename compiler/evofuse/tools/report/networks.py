"""The best individual's network, as columns of nodes and the links between them."""

from typing import Any

from evofuse.tools.genomes import view_of
from evofuse_dialects.ga.types import Genome


def describe(genome: Genome, best: Any) -> dict[str, Any] | None:
    """Of the first field that is a network. A link is its source, its target, its weight and whether it is on."""
    for field in genome.fields:
        if field.layers:
            own = best[field.name] if genome.is_record else best
            return {"activation": field.activation} | view_of(field.kind).diagram(field, own)
    return None
