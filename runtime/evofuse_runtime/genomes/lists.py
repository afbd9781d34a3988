"""Lists. A row holds the number of items, then the genes of each item, and then zeros."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from evofuse_runtime.abi.manifest import ValueLayout
from evofuse_runtime.genomes.kind import GenomeKind


def _width(layout: ValueLayout) -> int:
    return sum(math.prod(part.shape) for part in layout.items.values())


class List(GenomeKind):
    def __init__(self, kind_of: Callable[[ValueLayout], GenomeKind]) -> None:
        self.kind_of = kind_of

    def decode(self, layout: ValueLayout, values: np.ndarray) -> Any:
        if values.ndim > 1:
            return [self.decode(layout, row) for row in values]

        def field(part: ValueLayout, item: np.ndarray) -> Any:
            genes = item[part.offset : part.offset + math.prod(part.shape)]
            return self.kind_of(part).decode(part, genes.astype(part.dtype).reshape(part.shape))

        table = values[1:].reshape(-1, _width(layout))[: int(values[0])]
        items = [{name: field(part, item) for name, part in layout.items.items()} for item in table]
        return [item[""] for item in items] if "" in layout.items else items

    def encode(self, layout: ValueLayout, value: Any) -> Any:
        """A list that is too long loses its end."""
        row = np.zeros(layout.shape)
        row[0] = len(value)
        for genes, item in zip(row[1:].reshape(-1, _width(layout)), value, strict=False):
            fields = {"": item} if "" in layout.items else item
            if not isinstance(fields, Mapping) or fields.keys() != layout.items.keys():
                raise ValueError
            for name, part in layout.items.items():
                own = np.array(self.kind_of(part).encode(part, fields[name]), float)
                if own.shape != part.shape:
                    raise ValueError
                genes[part.offset : part.offset + own.size] = own.ravel()
        return row

    def encode_all(self, layout: ValueLayout, values: Any) -> Any:
        return [self.encode(layout, value) for value in values]
