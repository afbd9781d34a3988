"""The rules of species: forming them, giving each its share of the children, and keeping their elites.

Distances to the representatives and the picks are parallel. What is done in turn costs a few operations for each
individual, but for founding new species, where the order decides.
"""

import math
from collections.abc import Callable

from evofuse.builder.control import Var, loop, loop_while, when
from evofuse.builder.memory import Buffer, Combine
from evofuse.builder.ops import F32, F64, I32, I64
from evofuse.builder.random import Draws, below, units
from evofuse.builder.scalar import Like, Scalar, ceil, clip, floor, is_nan, lift, maximum, minimum, select
from evofuse.builder.sorting import LAST, precedes
from evofuse.lowering.core.graph import Lowering
from evofuse.lowering.core.parallel import Column
from evofuse.lowering.core.populations import PopulationColumns, concatenate, either
from evofuse.lowering.core.rules import population_rule
from evofuse.lowering.operators.niches import metric
from evofuse_dialects.ga import niches
from evofuse_dialects.ga.types import MAXIMIZE, Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.manifest import ROW, VIOLATION

THRESHOLD_STEP = 1.1  # The factor by which the threshold moves, each generation, towards a target number of species.
SCALE_LIMIT = 1e9
LARGEST_WORTH = 1e290  # Sums of these cannot overflow.
USUAL_SPECIES = 8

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


def _first(start: Like, stop: Scalar, holds: Callable[[Scalar], Scalar]) -> Scalar:
    """The first index at which `holds`, or `stop`."""
    index, end = Var(lift(start).to(I64)), Var(stop)
    with loop_while(lambda: index.get() < end.get(), trips=USUAL_SPECIES):
        here = index.get()
        found = holds(here)
        end.set(select(found, here, end.get()))
        index.set(here + 1)
    return end.get()


def _assign(
    members: PopulationColumns, known: Callable[[], Scalar], is_near: Callable[[Scalar, Scalar], Scalar]
) -> tuple[Column, Column, Column]:
    """Each individual's species, the size of each, and their number, before those that died out are dropped."""
    parallel, count = members.parallel, members.count
    labels = parallel.tabulate(I32, count, lambda i: _first(0, known(), lambda species: is_near(i, count + species)))
    sizes, founders, total = parallel.column(I32, 2 * count), parallel.column(I32, 2 * count), parallel.column(I64, 1)
    with parallel.once():
        total[0] = known()
        with loop(known()) as species:
            sizes[species] = 0
        with loop(count) as i:
            with when(labels[i] == known()):
                labels[i] = found = _first(known(), total[0], lambda species: is_near(i, founders[species].to(I64)))
                with when(found == total[0]):
                    founders[found], sizes[found], total[0] = i, 0, found + 1
            sizes[labels[i]] += 1
    return labels, sizes, total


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

    labels, sizes, total = _assign(members, known, is_near)
    order = parallel.argsort(count, lambda i: [labels[i].to(I64), *members.key(i)])
    representatives = parallel.column(I32, count)
    with parallel.each(count) as i:
        census["order"][i], representatives[i] = order(i), i
        for name in niches.MEMORY[1]:
            new[name][i] = 0
    with parallel.once():
        kept, start, founded, champion = Var(0), Var(0), Var(old["founded"][0]), Var(order(0))
        words = Draws(Scalar.of(op.key), op.site, parallel.number(0, 1)).stream()
        with loop(total[0].within(0, 2 * count)) as label, when((size := sizes[label].to(I64).within(0, count)) > 0):
            species, first, is_new, before = kept.get(), start.get(), label >= known(), minimum(label, count - 1)
            leader = census["order"][first]
            key = members.key(leader)
            record = [select(is_new, LAST, old[f"record{part}"][before]) for part in range(len(key))]
            improved = is_new | precedes(key, record)
            for part, (ours, best) in enumerate(zip(key, record, strict=True)):
                new[f"record{part}"][species] = select(improved, ours, best)
            new["stagnant"][species] = select(improved, 0, old["stagnant"][before] + 1)
            new["id"][species] = select(is_new, founded.get(), old["id"][before])
            census["start"][species] = census["first_child"][species] = first
            census["size"][species] = census["brood"][species] = size
            with loop(size) as rank:
                census["species"][census["order"][first + rank]] = species
            representatives[species] = census["order"][first + below(iter(words(species)), size)]
            leads = precedes(key, members.key(champion.get()), tie=leader < champion.get())
            for variable, value in (
                (champion, select(leads, leader, champion.get())),
                (founded, founded.get() + is_new),
                (start, first + size),
                (kept, species + 1),
            ):
                variable.set(value)
        new["count"][0], new["founded"][0] = kept.get(), founded.get()
        census["champion"][0] = census["species"][champion.get()]
        target = kept.get() if op.target is None else Scalar.of(op.target)
        step = select(kept.get() > target, THRESHOLD_STEP, select(kept.get() < target, 1 / THRESHOLD_STEP, 1.0))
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


def _share_out(op: niches.SpeciesSelect, members: PopulationColumns, memory: Table, census: Table) -> Column:
    """Sets each species' brood, and gives the species of each child. One child is the best species' in any case."""
    parallel, count, worth = members.parallel, members.count, _worth(members)
    running, heads, owners = parallel.column(F64, count), parallel.column(F64, count), parallel.column(I32, count)
    with parallel.once():
        number, champion = memory["count"][0].within(1, count), census["champion"][0]
        total, breeders = Var(0.0), Var(0.0)
        with loop(number) as species:
            summed, size = Var(0.0), census["size"][species].within(1, count)
            with loop(size) as rank:
                summed.set(summed.get() + worth(census["order"][census["start"][species] + rank]))
            breeds = (memory["stagnant"][species] < Scalar.of(op.stagnation)) | (species == champion)
            total.set(total.get() + select(breeds, summed.get() / size, 0.0))
            breeders.set(breeders.get() + select(breeds, size, 0))
            running[species], heads[species] = total.get(), breeders.get()
        # One random offset rounds every share up or down, so that none is favoured and the sum is exact.
        offset, child = Draws(Scalar.of(op.key), op.site, parallel.number(0, 1), first_stream=1).unit(), Var(0)
        with loop(number) as species:
            part = select(total.get() > 0, running[species] / total.get(), heads[species] / breeders.get())
            end = minimum(floor(part * (count - 1) + offset).to(I64), count - 1) + (species >= champion)
            census["first_child"][species], census["brood"][species] = child.get(), end - child.get()
            with loop(end.within(0, count), child.get().within(0, count)) as i:
                owners[i] = species
            child.set(end)
    return owners


@population_rule(niches.SpeciesSelect)
def _select(op: niches.SpeciesSelect, lowering: Lowering) -> PopulationColumns:
    members = lowering[op.species].raw()
    parallel, count = members.parallel, members.count
    memory, census = _table(niches.MEMORY, op.memory, members), _table(niches.CENSUS, op.census, members)
    owners, mothers = _share_out(op, members, memory, census), parallel.column(I32, count)
    fathers = Column(parallel, "fathers", Buffer.of(op.fathers), count)
    with parallel.each(count) as i:
        words, species = Draws(Scalar.of(op.key), op.site, parallel.number(i, count)).words(), owners[i].to(I64)
        start, number = census["start"][species], memory["count"][0].within(1, count)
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


@population_rule(niches.SpeciesReplacement)
def _replacement(op: niches.SpeciesReplacement, lowering: Lowering) -> PopulationColumns:
    old, children = lowering[op.species].raw(), lowering[op.children].raw()
    parallel, count = old.parallel, old.count
    memory, census = _table(niches.MEMORY, op.memory, old), _table(niches.CENSUS, op.census, old)
    elite_in = parallel.tabulate(I32, count, lambda _: -1)

    def key(child: Scalar) -> list[Scalar]:
        return list(children.key(child)) if children.type.directions else []

    with parallel.once(), loop(memory["count"][0].within(1, count)) as species:
        size, brood, first = (census[name][species].within(0, count) for name in ("size", "brood", "first_child"))
        has_elites = (size >= op.min_size) | (species == census["champion"][0])
        with loop(select(has_elites, minimum(minimum(size, brood), op.elitism), 0)) as rank:
            worst = Var(first)
            with loop(brood) as step:
                child, so_far = first + step, worst.get()
                is_worse = (elite_in[so_far] >= 0) | precedes(key(so_far), key(child), tie=True)
                worst.set(select((elite_in[child] < 0) & is_worse, child, so_far))
            elite_in[worst.get()] = census["order"][census["start"][species] + rank]
    elites = old.take(count, lambda i: maximum(elite_in[i].to(I64), 0))
    return either(Population.of(op.result), children, elites, lambda i: elite_in[i] >= 0)
