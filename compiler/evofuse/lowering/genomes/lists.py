"""The operators of lists."""

from evofuse.builder.array import Array
from evofuse.builder.control import loop, when
from evofuse.builder.ops import F32
from evofuse.builder.random import Draws, below, units
from evofuse.builder.scalar import Like, Scalar, clip, lift, maximum, minimum, select
from evofuse.genomes.arrays import ArrayKind
from evofuse.genomes.lists import List
from evofuse.lowering.core.breeding import Pair
from evofuse.lowering.core.rules import crossover_rule, mutation_rule
from evofuse.lowering.operators import crossover, mutation
from evofuse_dialects.ga.lists import ALIGNED, DELETE, INSERT, ListMutate, SpliceCrossover


def _spliced(pair: Pair, aligned: Like) -> Array:
    kind, first, second, is_second = pair.kind, pair.first, pair.second, pair.is_second_child
    assert isinstance(kind, List)
    (least, most), own, other = kind.field.limits, kind.count(first), kind.count(second)
    # The cuts are drawn for the mother and the father, so that the two children are complements.
    mother, father, words = select(is_second, other, own), select(is_second, own, other), pair.draws.words()
    hers = below(words, (mother + 1).within(1, most + 1))
    low = maximum(hers + maximum(father - most, least - mother), 0)
    high = minimum(hers + minimum(father - least, most - mother), father)
    anywhere = low + below(words, (high - low + 1).within(1, most + 1))
    his = select(pair.draws.unit() < aligned, clip(hers, low, high), anywhere)
    kept, skipped = select(is_second, his, hers), select(is_second, hers, his)
    count = kept + other - skipped

    def gene(j: Scalar) -> Scalar:
        tail = select(j <= count * kind.width, second[clip(j + (skipped - kept) * kind.width, 0, kind.length - 1)], 0)
        return select(j == 0, count.to(kind.dtype), select(j <= kept * kind.width, first[j], tail))

    return kind.per_gene(gene).copy()


def _change_items(kind: List, row: Array, rate: Like, draws: Draws) -> None:
    hit, of_item = draws.chances(kind.field.limits[1], lift(rate)), draws.split()
    with loop(kind.count(row)) as number, when(hit[number]):
        own = of_item(number)
        for part, genes in kind.item(row, number):
            old = genes.astype(part.dtype).snapshot()
            genes.assign(part.clip(mutation.by_default(part, old, own, lift(1 / kind.width))))


def _mutated(kind: ArrayKind, genes: Array, draws: Draws, insert: Like, delete: Like, rate: Like | None) -> Array:
    assert isinstance(kind, List)
    old, (least, most) = genes.copy(), kind.field.limits
    before = kind.count(old)
    _change_items(kind, old, 1 / maximum(before, 2).to(kind.dtype) if rate is None else rate, draws)
    (to_delete, to_insert, *_), words = units(draws.stream()(0), F32), draws.words()
    deletes = (to_delete < delete) & (before > least)
    left = before - deletes
    inserts = (to_insert < insert) & (left < most)
    gone = select(deletes, below(words, maximum(before, 1)), most)
    fresh = select(inserts, below(words, (left + 1).within(1, most + 1)), most)
    count = left + inserts

    def gene(j: Scalar) -> Scalar:
        source = select(j > (fresh + 1) * kind.width, j - kind.width, j)
        source = select(source > gone * kind.width, source + kind.width, source)
        moved = select(j <= count * kind.width, old[clip(source, 0, kind.length - 1)], 0)
        return select(j == 0, count.to(kind.dtype), moved)

    row = kind.per_gene(gene).copy()
    with when(inserts):
        kind.draw_item(row, minimum(fresh, most - 1), draws.split()(0))
    return row


@crossover_rule(SpliceCrossover)
def _splice(op: SpliceCrossover, pair: Pair) -> Array:
    return _spliced(pair, Scalar.of(op.aligned))


@mutation_rule(ListMutate)
def _mutate(op: ListMutate, kind: List, genes: Array, draws: Draws) -> Array:
    rate = None if op.rate is None else Scalar.of(op.rate)
    return _mutated(kind, genes, draws, Scalar.of(op.insert), Scalar.of(op.delete), rate)


crossover.AS_DEFAULT[SpliceCrossover] = lambda pair, _: _spliced(pair, ALIGNED)
mutation.AS_DEFAULT[ListMutate] = lambda kind, genes, draws, _: _mutated(kind, genes, draws, INSERT, DELETE, None)
