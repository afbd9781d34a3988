"""The rules of species: forming them, giving each its share of the children, and keeping their elites.

Sums of fitness go in turn, within each species and then across them, since their order decides the result.
"""

import math
from collections.abc import Callable

from evofuse.builder.control import Var, loop
from evofuse.builder.memory import Buffer, Combine
from evofuse.builder.ops import BOOL, F32, F64, I32, I64
from evofuse.builder.random import Draws, below, units
from evofuse.builder.scalar import Like, Scalar, ceil, clip, floor, is_nan, lift, maximum, minimum, select
from evofuse.builder.search import bisect
from evofuse.builder.sorting import LAST, precedes
from evofuse.builder.summation import halves
from evofuse.lowering.core.graph import Lowering
from evofuse.lowering.core.order import ranking
from evofuse.lowering.core.parallel import Column
from evofuse.lowering.core.populations import PopulationColumns, concatenate, either
from evofuse.lowering.core.rules import population_rule
from evofuse.lowering.operators.founding import assign, each_of_few, lanes_of
from evofuse.lowering.operators.niches import metric
from evofuse_dialects.ga import niches
from evofuse_dialects.ga.types import MAXIMIZE, Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.manifest import ROW, VIOLATION

THRESHOLD_STEP = 1.1  # The factor by which the threshold moves, each generation, towards a target number of species.
SCALE_LIMIT = 1e9
LARGEST_WORTH = 1e290  # Sums of these cannot overflow.

Table = dict[str, Column]


def _table(layout: niches.Layout, memref: ir.Value, members: PopulationColumns) -> Table:
    buffer, length = Buffer.of(memref), niches.table_length(layout, members.count)
    return {
        name: Column(members.parallel, name, buffer, length, niches.table_offset(layout, members.count, name))
        for names in layout
        for name in names
    }


def _scale_bits(bits: Scalar) -> Scalar:
    """Turns a stored scale into its bits, and back. A memory of zeros has a scale of 1."""
    return bits ^ lift(1.0).bits_as(I64)


@population_rule(niches.Speciate)
def _speciate(op: niches.Speciate, lowering: Lowering) -> PopulationColumns:
    members = lowering[op.population].raw()
    parallel, count = members.parallel, members.count
    old, new = (_table(niches.MEMORY, memref, members) for memref in (op.old_memory, op.memory))
    census = _table(niches.CENSUS, op.census, members)

    def known() -> Scalar:
        return old["count"][0].within(0, count)

    def scale() -> Scalar:
        return _scale_bits(old["scale"][0]).bits_as(F64)

    everyone = concatenate(members.type.unscored().resized(2 * count), [members, lowering[op.old_representatives]])
    distance = metric(op, lowering, everyone, lambda i: i < count + known())

    def is_near(a: Scalar, b: Scalar) -> Scalar:
        threshold = Scalar.of(op.threshold) * scale()
        return distance(a, b, threshold) < threshold

    labels = assign(members, known, is_near)
    order = parallel.argsort(count, lambda i: [labels[i].to(I64), *members.key(i)])
    representatives, is_first = parallel.column(I32, count), parallel.column(BOOL, count)
    with parallel.each(count) as i:
        census["order"][i], representatives[i] = order(i), i
        is_first[i] = (i == 0) | (labels[order(i)] != labels[order(maximum(i - 1, 0))])
        for name in niches.MEMORY[1]:
            new[name][i] = 0
    starts, total = parallel.compact(is_first)

    def kept() -> Scalar:
        return total[0].to(I64).within(1, count)

    renumbered = parallel.column(I32, 2 * count)
    with each_of_few(members, kept) as species:
        first = starts[species].to(I64)
        size = select(species + 1 < kept(), starts[minimum(species + 1, count - 1)].to(I64), count) - first
        label, key = labels[order(first)].to(I64), members.key(order(first))
        is_new, before = label >= known(), minimum(label, count - 1)
        record = [select(is_new, LAST, old[f"record{part}"][before]) for part in range(len(key))]
        improved = is_new | precedes(key, record)
        for part, (ours, best) in enumerate(zip(key, record, strict=True)):
            new[f"record{part}"][species] = select(improved, ours, best)
        new["stagnant"][species] = select(improved, 0, old["stagnant"][before] + 1)
        new["id"][species] = select(is_new, old["founded"][0] + label - known(), old["id"][before])
        census["start"][species] = census["first_child"][species] = first
        census["size"][species] = census["brood"][species] = size
        words = Draws(Scalar.of(op.key), op.site, parallel.number(0, 1)).stream()
        representatives[species] = order(first + below(iter(words(species)), size.within(0, count)))
        renumbered[label] = species
    with parallel.each(count) as i:
        census["species"][i] = renumbered[labels[i]]
    champion = ranking(members, 1)
    with parallel.once():
        new["count"][0] = kept()
        new["founded"][0] = old["founded"][0] + maximum(labels[order(count - 1)].to(I64) + 1 - known(), 0)
        census["champion"][0] = census["species"][champion(0)]
        target = kept() if op.target is None else Scalar.of(op.target)
        step = select(kept() > target, THRESHOLD_STEP, select(kept() < target, 1 / THRESHOLD_STEP, 1.0))
        new["scale"][0] = _scale_bits(clip(scale() * step, 1 / SCALE_LIMIT, SCALE_LIMIT).bits_as(I64))
    chosen = members.at(representatives)
    return PopulationColumns(Population.of(op.result), parallel, chosen.columns)


def _worth(members: PopulationColumns) -> Callable[[Scalar], Scalar]:
    """Fitness itself if it is maximised and never negative, or else the lead over the worst. Infeasible is 0."""

    def counts(i: Like) -> Scalar:
        return ~is_nan(members.cost(i)) & (members.read(VIOLATION, i) == 0)

    def finite_cost(i: Like) -> Scalar:
        return select(counts(i) & (members.cost(i) < math.inf), members.cost(i), -math.inf)

    worst = members.parallel.reduce(Combine.MAX, members.count, F64, finite_cost)
    least = 0.0 if members.type.directions[0] == MAXIMIZE else -LARGEST_WORTH
    return lambda i: select(counts(i), clip(maximum(worst(), least) - members.cost(i), 0.0, LARGEST_WORTH), 0.0)


def _share_out(op: niches.SpeciesSelect, members: PopulationColumns, memory: Table, census: Table) -> None:
    """Sets each species' brood. One child is the best species' in any case."""
    parallel, count, worth = members.parallel, members.count, _worth(members)
    worths = parallel.tabulate(F64, count, lambda place: worth(census["order"][place]))
    running, heads = parallel.column(F64, count), parallel.column(F64, count)

    def number() -> Scalar:
        return memory["count"][0].within(1, count)

    with each_of_few(members, number) as species:
        summed, start, size = Var(0.0), census["start"][species], census["size"][species].within(1, count)
        with loop(size) as rank:
            summed.set(summed.get() + worths[start + rank])
        breeds = (memory["stagnant"][species] < Scalar.of(op.stagnation)) | (species == census["champion"][0])
        running[species], heads[species] = select(breeds, summed.get() / size, 0.0), select(breeds, size, 0)
    with parallel.once():
        total, breeders = Var(0.0), Var(0.0)
        with loop(number()) as species:
            total.set(total.get() + running[species])
            breeders.set(breeders.get() + heads[species])
            running[species], heads[species] = total.get(), breeders.get()

    def broods_until(species: Scalar) -> Scalar:
        """One random offset rounds every share up or down, so that none is favoured and the sum is exact."""
        offset = Draws(Scalar.of(op.key), op.site, parallel.number(0, 1), first_stream=1).unit()
        last = number() - 1
        part = select(running[last] > 0, running[species] / running[last], heads[species] / heads[last])
        return minimum(floor(part * (count - 1) + offset).to(I64), count - 1) + (species >= census["champion"][0])

    with each_of_few(members, number) as species:
        census["first_child"][species] = first = select(species > 0, broods_until(maximum(species - 1, 0)), 0)
        census["brood"][species] = broods_until(species) - first


@population_rule(niches.SpeciesSelect)
def _select(op: niches.SpeciesSelect, lowering: Lowering) -> PopulationColumns:
    members = lowering[op.species].raw()
    parallel, count = members.parallel, members.count
    memory, census = _table(niches.MEMORY, op.memory, members), _table(niches.CENSUS, op.census, members)
    _share_out(op, members, memory, census)
    mothers = parallel.column(I32, count)
    fathers = Column(parallel, "fathers", Buffer.of(op.fathers), count)
    with parallel.each(count) as i:
        words, number = (
            Draws(Scalar.of(op.key), op.site, parallel.number(i, count)).words(),
            memory["count"][0].within(1, count),
        )
        species = bisect(1, number, lambda later: census["first_child"][later] <= i) - 1
        start = census["start"][species]
        # The slack keeps 0.1 of 30 at 3, though that product is a little more.
        parents = maximum(ceil(Scalar.of(op.survival) * census["size"][species] - 1e-9).to(I64), 1).within(1, count)
        mothers[i] = census["order"][start + below(words, parents)]
        other = below(words, maximum(number - 1, 1))
        outsider = census["start"][minimum(other + (other >= species), number - 1)]
        strays = (units([next(words)], F32)[0] < Scalar.of(op.interspecies)) & (number > 1)
        fathers[i] = census["order"][select(strays, outsider, start + below(words, parents))]
    return members.at(mothers)


@population_rule(niches.Vacant)
def _vacant(op: niches.Vacant, lowering: Lowering) -> PopulationColumns:
    population = Population.of(op.result)
    return PopulationColumns(population, lowering.parallel(population.islands), {ROW: lambda _: Scalar(0, I32)})


def _worst_of(first: Scalar, length: Scalar, lanes: int, worse: Callable[[Scalar, Scalar], Scalar]) -> Scalar:
    """Joins the indices from `first` on by `worse`, which gives one of two. `lanes` threads can share the work."""
    partial = Buffer.local(I64, lanes)
    with loop(lanes, parallel=lanes > 1) as lane:
        worst = Var(first)
        with loop(length, lane, lanes) as step:
            worst.set(worse(worst.get(), first + step))
        partial[lane] = worst.get()
    for half in halves(lanes):
        with loop(half, parallel=True) as lane:
            partial[lane] = worse(partial[lane], partial[lane + half])
    return partial[0]


@population_rule(niches.SpeciesReplacement)
def _replacement(op: niches.SpeciesReplacement, lowering: Lowering) -> PopulationColumns:
    old, children = lowering[op.species].raw(), lowering[op.children].raw()
    parallel, count = old.parallel, old.count
    memory, census = _table(niches.MEMORY, op.memory, old), _table(niches.CENSUS, op.census, old)
    elite_in = parallel.tabulate(I32, count, lambda _: -1)

    def key(child: Scalar) -> list[Scalar]:
        return list(children.key(child)) if children.type.directions else []

    def worse(a: Scalar, b: Scalar) -> Scalar:
        """Of two children, of those that no elite has replaced."""
        return select((elite_in[b] < 0) & ((elite_in[a] >= 0) | precedes(key(a), key(b), tie=a < b)), b, a)

    with each_of_few(old, lambda: memory["count"][0].within(1, count)) as species:
        size, brood, first = (census[name][species].within(0, count) for name in ("size", "brood", "first_child"))
        has_elites = (size >= op.min_size) | (species == census["champion"][0])
        with loop(select(has_elites, minimum(minimum(size, brood), op.elitism), 0)) as rank:
            elite_in[_worst_of(first, brood, lanes_of(parallel), worse)] = census["order"][
                census["start"][species] + rank
            ]
    elites = old.take(count, lambda i: maximum(elite_in[i].to(I64), 0))
    return either(Population.of(op.result), children, elites, lambda i: elite_in[i] >= 0)
