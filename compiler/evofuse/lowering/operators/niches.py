"""Measuring distances within a population, and fitness sharing."""

import math
from collections.abc import Callable

from evofuse.builder.control import Var, choose, loop, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I64, inline, terminator
from evofuse.builder.scalar import Like, Scalar, lift, maximum, select
from evofuse.genomes.kind import Coefficients, StructuredKind
from evofuse.lowering.core.graph import Lowering
from evofuse.lowering.core.parallel import Column
from evofuse.lowering.core.pool import Pool
from evofuse.lowering.core.populations import NICHE, PopulationColumns
from evofuse.lowering.core.rules import population_rule
from evofuse.lowering.operators.distances import (
    behavioural_distance,
    genomic_distance,
)
from evofuse_dialects.ga import niches
from evofuse_dialects.ga.types import Population
from evofuse_runtime.abi.manifest import ROW

# (index, index, limit) -> the distance between two members. One that is at least the limit may come out as infinite.
Metric = Callable[[Scalar, Scalar, Scalar], Scalar]
Needed = Callable[[Scalar], Like]


def _genomic(op: niches.Niching, pool: Pool, members: PopulationColumns, needed: Needed) -> Metric:
    parallel, by = members.parallel, Coefficients(Scalar.of(op.c1), Scalar.of(op.c2), Scalar.of(op.c3), op.normalize)
    summaries: dict[StructuredKind, list[Column]] = {}
    for group in pool.groups:
        if isinstance(kind := group.kind, StructuredKind) and kind.summary_dtypes:
            summaries[kind] = [parallel.column(dtype, members.count) for dtype in kind.summary_dtypes]
            with parallel.each(members.count) as i, when(needed(i)):
                summary = kind.summary(pool.row(group, members.read(ROW, i)))
                for column, value in zip(summaries[kind], summary, strict=True):
                    column[i] = value

    def distance(a: Scalar, b: Scalar, limit: Scalar) -> Scalar:
        is_far = lift(False)
        for kind, columns in summaries.items():
            first, second = ([column[i] for column in columns] for i in (a, b))
            is_far |= kind.least_distance(first, second, by) >= limit
        return choose(
            is_far, lambda: [math.inf], lambda: [genomic_distance(pool, [members.read(ROW, i) for i in (a, b)], by)]
        )[0]

    return distance


def metric(op: niches.Niching, lowering: Lowering, members: PopulationColumns, needed: Needed) -> Metric:
    """What it takes to compare a member is computed once, for those that are `needed`."""
    parallel, pool = members.parallel, lowering.pools[members.type.genome]
    if not op.cases:
        return _genomic(op, pool, members, needed)
    length = len(Buffer.of(terminator(op.distance).yielded[0]))
    behaviours = parallel.column(F64, members.count * length).buffer

    def behaviour(i: Scalar) -> Buffer:
        return behaviours.view(parallel.slot(i, members.count) * length, length)

    with parallel.each(members.count) as i, when(needed(i)):
        genes = pool.arguments(pool.rows(members.read(ROW, i)))
        (response,) = inline(op.distance, [parallel.number(i, members.count).to(I64).ir, *genes])
        behaviour(i).fill(Buffer.of(response).__getitem__)
    return lambda a, b, _: behavioural_distance(behaviour(a), behaviour(b), op.cases)


@population_rule(niches.FitnessSharing)
def _sharing(op: niches.FitnessSharing, lowering: Lowering) -> PopulationColumns:
    members, radius = lowering[op.population], Scalar.of(op.radius)
    distance = metric(op, lowering, members, lambda _: True)

    def crowd(i: Scalar) -> Scalar:
        total = Var(0.0)
        with loop(members.count) as j:
            gap = distance(i, j, radius)
            total.set(total.get() + select(gap < radius, 1 - gap / radius, 0.0))
        return maximum(total.get(), 1.0)

    crowds = members.parallel.tabulate(F64, members.count, crowd)
    same = members.take(members.count, lift)
    return PopulationColumns(
        Population.of(op.result), members.parallel, members.columns | {NICHE: crowds.__getitem__}, same.origins
    )
