"""`rng.*`."""

from collections.abc import Callable
from dataclasses import replace

from evofuse.builder import collectives
from evofuse.builder.array import Array, Dim, capacity
from evofuse.builder.control import check
from evofuse.builder.math.calls import elementary
from evofuse.builder.memory import Combine
from evofuse.builder.ops import F32, F64, I64, DType, type_of
from evofuse.builder.random import draw_table
from evofuse.builder.scalar import Like, Scalar, lift, maximum
from evofuse.builder.search import bisect
from evofuse.frontend.builtins.arrays import arange, as_shape
from evofuse.frontend.builtins.numbers import as_dtype
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing.constants import static_bool
from evofuse.frontend.tracing.conversions import as_array, as_integer, elementwise, fit
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.indexing import subscript
from evofuse.frontend.tracing.inputs import argument
from evofuse.frontend.tracing.tracer import Tracer, fold
from evofuse.frontend.tracing.values import Value
from evofuse.genomes.registry import kind_of
from evofuse_dialects import rng
from evofuse_dialects.ga.populations import Map
from evofuse_dialects.ga.types import Population
from evofuse_runtime.abi import manifest
from evofuse_runtime.errors import UserError

EVERYONE = -1  # The individual of a draw that is common to all.
NO_GENERATION = -1  # The generation of a draw with a key.


def _draw(
    tracer: Tracer, op: type[rng.Draw], dtype: DType, size: Value, common: Value, key: Value = None, **operands: Value
) -> Value:
    context, shared = tracer.context, static_bool(common, "`common`")
    individual, site = lift(EVERYONE) if shared else context.individual, tracer.site(shared)
    if key is not None:
        keyed = fold(fold(argument(manifest.SEED, I64)[0], NO_GENERATION), as_integer(key, "`key`"))
        context, individual, site = replace(context, key=keyed, counter=None), lift(EVERYONE), 0

    each = 16 // dtype.itemsize  # A call gives four words.

    def values(key: Scalar, counter: Like) -> list[Scalar]:
        address = {"key": key.ir, "individual": individual.ir, "counter": lift(counter).ir, "site": site}
        return [Scalar(value, dtype) for value in op.build([type_of(dtype)] * each, **address, **operands).results]

    if size is None:
        return values(context.key, 0 if context.counter is None else context.counter)[0].weakened(dtype != F32)
    shape, key = as_shape(size), context.folded_key()
    table = draw_table(dtype, -(-capacity(shape) // each), each, lambda j: values(key, j))
    draws = Array.over(table, shape)
    return draws if draws.is_fixed and len(table) == capacity(shape) else replace(draws, flat=None)


def _precision(tracer: Tracer, dtype: Value, follows_genes: bool) -> DType:
    """What `ga.map` will round to float32 need be no finer."""
    if dtype is not None:
        if (wanted := as_dtype(dtype)) not in (F32, F64):
            raise UserError(f"`dtype` must be float32 or float64, not {wanted}")
        return wanted
    operator = tracer.context.operator
    if not (follows_genes and isinstance(operator, Map)):
        return F64
    dtypes = {kind_of(field).dtype for field in Population.of(operator.result).genome.fields}
    return F32 if dtypes == {F32} else F64


def _scaled(
    draw: Callable[[Value], Value], size: Value, formula: Callable[..., Scalar], dtype: Value, *settings: Value
) -> Value:
    """With arrays for settings, each element has a draw of its own."""
    values = [lift(value) if isinstance(value, int | float) else value for value in settings]
    if size is None and isinstance(template := elementwise(lambda first, *_: first, *values), Array):
        size = tuple(map(lift, template.shape))
    if size is not None:
        values = [value if isinstance(value, Scalar) else fit(as_array(value), as_shape(size)) for value in values]
    standard = draw(size)
    if [value.constant if isinstance(value, Scalar) else None for value in values] == [0, 1]:
        return standard
    if dtype is None:
        return elementwise(formula, standard, *values)
    return elementwise(lambda *numbers: formula(*numbers).to(as_dtype(dtype)), standard, *values)


@builtin("rng.uniform", traced=True)
def uniform(
    tracer: Tracer, low: Value = 0, high: Value = 1, size: Value = None, common: Value = False, dtype: Value = None
) -> Value:
    """A number from `low` up to `high`, or with `size` an array of them.

    Every call draws afresh, in every iteration. With `common=True`, all individuals of a generation see the same draw.
    `dtype` is float64, but float32 for an array in a function that `ga.map` applies to float32 genes.

    angle = rng.uniform(-pi, pi)
    """

    def draw(size: Value) -> Value:
        floats = _precision(tracer, dtype, size is not None)
        return _draw(tracer, rng.UniformF32 if floats == F32 else rng.Uniform, floats, size, common)

    return _scaled(draw, size, lambda unit, low, high: low + (high - low) * unit, dtype, low, high)


@builtin("rng.normal", traced=True)
def _normal(
    tracer: Tracer,
    mean: Value = 0,
    std: Value = 1,
    size: Value = None,
    common: Value = False,
    key: Value = None,
    dtype: Value = None,
) -> Value:
    """A number from the normal distribution. `size`, `common` and `dtype` are as for `rng.uniform`.

    With an integer `key`, the draw depends on that, the size, `dtype` and the seed alone, so it can be drawn again and
    need not be kept. It is then float64 by default everywhere.

    noise = rng.normal(std=0.1, size=30)
    """

    def formula(standard: Scalar, mean: Scalar, std: Scalar) -> Scalar:
        check(std >= 0, "`std` must be at least 0, but is {}", std)
        return mean + std * standard

    def draw(size: Value) -> Value:
        floats = _precision(tracer, dtype, size is not None and key is None)
        return _draw(tracer, rng.NormalF32 if floats == F32 else rng.Normal, floats, size, common, key)

    return _scaled(draw, size, formula, dtype, mean, std)


@builtin("rng.integer", traced=True)
def _integer(tracer: Tracer, n: Value, *, size: Value = None, common: Value = False) -> Value:
    """A whole number from 0 to `n - 1`. `size` and `common` are as for `rng.uniform`.

    place = rng.integer(30)
    """
    count = as_integer(n, "`n`")
    check(count > 0, "`rng.integer(n)` needs an `n` of at least 1, but it is {}", count)
    bound = maximum(count, 1)
    return elementwise(
        lambda x: x.within(0, bound.high - 1), _draw(tracer, rng.Integer, I64, size, common, bound=bound.ir)
    )


def _population(a: Value) -> Array:
    return as_array(arange(as_integer(a, "`a`")) if isinstance(a, Scalar) else a, "`a`")


@builtin("rng.permutation", traced=True)
def _permutation(tracer: Tracer, x: Value, *, common: Value = False) -> Value:
    """The items of an array in a random order, or those of `arange(x)`. `common` is as for `rng.uniform`.

    order = rng.permutation(30)
    """
    items = _population(x)
    keys = _draw(tracer, rng.Uniform, F64, max(capacity(items.shape[:1]), 1), common)
    return subscript(items, collectives.argsort(keys.remap(items.shape[:1], lambda index: index)))


@builtin("rng.choice", traced=True)
def _choice(
    tracer: Tracer, a: Value, size: Value = None, replace: Value = True, p: Value = None, *, common: Value = False
) -> Value:
    """An item of an array, or of `arange(a)`, with the probabilities `p` or else with equal ones.

    With `replace=False`, no item is drawn twice. `size` and `common` are as for `rng.uniform`.

    sample = rng.choice(30, size=5, replace=False)
    """
    items = _population(a)
    count, chances = lift(items.shape[0]), None if p is None else _probabilities(p, items.shape[0])
    require(count > 0, "there is nothing to choose from")
    if size is not None and not static_bool(replace, "`replace`"):
        places: Value = _distinct_places(tracer, items.shape[0], as_shape(size), chances, common)
    elif chances is None:
        places = _integer(tracer, count, size=size, common=common)
    else:
        totals, last = collectives.cumsum(chances), maximum(count - 1, 0)
        draws = _draw(tracer, rng.Uniform, F64, size, common)
        places = elementwise(lambda unit: bisect(0, last, lambda i: totals[i] <= unit * totals[last]), draws)
    chosen = subscript(items, places)
    return chosen.detached() if isinstance(chosen, Array) else chosen


def _probabilities(p: Value, count: Dim) -> Array:
    chances = as_array(p, "`p`")
    require(lift(chances.size) == count, "`p` must have a probability for each item")
    slack = 1e-8 if chances.dtype == F64 else 1e-4
    chances = fit(chances, [count]).astype(F64).stored()
    is_valid = (chances.reduce(Combine.MIN) >= 0) & (abs(chances.reduce(Combine.SUM) - 1) <= slack)
    require(is_valid, "the probabilities `p` must be at least 0, and add up to 1")
    return chances


def _distinct_places(tracer: Tracer, count: Dim, shape: tuple[int, ...], chances: Array | None, common: Value) -> Array:
    """The first to finish a race of exponential times, which are shorter for likelier items."""
    times = _draw(tracer, rng.Uniform, F64, capacity([count]), common).remap([count], lambda index: index)
    available = lift(count)
    if chances is not None:
        times = elementwise(lambda unit, chance: abs(elementary("log", 1 - unit) / chance), times, chances)
        available = as_array(elementwise(lambda chance: chance > 0, chances)).reduce(Combine.SUM, I64)
    require(available >= capacity(shape), "there are too few items to draw so many with `replace=False`")
    return collectives.argsort(times).remap([capacity(shape)], lambda index: index).reshape(shape)
