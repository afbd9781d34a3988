"""What is read from populations: the history, the result, and the arrays that a pipeline asks for."""

from collections.abc import Callable
from dataclasses import replace

from evofuse.builder.control import Var, loop
from evofuse.builder.locations import routine
from evofuse.builder.memory import Buffer, Combine
from evofuse.builder.ops import F64, I32, I64
from evofuse.builder.scalar import Like, Scalar, is_nan, lift, select, sqrt
from evofuse.builder.sorting import precedes
from evofuse.genomes.groups import sum_over_fields
from evofuse.lowering.core.duplicates import duplicates
from evofuse.lowering.core.graph import Lowering
from evofuse.lowering.core.order import best, ranking
from evofuse.lowering.core.parallel import Column, Parallel, Reader
from evofuse.lowering.core.pareto import fronts_of, ranks_of
from evofuse.lowering.core.pool import Pool
from evofuse.lowering.core.populations import PopulationColumns, either
from evofuse.lowering.core.rules import population_rule
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.types import MAXIMIZE, MINIMIZE, Population
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.archive import behaviour
from evofuse_runtime.abi.manifest import FRONT, ROW, VIOLATION, objective, statistic
from evofuse_runtime.abi.pooling import Islands

SAMPLED_PAIRS = 8


def diversity(members: PopulationColumns, pool: Pool) -> Scalar:
    """The mean distance within a few pairs."""
    count, total = members.count, Var(0.0)
    pairs = min(SAMPLED_PAIRS, count // 2)
    with loop(pairs) as pair:
        first = pair * (count // 2) // max(pairs, 1)
        genomes = [pool.views(members.read(ROW, i)) for i in (first, count - 1 - first)]
        squared = sum_over_fields(
            pool.genome, lambda kind, a, b: kind.sampled_squared_distance(a, b, pair, pairs), *genomes
        )
        total.set(total.get() + sqrt(squared))
    return total.get() / max(pairs, 1)


def _statistics(members: PopulationColumns) -> tuple[PopulationColumns, Callable[[], dict[str, Scalar]]]:
    """The best by the one objective, and how to read the history's columns. NaN is counted and then left out."""
    parallel, count, values = members.parallel, members.count, members.columns[objective(0)]

    def average(term: Callable[[Scalar], Like]) -> Callable[[], Scalar]:
        total = parallel.reduce(Combine.SUM, count, F64, lambda i: select(is_nan(value := values(i)), 0.0, term(value)))
        return lambda: total() / numbers()

    leader, numbers = best(members, 1), parallel.reduce(Combine.SUM, count, I64, lambda i: ~is_nan(values(i)))
    read_mean = average(lambda value: value)
    mean = parallel.tabulate(F64, 1, lambda _: read_mean())
    variance = average(lambda value: select(value == mean[0], 0.0, (value - mean[0]) * (value - mean[0])))
    return leader, lambda: {
        "best": leader.read(objective(0), 0),
        "mean": mean[0],
        "spread": sqrt(variance()),
        "nans": count - numbers(),
    }


def _statistics_of_several(
    members: PopulationColumns, parallel: Parallel
) -> tuple[PopulationColumns, dict[str, Scalar]]:
    """Each objective stands as an island of `parallel`, so that the code does not grow with their number."""
    directions, costs = members.type.directions, parallel.column(F64, members.count)
    with members.parallel.each(members.count) as i:
        for number in range(len(directions)):
            cost = members.cost(i, number)
            with parallel.on_island(lift(number)):
                costs[i] = cost
    alone = replace(members.type, directions=(MINIMIZE,), islands=len(directions))
    separate = PopulationColumns(alone, parallel, members.columns | {objective(0): costs.__getitem__})
    leader, read = _statistics(separate)
    row = {}
    for number, direction in enumerate(directions):
        with parallel.on_island(lift(number)):
            for name, value in read().items():
                row[f"{name}{number}"] = 0 - value if direction == MAXIMIZE and name in ("best", "mean") else value
    return members.take(1, leader.origins[separate]), row


def _row(members: PopulationColumns, lowering: Lowering) -> tuple[PopulationColumns, dict[str, Scalar]]:
    if members.type.cells:
        sample, pool = lowering.archive.sample(2 * SAMPLED_PAIRS), lowering.pools[members.type.genome]
        return best(members, 1), lowering.archive.statistics() | {"diversity": diversity(sample, pool)}
    if (objectives := len(members.type.directions)) > 1:
        leader, row = _statistics_of_several(members, lowering.parallel(objectives))
    else:
        leader, read = _statistics(members)
        row = read()
    if members.type.constrained:
        row[VIOLATION] = leader.read(VIOLATION, 0)
    return leader, row | {"diversity": diversity(members, lowering.pools[members.type.genome])}


def _by_objective(members: PopulationColumns, number: int) -> PopulationColumns:
    if len(members.type.directions) == 1:
        return members
    kind = replace(members.type, directions=(members.type.directions[number],))
    return PopulationColumns(
        kind, members.parallel, members.columns | {objective(0): members.columns[objective(number)]}
    )


def _islands(members: PopulationColumns, figures: Callable[[], dict[str, Scalar]]) -> Islands:
    parallel, stored = members.parallel, dict[str, Column]()
    with parallel.once():
        for name, value in figures().items():
            stored[name] = parallel.column(F64, 1)
            stored[name][0] = value.to(F64)

    def read(name: str, island: Scalar) -> Scalar:
        return Buffer.named(stored[name].name, F64, parallel.islands)[island]

    def total(term: Callable[[Scalar], Scalar]) -> Scalar:
        so_far = Var(0.0)
        with loop(parallel.islands) as island:
            so_far.set(so_far.get() + term(island))
        return so_far.get()

    return Islands(parallel.islands, members.count, read, total, select, sqrt)


def _row_of_islands(members: PopulationColumns, lowering: Lowering) -> tuple[PopulationColumns, dict[str, Scalar]]:
    """An island that runs alone writes its own figures, and the runtime pools them."""
    views = [_by_objective(members, number) for number in range(len(members.type.directions))]
    leaders, readers = zip(*map(_statistics, views), strict=True)

    def figures() -> dict[str, Scalar]:
        own = {"diversity": diversity(members, lowering.pools[members.type.genome])}
        for number, (leader, read) in enumerate(zip(leaders, readers, strict=True)):
            own |= {
                f"{name}{number}": value for name, value in (read() | {VIOLATION: leader.read(VIOLATION, 0)}).items()
            }
        return own

    local = members.take(1, leaders[0].origins[views[0]])
    if lowering.single_island_of:
        return local, {manifest.OWN + name: value for name, value in figures().items()}
    islands = _islands(members, figures)
    candidates = [leader.merged(lowering.parallel()) for leader in leaders]
    winners, row = [best(each, 1) for each in candidates], dict[str, Scalar]()
    for number, winner in enumerate(winners):
        columns = {"best": winner.read(objective(0), 0)} | islands.moments(number)
        row |= {statistic(name, number, len(views)): value for name, value in columns.items()}
    if members.type.constrained:
        row[VIOLATION] = winners[0].read(VIOLATION, 0)
    leader = local.merged(lowering.parallel()).take(1, winners[0].origins[candidates[0]])
    return leader, row | {"diversity": islands.diversity()}


@population_rule(structure.Record)
@routine("record_history")
def _record(op: structure.Record, lowering: Lowering) -> PopulationColumns:
    members = lowering[op.population].raw()
    leader, row = (_row_of_islands if members.type.islands > 1 or lowering.single_island_of else _row)(
        members, lowering
    )
    row |= dict(zip(op.columns, map(Scalar.of, op.logged), strict=True))
    lowering.columns = tuple(row)
    history = Buffer.named(manifest.HISTORY, F64, manifest.HISTORY_ROWS * len(row))
    for number, value in enumerate(row.values()):
        history[(Scalar.of(op.generation) & manifest.HISTORY_ROWS - 1) * len(row) + number] = value
    return leader if op.champion is None else _better(Population.of(op.result), lowering[op.champion], leader)


def _better(kind: Population, champion: PopulationColumns, leader: PopulationColumns) -> PopulationColumns:
    return either(kind, champion, leader, lambda i: precedes(leader.key(i), champion.key(i)))


def _winner(op: structure.Result, members: PopulationColumns, lowering: Lowering) -> PopulationColumns:
    if op.champion is None:
        return best(members.raw(), 1)
    champion = lowering[op.champion]
    if not op.contested:
        return champion
    kind = champion.type if champion.type.constrained else members.type.resized(1)
    return _better(kind, champion.raw(), best(members.raw(), 1))


@population_rule(structure.Result)
@routine("store_result")
def _result(op: structure.Result, lowering: Lowering) -> None:
    lowering.last = lowering.published("last", lowering[op.population])
    members = lowering[op.population].merged(lowering.parallel())
    if len(members.type.directions) == 1:
        lowering.winners = lowering.published("winners", _winner(op, members, lowering))
    else:
        rank = ranks_of(members)
        first = members.parallel.tabulate(I32, members.count, lambda i: rank(i) == 0)
        lowering.winners = replace(lowering.last, columns=lowering.last.columns | {FRONT: first.name})


@population_rule(structure.Read)
def _read(op: structure.Read, lowering: Lowering) -> None:
    members, destination = lowering[op.population].merged(lowering.parallel()), Buffer.of(op.destination)
    pool, objectives = lowering.pools[members.type.genome], len(members.type.directions)
    if op.what == "diversity":
        separate = lowering[op.population]
        destination[0] = _islands(separate, lambda: {"diversity": diversity(separate, pool)}).diversity()
        return
    columns: dict[str, Reader] = {ROW: members.columns[ROW], VIOLATION: lambda i: members.read(VIOLATION, i)}
    if op.what == "pareto_rank":
        columns = {op.what: ranks_of(members)}
    elif op.what == "crowding_distance":
        columns = {op.what: fronts_of(members).crowding}
    elif op.what == "order":
        columns = {"order": ranking(members, members.count)}
    elif op.what == "duplicates":
        columns = {"duplicates": duplicates(members, pool).__getitem__}
    with members.parallel.each(members.count) as i:
        if op.what == "genes":
            genes = pool.row(pool.groups[op.group], members.read(ROW, i))
            destination.view(i * len(genes), len(genes)).fill(genes.__getitem__)
        elif op.what in ("fitness", "behaviours"):
            name, width = (objective, objectives) if op.what == "fitness" else (behaviour, members.type.behaviours)
            for number in range(width):
                destination[i * width + number] = members.read(name(number), i)
        else:
            destination[i] = columns[op.what](i)
