"""A permutation, which is shown as an order."""

from typing import TYPE_CHECKING, Any

from evofuse.tools.genomes.pictures import Picture, sequence
from evofuse.tools.genomes.view import GenomeView

if TYPE_CHECKING:
    from evofuse_dialects.ga.types import Field


class PermutationView(GenomeView):
    def picture(self, field: "Field", genome: Any, limit: int) -> Picture:
        return sequence("order", genome, limit)
