"""What follows a dot."""

import functools
from collections.abc import Callable
from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing import (
    complex_numbers,
    genome_attributes,
    list_methods,
    lists,
    methods,
    ragged_methods,
    string_methods,
)
from evofuse.frontend.tracing.constants import static_string
from evofuse.frontend.tracing.flat import Flat
from evofuse.frontend.tracing.ragged import Ragged
from evofuse.frontend.tracing.scope import ARRAY_PROPERTIES, BUILTINS
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.unrolled_lists import Items
from evofuse.frontend.tracing.values import (
    Builtin,
    Complex,
    GenomeValue,
    Label,
    ObjectValue,
    Record,
    String,
    Text,
    Value,
    describe,
    is_list,
)
from evofuse_runtime.errors import UserError, suggest


def _copy(array: Array, tracer: Tracer) -> Array:
    """The copy of a nested list shares its items."""
    copy = array.snapshot() if array.reads else array.detached()
    return lists.holding(tracer, copy, spread=array) if is_list(array) else copy


def _of_numbers(value: Array | Scalar) -> dict[str, Callable[[], Value]]:
    """A number has the attributes of an array with no axes."""
    shape = value.shape if isinstance(value, Array) else ()
    return methods.of(value) | {
        **complex_numbers.attributes_of(value),
        "shape": lambda: tuple(map(lift, shape)),
        "size": lambda: lift(value.size if isinstance(value, Array) else 1),
        "ndim": lambda: lift(len(shape)),
        "dtype": lambda: BUILTINS[value.dtype.name],
        "astype": lambda: Builtin("astype", functools.partial(_astype, value)),
    }


def _astype(value: Array | Scalar, dtype: Value) -> Value:
    return BUILTINS["array"].body(value, dtype)


def _of_array(array: Array) -> dict[str, Callable[[], Value]]:
    return _of_numbers(array) | {
        **{name: functools.partial(read, array) for name, read in ARRAY_PROPERTIES.items()},
        "flat": lambda: Flat.of(array),
        "copy": lambda: Builtin("copy", functools.partial(_copy, array), traced=True),
    }


def of(value: Value) -> dict[str, Callable[[], Value]]:
    if isinstance(value, Complex):
        return complex_numbers.attributes_of(value)
    if isinstance(value, Array | Scalar):
        return _of_array(value) if isinstance(value, Array) else _of_numbers(value) | {"T": lambda: value}
    if isinstance(value, str | String | Text):
        return string_methods.of(value)
    if isinstance(value, GenomeValue):
        return genome_attributes.of(value.genome)
    return value.attributes() if isinstance(value, ObjectValue) else {}


def _replace(record: Record, /, **changes: Value) -> Record:
    for name in changes:
        if name not in record.changeable():
            raise UserError(f"{record.noun} has no field `{name}` to change", help=suggest(name, record.changeable()))
        if isinstance(old := record.fields[name], Label) and isinstance(changes[name], str):
            index = old.fixed.index(static_string(changes[name], f"`{name}`", old.fixed))
            changes[name] = Label({"index": lift(index)}, old.fixed)
    return replace(record, fields=record.fields | changes)


def attribute(value: Value, name: str) -> Value:
    if is_list(value) and name in (list_methods.SEARCHES if isinstance(value, tuple) else list_methods.METHODS):
        return Builtin(name, functools.partial(list_methods.METHODS[name], value), traced=True)
    if isinstance(value, Items) and name == "append":
        return Builtin(name, functools.partial(list_methods.append_unrolled, value), traced=True)
    if isinstance(value, Ragged) and name in ragged_methods.METHODS:
        return Builtin(name, functools.partial(ragged_methods.METHODS[name], value), traced=True)
    known = of(value)
    if name in known:
        return known[name]()
    if name == "replace" and isinstance(value, Record):
        return Builtin("replace", functools.partial(_replace, value))
    advice = suggest(name, known)
    if name in ("append", "extend", "pop", "insert") and isinstance(value, Array):
        advice = "an array has a fixed size: make it a list, as in `[*a]`"
    raise UserError(f"{describe(value)} has no `{name}`", help=advice)
