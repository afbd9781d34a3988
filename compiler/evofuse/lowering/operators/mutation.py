"""The rule of each mutation that works gene by gene."""

from collections.abc import Callable
from itertools import pairwise

from evofuse.builder.array import Array
from evofuse.builder.control import choose
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BOOL, F32, F64, I64
from evofuse.builder.random import Draws
from evofuse.builder.scalar import Scalar, ceil, clip, floor, fma, lift, maximum, minimum, select
from evofuse.lowering.core.breeding import bounds, clipped, per_gene, pick
from evofuse.lowering.core.rules import mutation_rule
from evofuse.lowering.genomes.initialization import random_genes, random_weights
from evofuse.lowering.operators.permutations import inversion
from evofuse.lowering.operators.variation import finite, rough_power
from evofuse_dialects.ga import mutation
from evofuse_dialects.ga.types import Field, Population

SPARSE_LENGTH, SPARSE_RATE = 192, 0.3  # From this length and below this rate, skipping from hit to hit is quicker.
WHOLE_LIMIT = 2.0**54  # Beyond every integer gene, and beyond every distance between two.


def _where_hit(field: Field, hit: Array, genes: Array, change: Callable[[Scalar, Scalar], Scalar]) -> Array:
    """`change(old, j)` for the genes that are hit."""

    def gene(j: Scalar) -> Scalar:
        old = genes[j]
        return select(hit[j], change(old, j), old)

    return per_gene(field, gene)


def _with_noise(field: Field, genes: Array, draws: Draws, rate: Scalar, std: Scalar) -> Array:
    scale, sparse_draws = finite(std, genes.dtype), draws.fork()

    def gene_by_gene(genes: Array) -> Array:
        hit = draws.chances(field.length, rate)
        noise = draws.normals(field.length, genes.dtype, needed=hit)
        return _where_hit(field, hit, genes, lambda old, j: fma(scale, noise[j], old))

    def hit_by_hit() -> list[Scalar]:
        def add(j: Scalar, noise: Scalar) -> None:
            row[j] = fma(scale, noise, row[j])

        sparse_draws.each_hit(field.length, rate, genes.dtype, add)
        return []

    def all_at_once() -> list[Scalar]:
        row.fill(gene_by_gene(Array.over(row)).__getitem__)
        return []

    if field.length < SPARSE_LENGTH:
        return gene_by_gene(genes)
    row = genes.copy().buffer()
    choose(rate < SPARSE_RATE, hit_by_hit, all_at_once)
    return Array.over(row)


@mutation_rule(mutation.GaussianMutate)
@mutation_rule(mutation.AdaptiveMutate)
def _gaussian(op: mutation.GaussianMutate | mutation.AdaptiveMutate, field: Field, genes: Array, draws: Draws) -> Array:
    return _with_noise(field, genes, draws, Scalar.of(op.rate), Scalar.of(op.std))


def _redrawn(field: Field, genes: Array, draws: Draws, rate: Scalar) -> Array:
    hit = draws.chances(field.length, rate)
    fresh = random_genes(field, draws, needed=hit)
    return _where_hit(field, hit, genes, lambda _, j: fresh[j])


@mutation_rule(mutation.UniformMutate)
def _uniform(op: mutation.UniformMutate, field: Field, genes: Array, draws: Draws) -> Array:
    if op.low is None and op.high is None:
        return _redrawn(field, genes, draws, Scalar.of(op.rate))

    def ends(j: Scalar) -> list[Scalar]:
        sides = zip((op.low, op.high), bounds(field, j), strict=True)
        return [own.to(F64) if given is None else Scalar.of(given) for given, own in sides]

    def whole_ends(j: Scalar) -> list[Scalar]:
        low, high = (clip(end, -WHOLE_LIMIT, WHOLE_LIMIT) for end in ends(j))
        return [ceil(low).to(I64), floor(high).to(I64)]

    def whole_count(j: Scalar) -> Scalar:
        low, high = whole_ends(j)
        return maximum(high - low + 1, 1)

    def real(_: Scalar, j: Scalar) -> Scalar:
        low, high = ends(j)
        half = 0.5 * high - 0.5 * low
        return minimum(fma(half, 2 * unit[j] - 1, low + half), high).to(genes.dtype)

    hit = draws.chances(field.length, Scalar.of(op.rate))
    if field.kind == "integer":
        step = draws.integers(field.length, whole_count, hit)
        return clipped(field, _where_hit(field, hit, genes, lambda _, j: whole_ends(j)[0] + step[j]))
    unit = draws.uniforms(field.length, genes.dtype, hit)
    return clipped(field, _where_hit(field, hit, genes, real))


@mutation_rule(mutation.CreepMutate)
def _creep(op: mutation.CreepMutate, field: Field, genes: Array, draws: Draws) -> Array:
    hit = draws.chances(field.length, Scalar.of(op.rate))
    if field.kind == "integer":
        reach = minimum(Scalar.of(op.step), WHOLE_LIMIT).to(I64)
        offset = draws.integers(field.length, lambda _: 2 * reach + 1, hit)
        return _where_hit(field, hit, genes, lambda old, j: old + (offset[j] - reach))
    unit, step = draws.uniforms(field.length, genes.dtype, hit), finite(Scalar.of(op.step), genes.dtype)
    return _where_hit(field, hit, genes, lambda old, j: fma(step, 2 * unit[j] - 1, old))


@mutation_rule(mutation.NeuronReinitMutate)
def _neuron_reinit(op: mutation.NeuronReinitMutate, field: Field, genes: Array, draws: Draws) -> Array:
    neurons = draws.chances(sum(field.layers[1:]), Scalar.of(op.rate)).snapshot().buffer()
    hit, start, first = Buffer.local(BOOL, field.length).fill(lambda _: False), 0, 0
    for inputs, outputs in pairwise(field.layers):
        weights = Array.over(hit.view(start, inputs * outputs), (inputs, outputs), writable=True)
        weights.assign(Array.over(neurons.view(first, outputs)).remap(weights.shape, lambda index: index[1:]))
        start, first = start + (inputs + 1) * outputs, first + outputs
    fresh = random_weights(field, op.init or field.init, draws)
    return _where_hit(field, Array.over(hit), genes, lambda _, j: fresh[j])


def _polynomial_steps(field: Field, genes: Array, draws: Draws, rate: Scalar, eta: Scalar) -> Array:
    dtype = F64 if field.kind == "integer" else genes.dtype
    hit = draws.chances(field.length, rate)
    unit, exponent = draws.uniforms(field.length, F32, hit).astype(dtype), finite(eta + 1, dtype)
    root = 1 / exponent

    def moved(old: Scalar, j: Scalar) -> Scalar:
        low, high = (side.to(dtype) for side in bounds(field, j))
        value, span, goes_down = old.to(dtype), high - low, unit[j] < 0.5
        u = 2 * select(goes_down, unit[j], 1 - unit[j])
        behind = select(goes_down, high - value, value - low) / select(span > 0, span, 1)
        step = span * (1 - rough_power(fma(1 - u, rough_power(behind, exponent), u), root))
        step = ceil(step) if field.kind == "integer" else step
        return select(goes_down, value - step, value + step).to(I64 if field.kind == "integer" else dtype)

    def gene(j: Scalar) -> Scalar:
        old = genes[j]
        return choose(hit[j], lambda: [moved(old, j)], lambda: [old])[0]

    return per_gene(field, gene)


@mutation_rule(mutation.PolynomialMutate)
def _polynomial(op: mutation.PolynomialMutate, field: Field, genes: Array, draws: Draws) -> Array:
    return _polynomial_steps(field, genes, draws, Scalar.of(op.rate), Scalar.of(op.eta))


def _flipped(field: Field, genes: Array, draws: Draws, rate: Scalar) -> Array:
    hit = draws.chances(field.length, rate)
    return per_gene(field, lambda j: genes[j] ^ hit[j])


@mutation_rule(mutation.BitFlipMutate)
def _bit_flip(op: mutation.BitFlipMutate, field: Field, genes: Array, draws: Draws) -> Array:
    return _flipped(field, genes, draws, Scalar.of(op.rate))


@mutation_rule(mutation.DefaultMutate)
def _default(op: mutation.DefaultMutate, field: Field, genes: Array, draws: Draws) -> Array:
    rate = lift(min(0.5, 1 / sum(part.length for part in Population.of(op.result).genome.fields)))
    match field.kind:
        case "real" | "integer":
            return _polynomial_steps(field, genes, draws, rate, lift(20.0))
        case "binary":
            return _flipped(field, genes, draws, rate)
        case "mlp":
            return _with_noise(field, genes, draws, maximum(rate, 0.1), lift(0.1))
        case "permutation":
            genes = genes.stored()
            return pick(field, draws.unit() < 0.5, genes, inversion(op, field, genes, draws))
    return _redrawn(field, genes, draws, rate)
