"""Calls of Python. The genomes are copied out, the run pauses, and then each individual reads its own answer."""

from collections.abc import Callable, Sequence

from evofuse.builder.array import Array
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I64
from evofuse.builder.scalar import Scalar, is_nan, maximum, select
from evofuse.frontend.tracing import behaviours
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Builtin, PopulationValue, PythonFunction, Value
from evofuse.genomes.groups import FieldGroup, by_field, groups_of, layout_of
from evofuse.genomes.kind import StructuredKind
from evofuse_dialects import kernel
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.types import Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.manifest import HostCall, ValueLayout, current_value
from evofuse_runtime.callbacks import functions
from evofuse_runtime.errors import UserError


def _layout(name: str, kind: Population) -> ValueLayout:
    return layout_of(kind.genome, [f"{name}.{number}" for number in range(len(groups_of(kind.genome)))], wide=True)


def _buffers(name: str, kind: Population) -> list[Buffer]:
    """Those of `_layout`."""
    return [
        Buffer.named(f"{name}.{number}", group.kind.wide_dtype, kind.total * group.length)
        for number, group in enumerate(groups_of(kind.genome))
    ]


def _copied_out(name: str, population: PopulationValue) -> ValueLayout:
    for number, buffer in enumerate(_buffers(name, population.type)):
        structure.Read.build(population=population.value, destination=buffer.memref, what="genes", group=number)
    return _layout(name, population.type)


def _next_name(tracer: Tracer) -> str:
    return f"host.{len(tracer.inputs.calls)}"


def _call(
    tracer: Tracer,
    function: PythonFunction,
    parents: Sequence[PopulationValue],
    answer: ValueLayout,
    mask: Array | None = None,
    group_sizes: tuple[int, ...] = (),
) -> None:
    calls, count = tracer.inputs.calls, parents[0].type.total
    if reference := current_value(tracer.inputs.params[function.param]):
        functions.require_file(reference)
    name = _next_name(tracer)
    arguments = tuple(_copied_out(f"{name}.argument{number}", parent) for number, parent in enumerate(parents))
    span = tracer.frame.source.span(tracer.node)
    where = f"{name}.where" if mask else ""
    if mask:
        Array.over(Buffer.named(where, I64, count), writable=True).assign(mask.astype(I64))
    options = function.batch, function.cache, where, group_sizes
    calls.append(HostCall(function.param, span, count, arguments, answer, *options))
    Buffer.named(manifest.ASKED, I64, 1)[0] = len(calls)
    kernel.Pause.build()


def scorer(tracer: Tracer, function: Value, population: PopulationValue, mask: Array | None) -> Value:
    """A fitness function that can be traced. One in Python is called here, for everyone in the mask."""
    if not isinstance(function, PythonFunction):
        return function
    width = function.objectives + function.constraints + function.behaviours
    answer = ValueLayout(manifest.SCORES, _next_name(tracer), F64.name, (width,))
    _call(tracer, function, [population], answer, mask)

    def score(_: Value) -> tuple[Scalar, ...]:
        answers = Buffer.named(answer.buffer, F64, population.type.total * width)
        values = [answers[tracer.context.individual * width + number] for number in range(width)]
        if function.behaviours:
            behaviours.note(tracer, values[-function.behaviours :])
        for excess in values[function.objectives :][: function.constraints]:
            assert tracer.context.violation
            tracer.requirements += 1
            shortfall = select(is_nan(excess), float("inf"), maximum(excess, 0))
            tracer.context.violation.set(tracer.context.violation.get() + shortfall)
        return tuple(values[: function.objectives])

    return Builtin(function.param, score)


def group_scores(
    tracer: Tracer, function: PythonFunction, seats: Sequence[PopulationValue], sizes: tuple[int, ...]
) -> Buffer:
    """Calls the function for each group, which has one individual of each of `seats`. Gives a row for each."""
    if function.objectives + function.constraints > 1:
        advice = "leave out `objectives` and `constraints`"
        raise UserError("a function of `ga.evaluate_groups` returns one score for each member", help=advice)
    answer = ValueLayout(manifest.SCORES, _next_name(tracer), F64.name, (len(seats),))
    _call(tracer, function, seats, answer, group_sizes=sizes)
    return Buffer.named(answer.buffer, F64, seats[0].type.total * len(seats))


def mapper(
    tracer: Tracer, function: PythonFunction, parents: Sequence[PopulationValue]
) -> Callable[..., list[ir.Value]]:
    """Calls the function for everyone, and gives the body of a `ga.map` that takes each child from its answer."""
    kind = parents[0].type
    groups = groups_of(kind.genome)
    for group in groups:
        if isinstance(group.kind, StructuredKind):
            operators = ", ".join(f"`{op.OPERATION_NAME}`" for op in (group.kind.crossover, *group.kind.mutations))
            raise UserError(f"a Python function cannot make {group.kind.plural}", help=f"use {operators}")
    if function.objectives + function.constraints + function.behaviours > 1:
        raise UserError("a function of `ga.map` returns a genome", help="leave out `objectives` and the like")

    name = _next_name(tracer)
    _call(tracer, function, parents, _layout(name, kind))

    def child(*_: Value) -> list[ir.Value]:
        rows = [
            Array.over(genes, (kind.total, group.length)).row(tracer.context.individual).copy().buffer()
            for group, genes in zip(groups, _buffers(name, kind), strict=True)
        ]
        return [part.memref for part in by_field(kind.genome, rows, FieldGroup.view)]

    return child
