"""`ga.lexicase_select`: the errors of each individual on each case."""

from evofuse.builder.array import Array
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.builtins.operators import (
    apply,
    as_population,
    begin,
    call_function,
    finish,
    provide_operator,
    require_top_level,
    trace_function,
)
from evofuse.frontend.tracing.constants import static_string
from evofuse.frontend.tracing.conversions import as_array, differ, fit
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Builtin, Function, PopulationValue, Value, describe
from evofuse_dialects.ga import populations, selection, structure
from evofuse_dialects.ga.base import Operator
from evofuse_dialects.ga.types import MINIMIZE
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError


def _cases_in(errors: Array) -> int:
    if not errors.is_fixed or not errors.fixed_shape[-1]:
        raise UserError("the number of cases must be known when compiling, and at least 1")
    return errors.fixed_shape[-1]


def _given_errors(tracer: Tracer, population: PopulationValue, errors: Value) -> Buffer:
    matrix, total = as_array(errors, "`errors`"), population.type.total
    if matrix.rank != 2 or differ(matrix.shape[0], total):
        message = f"`errors` must have a row for each of the {total} individuals, but is {describe(matrix)}"
        raise UserError(message, help="give it a column for each case")
    tracer.note_cross_island_read("`errors`")
    return fit(matrix, [total, _cases_in(matrix)]).astype(F64).copy().buffer()


def _computed_errors(tracer: Tracer, population: PopulationValue, function: Value) -> Buffer:
    """The function runs as a fitness function does, but counts as no evaluation."""
    op = begin(tracer, populations.EvaluatePopulation, population=population, directions=(MINIMIZE,), constrained=False)
    total, name, cases = population.type.total, f"errors.{op.site}", 0

    def store_row(genome: Value) -> list[ir.Value]:
        nonlocal cases
        value = call_function(tracer, function, [genome], "`errors`")
        if isinstance(value, Scalar) or (row := as_array(value, "what the `errors` function returns")).rank != 1:
            raise UserError(f"the `errors` function must return an error for each case, not {describe(value)}")
        cases = _cases_in(row)
        place = tracer.context.individual % total
        Buffer.named(name, F64, total * cases).view(place * cases, cases).fill(row.astype(F64).__getitem__)
        return [Scalar(0, F64).ir]

    trace_function(tracer, op, [population.type.genome], store_row, scored=True)
    # Reading the scores keeps the evaluation ahead of the selection.
    structure.Read.build(
        population=finish(tracer, op).value, destination=Buffer.local(F64, total).memref, what="fitness"
    )
    return Buffer.named(name, F64, total * cases)


def _select(tracer: Tracer, op: type[Operator], errors: Value, **given: Value) -> PopulationValue:
    require_top_level(tracer)
    population = as_population(given["population"], "`population`")
    if isinstance(given.get("epsilon"), str):
        static_string(given.pop("epsilon"), "`epsilon`, if it is no number,", ("mad",))
        given["adapts_epsilon"] = lift(True)
    read = _computed_errors if isinstance(errors, Function | Builtin) else _given_errors
    return apply(tracer, op, errors=read(tracer, population, errors).memref, **given)


provide_operator(selection.LexicaseSelect, _select)
