"""Trees, and arithmetic on them. `abi/tree.py` describes their rows."""

from typing import Any

import numpy as np

from evofuse_runtime.abi import tree
from evofuse_runtime.abi.manifest import ValueLayout
from evofuse_runtime.genomes.formulas import Formula, Node, nodes_of
from evofuse_runtime.genomes.kind import GenomeKind, VariableLengthKind


class Tree(VariableLengthKind):
    def decode(self, layout: ValueLayout, values: np.ndarray) -> Any:
        if values.ndim > 1:
            return [self.decode(layout, row) for row in values]
        return Formula(nodes_of(values, layout.symbols), layout.symbols["variables"])

    def used_length(self, genes: Any) -> Any:
        return tree.used_words(genes)

    def is_valid(self, row: np.ndarray) -> bool:
        fits = row.dtype == np.int64 and 0 < row[tree.COUNT] <= tree.capacity_of(len(row))
        return bool(fits and tree.size_of(self.used(row)[-1]) == row[tree.COUNT])

    def files(self, genome: Any) -> dict[str, np.ndarray]:
        """The formula in the result is what `start=` takes."""
        return {}


class Arithmetic(GenomeKind):
    """The layout's `steps` are in postfix order: an operator, None for a float64, or the symbols of a tree."""

    def decode(self, layout: ValueLayout, values: np.ndarray) -> Any:
        nodes, variables = list[Node](), []
        for step in layout.symbols["steps"]:
            if isinstance(step, str):
                nodes.append(Node(step, tree.ARITIES[step]))
            elif step is None:
                nodes.append(Node(value=values[:1].view(np.float64).item()))
                values = values[1:]
            else:
                nodes += nodes_of(values, step)
                values, variables = values[step["words"] :], step["variables"]
        return Formula(nodes, variables)
