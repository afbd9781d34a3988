"""`key=`: ranking individuals by a number other than their fitness."""

from evofuse.builder.array import Array
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64
from evofuse.frontend.builtins.operators import (
    apply,
    as_population,
    begin,
    call_function,
    finish,
    for_each_individual,
    provide_operator,
    require_top_level,
    trace_function,
)
from evofuse.frontend.tracing import callbacks
from evofuse.frontend.tracing.conversions import as_scalar
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Builtin, Function, PopulationValue, PythonFunction, Value
from evofuse_dialects.ga import GA, populations, selection, structure
from evofuse_dialects.ga.base import Operator
from evofuse_dialects.ga.types import MINIMIZE
from evofuse_dialects.mlir import ir


def keys_of(tracer: Tracer, population: PopulationValue, key: Value) -> Array:
    """A function runs as a fitness function does, but counts as no evaluation."""
    if not isinstance(key, Function | Builtin | PythonFunction):
        return for_each_individual(tracer, key, population, "`key`").astype(F64).copy()
    require_top_level(tracer)
    function = callbacks.scorer(tracer, key, population, None)
    op = begin(tracer, populations.EvaluatePopulation, population=population, directions=(MINIMIZE,), constrained=False)

    def number(genome: Value) -> list[ir.Value]:
        value = call_function(tracer, function, [genome], "`key`")
        value = value[0] if isinstance(value, tuple) and len(value) == 1 else value
        return [as_scalar(value, "what the `key` function returns").to(F64).ir]

    trace_function(tracer, op, [population.type.genome], number, scored=True)
    keys = Buffer.local(F64, population.type.total)
    structure.Read.build(population=finish(tracer, op).value, destination=keys.memref, what="fitness")
    return Array.over(keys)


def _select(tracer: Tracer, op: type[Operator], key: Value = None, **given: Value) -> PopulationValue:
    if key is not None:
        given["keys"] = keys_of(tracer, as_population(given["population"], "`population`"), key).buffer().memref
    return apply(tracer, op, **given)


for _op in GA.operations:
    if issubclass(_op, selection.Selection) and "keys" in _op.arguments:
        provide_operator(_op, _select, key=None)
