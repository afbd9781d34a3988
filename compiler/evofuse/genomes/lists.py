"""Lists of items of a fixed genome.

A row holds the number of items, then the genes of each item, field after field, and then zeros. So equal lists have
equal rows. All of it is float64, which holds every gene exactly.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import accumulate

from evofuse.builder.array import Array
from evofuse.builder.control import Var, loop
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I64
from evofuse.builder.random import Draws, below
from evofuse.builder.scalar import Like, Scalar, clip, floor, lift, maximum, minimum, select, sqrt
from evofuse.genomes.arrays import ArrayKind
from evofuse.genomes.fixed import FIXED_KINDS
from evofuse.genomes.kind import Coefficients, Kind
from evofuse_dialects.ga.lists import ListMutate, SpliceCrossover
from evofuse_runtime.abi.manifest import ValueLayout


class List(ArrayKind):
    crossover = SpliceCrossover
    mutations = (ListMutate,)
    plural = "lists"
    has_fixed_size = False
    sampled_squared_distance = Kind.sampled_squared_distance

    @property
    def likeness(self) -> Hashable:
        return self.field

    @property
    def mutation_share(self) -> int:
        """It has a rate of its own, so its room should not make other fields change less."""
        return 1

    @property
    def width(self) -> int:
        """The genes of an item."""
        return sum(field.length for field in self.field.items)

    def parts(self) -> list[tuple[ArrayKind, int]]:
        """The kind of each field of an item, and where in the row that field of the first item begins."""
        starts = accumulate((field.length for field in self.field.items), initial=1)
        return list(zip((FIXED_KINDS[field.kind]({0: field}) for field in self.field.items), starts, strict=False))

    def count(self, row: Array | Buffer) -> Scalar:
        """Within the limits, whatever the row holds."""
        least, most = self.field.limits
        return clip(select(row[0] >= least, row[0], least), least, most).to(I64).within(least, most)

    def item(self, row: Array, number: Like) -> list[tuple[ArrayKind, Array]]:
        """The kind of each field of one item, and a view of its genes."""

        def genes(kind: ArrayKind, start: int) -> Array:
            return row.remap([kind.length], lambda index: [index[0] + lift(number) * self.width + start])

        return [(kind, genes(kind, start)) for kind, start in self.parts()]

    def blank(self, count: Like) -> Array:
        """A row for that many items, which are yet to be written."""
        row = Buffer.local(F64, self.length).fill(lambda _: 0.0)
        row[0] = count
        return Array.over(row, writable=True)

    def draw_item(self, row: Array, number: Like, draws: Draws) -> None:
        for kind, genes in self.item(row, number):
            genes.assign(kind.random(draws))

    def random(self, draws: Draws, needed: Array | None = None) -> Array:
        least, most = self.field.limits
        row, of_item = self.blank(count := least + below(draws.words(), most - least + 1)), draws.split()
        with loop(count) as number:
            self.draw_item(row, number, of_item(number))
        return row

    def _map(self, genes: Array, rule: Callable[[ArrayKind, Array], Array]) -> Array:
        row = self.blank(count := self.count(genes))
        with loop(count) as number:
            for (kind, new), (_, old) in zip(self.item(row, number), self.item(genes, number), strict=True):
                new.assign(rule(kind, old))
        return row

    def clip(self, genes: Array) -> Array:
        return self._map(genes.stored(), lambda kind, own: kind.clip(own))

    def validate(self, genes: Array, source: str, within_bounds: bool) -> Array:
        """Unless it must be `within_bounds`, a list that is too long loses its end."""
        genes, (least, most) = genes.astype(F64).stored(), self.field.limits
        count = genes[0]
        fits = (count >= least) & (floor(count) == count) & ((count <= most) | (not within_bounds))
        problem = f"{source} has {{}} items, but must have from {least} to {most}"
        self.require(fits, lambda name: f"{f'`{name}`' if name else 'the list'} {problem}", count)
        return self._map(genes, lambda kind, own: kind.validate(own, f"of an item {source}", within_bounds))

    def distance(self, first: Buffer, second: Buffer, by: Coefficients) -> Scalar:
        """Euclidean between the items at the same places, plus `by.excess` for each item that only one has."""
        counts, total = (self.count(first), self.count(second)), Var(Scalar(0, F64))
        with loop(minimum(*counts)) as number:
            for kind, start in self.parts():
                one, other = (row.view(number * self.width + start, kind.length) for row in (first, second))
                total.set(total.get() + kind.squared_distance(one, other, F64))
        longer = maximum(*counts)
        return sqrt(total.get()) + by.scaled((longer - minimum(*counts)).to(F64) * by.excess, longer)

    def layout(self, stored: ValueLayout) -> ValueLayout:
        items = {
            kind.field.name: kind.layout(ValueLayout("array", "", kind.wide_dtype.name, kind.shape, offset=start - 1))
            for kind, start in self.parts()
        }
        return replace(stored, kind="list", items=items)
