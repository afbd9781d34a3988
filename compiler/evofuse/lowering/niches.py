"""Measuring distances within a population, and fitness sharing."""

from collections.abc import Callable

from evofuse.builder.control import Var, loop, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I64, inline, terminator
from evofuse.builder.scalar import Like, Scalar, lift, maximum, select
from evofuse.lowering.distances import Coefficients, behavioural_distance, genomic_distance
from evofuse.lowering.graph import Lowering
from evofuse.lowering.members import NICHE, ROW, Members
from evofuse.lowering.rules import population_rule
from evofuse_dialects.ga import niches
from evofuse_dialects.ga.types import Population

Metric = Callable[[Scalar, Scalar], Scalar]


def metric(op: niches.Niching, lowering: Lowering, members: Members, needed: Callable[[Scalar], Like]) -> Metric:
    """The distance between two of the members, by their indices. Each behaviour that is `needed` is computed once."""
    grid, pool = members.grid, lowering.pools[members.type.genome]
    if not op.cases:
        by = Coefficients(Scalar.of(op.c1), Scalar.of(op.c2), Scalar.of(op.c3), op.normalize)
        return lambda a, b: genomic_distance(pool, (members.read(ROW, a), members.read(ROW, b)), by)
    length = len(Buffer.of(terminator(op.distance).yielded[0]))
    behaviours = grid.column(F64, members.count * length).buffer

    def behaviour(i: Scalar) -> Buffer:
        return behaviours.view(grid.slot(i, members.count) * length, length)

    with grid.each(members.count) as i, when(needed(i)):
        genes = (row.memref for row in pool.rows(members.read(ROW, i)))
        (response,) = inline(op.distance, [grid.number(i, members.count).to(I64).ir, *genes])
        behaviour(i).fill(Buffer.of(response).__getitem__)
    return lambda a, b: behavioural_distance(behaviour(a), behaviour(b), op.cases)


@population_rule(niches.FitnessSharing)
def _sharing(op: niches.FitnessSharing, lowering: Lowering) -> Members:
    members, radius = lowering[op.population], Scalar.of(op.radius)
    distance = metric(op, lowering, members, lambda _: True)

    def crowd(i: Scalar) -> Scalar:
        total = Var(0.0)
        with loop(members.count) as j:
            apart = distance(i, j)
            total.set(total.get() + select(apart < radius, 1 - apart / radius, 0.0))
        return maximum(total.get(), 1.0)

    crowds = members.grid.tabulate(F64, members.count, crowd)
    same = members.take(members.count, lift)
    return Members(Population.of(op.result), members.grid, members.columns | {NICHE: crowds.__getitem__}, same.origins)
