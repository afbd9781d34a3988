"""The operators that rearrange genes. Each takes time in proportion to the length, and has no branch in its loops."""

from evofuse.builder.array import Array
from evofuse.builder.control import Var, loop
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import BOOL, I32
from evofuse.builder.random import Draws
from evofuse.builder.scalar import select
from evofuse.lowering.core.breeding import Pair, clipped, per_gene
from evofuse.lowering.core.rules import crossover_rule, mutation_rule
from evofuse.lowering.operators.variation import two_places
from evofuse_dialects.ga import crossover, mutation
from evofuse_dialects.ga.types import Field


@crossover_rule(crossover.OrderCrossover)
def order(_: crossover.Crossover, pair: Pair) -> Array:
    length = pair.field.length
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
    return per_gene(pair.field, lambda j: select((j >= start) & (j < stop), pair.first[j], filled[j]))


@crossover_rule(crossover.PmxCrossover)
def _pmx(_: crossover.PmxCrossover, pair: Pair) -> Array:
    length = pair.field.length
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


def _moved(field: Field, genes: Array) -> Array:
    """Genes that have changed places need a clip only if the places have different bounds."""
    return clipped(field, genes) if len(field.low) > 1 or len(field.high) > 1 else genes


@mutation_rule(mutation.SwapMutate)
def _swap(_: mutation.SwapMutate, field: Field, genes: Array, draws: Draws) -> Array:
    if field.length == 1:
        return genes
    old, (left, right) = genes.stored(), two_places(field.length, draws)
    at_left, at_right = old[left], old[right]
    return _moved(field, per_gene(field, lambda j: select(j == left, at_right, select(j == right, at_left, old[j]))))


@mutation_rule(mutation.InversionMutate)
def inversion(_: mutation.Mutation, field: Field, genes: Array, draws: Draws) -> Array:
    if field.length == 1:
        return genes
    old, (left, right) = genes.stored(), two_places(field.length, draws)
    return _moved(field, per_gene(field, lambda j: old[select((j >= left) & (j <= right), left + right - j, j)]))
