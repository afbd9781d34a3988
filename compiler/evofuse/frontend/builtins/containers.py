"""Making dicts and sets by name."""

from evofuse.builder.scalar import lift
from evofuse.frontend.builtins.registry import intrinsic
from evofuse.frontend.tracing import default_dicts, dicts, expressions, sets
from evofuse.frontend.tracing.aliasing import allocation_of
from evofuse.frontend.tracing.dict_lists import is_inner_list
from evofuse.frontend.tracing.keys import is_encodable
from evofuse.frontend.tracing.sequences import in_any_order, items_of
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Builtin, Value
from evofuse_runtime.errors import UserError


@intrinsic
def _dict(tracer: Tracer, source: Value = (), /, **named: Value) -> Value:
    if named:
        source = (*items_of(dicts.pairs_of(source), "the length of this dict"), *named.items())
    return dicts.dict_of(tracer, source)


@intrinsic
def _set(tracer: Tracer, iterable: Value = (), /) -> Value:
    return sets.set_of(tracer, iterable)


@intrinsic
def _in_any_order(iterable: Value) -> Value:
    return in_any_order(iterable)


@intrinsic
def _unless_set(tracer: Tracer, iterable: Value, listing: Value) -> Value:
    """The list of a set stays a set: it can be counted, searched and sorted, and what needs its order is refused."""
    if isinstance(iterable, sets.Set):
        return sets.set_of(tracer, iterable)
    return expressions.call(tracer, listing, [iterable], {})


@intrinsic
def _counter(tracer: Tracer, iterable: Value = (), /) -> Value:
    return default_dicts.counter_of(tracer, iterable)


@intrinsic
def _defaultdict(tracer: Tracer, default_factory: Value, /) -> Value:
    is_type = isinstance(default_factory, Builtin) and default_factory.name in ("int", "float", "bool")
    earlier = tracer.aliasing.allocations
    default = expressions.call(tracer, default_factory, [lift(0)] * is_type, {})
    if is_inner_list(default) and default.rank == 1:
        if (allocation := allocation_of(default)) and allocation.serial <= earlier:
            raise UserError("all the keys of this `defaultdict` would share one list", help="give each a `.copy()`")
        default = default.snapshot().detached()
    elif not is_encodable(default):
        raise UserError("a `defaultdict` can hold numbers, strings, tuples and lists", help="use an array")
    return default_dicts.default_dict(tracer, default)
