"""Behaviours, and the archive that keeps the best individual for each kind of them."""

import math

from evofuse.builder.array import Array
from evofuse.builder.control import check
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, ops_of
from evofuse.builder.scalar import Scalar
from evofuse.frontend.builtins.operators import MAX_INDIVIDUALS, apply, as_population, require_top_level
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.builtins.scores import read
from evofuse.frontend.tracing import behaviours
from evofuse.frontend.tracing.constants import static_int
from evofuse.frontend.tracing.conversions import as_array
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import PopulationValue, Value, describe
from evofuse_dialects.declare import InvalidOp
from evofuse_dialects.ga import archive as ops
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError


def _numbers(value: Value, what: str) -> list[Scalar]:
    if isinstance(value, tuple):
        return [number for part in value for number in _numbers(part, what)]
    if isinstance(value, Scalar):
        return [value]
    array = as_array(value, what)
    if array.rank != 1 or not array.is_fixed or array.fixed_shape[0] > behaviours.MAX_AXES:
        raise UserError(f"{what} must be up to {behaviours.MAX_AXES} numbers, not {describe(value)}")
    return [array[axis] for axis in range(array.fixed_shape[0])]


@builtin("ga.behaviour", traced=True)
def _behaviour(tracer: Tracer, *values: Value) -> None:
    """In a fitness function, says how the individual behaves: numbers or vectors, which together are one point.

    The last call counts, and without one the behaviour is NaN. Outside an evaluation it does nothing.

    ga.behaviour(x[0], x[1])
    """
    behaviours.note(tracer, _numbers(values, "a behaviour"))


def _with_behaviours(value: Value) -> PopulationValue:
    if not (population := as_population(value, "`population`")).type.behaviours:
        advice = "score it with a function that calls `ga.behaviour(…)`"
        raise UserError("this population has no behaviours", help=advice)
    return population


@builtin("ga.behaviours", traced=True)
def _behaviours(tracer: Tracer, population: Value) -> Array:
    """What each individual gave to `ga.behaviour`, in a row of its own.

    centre = mean(ga.behaviours(pop), axis=0)
    """
    kind = _with_behaviours(population).type
    shape = [kind.total, kind.behaviours]
    return Array.over(read(tracer, population, "behaviours", F64, math.prod(shape)), shape)


def _for_each_axis(value: Value, axes: int, what: str) -> list[Scalar]:
    if len(numbers := _numbers(value, what)) not in (1, axes):
        raise UserError(f"{what} must be one number, or one for each of the {axes} axes, but has {len(numbers)}")
    return numbers * (axes // len(numbers))


def _corners(low: Value, high: Value, axes: int) -> Array:
    lows, highs = _for_each_axis(low, axes, "`low`"), _for_each_axis(high, axes, "`high`")
    for least, most in zip(lows, highs, strict=True):
        width = most.to(F64) - least.to(F64)
        check((width > 0) & (width < math.inf), "`high` must be above `low`, and both finite, but is {}", most)
    return Array.of_items([bound.to(F64) for bound in (*lows, *highs)])


@builtin("ga.archive", traced=True)
def _archive(
    tracer: Tracer,
    population: Value,
    *,
    grid: Value = None,
    low: Value = None,
    high: Value = None,
    centroids: Value = None,
    offset: Value = 0.0,
    learning_rate: Value = None,
    floor: Value = None,
) -> PopulationValue:
    require_top_level(tracer)
    axes, block = _with_behaviours(population).type.behaviours, ir.InsertionPoint.current.block
    if block.owner.name != "func.func" or any(isinstance(op, ops.Archive) for op in ops_of(block)):
        raise UserError("a pipeline has one archive, which it makes outside any branch or loop")
    if any(part is None for part in (grid, low, high)) if centroids is None else (grid, low, high) != (None,) * 3:
        raise UserError("an archive takes either `grid`, `low` and `high`, or `centroids`")
    if centroids is None:
        cells = tuple(static_int(count, "`grid`", 1, MAX_INDIVIDUALS) for count in _for_each_axis(grid, axes, "`grid`"))
        space = _corners(low, high, axes)
    else:
        space = as_array(centroids, "`centroids`")
        if space.rank != 2 or not space.is_fixed or space.fixed_shape[1] != axes or not space.fixed_shape[0]:
            raise UserError(f"`centroids` must have a row of {axes} for each cell, but is {describe(centroids)}")
        cells = (space.fixed_shape[0],)
    settings = {"offset": offset, "learning_rate": learning_rate, "floor": floor}
    layout = {"space": space.astype(F64).buffer().memref, "cells": cells, "has_centroids": centroids is not None}
    return apply(tracer, ops.Archive, population=population, **layout, **settings)


def _read(tracer: Tracer, what: str, archive: Value, population: PopulationValue | None = None) -> Buffer:
    require_top_level(tracer)
    try:
        kind = ops.require_archive(as_population(archive, "`archive`").type)
        if population:
            ops.require_candidates(kind, population.type)
    except InvalidOp as fault:
        raise UserError(str(fault), help=fault.help) from None
    buffer = Buffer.local(F64, population.type.count if population else 1)
    given = {"archive": archive.value, "population": population and population.value}
    ops.ReadArchive.build(destination=buffer.memref, what=what, **given)
    return buffer


@builtin("ga.improvement", traced=True)
def _improvement(tracer: Tracer, archive: Value, population: Value) -> Array:
    """By how much each individual is better than its cell's threshold. Ask before the offer. More is always better.

    Without thresholds, that is the fitness of the cell's elite or, in an empty cell, the archive's `offset`. It is
    `-inf` for those who can enter no cell.

    gain = ga.improvement(archive, children)
    """
    return Array.over(_read(tracer, "improvement", archive, as_population(population, "`population`")))


@builtin("ga.coverage", traced=True)
def _coverage(tracer: Tracer, archive: Value) -> Scalar:
    """The share of an archive's cells that are filled.

    stop when ga.coverage(archive) == 1
    """
    return _read(tracer, "coverage", archive)[0]


@builtin("ga.qd_score", traced=True)
def _qd_score(tracer: Tracer, archive: Value) -> Scalar:
    """The sum, over an archive's elites, of how much better each is than its `offset`. More is always better.

    output score = ga.qd_score(archive)
    """
    return _read(tracer, "qd_score", archive)[0]
