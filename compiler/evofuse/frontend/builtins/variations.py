"""The crossovers and mutations whose calls need more than their declarations say."""

from evofuse.builder.control import check
from evofuse.builder.ops import F64, defining_op
from evofuse.builder.scalar import Scalar, clip, is_nan, lift, select
from evofuse.builder.sorting import precedes, ranking_key
from evofuse.frontend.builtins.operators import apply, provide_operator
from evofuse.frontend.builtins.scores import read
from evofuse.frontend.tracing.single_island import refuse_if_apart
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import PopulationValue, Value
from evofuse_dialects.ga import crossover, mutation, neat, selection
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
    refuse_if_apart(tracer.inputs.one_of, "`ga.adaptive_mutate`")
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


def _acts_on_neat(population: Value, field: Value) -> bool:
    fields = population.type.genome.fields if isinstance(population, PopulationValue) else ()
    chosen = [part for part in fields if isinstance(field, str) and field in ("", part.name)]
    return {part.kind for part in chosen} == {"neat"}


def _crossover(tracer: Tracer, kind: type[crossover.DefaultCrossover], **given: Value) -> PopulationValue:
    is_neat = _acts_on_neat(given["mothers"], given.get("field", ""))
    return apply(tracer, neat.NeatCrossover if is_neat else kind, **given)


def _mutate(tracer: Tracer, kind: type[mutation.DefaultMutate], **given: Value) -> PopulationValue:
    if not _acts_on_neat(given["population"], given.get("field", "")):
        return apply(tracer, kind, **given)
    for step in (neat.NeatMutateWeights, neat.NeatMutateTopology):
        with tracer.inside(path=(*tracer.context.path, step)):  # Each has draws of its own.
            given["population"] = apply(tracer, step, **given)
    return given["population"]


provide_operator(crossover.DefaultCrossover, _crossover)
provide_operator(mutation.DefaultMutate, _mutate)
provide_operator(mutation.UniformMutate, _uniform_mutate)
provide_operator(mutation.AdaptiveMutate, _adaptive_mutate)
