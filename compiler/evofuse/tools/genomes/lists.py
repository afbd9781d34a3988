"""How the report sees a list."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from evofuse.tools.genomes.pictures import Picture, picture_of, sequence
from evofuse.tools.genomes.view import GenomeView, Named

if TYPE_CHECKING:
    from evofuse_dialects.ga.types import Field


def _columns(field: "Field", rows: np.ndarray, name: str) -> list[tuple["Field", np.ndarray]]:
    """Each field of the items under `name`, with its genes in all the items of these rows."""
    lengths = [part.length for part in field.items]
    items = rows[:, 1:].reshape(len(rows), -1, sum(lengths))
    used = items[np.arange(items.shape[1]) < rows[:, :1]]
    named = [replace(part, name=f"{name}.{part.name}" if part.name else name) for part in field.items]
    return list(zip(named, np.split(used, np.cumsum(lengths)[:-1], axis=1), strict=True))


class ListView(GenomeView):
    def fixed_length(self, field: "Field") -> int:
        return 0

    def genes(self, field: "Field", row: np.ndarray, wanted: int) -> Named:
        name = field.name or "items"
        found: Named = {f"len({name})": (None, row[0])}
        for number in range(min(int(row[0]), wanted)):
            for part, genes in _columns(field, row[None], f"{name}[{number}]"):
                found |= super().genes(part, genes[number], wanted)
        return found

    def samples(self, field: "Field", rows: np.ndarray) -> Named:
        """The length, and each gene over all items, wherever they stand."""
        name = field.name or "items"
        found: Named = {f"len({name})": (None, rows[:, 0])}
        for part, genes in _columns(field, rows, f"{name}[:]"):
            found |= super().samples(part, genes)
        return found

    def picture(self, field: "Field", genome: Any, limit: int) -> Picture:
        are_single = not any(isinstance(item, list | dict) for item in genome)
        return sequence("items", genome, limit) if are_single else picture_of(genome, limit)
