"""The rule of each crossover that works gene by gene."""

from collections.abc import Callable
from itertools import pairwise

from evofuse.builder.array import Array
from evofuse.builder.ops import F32
from evofuse.builder.random import below
from evofuse.builder.scalar import Like, Scalar, floor, fma, lift, maximum, minimum, select
from evofuse.lowering.core.breeding import Pair
from evofuse.lowering.core.rules import crossover_rule
from evofuse.lowering.operators.permutations import ordered
from evofuse.lowering.operators.variation import finite, off_bounds, rough_power, two_places
from evofuse_dialects.ga import crossover


def _mixed(pair: Pair, rate: Scalar) -> Array:
    swapped = pair.draws.chances(pair.kind.length, rate)
    return pair.kind.per_gene(lambda j: select(swapped[j], pair.second[j], pair.first[j]))


@crossover_rule(crossover.UniformCrossover)
def _uniform(op: crossover.UniformCrossover, pair: Pair) -> Array:
    return _mixed(pair, Scalar.of(op.rate))


def _spliced(pair: Pair, start: Like, stop: Like) -> Array:
    """The second parent's genes from `start` up to `stop`, within the first's."""
    start, stop = start - pair.offset, stop - pair.offset
    return pair.kind.per_gene(lambda j: select((j >= start) & (j < stop), pair.second[j], pair.first[j]))


@crossover_rule(crossover.SinglePointCrossover)
def _single_point(op: crossover.SinglePointCrossover, pair: Pair) -> Array:
    point = 1 + below(pair.cuts.words(), max(op.length - 1, 1)) if op.point is None else op.point
    return _spliced(pair, point, op.length)


@crossover_rule(crossover.TwoPointCrossover)
def _two_point(op: crossover.TwoPointCrossover, pair: Pair) -> Array:
    if op.length <= 2:
        return _spliced(pair, 1, op.length)
    start, stop = two_places(op.length - 1, pair.cuts)
    return _spliced(pair, start + 1, stop + 1)


@crossover_rule(crossover.LayerCrossover)
def _layer(_: crossover.LayerCrossover, pair: Pair) -> Array:
    sizes = [(inputs + 1) * outputs for inputs, outputs in pairwise(pair.kind.field.layers)]
    coins = list(pair.draws.chances(len(sizes), lift(0.5)).items())

    def gene(j: Scalar) -> Scalar:
        swapped, start = lift(False), 0
        for size, coin in zip(sizes, coins, strict=True):
            swapped, start = select(j >= start, coin, swapped), start + size
        return select(swapped, pair.second[j], pair.first[j])

    return pair.kind.per_gene(gene)


@crossover_rule(crossover.BlendCrossover)
def _blend(op: crossover.BlendCrossover, pair: Pair) -> Array:
    unit = pair.own_draws.uniforms(pair.kind.length, pair.first.dtype)
    width = finite(1 + 2 * Scalar.of(op.alpha), pair.first.dtype)

    def gene(j: Scalar) -> Scalar:
        first = pair.first[j]
        half_gap = 0.5 * pair.second[j] - 0.5 * first
        return fma(half_gap, width * (2 * unit[j] - 1), first + half_gap)

    return pair.kind.per_gene(gene)


def _simulated_binary(pair: Pair, eta: Scalar) -> Array:
    # The spread is a random factor near 1, for which float32 is fine enough and twice as fast.
    unit, exponent = pair.draws.uniforms(pair.kind.length, F32), finite(eta + 1, F32)
    root = 1 / exponent

    def gene(j: Scalar) -> Scalar:
        first, second, (low, high) = pair.first[j], pair.second[j], pair.kind.bounds(j)
        lesser, greater = minimum(first, second), maximum(first, second)
        half_gap = 0.5 * greater - 0.5 * lesser
        # The first two bits of the draw say whether the gene is crossed, and which child gets the lesser result.
        quarter = floor(4 * unit[j])
        u, goes_down = 4 * unit[j] - quarter, (quarter == 0) ^ pair.is_second_child
        margin = select(goes_down, lesser - low, high - greater)
        reach = u * (2 - rough_power((half_gap / (half_gap + margin)).to(F32), exponent))
        is_inside = reach <= 1
        spread = rough_power(select(is_inside, reach, 2 - reach), select(is_inside, root, -root))
        child = fma(select(goes_down, -half_gap, half_gap), spread, lesser + half_gap)
        return select((quarter < 2) & (half_gap > 0), child, first)

    # On a CPU, these long chains overlap only in a loop of their own, which no branch of a mutation breaks up.
    genes = pair.kind.per_gene(gene)
    return genes if pair.has_blocks else genes.stored()


@crossover_rule(crossover.SbxCrossover)
def _sbx(op: crossover.SbxCrossover, pair: Pair) -> Array:
    return _simulated_binary(pair, Scalar.of(op.eta))


# How `ga.crossover` applies each operator that a kind of genome may name as its default.
AS_DEFAULT: dict[type[crossover.Crossover], Callable[[Pair, Scalar], Array]] = {
    crossover.SbxCrossover: lambda pair, eta: off_bounds(pair.kind, _simulated_binary(pair, eta), pair.first),
    crossover.UniformCrossover: lambda pair, _: _mixed(pair, lift(0.5)),
    crossover.OrderCrossover: lambda pair, _: ordered(pair),
}


@crossover_rule(crossover.DefaultCrossover)
def _default(op: crossover.DefaultCrossover, pair: Pair) -> Array:
    return AS_DEFAULT[pair.kind.crossover](pair, Scalar.of(op.eta))
