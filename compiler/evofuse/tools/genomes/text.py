"""A text, which is shown whole."""

from typing import TYPE_CHECKING, Any

from evofuse.tools.genomes.pictures import Picture
from evofuse.tools.genomes.view import GenomeView

if TYPE_CHECKING:
    from evofuse_dialects.ga.types import Field


class TextView(GenomeView):
    def picture(self, field: "Field", genome: Any, limit: int) -> Picture:
        return {"form": "text", "value": genome}
