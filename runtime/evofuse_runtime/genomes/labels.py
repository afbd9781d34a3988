"""Genomes that a user sees as strings."""

from typing import Any

import numpy as np

from evofuse_runtime.abi.manifest import ValueLayout
from evofuse_runtime.genomes.kind import GenomeKind


class Text(GenomeKind):
    def decode(self, layout: ValueLayout, values: np.ndarray) -> Any:
        return "".join(map(chr, values.tolist())) if values.ndim == 1 else [self.decode(layout, row) for row in values]

    def encode(self, layout: ValueLayout, value: Any) -> Any:
        return list(map(ord, value)) if isinstance(value, str) else [self.encode(layout, part) for part in value]


class Choice(GenomeKind):
    def decode(self, layout: ValueLayout, values: np.ndarray) -> Any:
        return np.array(layout.labels)[values].tolist()

    def encode(self, layout: ValueLayout, value: Any) -> Any:
        return layout.labels.index(value) if isinstance(value, str) else [self.encode(layout, part) for part in value]
