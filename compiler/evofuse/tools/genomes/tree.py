"""Trees, which have no fixed genes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from evofuse.tools.genomes.pictures import Picture
from evofuse.tools.genomes.view import GenomeView, Named, named
from evofuse_runtime.abi import tree

if TYPE_CHECKING:
    from evofuse_dialects.ga.types import Field

MAX_VARIABLES = 32


class TreeView(GenomeView):
    def fixed_length(self, field: "Field") -> int:
        return 0

    def genes(self, field: "Field", row: np.ndarray, wanted: int) -> Named:
        return {name: (None, values.item()) for name, (_, values) in self.samples(field, row[None]).items()}

    def samples(self, field: "Field", rows: np.ndarray) -> Named:
        """The size, the depth, and how often each symbol occurs."""
        sizes, words = rows[:, tree.COUNT], rows[:, tree.node_word(0) :]
        is_used = np.arange(words.shape[1]) < sizes[:, None]
        symbols = np.where(is_used, tree.symbol_of(words), -1)
        quantities = {"size": sizes, "depth": (tree.level_of(words) * is_used).max(axis=1) + 1}
        for symbol, name in enumerate((*field.functions, "constants", *field.variables[:MAX_VARIABLES])):
            quantities[f"uses of {name}"] = (symbols == symbol).sum(axis=1)
        return named(field, {name: values.astype(float) for name, values in quantities.items()})

    def picture(self, field: "Field", genome: Any, limit: int) -> Picture:
        return {"form": "formula", "value": genome}
