"""The rule of each mutation that works gene by gene."""

from collections.abc import Callable
from itertools import pairwise

from evofuse.builder.array import Array
from evofuse.builder.control import choose
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BOOL, F32, F64, I64
from evofuse.builder.random import Draws
from evofuse.builder.scalar import Scalar, ceil, clip, floor, fma, lift, maximum, minimum, select
from evofuse.genomes.arrays import ArrayKind, Mlp
from evofuse.genomes.registry import kind_of
from evofuse.lowering.core.breeding import pick
from evofuse.lowering.core.rules import mutation_rule
from evofuse.lowering.operators.permutations import inverted
from evofuse.lowering.operators.variation import finite, off_bounds, rough_power
from evofuse_dialects.ga import mutation
from evofuse_dialects.ga.types import Population

SPARSE_LENGTH, SPARSE_RATE = 192, 0.3  # From this length and below this rate, skipping from hit to hit is quicker.
NOISE_ROW_BYTES = 8 << 10  # Up to this size the noise has a row of its own, so that the genes are touched only once.
WHOLE_LIMIT = 2.0**54  # Beyond every integer gene, and beyond every distance between two.


def _where_hit(kind: ArrayKind, hit: Array, genes: Array, change: Callable[[Scalar, Scalar], Scalar]) -> Array:
    """`change(old, j)` for the genes that are hit."""

    def gene(j: Scalar) -> Scalar:
        old = genes[j]
        return select(hit[j], change(old, j), old)

    return kind.per_gene(gene)


def _with_noise(kind: ArrayKind, genes: Array, draws: Draws, rate: Scalar, std: Scalar) -> Array:
    scale, sparse_draws = finite(std, genes.dtype), draws.fork()

    def noisy(old: Scalar, normal: Scalar) -> Scalar:
        return fma(scale, normal, old)

    def gene_by_gene(values: Array, change: Callable[[Scalar, Scalar], Scalar]) -> Array:
        hit = draws.chances(kind.length, rate)
        noise = draws.normals(kind.length, genes.dtype, needed=hit)
        return _where_hit(kind, hit, values, lambda old, j: change(old, noise[j]))

    def in_a_row(values: Array, change: Callable[[Scalar, Scalar], Scalar]) -> Array:
        def hit_by_hit() -> list[Scalar]:
            def visit(j: Scalar, noise: Scalar) -> None:
                row[j] = change(row[j], noise)

            sparse_draws.each_hit(kind.length, rate, genes.dtype, visit)
            return []

        def all_at_once() -> list[Scalar]:
            row.fill(gene_by_gene(Array.over(row), change).__getitem__)
            return []

        row = values.copy().buffer()
        choose(rate < SPARSE_RATE, hit_by_hit, all_at_once)
        return Array.over(row)

    if kind.length < SPARSE_LENGTH:
        return gene_by_gene(genes, noisy)
    if kind.length * genes.dtype.itemsize > NOISE_ROW_BYTES:
        return in_a_row(genes, noisy)
    silence = -(scale * 0)  # Its product with the scale is -0, which changes no number, not even a zero.
    noise = in_a_row(kind.per_gene(lambda _: silence), lambda _, normal: normal)
    return kind.per_gene(lambda j: noisy(genes[j], noise[j]))


@mutation_rule(mutation.GaussianMutate)
@mutation_rule(mutation.AdaptiveMutate)
def _gaussian(
    op: mutation.GaussianMutate | mutation.AdaptiveMutate, kind: ArrayKind, genes: Array, draws: Draws
) -> Array:
    return _with_noise(kind, genes, draws, Scalar.of(op.rate), Scalar.of(op.std))


def _redrawn(kind: ArrayKind, genes: Array, draws: Draws, rate: Scalar) -> Array:
    hit = draws.chances(kind.length, rate)
    fresh = kind.random(draws, needed=hit)
    return _where_hit(kind, hit, genes, lambda _, j: fresh[j])


@mutation_rule(mutation.UniformMutate)
def _uniform(op: mutation.UniformMutate, kind: ArrayKind, genes: Array, draws: Draws) -> Array:
    if op.low is None and op.high is None:
        return _redrawn(kind, genes, draws, Scalar.of(op.rate))

    def ends(own: ArrayKind, j: Scalar) -> list[Scalar]:
        sides = zip((op.low, op.high), own.bounds(j), strict=True)
        return [bound.to(F64) if given is None else Scalar.of(given) for given, bound in sides]

    def whole_ends(own: ArrayKind, j: Scalar) -> list[Scalar]:
        low, high = (clip(end, -WHOLE_LIMIT, WHOLE_LIMIT) for end in ends(own, j))
        return [ceil(low).to(I64), floor(high).to(I64)]

    def count(own: ArrayKind, j: Scalar) -> Scalar:
        low, high = whole_ends(own, j)
        return maximum(high - low + 1, 1)

    def whole_count(j: Scalar) -> Scalar:
        """What is known of it decides how it is drawn, so a loop over fields must know as much as each would alone."""
        most = max(count(type(kind)({number: field}), j).high for number, field in kind.fields.items())
        return count(kind, j).within(1, most)

    def real(_: Scalar, j: Scalar) -> Scalar:
        low, high = ends(kind, j)
        half = 0.5 * high - 0.5 * low
        return minimum(fma(half, 2 * unit[j] - 1, low + half), high).to(genes.dtype)

    hit = draws.chances(kind.length, Scalar.of(op.rate))
    if kind.is_whole:
        step = draws.integers(kind.length, whole_count, hit)
        return kind.clip(_where_hit(kind, hit, genes, lambda _, j: whole_ends(kind, j)[0] + step[j]))
    unit = draws.uniforms(kind.length, genes.dtype, hit)
    return kind.clip(_where_hit(kind, hit, genes, real))


@mutation_rule(mutation.CreepMutate)
def _creep(op: mutation.CreepMutate, kind: ArrayKind, genes: Array, draws: Draws) -> Array:
    hit = draws.chances(kind.length, Scalar.of(op.rate))
    if kind.is_whole:
        reach = minimum(Scalar.of(op.step), WHOLE_LIMIT).to(I64)
        offset = draws.integers(kind.length, lambda _: 2 * reach + 1, hit)
        return _where_hit(kind, hit, genes, lambda old, j: old + (offset[j] - reach))
    unit, step = draws.uniforms(kind.length, genes.dtype, hit), finite(Scalar.of(op.step), genes.dtype)
    return _where_hit(kind, hit, genes, lambda old, j: fma(step, 2 * unit[j] - 1, old))


@mutation_rule(mutation.NeuronReinitMutate)
def _neuron_reinit(op: mutation.NeuronReinitMutate, kind: Mlp, genes: Array, draws: Draws) -> Array:
    neurons = draws.chances(sum(kind.field.layers[1:]), Scalar.of(op.rate)).snapshot().buffer()
    hit, start, first = Buffer.local(BOOL, kind.length).fill(lambda _: False), 0, 0
    for inputs, outputs in pairwise(kind.field.layers):
        weights = Array.over(hit.view(start, inputs * outputs), (inputs, outputs), writable=True)
        weights.assign(Array.over(neurons.view(first, outputs)).remap(weights.shape, lambda index: index[1:]))
        start, first = start + (inputs + 1) * outputs, first + outputs
    fresh = kind.random_weights(op.init or kind.field.init, draws)
    return _where_hit(kind, Array.over(hit), genes, lambda _, j: fresh[j])


def _polynomial_steps(kind: ArrayKind, genes: Array, draws: Draws, rate: Scalar, eta: Scalar) -> Array:
    dtype = F64 if kind.is_whole else genes.dtype
    hit = draws.chances(kind.length, rate)
    unit, exponent = draws.uniforms(kind.length, F32, hit).astype(dtype), finite(eta + 1, dtype)
    root = 1 / exponent

    def moved(old: Scalar, j: Scalar) -> Scalar:
        low, high = (side.to(dtype) for side in kind.reach(old, j))
        value, span, goes_down = old.to(dtype), high - low, unit[j] < 0.5
        u = 2 * select(goes_down, unit[j], 1 - unit[j])
        behind = select(goes_down, high - value, value - low) / select(span > 0, span, 1)
        step = span * (1 - rough_power(fma(1 - u, rough_power(behind, exponent), u), root))
        step = ceil(step) if kind.is_whole else step
        if kind.field.integrality:
            step = select(kind.is_rounded(j), ceil(step), step)
        return select(goes_down, value - step, value + step).to(I64 if kind.is_whole else dtype)

    def gene(j: Scalar) -> Scalar:
        old = genes[j]
        return choose(hit[j], lambda: [moved(old, j)], lambda: [old])[0]

    return kind.per_gene(gene)


@mutation_rule(mutation.PolynomialMutate)
def _polynomial(op: mutation.PolynomialMutate, kind: ArrayKind, genes: Array, draws: Draws) -> Array:
    return _polynomial_steps(kind, genes, draws, Scalar.of(op.rate), Scalar.of(op.eta))


def _flipped(kind: ArrayKind, genes: Array, draws: Draws, rate: Scalar) -> Array:
    hit = draws.chances(kind.length, rate)
    return kind.per_gene(lambda j: genes[j] ^ hit[j])


@mutation_rule(mutation.BitFlipMutate)
def _bit_flip(op: mutation.BitFlipMutate, kind: ArrayKind, genes: Array, draws: Draws) -> Array:
    return _flipped(kind, genes, draws, Scalar.of(op.rate))


def _maybe_inverted(kind: ArrayKind, genes: Array, draws: Draws, _: Scalar) -> Array:
    genes = genes.stored()
    return pick(draws.unit() < 0.5, genes, inverted(kind, genes, draws))


# How `ga.mutate` applies each operator that a kind of genome may name as its default, given a rate for each gene.
AS_DEFAULT: dict[type[mutation.Mutation], Callable[[ArrayKind, Array, Draws, Scalar], Array]] = {
    mutation.PolynomialMutate: lambda kind, genes, draws, rate: off_bounds(
        kind, _polynomial_steps(kind, genes, draws, rate, lift(20.0)), genes
    ),
    mutation.GaussianMutate: lambda kind, genes, draws, rate: _with_noise(
        kind, genes, draws, maximum(rate, 0.1), lift(0.1)
    ),
    mutation.BitFlipMutate: _flipped,
    mutation.UniformMutate: _redrawn,
    mutation.InversionMutate: _maybe_inverted,
}


def by_default(kind: ArrayKind, genes: Array, draws: Draws, rate: Scalar) -> Array:
    for step in kind.mutations:
        genes = AS_DEFAULT[step](kind, genes, draws, rate)
    return genes


@mutation_rule(mutation.DefaultMutate)
def _default(op: mutation.DefaultMutate, kind: ArrayKind, genes: Array, draws: Draws) -> Array:
    count = sum(kind_of(field).mutation_share for field in Population.of(op.result).genome.fields)
    return by_default(kind, genes, draws, lift(min(0.5, 1 / count)))
