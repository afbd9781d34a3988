"""The crossovers and mutations whose calls need more than their declarations say."""

from evofuse.builder.control import check
from evofuse.builder.ops import F64, defining_op
from evofuse.builder.scalar import Scalar, clip, is_nan, lift, select
from evofuse.builder.sorting import precedes, ranking_key
from evofuse.frontend.builtins.operators import apply, provide_operator
from evofuse.frontend.builtins.scores import read
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import PopulationValue, Value
from evofuse.genomes.kind import StructuredKind
from evofuse.genomes.registry import kind_of
from evofuse_dialects.ga import crossover, mutation, selection
from evofuse_dialects.ga.types import MINIMIZE
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

LEAST_RATE, GREATEST_RATE = 0.01, 0.5
SLOWER, FASTER = 0.9, 1.1


def _sets_record(tracer: Tracer, watched: PopulationValue, name: str) -> Scalar:
    """Whether the best of now is better than every one that this call has seen."""
    if len(watched.type.directions) > 1:
        advice = "use `ga.gaussian_mutate`, with a rate that depends on `generation`"
        raise UserError("with several objectives there is no one best individual to watch", help=advice)
    tracer.note_cross_island_read("`ga.adaptive_mutate`")
    best = apply(tracer, selection.Best, population=watched)
    fitness, violation = (read(tracer, best, what, F64, 1)[0] for what in ("fitness", "violation"))
    cost = fitness if watched.type.directions == (MINIMIZE,) else -fitness
    least_cost, least_violation = tracer.memory.cell(f"{name} cost"), tracer.memory.cell(f"{name} violation")
    is_record = precedes(ranking_key([cost], violation), ranking_key([least_cost.get()], least_violation.get()))
    least_cost.set(select(is_record, cost, least_cost.get()))
    least_violation.set(select(is_record, violation, least_violation.get()))
    return is_record


def _adapted(tracer: Tracer, op: mutation.AdaptiveMutate, name: str) -> Scalar:
    watched = tracer.champion if op.watch is None else PopulationValue(op.watch)
    if watched is None:
        return clip(Scalar.of(op.rate), LEAST_RATE, GREATEST_RATE)
    rate, stale = tracer.memory.cell(f"{name} rate"), tracer.memory.cell(f"{name} stale")
    is_first, is_record = is_nan(rate.get()), _sets_record(tracer, watched, name)
    stale.set(select(is_first, op.window, select(is_record, 0.0, stale.get() + 1)))
    factor = select(stale.get() < op.window, lift(SLOWER), FASTER)
    rate.set(clip(select(is_first, Scalar.of(op.rate), rate.get() * factor), LEAST_RATE, GREATEST_RATE))
    tracer.memory.log(f"{name} rate", "mutation_rate")
    return rate.get()


def _adaptive_mutate(tracer: Tracer, kind: type[mutation.AdaptiveMutate], **given: Value) -> PopulationValue:
    """The op is given the rate that the run's progress has led to."""
    children = apply(tracer, kind, **given)
    op = defining_op(children.value)
    assert isinstance(op, kind)
    with ir.InsertionPoint(op):
        op.operands[kind.operand_groups.index(kind.arguments["rate"])] = _adapted(
            tracer, op, f"call {tracer.site()}"
        ).ir
    return children


def _uniform_mutate(tracer: Tracer, kind: type[mutation.UniformMutate], **given: Value) -> PopulationValue:
    children, low, high = apply(tracer, kind, **given), given.get("low"), given.get("high")
    if low is not None and high is not None:
        if (low <= high).constant is False:
            raise UserError(f"`low` must be at most `high`, but they are {low.constant:g} and {high.constant:g}")
        check(low <= high, "`low` must be at most `high`, but is {}", low)
    return children


def _structure(population: Value, name: Value) -> StructuredKind | None:
    """The kind of all the fields that an operator acts on, if that has operators of its own."""
    fields = population.type.genome.fields if isinstance(population, PopulationValue) else ()
    kinds = [kind_of(field) for field in fields if isinstance(name, str) and name in ("", field.name)]
    return kinds[0] if len(set(map(type, kinds))) == 1 and isinstance(kinds[0], StructuredKind) else None


def _crossover(tracer: Tracer, default: type[crossover.DefaultCrossover], **given: Value) -> PopulationValue:
    kind = _structure(given["mothers"], given.get("field", ""))
    if kind is None:
        return apply(tracer, default, **given)
    return apply(tracer, kind.crossover, **{name: value for name, value in given.items() if name != "eta"})


def _mutate(tracer: Tracer, default: type[mutation.DefaultMutate], **given: Value) -> PopulationValue:
    if (kind := _structure(given["population"], given.get("field", ""))) is None:
        return apply(tracer, default, **given)
    for step in kind.mutations:
        with tracer.inside(path=(*tracer.context.path, step)):  # Each has draws of its own.
            given["population"] = apply(tracer, step, **given)
    return given["population"]


provide_operator(crossover.DefaultCrossover, _crossover)
provide_operator(mutation.DefaultMutate, _mutate)
provide_operator(mutation.UniformMutate, _uniform_mutate)
provide_operator(mutation.AdaptiveMutate, _adaptive_mutate)
