"""Real genes, with two bounds, one or none."""

from collections.abc import Hashable

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.ops import F32, F64
from evofuse.builder.random import Draws
from evofuse.builder.scalar import Scalar, floor, fma, maximum, minimum, select
from evofuse.genomes.arrays import ArrayKind
from evofuse_dialects.ga import mutation
from evofuse_dialects.ga.crossover import SbxCrossover

LARGEST = {F32: 2.0**126, F64: 2.0**1022}  # It stands in for a missing bound, so that no difference overflows.
WAYS_TO_KEEP_BOUNDS = ("clip", "reflect", "wrap")
REACH_IN_STDS = 3


def _kept_within(gene: Scalar, low: Scalar, high: Scalar, way: str) -> Scalar:
    """NaN, and an infinity that is reflected or wrapped, becomes the lower bound."""
    if way != "clip":
        width, excess = high - low, maximum(low - gene, gene - high)
        crossings = floor(excess / width)
        rest = excess - crossings * width
        enters_low = gene > high if way == "wrap" else (gene < low) ^ (floor(0.5 * crossings) != 0.5 * crossings)
        gene = select(excess > 0, select(enters_low, low + rest, high - rest), gene)
    return minimum(maximum(low, gene), high)


class Real(ArrayKind):
    crossover = SbxCrossover
    mutations = (mutation.PolynomialMutate,)
    is_numeric = True

    @property
    def likeness(self) -> Hashable:
        return super().likeness, self._has_uniform_genes

    @property
    def _has_uniform_genes(self) -> bool:
        return not self.field.std or 0 in self.field.std

    def bounds(self, j: Scalar) -> tuple[Scalar, Scalar]:
        largest = LARGEST[self.dtype]
        lows, highs = zip(*((field.low, field.high) for field in self.fields.values()), strict=True)
        low, high = (self.per_field(list(np.clip(side, -largest, largest)), self.dtype, j) for side in (lows, highs))
        return low, high

    def _normal(self, j: Scalar) -> tuple[Scalar, Scalar]:
        means, stds = zip(*((field.mean, field.std) for field in self.fields.values()), strict=True)
        return self.per_field(means, self.dtype, j), self.per_field(stds, self.dtype, j)

    def reach(self, gene: Scalar, j: Scalar) -> tuple[Scalar, Scalar]:
        """Without a bound it grows with the way that the gene has come, so that a far optimum is soon reached."""
        low, high = self.bounds(j)
        if not self.field.std:
            return low, high
        (mean, std), largest = self._normal(j), LARGEST[self.dtype]
        step = REACH_IN_STDS * std + abs(gene - mean)
        below, above = maximum(low, gene - step), minimum(high, gene + step)
        return select(low > -largest, low, below), select(high < largest, high, above)

    def random(self, draws: Draws, needed: Array | None = None) -> Array:
        unit = draws.uniforms(self.length, self.dtype, needed) if self._has_uniform_genes else None
        noise = draws.normals(self.length, self.dtype, needed) if self.field.std else None

        def gene(j: Scalar) -> Scalar:
            low, high = self.bounds(j)
            if self.field.integrality:  # So that a whole number on a bound is as likely as any other.
                low, high = (select(self.is_rounded(j), *sides) for sides in ((low - 0.5, low), (high + 0.5, high)))
            uniform = low if unit is None else minimum(low + (high - low) * unit[j], high)
            if noise is None:
                return uniform
            mean, std = self._normal(j)
            way = "wrap" if self.field.bounds == "wrap" else "reflect"
            return select(std > 0, _kept_within(fma(std, noise[j], mean), low, high, way), uniform)

        return self.clip(self.per_gene(gene)) if self.field.integrality else self.per_gene(gene)

    def clip(self, genes: Array) -> Array:
        def gene(j: Scalar) -> Scalar:
            value = genes[j]
            if self.field.integrality:
                value = select(self.is_rounded(j), floor(value + 0.5), value)
            return _kept_within(value, *self.bounds(j), self.field.bounds).to(self.dtype)

        return self.per_gene(gene)

    def _is_outside(self, gene: Scalar, j: Scalar) -> Scalar:
        if self.dtype != F32:
            return super()._is_outside(gene, j)
        # The bounds were rounded inwards, so a gene on the bound that the user wrote is one step outside.
        low, high = self.bounds(j)
        return (gene < low - abs(low) * 2.0**-22) | (gene > high + abs(high) * 2.0**-22)
