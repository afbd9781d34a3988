"""How far apart two individuals are, by their genes or by their behaviour."""

from collections.abc import Sequence

from evofuse.builder.control import Var, loop
from evofuse.builder.memory import Buffer, Combine, reduce
from evofuse.builder.ops import F64
from evofuse.builder.scalar import Scalar, select, sqrt
from evofuse.genomes.groups import sum_over_fields
from evofuse.genomes.kind import Coefficients, Kind
from evofuse.lowering.core.pool import Pool


def genomic_distance(pool: Pool, rows: Sequence[Scalar], by: Coefficients) -> Scalar:
    """Euclidean over the fields of a record."""

    def squared(kind: Kind, first: Buffer, second: Buffer) -> Scalar:
        distance = kind.distance(first, second, by)
        return distance * distance

    first, second = map(pool.views, rows)
    if len(pool.genome.fields) == 1:
        return pool.groups[0].kind.distance(first[0], second[0], by)
    return sqrt(sum_over_fields(pool.genome, squared, first, second))


def behavioural_distance(first: Buffer, second: Buffer, cases: int) -> Scalar:
    """The mean, over the test cases, of the Euclidean distance between the two responses."""
    width, total = len(first) // cases, Var(0.0)
    with loop(cases) as case:

        def gap(j: Scalar) -> Scalar:
            a, b = first[case * width + j], second[case * width + j]
            difference = select(a == b, 0.0, a - b)
            return difference * difference

        total.set(total.get() + sqrt(reduce(Combine.SUM, width, F64, gap)))
    return total.get() / cases
