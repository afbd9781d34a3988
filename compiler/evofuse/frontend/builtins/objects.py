"""Making and copying objects. The modules `lifted`, `types` and `copy` name these."""

from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.builtins.fixed_objects import Rows
from evofuse.frontend.builtins.registry import intrinsic
from evofuse.frontend.tracing import dicts, expressions, lists
from evofuse.frontend.tracing.attributes import attribute
from evofuse.frontend.tracing.list_storage import storage_of
from evofuse.frontend.tracing.objects import Class, Instance, MutableInstance, new_object
from evofuse.frontend.tracing.sequences import items_of
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import ObjectValue, Value


@intrinsic
def _new_object(tracer: Tracer, members: Value, fields: Value, init: Value, /, *args: Value, **named: Value) -> Value:
    """`members` has the name of the class, its methods, its properties and its other attributes."""
    made = new_object(Class(tracer, *members), fields)
    if init:
        expressions.call(tracer, init, [made, *args], named)
    return made.finished()


@intrinsic
def _is_ellipsis(value: Value) -> Scalar:
    """It is the default of a field that has a factory, since None may be given."""
    return lift(value is ...)


@intrinsic
def _namespace(tracer: Tracer, /, **fields: Value) -> Value:
    return new_object(Class(tracer, tuple(fields)), tuple(fields.items())).finished()


@intrinsic
def _shallow_copy(tracer: Tracer, x: Value) -> Value:
    if isinstance(x, Instance | MutableInstance):
        kind, fields = _parts(tracer, x)
        return new_object(kind, tuple(fields.items())).finished()
    if isinstance(x, Rows):
        return lists.list_of(tracer, items_of(x, "the length of this list"))
    has_method = isinstance(x, Array) or (isinstance(x, ObjectValue) and "copy" in x.attributes())
    return expressions.call(tracer, attribute(x, "copy"), [], {}) if has_method else x


@intrinsic
def _deep_copy(tracer: Tracer, x: Value) -> Value:
    copies: dict[int, tuple[Value, Value]] = {}  # What is held twice is copied once. Holding it keeps its id its own.

    def copy(value: Value, place: int = 0) -> Value:
        key = id(storage_of(value) or value)
        if key not in copies:
            with tracer.inside(path=(*tracer.context.path, place)):
                copies[key] = value, copy_anew(value)
        return copies[key][1]

    def copy_all(values: Value) -> list[Value]:
        return [copy(value, place) for place, value in enumerate(values)]

    def copy_anew(value: Value) -> Value:
        match value:
            case Array():
                return tracer.named("the copy", value.snapshot() if value.reads else value.detached())
            case tuple():
                return tuple(copy_all(value))
            case Rows():
                return lists.list_of(tracer, copy_all(items_of(value, "the length of this list")))
            case dicts.Dict():
                keys = (key for key, _ in value.pairs())
                return dicts.dict_of(tracer, tuple(zip(keys, copy_all(value.fields.values()), strict=True)))
            case Instance() | MutableInstance():
                kind, fields = _parts(tracer, value)
                copies[id(value)] = value, (made := MutableInstance(kind))
                for name, item in zip(fields, copy_all(fields.values()), strict=True):
                    made.set(name, item)
                return made.finished()
        return _shallow_copy(tracer, value)

    return copy(x)


def _parts(tracer: Tracer, value: Instance | MutableInstance) -> tuple[Class, dict[str, Value]]:
    """The copy of an object from outside may change."""
    if isinstance(value, MutableInstance):
        return value.kind, {name: value.get(name) for name in value.values}
    return replace(value.fixed, name=value.fixed.name or tuple(value.fields)), value.fields
