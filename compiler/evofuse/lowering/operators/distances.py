"""How far apart two individuals are, by their genes or by their behaviour."""

from collections.abc import Sequence
from dataclasses import dataclass

from evofuse.builder.control import Var, loop, loop_while
from evofuse.builder.memory import Buffer, Combine, reduce
from evofuse.builder.ops import F64, I64, U64
from evofuse.builder.scalar import Like, Scalar, count_ones, lift, maximum, minimum, select, sqrt
from evofuse.genomes.network import USUAL_GENES, Network, hashed, short_loop
from evofuse.lowering.core.pool import Pool
from evofuse_runtime.abi.neat import SOURCE_MASK

SMALL_NETWORK = 20  # With fewer connections than this in both networks, mismatches are not divided by the size.


@dataclass(frozen=True)
class Coefficients:
    """What an excess connection, a disjoint one and the mean difference of shared weights count for."""

    excess: Like = 1.0
    disjoint: Like = 1.0
    weights: Like = 0.4
    normalize: bool = False

    def scaled(self, mismatch: Scalar, size: Scalar) -> Scalar:
        return mismatch / select(size < SMALL_NETWORK, 1, size) if self.normalize else mismatch


def outline(network: Network) -> tuple[Scalar, Scalar]:
    """The number of connections, and 64 bits of which each connection flips one."""
    bits = Var(Scalar(0, U64))
    with short_loop(network.count) as gene:
        bits.set(bits.get() ^ network.is_connection(gene).to(U64) << hashed(network.key(gene), 6))
    return network.connections, bits.get()


def least_distance(first: Sequence[Scalar], second: Sequence[Scalar], by: Coefficients) -> Scalar:
    """A lower bound from two outlines. It settles most comparisons without a look at the genes."""
    mismatches = maximum(count_ones(first[1] ^ second[1]).to(I64), abs(first[0] - second[0]))
    return by.scaled(minimum(by.excess, by.disjoint) * mismatches, maximum(first[0], second[0]))


def network_distance(first: Network, second: Network, by: Coefficients) -> Scalar:
    """NEAT's compatibility distance, in one pass over both. Biases count as weights, and nodes never as mismatches."""
    i, j, gap, twins, shared, disjoint = Var(0), Var(0), Var(0.0), Var(0), Var(0), Var(0)
    with loop_while(lambda: (i.get() < first.count) & (j.get() < second.count), trips=USUAL_GENES):
        a, b = first.key(i.get()), second.key(j.get())
        is_connection = minimum(a, b) & SOURCE_MASK != 0
        apart = abs(first.weight(i.get()).to(F64) - second.weight(j.get()).to(F64))
        gap.set(gap.get() + select(a == b, apart, 0.0))
        steps = (twins, a == b), (shared, is_connection & (a == b)), (disjoint, is_connection & (a != b))
        for counter, counts in (*steps, (i, a <= b), (j, b <= a)):
            counter.set(counter.get() + counts)
    sizes = first.connections, second.connections
    excess = sizes[0] + sizes[1] - 2 * shared.get() - disjoint.get()
    mismatch = by.scaled(by.excess * excess + by.disjoint * disjoint.get(), maximum(*sizes))
    return mismatch + by.weights * gap.get() / maximum(twins.get(), 1)


def field_distance(pool: Pool, number: int, rows: Sequence[Scalar], by: Coefficients | None = None) -> Scalar:
    """NEAT's distance between networks. Otherwise Euclidean, where unordered genes differ by 0 or 1."""
    field = pool.genome.fields[number]
    first, second = (pool.genes(number).view(pool.start(number, row), field.length) for row in rows)
    if field.kind == "neat":
        return network_distance(Network(first, field.layers[0]), Network(second, field.layers[0]), by or Coefficients())

    def gap(j: Scalar) -> Scalar:
        a, b = first[j], second[j]
        apart = (a != b).to(F64) if field.values or field.kind == "permutation" else a.to(F64) - b.to(F64)
        return apart * apart

    return sqrt(reduce(Combine.SUM, field.length, F64, gap))


def genomic_distance(pool: Pool, rows: Sequence[Scalar], by: Coefficients) -> Scalar:
    """Euclidean over the fields of a record."""
    parts = [field_distance(pool, number, rows, by) for number in range(len(pool.genome.fields))]
    return parts[0] if len(parts) == 1 else sqrt(sum((part * part for part in parts), lift(0.0)))


def behavioural_distance(first: Buffer, second: Buffer, cases: int) -> Scalar:
    """The mean, over the test cases, of the Euclidean distance between the two responses."""
    width, total = len(first) // cases, Var(0.0)
    with loop(cases) as case:

        def gap(j: Scalar) -> Scalar:
            a, b = first[case * width + j], second[case * width + j]
            apart = select(a == b, 0.0, a - b)
            return apart * apart

        total.set(total.get() + sqrt(reduce(Combine.SUM, width, F64, gap)))
    return total.get() / cases
