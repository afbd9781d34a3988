"""The rule of each replacement, and of joining populations."""

from evofuse.builder.scalar import lift
from evofuse.lowering.graph import Lowering
from evofuse.lowering.members import Members, concatenate
from evofuse.lowering.order import best
from evofuse.lowering.rules import population_rule
from evofuse_dialects.ga import populations, replacement
from evofuse_dialects.ga.types import Population


@population_rule(populations.Concat)
def _concat(op: populations.Concat, lowering: Lowering) -> Members:
    return concatenate(Population.of(op.result), [lowering[part] for part in op.parts])


@population_rule(replacement.GenerationalReplacement)
def _generational(op: replacement.GenerationalReplacement, lowering: Lowering) -> Members:
    old, new = lowering[op.old], lowering[op.new]
    elites = [best(old, op.elitism)] if op.elitism else []
    children = [new.take(old.count - op.elitism, lift)] if op.elitism < old.count else []
    return concatenate(Population.of(op.result), [*elites, *children])
