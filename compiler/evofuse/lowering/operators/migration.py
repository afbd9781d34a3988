"""The rule of migration. Each island posts copies of its best, and then fetches those that are meant for it.

Migrants get rows of their own, so no two islands share a row, and an island runs the same with or without the others.
"""

from evofuse.builder.array import Array
from evofuse.builder.control import check, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I64
from evofuse.builder.scalar import Scalar, maximum
from evofuse.lowering.core.graph import Lowering
from evofuse.lowering.core.order import best, last_places, order_of
from evofuse.lowering.core.pool import Pool
from evofuse.lowering.core.populations import PopulationColumns, new_columns
from evofuse.lowering.core.rules import population_rule
from evofuse_dialects.ga.islands import Migrate
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.faults import FaultCode
from evofuse_runtime.abi.manifest import ROW


def _copy(source: Pool, row: Scalar, target: Pool, new_row: Scalar) -> None:
    target.store(new_row, [Array.over(genes) for genes in source.rows(row)])


@population_rule(Migrate)
def _migrate(op: Migrate, lowering: Lowering) -> PopulationColumns:
    members = lowering[op.population]
    parallel, pool = members.parallel, lowering.pools[members.type.genome]
    islands = lowering.single_island_of or parallel.islands
    if not (arrivals := op.count * op.senders(islands)):
        return members
    columns, name, generation = (
        new_columns(members.type, parallel),
        f"{manifest.MAIL}{op.site}.",
        Scalar.of(op.generation),
    )
    mail = Pool(f"{name}genomes", pool.genome, islands * op.count)
    scores = {part: Buffer.named(name + part, F64, mail.capacity) for part in columns if part != ROW}
    fresh = pool.allot(parallel.islands * arrivals)
    members.store(columns)
    with when(generation % maximum(Scalar.of(op.every), 1) == 0):
        emigrants, key = best(members, op.count), order_of(members)
        with parallel.each(op.count) as i:
            letter = parallel.number(i, op.count)
            _copy(pool, emigrants.read(ROW, i), mail, letter)
            for part, buffer in scores.items():
                buffer[letter] = emigrants.read(part, i)
        if lowering.single_island_of:
            check(
                Buffer.named(f"{manifest.DELIVERED}{op.site}", I64, 1)[0] == generation,
                "this island waits for migrants from the others",
                op.site,
                code=FaultCode.AWAITS_MIGRANTS,
            )
        worst = last_places(parallel, members.count, key, arrivals)
        with parallel.each(arrivals) as i:
            sender = (parallel.number(0, 1) + islands - 1 - i // op.count) % islands
            letter, place, row = sender * op.count + i % op.count, worst(i), fresh(parallel.slot(i, arrivals))
            _copy(mail, letter, pool, row)
            columns[ROW][place] = row
            for part, buffer in scores.items():
                columns[part][place] = buffer[letter]
    return PopulationColumns.stored(members.type, parallel, columns)
