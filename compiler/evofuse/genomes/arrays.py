"""The kinds of genome that are a fixed number of genes, which a function sees as an array or as one number."""

import math
import operator
from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import reduce as fold
from itertools import accumulate, pairwise
from typing import ClassVar

import numpy as np

from evofuse.builder.array import LONG, Array
from evofuse.builder.control import Var, loop
from evofuse.builder.memory import Buffer, Combine, reduce
from evofuse.builder.ops import BOOL, F32, F64, I32, I64, DType
from evofuse.builder.random import ONE_WORD_BOUND, Draws
from evofuse.builder.scalar import Bounds, Scalar, floor, is_nan, lift, maximum, minimum, select, sqrt
from evofuse.genomes.kind import CACHE_LINE, Coefficients, Kind
from evofuse_dialects.ga import mutation
from evofuse_dialects.ga.crossover import Crossover, OrderCrossover, UniformCrossover
from evofuse_runtime.abi.manifest import ValueLayout

SAMPLED_GENES = 64
UNROLLED_CHOICES = 32


class ArrayKind(Kind):
    crossover: ClassVar[type[Crossover]] = UniformCrossover

    @property
    def likeness(self) -> Hashable:
        field = self.field
        common = replace(field, name="", low=(), high=(), mean=(), std=(), values=(), labels=())
        return common, *map(len, (field.low, field.high, field.mean, field.std))

    @property
    def is_whole(self) -> bool:
        return self.dtype.kind != "f"

    @property
    def has_gene_bounds(self) -> bool:
        """Whether the bounds differ from gene to gene."""
        return len(self.field.low) > 1 or len(self.field.high) > 1

    def per_gene(self, gene: Callable[[Scalar], Scalar]) -> Array:
        """Genes that are computed where they are needed. `gene` should read each parent's gene once."""
        return Array.generate([self.length], lambda index: gene(index[0]))

    def bounds(self, j: Scalar) -> tuple[Scalar, Scalar]:
        lows, highs = zip(*((field.low, field.high) for field in self.fields.values()), strict=True)
        return self.per_field(lows, self.dtype, j), self.per_field(highs, self.dtype, j)

    def is_rounded(self, j: Scalar) -> Scalar:
        """Whether this gene is a float that takes whole numbers only. The field must have an `integrality`."""
        return self.per_field([field.integrality for field in self.fields.values()], BOOL, j)

    def reach(self, gene: Scalar, j: Scalar) -> tuple[Scalar, Scalar]:
        """The range in which a mutation moves this gene."""
        return self.bounds(j)

    @property
    def value_range(self) -> Bounds | None:
        possible = [value for field in self.fields.values() for value in (*field.low, *field.high, *field.values)]
        return (int(min(possible)), int(max(possible))) if self.dtype.kind == "i" else None

    def stride(self, length: int) -> int:
        line = CACHE_LINE // self.dtype.itemsize
        return length if length < line else -(-length // line) * line

    def row(self, pool: Buffer, start: Scalar, length: int, written: bool) -> Buffer:
        return pool.row(start, length, written)

    def store(self, row: Buffer, genes: Array) -> None:
        Array.over(row, writable=True).assign(genes)

    @abstractmethod
    def random(self, draws: Draws, needed: Array | None = None) -> Array:
        """Genes drawn afresh from all that the field allows. Those that are not `needed` may hold anything."""

    def clip(self, genes: Array) -> Array:
        """NaN, which is a fault where it enters, becomes the lower bound."""
        if self.dtype == BOOL:
            return genes.astype(BOOL)

        def gene(j: Scalar) -> Scalar:
            low, high = self.bounds(j)
            return minimum(maximum(low, genes[j]), high).to(self.dtype)

        return self.per_gene(gene)

    def validate(self, genes: Array, source: str, within_bounds: bool) -> Array:
        if genes.dtype.kind == "f" and self.length >= LONG and not self.is_whole:
            genes = self._forbid_when_read(genes, f"{source} is NaN", is_nan)
        elif genes.dtype.kind == "f":
            self._forbid(genes, f"{source} is NaN", lambda gene, _: is_nan(gene))
            if self.is_whole:
                self._forbid(genes, f"{source} is not a whole number", lambda gene, _: floor(gene) != gene)
        return self._validate_values(genes, source, within_bounds)

    def _validate_values(self, genes: Array, source: str, within_bounds: bool) -> Array:
        if within_bounds:
            self._forbid(genes, f"{source} is outside its bounds", self._is_outside)
        return genes

    def _is_outside(self, gene: Scalar, j: Scalar) -> Scalar:
        low, high = self.bounds(j)
        return (gene < low) | (gene > high)

    def _forbid(self, genes: Array, problem: str, is_wrong: Callable[[Scalar, Scalar], Scalar]) -> None:
        wrong = self.per_gene(lambda j: select(is_wrong(genes[j], j), j, self.length))
        self._report(problem, wrong.reduce(Combine.MIN, I32))

    def _forbid_when_read(self, genes: Array, problem: str, is_wrong: Callable[[Scalar], Scalar]) -> Array:
        """This spares a pass over the genes, but of several wrong ones it may not name the first."""

        def gene(j: Scalar) -> Scalar:
            self._require_of(j, ~is_wrong(value := genes[j]), problem)
            return value

        return self.per_gene(gene)

    def _report(self, problem: str, first: Scalar) -> None:
        """A fault that names the gene `first`, unless that is past the end."""
        self._require_of(first, first == self.length, problem)

    def _require_of(self, gene: Scalar, holds: Scalar, problem: str) -> None:
        self.require(holds, lambda name: f"gene {{}}{f' of `{name}`' * bool(name)} {problem}", gene)

    def squared_distance(self, first: Buffer, second: Buffer, dtype: DType) -> Scalar:
        def squared_gap(j: Scalar) -> Scalar:
            a, b = first[j], second[j]
            gap = a.to(dtype) - b.to(dtype) if self.is_ordered else (a != b).to(dtype)
            return gap * gap

        return reduce(Combine.SUM, len(first), dtype, squared_gap)

    def distance(self, first: Buffer, second: Buffer, by: Coefficients) -> Scalar:
        """Euclidean."""
        return sqrt(self.squared_distance(first, second, F64))

    def sampled_squared_distance(self, first: Buffer, second: Buffer, sample: Scalar, samples: int) -> Scalar:
        """Over a window of the genes."""
        window, dtype = min(self.length, SAMPLED_GENES), F64 if self.dtype.itemsize == 8 else F32
        start = sample * (self.length - window) // max(samples - 1, 1)
        squared = self.squared_distance(first.view(start, window), second.view(start, window), dtype)
        return squared.to(F64) * (self.length / window)


class Integer(ArrayKind):
    is_numeric = True
    mutations = (mutation.PolynomialMutate,)

    @property
    def _most_values(self) -> int:
        return max(int(max(field.high) - min(field.low)) + 1 for field in self.fields.values())

    @property
    def likeness(self) -> Hashable:
        """How a number is drawn depends on how wide its range is known to be."""
        is_wide = self._most_values > ONE_WORD_BOUND
        return super().likeness, is_wide, (self.field.low, self.field.high) if is_wide and self.has_gene_bounds else ()

    def random(self, draws: Draws, needed: Array | None = None) -> Array:
        def count(j: Scalar) -> Scalar:
            low, high = self.bounds(j)
            return (high.to(I64) - low.to(I64) + 1).within(1, self._most_values)

        step = draws.integers(self.length, count, needed)
        return self.per_gene(lambda j: (self.bounds(j)[0] + step[j]).to(self.dtype))


class Binary(ArrayKind):
    mutations = (mutation.BitFlipMutate,)

    def random(self, draws: Draws, needed: Array | None = None) -> Array:
        return draws.chances(self.length, lift(0.5))

    def _validate_values(self, genes: Array, source: str, within_bounds: bool) -> Array:
        if within_bounds and genes.dtype != BOOL:
            self._forbid(genes, f"{source} is neither 0 nor 1", lambda gene, _: (gene != 0) & (gene != 1))
        return genes


class Permutation(ArrayKind):
    crossover = OrderCrossover
    mutations = (mutation.InversionMutate,)
    is_ordered = False

    def random(self, draws: Draws, needed: Array | None = None) -> Array:
        places = draws.integers(self.length, lambda j: j + 1).snapshot()
        order = Buffer.local(I32, self.length, self.value_range)
        with loop(self.length) as j:
            place = places[j]
            order[j] = j
            order[j] = order[place]
            order[place] = j
        return Array.over(order)

    def _validate_values(self, genes: Array, source: str, within_bounds: bool) -> Array:
        """What is no permutation is replaced by one that other operators can index with."""
        order = self.clip(super()._validate_values(genes, source, within_bounds=True))
        self._report(f"{source} repeats an earlier one, so this is no permutation", repeat := self._first_repeat(order))
        return self.per_gene(lambda j: select(repeat == self.length, order[j], j))

    def _first_repeat(self, order: Array) -> Scalar:
        """The place of the first item that an earlier place has too, or the length."""
        seen, first = Buffer.local(BOOL, self.length).fill(lambda _: False), Var(Scalar(self.length, I64))
        with loop(self.length) as j:
            item = order[j]
            first.set(select(seen[item], minimum(first.get(), j), first.get()))
            seen[item] = True
        return first.get()


class Choice(ArrayKind):
    mutations = (mutation.UniformMutate,)
    is_ordered = False
    allowed = "one of the choices"

    @property
    def likeness(self) -> Hashable:
        return super().likeness, len(self.field.values) > ONE_WORD_BOUND

    @property
    def _count(self) -> Scalar:
        return self.per_field([len(field.values) for field in self.fields.values()])

    def _value(self, index: Scalar, dtype: DType) -> Scalar:
        """One table holds each different list of values once."""
        lists = list(dict.fromkeys(field.values for field in self.fields.values()))
        starts = dict(zip(lists, accumulate(map(len, lists), initial=0), strict=False))
        table = Array.of_constants(np.array([value for values in lists for value in values], dtype))
        return table[self.per_field([starts[field.values] for field in self.fields.values()]) + index]

    def bounds(self, j: Scalar) -> tuple[Scalar, Scalar]:
        low, high = ([end(field.values) for field in self.fields.values()] for end in (min, max))
        return self.per_field(low, self.dtype), self.per_field(high, self.dtype)

    def random(self, draws: Draws, needed: Array | None = None) -> Array:
        index = draws.integers(self.length, lambda _: self._count, needed)
        return self.per_gene(lambda j: self._value(index[j], self.dtype))

    def _validate_values(self, genes: Array, source: str, within_bounds: bool) -> Array:
        self._forbid(genes, f"{source} is not {self.allowed}", lambda gene, _: ~self._is_allowed(gene))
        return genes

    def _is_allowed(self, gene: Scalar) -> Scalar:
        count = self._count
        if count.is_constant and count.high <= UNROLLED_CHOICES:
            return fold(operator.or_, (gene == self._value(lift(k), self.wide_dtype) for k in range(count.high)))
        found = Var(False)
        with loop(count) as k:
            found.set(found.get() | (gene == self._value(k, self.wide_dtype)))
        return found.get()

    def layout(self, stored: ValueLayout) -> ValueLayout:
        return replace(stored, kind="choice", labels=self.field.labels) if self.field.labels else stored


class Text(Choice):
    allowed = "in the alphabet"

    def spelt(self, gene: float) -> str:
        return chr(int(gene)).replace(" ", "␣")

    def layout(self, stored: ValueLayout) -> ValueLayout:
        return replace(stored, kind="text")


class Mlp(ArrayKind):
    """The weights of a network with fixed layers."""

    mutations = (mutation.GaussianMutate,)
    is_numeric = True

    def bounds(self, j: Scalar) -> tuple[Scalar, Scalar]:
        return -(largest := Scalar(float(np.finfo(F32).max), F32)), largest

    def random(self, draws: Draws, needed: Array | None = None) -> Array:
        return self.random_weights(self.field.init, draws)

    def random_weights(self, init: str, draws: Draws) -> Array:
        """Biases start at 0."""
        uniform = init == "uniform"
        noise = (draws.uniforms if uniform else draws.normals)(self.length, F32)

        def weight(j: Scalar) -> Scalar:
            scale, start = Scalar(0, F32), 0
            for inputs, outputs in pairwise(self.field.layers):
                spread = 1.0 if uniform else math.sqrt(2 / (inputs + outputs * (init == "xavier")))
                scale = select((j >= start) & (j < start + inputs * outputs), spread, scale)
                start += (inputs + 1) * outputs
            return scale * (2 * noise[j] - 1 if uniform else noise[j]) + 0.0

        return self.per_gene(weight)

    def layout(self, stored: ValueLayout) -> ValueLayout:
        field = self.field
        settings = {"layers": list(field.layers), "activation": field.activation, "output": field.output}
        return replace(stored, network=settings)
