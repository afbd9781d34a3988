"""`ga.*` operators. Those that take only plain arguments are called through their op's declaration alone."""

import ast
import inspect
import math
from collections.abc import Callable, Sequence

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.control import Var, check
from evofuse.builder.memory import Combine, memref_type
from evofuse.builder.ops import BOOL, F64, I32, I64, add_block, descendants, type_of
from evofuse.builder.scalar import Scalar, lift, select
from evofuse.frontend.builtins.genes import accept, present_arguments
from evofuse.frontend.builtins.genomes import as_genome
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing import callbacks, expressions, maybe_none, single_island
from evofuse.frontend.tracing.constants import static_bool, static_int, static_string
from evofuse.frontend.tracing.conversions import as_array, as_scalar, differ, fit
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.operator_state import Scorer
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import (
    Builtin,
    Function,
    GenomeValue,
    PopulationValue,
    PythonFunction,
    Value,
    describe,
    leaves,
)
from evofuse.genomes.registry import kind_of
from evofuse_dialects.declare import REQUIRED, Argument, Count, Flag, InvalidOp, Number, Word
from evofuse_dialects.ga import GA, populations, structure
from evofuse_dialects.ga.base import Operator, PopulationOperand, PopulationOperands
from evofuse_dialects.ga.types import MAXIMIZE, MINIMIZE, Genome, Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

MAX_INDIVIDUALS = 2**27
MAX_OBJECTIVES = 64


def as_population(value: Value, what: str) -> PopulationValue:
    if not isinstance(value, PopulationValue):
        advice = "make one with `ga.init(count, genome)`" if isinstance(value, GenomeValue) else None
        raise UserError(f"{what} must be a population, not {describe(value)}", help=advice)
    return value


def require_top_level(tracer: Tracer) -> None:
    if tracer.context.operator is not None:
        raise UserError("an operator on populations cannot run inside the function of one individual")
    if tracer.context.counters:
        message = "a loop around operators must have a length that is known when compiling"
        raise NotConstant(message, tracer.context.counters, "use `for` with a range, or the `evolve` loop")


def _number(argument: Number, value: Value) -> ir.Value:
    number, name = as_scalar(value, f"`{argument.name}`").to(F64), argument.name
    limits = (
        f"from {argument.low:g} to {argument.high:g}"
        if argument.high < math.inf
        else f"at least {argument.low:g} and finite"
    )
    message = f"`{name}` must be {limits if argument.low > -math.inf else 'finite'}, but is {{}}"
    holds = (number >= argument.low) & (number <= argument.high) & (abs(number) < math.inf)
    if holds.constant is False:
        raise UserError(message.format(f"{number.constant:g}"))
    check(holds, message, number)
    return select(holds, number, max(argument.low, 0.0)).ir  # The kernel goes on, and may index with it.


def _convert(argument: Argument[Value], value: Value) -> Value:
    what = f"`{argument.name}`"
    match argument:
        case _ if value is None and argument.default is None:
            return None
        case PopulationOperand():
            return as_population(value, what).value
        case PopulationOperands():
            return [as_population(part, "each part").value for part in value]
        case Number():
            return _number(argument, value)
        case Count():
            return static_int(value, what, argument.low, min(argument.high, MAX_INDIVIDUALS))
        case Flag():
            return static_bool(value, what)
        case Word():
            return static_string(value, what, argument.choices)
    return value


def _point_at(tracer: Tracer, name: str | None, error: UserError) -> UserError:
    for keyword in getattr(tracer.node, "keywords", ()):
        if keyword.arg == name and error.span is None:
            error.span = tracer.frame.source.span(keyword.value)
    return error


def begin(tracer: Tracer, op: type[Operator], result: ir.Type | None = None, **given: Value) -> Operator:
    """Makes an operator from the user's arguments. `finish` checks it and gives it its type."""
    converted = {"key": tracer.context.key.ir, "site": tracer.site()}
    for name, argument in op.arguments.items():
        if name in given or argument.default is not REQUIRED:
            try:
                converted[name] = _convert(argument, given.get(name, argument.default))
            except UserError as error:
                raise _point_at(tracer, name, error) from None
    return op.build([result or type_of(I64)], **converted)


def finish(tracer: Tracer, op: Operator) -> PopulationValue:
    try:
        population = op.inferred()
    except InvalidOp as fault:
        raise _point_at(tracer, fault.argument, UserError(str(fault), help=fault.help)) from None
    if population.total > MAX_INDIVIDUALS:
        raise UserError(f"a population of {population.total:,} is over the limit of {MAX_INDIVIDUALS:,}")
    op.result.set_type(population.type)
    return PopulationValue(op.result)


def apply(tracer: Tracer, op: type[Operator], **given: Value) -> PopulationValue:
    require_top_level(tracer)
    return finish(tracer, begin(tracer, op, **given))


def signature_of(op: type[Operator]) -> inspect.Signature:
    """The populations come first, then the op's own settings, then those that its whole family has."""
    public = [argument for argument in op.arguments.values() if not argument.hidden]
    public.sort(
        key=lambda argument: (
            argument.default is not REQUIRED,
            not isinstance(argument, PopulationOperand) or argument.default is None,
        )
    )
    return inspect.Signature(
        [
            inspect.Parameter(
                argument.name,
                inspect.Parameter.VAR_POSITIONAL
                if isinstance(argument, PopulationOperands)
                else inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=inspect.Parameter.empty if argument.default is REQUIRED else argument.default,
            )
            for argument in public
        ]
    )


def provide_operator(op: type[Operator], make: Callable[..., Value] = apply, **options: Value) -> None:
    """`options` are the defaults of further arguments, which `make` deals with."""
    signature = signature_of(op)
    further = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=value) for name, value in options.items()
    )
    signature = signature.replace(parameters=[*signature.parameters.values(), *further])

    def call(tracer: Tracer, *positional: Value, **named: Value) -> Value:
        return make(tracer, op, **signature.bind(*positional, **named).arguments)

    tracer = inspect.Parameter("tracer", inspect.Parameter.POSITIONAL_ONLY)
    call.__signature__ = signature.replace(parameters=[tracer, *signature.parameters.values()])  # type: ignore[attr-defined]
    builtin(op.OPERATION_NAME, traced=True)(call)


for _op in GA.operations:
    if issubclass(_op, Operator) and not _op.bodies:
        provide_operator(_op)


def trace_function(
    tracer: Tracer,
    op: Operator,
    genomes: Sequence[Genome],
    body: Callable[..., Sequence[ir.Value]],
    scored: bool = False,
) -> None:
    """Fills an operator's region with `body`, which takes one individual's genomes and gives what to yield."""
    fields = [memref_type(field.length, np.dtype(field.dtype)) for genome in genomes for field in genome.fields]
    block = add_block(op, [type_of(I64), *fields])
    individual, *memrefs = block.arguments
    path = (*tracer.context.path, tracer.node)
    with ir.InsertionPoint(block):
        violation = Var(Scalar(0, F64)) if scored else None
        where = {"individual": Scalar(individual, I64), "path": path, "shared_path": len(path), "operator": op}
        with tracer.inside(violation=violation, **where):
            remaining = iter(memrefs)
            arguments = [present_arguments(genome, [next(remaining) for _ in genome.fields]) for genome in genomes]
            structure.Yield.build(yielded=[*body(*arguments), *([violation.get().ir] if violation else [])])
    if any(isinstance(inner, structure.Variable) for inner in descendants(op)):
        raise UserError(
            "the function of one individual cannot choose between populations, or between their best individuals",
            help="choose outside the function, or choose between what is read from them, such as their `.genome`",
        )


def call_function(tracer: Tracer, function: Value, arguments: Sequence[Value], what: str) -> Value:
    if not isinstance(function, Function | Builtin):
        raise UserError(
            f"{what} must be a function, not {describe(function)}", help="pass its name, without calling it"
        )
    outer = tracer.context
    # The call belongs to the function and not to the operator, so that all operators see its common draws alike.
    signature = tuple((describe(leaf), getattr(leaf, "dtype", None)) for leaf in leaves(tuple(arguments)))
    shared = {"shared_path": len(outer.path) + 1, "signature": signature} if isinstance(function, Function) else {}
    with tracer.inside(**shared):
        return maybe_none.required(expressions.call(tracer, function, arguments, {}))


@builtin("ga.init", traced=True)
def _init(tracer: Tracer, count: Value, genome: Value, start: Value = None, islands: Value = 1) -> PopulationValue:
    require_top_level(tracer)
    genome = as_genome(genome)
    given = [] if start is None else accept(genome, start, "`start`", several=True)
    if len({genes.shape[0] for genes in given}) > 1:
        raise UserError("the fields of `start` differ in their number of genomes")
    if count is None and given:
        count = lift(given[0].shape[0])
    memrefs = [genes.buffer().memref for genes in given]
    kind = Population(1, genome).type
    if whole := tracer.inputs.single_island_of:
        islands = lift(single_island.islands_here(whole, static_int(islands, "`islands`")))
    return finish(tracer, begin(tracer, populations.Init, kind, count=count, start=memrefs, islands=islands))


@builtin("ga.map", traced=True)
def _map(tracer: Tracer, *parents: Value, function: Value = None) -> PopulationValue:
    require_top_level(tracer)
    if function is None and parents:
        parents, function = parents[:-1], parents[-1]
    if not parents:
        raise UserError("`ga.map` takes one or more populations, and then a function")
    answered = None
    if isinstance(function, PythonFunction):
        answered = callbacks.mapper(tracer, function, [as_population(parent, "each part") for parent in parents])
    op = begin(tracer, populations.Map, parents=parents)
    genome = finish(tracer, op).type.genome

    def child(*genomes: Value) -> list[ir.Value]:
        genes = accept(
            genome, call_function(tracer, function, genomes, "the last argument"), "what the function returns"
        )
        return [
            part.astype(kind_of(field).wide_dtype).buffer().memref
            for field, part in zip(genome.fields, genes, strict=True)
        ]

    trace_function(tracer, op, [genome] * len(parents), answered or child)
    return PopulationValue(op.result)


def _objectives(value: Value, name: str) -> list[Scalar]:
    if isinstance(value, Array) and value.is_single:
        return list(value.items())
    if isinstance(value, Array):
        advice = "reduce it, as with `sum(…)`, or return a tuple for several objectives"
        raise UserError(f"the `{name}` function must return a number, not {describe(value)}", help=advice)
    parts = value if isinstance(value, tuple) else (value,)
    if not 1 <= len(parts) <= MAX_OBJECTIVES:
        raise UserError(f"there must be from 1 to {MAX_OBJECTIVES} objectives, not {len(parts)}")
    return [as_scalar(part, f"what the `{name}` function returns") for part in parts]


def for_each_individual(tracer: Tracer, value: Value, population: PopulationValue, what: str) -> Array:
    """An array with an element for each individual, in the order of `ga.fitness`."""
    array, total = as_array(value, what), population.type.total
    if array.rank != 1 or differ(array.shape[0], total):
        raise UserError(f"{what} must have an element for each of the {total} individuals, but is {describe(array)}")
    tracer.note_cross_island_read(what)
    return fit(array, [total])


def _mask(tracer: Tracer, where: Value, population: PopulationValue) -> Array | None:
    """1 for each who is evaluated and 0 for the others, or None for everyone."""
    if where is None:
        return None
    if isinstance(where, Scalar):
        mask = Array((population.type.total,), where.dtype, lambda _: where)
    else:
        mask = for_each_individual(tracer, where, population, "`where`")
    if mask.dtype != BOOL:
        raise UserError(f"`where` must hold booleans, but is {describe(where)}", help="such as `arange(len(pop)) < 10`")
    return mask.astype(I32).copy()


@builtin("ga.evaluate_population", traced=True)
def evaluate_population(
    tracer: Tracer, population: Value, *, minimize: Value = None, maximize: Value = None, where: Value = None
) -> PopulationValue:
    require_top_level(tracer)
    if minimize is None and maximize is None:
        raise UserError("say which way is better", help="pass the function as `minimize=` or as `maximize=`")
    calls = tuple(part for part in (*tracer.context.path, tracer.node) if isinstance(part, ast.AST))
    scorer = Scorer(calls, tracer.context.calls, {"minimize": minimize, "maximize": maximize})
    mask = _mask(tracer, where, as_population(population, "`population`"))
    minimize, maximize = (callbacks.scorer(tracer, f, population, mask) for f in (minimize, maximize))
    given = {"population": population, "where": mask and mask.buffer().memref}
    op = begin(tracer, populations.EvaluatePopulation, directions=(), constrained=False, **given)
    tracer.memory.scorers[op.site] = scorer
    directions, behaviour, requirements = list[str](), list[Var](), tracer.requirements

    def score(genome: Value) -> list[ir.Value]:
        values = []
        for name, direction, function in (("minimize", MINIMIZE, minimize), ("maximize", MAXIMIZE, maximize)):
            if function is not None:
                with tracer.inside(path=(*tracer.context.path, name), behaviour=behaviour):
                    values += _objectives(call_function(tracer, function, [genome], f"`{name}`"), name)
                directions.extend([direction] * (len(values) - len(directions)))
        return [value.to(F64).ir for value in (*values, *(axis.get() for axis in behaviour))]

    trace_function(tracer, op, [population.type.genome], score, scored=True)
    op.attributes["directions"] = ir.ArrayAttr.get([ir.StringAttr.get(direction) for direction in directions])
    op.attributes["behaviours"] = ir.IntegerAttr.get(type_of(I64), len(behaviour))
    op.attributes["constrained"] = ir.BoolAttr.get(tracer.requirements > requirements)
    evaluated = population.type.total if mask is None else mask.reduce(Combine.SUM, I64)
    tracer.evaluations.set(tracer.evaluations.get() + evaluated)
    return finish(tracer, op)
