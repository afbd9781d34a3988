"""NEAT networks. `abi/neat.py` describes their rows."""

from typing import Any

import numpy as np

from evofuse_runtime.abi import neat
from evofuse_runtime.abi.manifest import ValueLayout
from evofuse_runtime.genomes.kind import VariableLengthKind


class Neat(VariableLengthKind):
    def decode(self, layout: ValueLayout, values: np.ndarray) -> Any:
        return neat.decode(values, layout.network) if values.ndim == 1 else [self.decode(layout, row) for row in values]

    def used_length(self, genes: Any) -> Any:
        return neat.used_words(genes)

    def is_valid(self, row: np.ndarray) -> bool:
        fits = row.dtype == np.int64 and 0 < row[0] <= neat.capacity_of(len(row))
        return bool(fits and self.used(row)[-1] == neat.END)

    def files(self, genome: Any) -> dict[str, np.ndarray]:
        """The two tables that `nn.network` takes."""
        links = [[link[key] for key in ("source", "target", "weight", "enabled")] for link in genome["connections"]]
        return {
            "connections": np.array(links, float).reshape(-1, 4),
            "biases": np.array([[node["id"], node["bias"]] for node in genome["nodes"]]),
        }
