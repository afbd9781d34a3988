"""Finding equal genomes. Sorting by a hash brings them together, and their genes then decide."""

from collections.abc import Callable

from evofuse.builder.bits import SPLITMIX_INCREMENT, mix
from evofuse.builder.control import Var, loop_while
from evofuse.builder.locations import routine
from evofuse.builder.memory import Buffer, Combine, reduce
from evofuse.builder.ops import BOOL, F64, I64, U64
from evofuse.builder.scalar import Like, Scalar, minimum
from evofuse.builder.search import bisect
from evofuse.builder.sorting import Key, order_key
from evofuse.genomes.groups import sum_over_fields
from evofuse.genomes.kind import Kind, StructuredKind
from evofuse.lowering.core.parallel import Column
from evofuse.lowering.core.pool import Pool
from evofuse.lowering.core.populations import PopulationColumns
from evofuse_runtime.abi.manifest import ROW


def _used(kind: Kind, genes: Buffer) -> Like:
    return kind.used_length(genes.__getitem__) if isinstance(kind, StructuredKind) else kind.length


def _hash(kind: Kind, genes: Buffer) -> Scalar:
    def of_gene(j: Scalar) -> Scalar:
        place = ((kind.number << 32) + j + 1).to(U64)
        return mix(order_key(genes[j]).to(U64) + place * Scalar(SPLITMIX_INCREMENT, U64))

    return reduce(Combine.SUM, _used(kind, genes), U64, of_gene).to(I64).to(F64)


def _differences(kind: Kind, first: Buffer, second: Buffer) -> Scalar:
    """Structures of different sizes differ in their first word."""
    length = minimum(_used(kind, first), _used(kind, second))
    return reduce(Combine.SUM, length, I64, lambda j: first[j] != second[j]).to(F64)


@routine("find_duplicates")
def duplicates(members: PopulationColumns, pool: Pool, priority: Callable[[Like], Key] = lambda _: ()) -> Column:
    """Of the individuals that share a genome, all but the first by `priority`, and then by index."""
    parallel, count = members.parallel, members.count

    def genes(i: Like) -> list[Buffer]:
        return pool.views(members.read(ROW, i))

    hashes = parallel.tabulate(I64, count, lambda i: order_key(sum_over_fields(pool.genome, _hash, genes(i))))
    ranked, repeated = parallel.argsort(count, lambda i: [hashes[i], *priority(i)]), parallel.column(BOOL, count)
    with parallel.each(count) as place:
        own = ranked(place)
        other = Var(bisect(0, place, lambda at: hashes[ranked(at)] < hashes[own]), (0, count - 1))

        def differs() -> Scalar:
            return sum_over_fields(pool.genome, _differences, genes(ranked(other.get())), genes(own)) != 0

        with loop_while(differs, trips=1):  # It ends at the individual itself, if not before.
            other.set(other.get() + 1)
        repeated[own] = other.get() < place
    return repeated
