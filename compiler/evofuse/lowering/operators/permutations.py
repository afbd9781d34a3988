"""The operators that rearrange genes. Each takes time in proportion to the length, and has no branch in its loops."""

from evofuse.builder.array import Array
from evofuse.builder.control import Var, loop
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BOOL, I32
from evofuse.builder.random import Draws
from evofuse.builder.scalar import select
from evofuse.genomes.arrays import ArrayKind
from evofuse.lowering.core.breeding import Pair
from evofuse.lowering.core.rules import crossover_rule, mutation_rule
from evofuse.lowering.operators.variation import two_places
from evofuse_dialects.ga import crossover, mutation


@crossover_rule(crossover.OrderCrossover)
def _order(_: crossover.OrderCrossover, pair: Pair) -> Array:
    return ordered(pair)


def ordered(pair: Pair) -> Array:
    length = pair.kind.length
    start, stop = two_places(length + 1, pair.draws)
    is_outside, filled = Buffer.local(BOOL, length), Buffer.local(I32, length)
    with loop(length) as j:
        is_outside[pair.first[j]] = (j < start) | (j >= stop)
    # Every item is written, but only one from outside moves the place on. The last spare one lands in the stretch.
    place = Var(stop, (0, 2 * length - 1))
    with loop(length) as j:
        item = pair.second[(stop + j) % length]
        filled[place.get() % length] = item
        place.set(place.get() + is_outside[item])
    return pair.kind.per_gene(lambda j: select((j >= start) & (j < stop), pair.first[j], filled[j]))


@crossover_rule(crossover.PmxCrossover)
def _pmx(_: crossover.PmxCrossover, pair: Pair) -> Array:
    length = pair.kind.length
    start, stop = two_places(length + 1, pair.draws)
    child, place_of = Buffer.local(I32, length), Buffer.local(I32, length)
    with loop(length) as j:
        child[j] = item = pair.second[j]
        place_of[item] = j
    with loop(stop, start) as j:
        wanted, pushed_out = pair.first[j], child[j]
        place = place_of[wanted]
        child[place], child[j] = pushed_out, wanted
        place_of[pushed_out] = place
    return Array.over(child)


def _moved(kind: ArrayKind, genes: Array) -> Array:
    """Genes that have changed places need a clip only if the places have different bounds."""
    return kind.clip(genes) if kind.has_gene_bounds else genes


@mutation_rule(mutation.SwapMutate)
def _swap(_: mutation.SwapMutate, kind: ArrayKind, genes: Array, draws: Draws) -> Array:
    if kind.length == 1:
        return genes
    old, (left, right) = genes.stored(), two_places(kind.length, draws)
    at_left, at_right = old[left], old[right]
    return _moved(kind, kind.per_gene(lambda j: select(j == left, at_right, select(j == right, at_left, old[j]))))


@mutation_rule(mutation.InversionMutate)
def _inversion(_: mutation.InversionMutate, kind: ArrayKind, genes: Array, draws: Draws) -> Array:
    return inverted(kind, genes, draws)


def inverted(kind: ArrayKind, genes: Array, draws: Draws) -> Array:
    if kind.length == 1:
        return genes
    old, (left, right) = genes.stored(), two_places(kind.length, draws)
    return _moved(kind, kind.per_gene(lambda j: old[select((j >= left) & (j <= right), left + right - j, j)]))
