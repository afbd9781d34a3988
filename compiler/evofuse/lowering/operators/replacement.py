"""The rule of each replacement, and of joining populations."""

from evofuse.builder.control import when
from evofuse.builder.ops import I32
from evofuse.builder.scalar import lift, select
from evofuse.builder.sorting import precedes
from evofuse.lowering.core.graph import Lowering
from evofuse.lowering.core.order import best, first_places, last_places, order_of
from evofuse.lowering.core.populations import PopulationColumns, concatenate, prepend
from evofuse.lowering.core.rules import population_rule
from evofuse.lowering.core.survivors import INCUMBENTS
from evofuse_dialects.ga import populations, replacement
from evofuse_dialects.ga.types import Population


@population_rule(populations.Concat)
def _concat(op: populations.Concat, lowering: Lowering) -> PopulationColumns:
    parts = [lowering[part] for part in op.parts]
    everyone = concatenate(Population.of(op.result), parts)
    everyone.derive(INCUMBENTS, lambda: parts[0])
    return everyone


@population_rule(replacement.GenerationalReplacement)
def _generational(op: replacement.GenerationalReplacement, lowering: Lowering) -> PopulationColumns:
    old, new = lowering[op.old], lowering[op.new]
    elites = [best(old, op.elitism)] if op.elitism else []
    children = [new.take(old.count - op.elitism, lift)] if op.elitism < old.count else []
    if lowering.has_blocks and elites and children:
        return prepend(Population.of(op.result), *elites, *children)
    return concatenate(Population.of(op.result), [*elites, *children])


def _both(result: Population, old: PopulationColumns, new: PopulationColumns) -> PopulationColumns:
    """The old and then the new, so that one order holds for all of them."""
    return concatenate(result.resized(old.count + new.count), [old, new])


@population_rule(replacement.SteadyStateReplacement)
def _steady_state(op: replacement.SteadyStateReplacement, lowering: Lowering) -> PopulationColumns:
    old, new = lowering[op.population], lowering[op.children]
    both = _both(Population.of(op.result), old, new)
    parallel, key, duels = both.parallel, order_of(both), min(old.count, new.count)
    # The best child meets the worst individual, the second best the second worst, and so on.
    worst = last_places(parallel, old.count, key, duels)
    fittest = first_places(parallel, new.count, lambda i: key(old.count + lift(i)), duels)
    holders = parallel.tabulate(I32, old.count, lift)
    with parallel.each(duels) as duel:
        place, child = worst(duel), old.count + fittest(duel)
        with when(precedes(key(child), key(place))):
            holders[place] = child
    return both.at(holders)


@population_rule(replacement.PairwiseReplacement)
def _pairwise(op: replacement.PairwiseReplacement, lowering: Lowering) -> PopulationColumns:
    both = _both(Population.of(op.result), lowering[op.old], lowering[op.new])
    key, count = order_of(both), both.count // 2
    return both.at(both.parallel.tabulate(I32, count, lambda i: select(precedes(key(i), key(count + i)), i, count + i)))
