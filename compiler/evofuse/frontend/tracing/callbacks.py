"""Calls of Python. The genomes are copied out, the run pauses, and then each individual reads its own answer."""

from collections.abc import Callable, Sequence

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I64, DType
from evofuse.builder.scalar import Scalar, is_nan, maximum, select
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Builtin, PopulationValue, PythonFunction, Value
from evofuse.genomes.genes import form_of, wide_dtype
from evofuse_dialects import kernel
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.types import Field
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.manifest import HostCall, ValueLayout, current_value
from evofuse_runtime.callbacks import functions
from evofuse_runtime.errors import UserError


def _dtype(field: Field) -> DType:
    return np.dtype(field.dtype) if field.kind == "neat" else wide_dtype(field)


def _copied_out(name: str, population: PopulationValue) -> ValueLayout:
    kind = population.type
    names = [f"{name}.{number}" for number in range(len(kind.genome.fields))]
    for number, field in enumerate(kind.genome.fields):
        destination = Buffer.named(names[number], _dtype(field), kind.total * field.length).memref
        structure.Read.build(population=population.value, destination=destination, what="genes", field=number)
    return form_of(kind.genome, names, _dtype)


def _call(
    tracer: Tracer, function: PythonFunction, parents: Sequence[PopulationValue], answer: Callable[[str], ValueLayout]
) -> ValueLayout:
    calls, count = tracer.inputs.calls, parents[0].type.total
    if reference := current_value(tracer.inputs.params[function.param]):
        functions.require_file(reference)
    name = f"host.{len(calls)}"
    arguments = tuple(_copied_out(f"{name}.argument{number}", parent) for number, parent in enumerate(parents))
    span = tracer.frame.source.span(tracer.node)
    calls.append(HostCall(function.param, span, count, arguments, answer(name), function.batch, function.cache))
    Buffer.named(manifest.ASKED, I64, 1)[0] = len(calls)
    kernel.Pause.build()
    return calls[-1].answer


def scorer(tracer: Tracer, function: Value, population: PopulationValue) -> Value:
    """A fitness function that can be traced. One in Python is called here, for everyone."""
    if not isinstance(function, PythonFunction):
        return function
    width = function.objectives + function.constraints
    answer = _call(tracer, function, [population], lambda name: ValueLayout(manifest.SCORES, name, F64.name, (width,)))

    def score(_: Value) -> tuple[Scalar, ...]:
        answers = Buffer.named(answer.buffer, F64, population.type.total * width)
        values = [answers[tracer.context.individual * width + number] for number in range(width)]
        for excess in values[function.objectives :]:
            assert tracer.context.violation
            tracer.requirements += 1
            shortfall = select(is_nan(excess), float("inf"), maximum(excess, 0))
            tracer.context.violation.set(tracer.context.violation.get() + shortfall)
        return tuple(values[: function.objectives])

    return Builtin(function.param, score)


def mapper(
    tracer: Tracer, function: PythonFunction, parents: Sequence[PopulationValue]
) -> Callable[..., list[ir.Value]]:
    """Calls the function for everyone, and gives the body of a `ga.map` that takes each child from its answer."""
    kind = parents[0].type
    fields = kind.genome.fields
    if any(field.kind == "neat" for field in fields):
        raise UserError("a Python function cannot make NEAT networks", help="use the `ga.neat_…` operators")
    if function.objectives + function.constraints > 1:
        raise UserError("a function of `ga.map` returns a genome", help="leave out `objectives` and `constraints`")

    def buffers(name: str) -> list[str]:
        return [f"{name}.{number}" for number in range(len(fields))]

    answer = _call(tracer, function, parents, lambda name: form_of(kind.genome, buffers(name), _dtype))

    def child(*_: Value) -> list[ir.Value]:
        rows = []
        for field, form in zip(fields, answer.parts.values() or [answer], strict=True):
            genes = Buffer.named(form.buffer, _dtype(field), kind.total * field.length)
            rows.append(Array.over(genes, (kind.total, field.length)).row(tracer.context.individual).copy())
        return [row.buffer().memref for row in rows]

    return child
