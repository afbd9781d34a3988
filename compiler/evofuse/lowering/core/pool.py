"""Where genomes live. All populations with one kind of genome refer to rows of one pool.

A row is written once. Children go to rows that no surviving individual refers to, so the memory is that of the parents
and the children, and nothing is ever copied to survive.
"""

from collections.abc import Sequence

import numpy as np

from evofuse.builder.locations import routine
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BOOL, I32, I64
from evofuse.builder.scalar import Scalar, lift
from evofuse.genomes.genes import form_of, stored_genes
from evofuse.lowering.core.parallel import Parallel, Reader
from evofuse.lowering.core.populations import ROW, PopulationColumns
from evofuse_dialects.ga.types import Field, Genome
from evofuse_runtime.abi.manifest import ValueLayout

CACHE_LINE = 64


def _stride(field: Field) -> int:
    line = CACHE_LINE // np.dtype(field.dtype).itemsize
    if field.kind == "neat":  # Only the first lines of a row are used, so an odd number spreads them over the cache.
        return (-(-field.length // line) | 1) * line
    return field.length if field.length < line else -(-field.length // line) * line


class Pool:
    def __init__(self, name: str, genome: Genome, capacity: int) -> None:
        self.genome = genome
        self.capacity = capacity
        self.names = [f"{name}.{field.name or 'genes'}" for field in genome.fields]
        self.free: Reader = lift
        self.taken = 0

    def genes(self, number: int) -> Buffer:
        """All rows of one field."""
        field = self.genome.fields[number]
        return stored_genes(
            field, Buffer.named(self.names[number], np.dtype(field.dtype), self.capacity * _stride(field)).memref
        )

    def start(self, number: int, row: Scalar) -> Scalar:
        return row.to(I64).within(0, self.capacity - 1) * _stride(self.genome.fields[number])

    def rows(self, row: Scalar, written: bool = False) -> list[Buffer]:
        """One genome, field by field."""

        def part(number: int, field: Field) -> Buffer:
            genes, start = self.genes(number), self.start(number, row)
            # Most of a NEAT network's row is unused, so no target should work on a copy of it.
            return genes.view(start, field.length) if field.kind == "neat" else genes.row(start, field.length, written)

        return [part(number, field) for number, field in enumerate(self.genome.fields)]

    def allot(self, count: int) -> Reader:
        """`count` rows that no one else has."""
        first, free = self.taken, self.free
        self.taken += count
        return lambda i: free(first + i).to(I32)

    @routine("free_unused_rows")
    def collect(self, grid: Parallel, survivors: Sequence[PopulationColumns]) -> None:
        """Frees every row that none of these refers to."""
        unused = grid.tabulate(BOOL, self.capacity, lambda _: True)
        for members in survivors:
            with members.grid.each(members.count) as i:
                unused[members.read(ROW, i)] = False
        free, _ = grid.compact(unused)
        self.free, self.taken = free.buffer.__getitem__, 0

    def form(self) -> ValueLayout:
        for number in range(len(self.names)):
            self.genes(number)
        return form_of(self.genome, self.names, lambda field: np.dtype(field.dtype))
