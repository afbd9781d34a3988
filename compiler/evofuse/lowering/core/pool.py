"""Where genomes live. All populations with one kind of genome refer to rows of one pool.

A row is written once. Children go to rows that no surviving individual refers to, so the memory is that of the parents
and the children, and nothing is ever copied to survive.
"""

from collections.abc import Sequence
from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.locations import routine
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BOOL, I32, I64
from evofuse.builder.scalar import Scalar, lift
from evofuse.genomes.groups import FieldGroup, by_field, groups_of, layout_of
from evofuse.lowering.core.parallel import Column, Parallel, Reader
from evofuse.lowering.core.populations import PopulationColumns
from evofuse_dialects.ga.types import Genome
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.manifest import ROW, ValueLayout


class Pool:
    """It has a buffer for each group of like fields."""

    def __init__(self, name: str, genome: Genome, capacity: int) -> None:
        self.genome = genome
        self.groups = groups_of(genome)
        self.capacity = capacity
        self.names = {group: f"{name}.{group.kind.field.name or 'genes'}" for group in self.groups}
        self.free: Reader = lift
        self.taken = 0
        self.kept_flags: str | None = None

    def _buffer(self, group: FieldGroup) -> Buffer:
        buffer = Buffer.named(self.names[group], group.kind.dtype, self.capacity * group.stride)
        return replace(buffer, bounds=group.kind.value_range)

    def _start(self, group: FieldGroup, row: Scalar) -> Scalar:
        return row.to(I64).within(0, self.capacity - 1) * group.stride

    def row(self, group: FieldGroup, row: Scalar, written: bool = False) -> Buffer:
        """A target may work on a copy of it."""
        return group.kind.row(self._buffer(group), self._start(group, row), group.length, written)

    def rows(self, row: Scalar, written: bool = False) -> list[Buffer]:
        """One genome, group by group."""
        return [self.row(group, row, written) for group in self.groups]

    def views(self, row: Scalar) -> list[Buffer]:
        """As `rows`, but never copied, for code that reads a gene once at most."""
        return [self._buffer(group).view(self._start(group, row), group.length) for group in self.groups]

    def store(self, row: Scalar, genes: Sequence[Array]) -> list[Buffer]:
        """Writes a genome, and gives its `rows`."""
        rows = self.rows(row, written=True)
        for group, stored, own in zip(self.groups, rows, genes, strict=True):
            group.kind.store(stored, own)
        return rows

    def arguments(self, rows: Sequence[Buffer]) -> list[ir.Value]:
        """A genome as a user's function takes it, field by field."""
        return [part.memref for part in by_field(self.genome, rows, FieldGroup.view)]

    def allot(self, count: int) -> Reader:
        """`count` rows that no one else has."""
        first, free = self.taken, self.free
        self.taken += count
        return lambda i: free(first + i).to(I32)

    @routine("free_unused_rows")
    def keep_flags(self, parallel: Parallel) -> None:
        """Sets the flags of the next `collect`, which then sets them again after each use, where nothing waits."""
        self.kept_flags = parallel.tabulate(BOOL, self.capacity, lambda _: True).name

    @routine("free_unused_rows")
    def collect(self, parallel: Parallel, survivors: Sequence[PopulationColumns]) -> Column:
        """Frees every row that none of these refers to, and gives the list of those."""
        if name := self.kept_flags:
            unused = Column(parallel, name, Buffer.named(name, BOOL, self.capacity), self.capacity)
        else:
            unused = parallel.tabulate(BOOL, self.capacity, lambda _: True)
        for members in survivors:
            with members.parallel.each(members.count) as i:
                unused[members.read(ROW, i)] = False
        free, _ = parallel.compact(unused)
        if self.kept_flags:
            with parallel.each(self.capacity) as row:
                unused[row] = True
            self.kept_flags = None  # An interrupt may leave them half set.
        self.free, self.taken = free.buffer.__getitem__, 0
        return free

    def layout(self) -> ValueLayout:
        for group in self.groups:
            self._buffer(group)
        return layout_of(self.genome, list(self.names.values()))
