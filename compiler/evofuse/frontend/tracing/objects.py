"""Objects of Python's classes. They are records, unless a trace finds that an object of their class changes."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from evofuse.builder.scalar import Scalar
from evofuse.frontend.tracing import dicts, expressions, indexing
from evofuse.frontend.tracing.attribute_storage import AttributeStorage, AttributeType, known_types
from evofuse.frontend.tracing.attributes import attribute
from evofuse.frontend.tracing.sequences import as_sequence, items_of
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Builtin, Identity, Record, SequenceValue, Value
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

_CHANGES = "its objects change"

Pairs = tuple[tuple[str, Value], ...]


@dataclass(frozen=True)
class Class:
    """`name` is the same in every trace. It is None for the objects from outside, which cannot change."""

    tracer: Tracer
    name: Hashable
    methods: Pairs = ()
    properties: Pairs = ()
    constants: Pairs = field(default=(), compare=False)

    def keep_identities(self) -> None:
        """From the next trace on, none of its objects is a record."""
        self.tracer.aliasing.found.add((self.name, _CHANGES))

    def members(self, owner: Value, own: dict[str, Callable[[], Value]]) -> dict[str, Callable[[], Value]]:
        def call(function: Value, /, *positional: Value, **named: Value) -> Value:
            return expressions.call(self.tracer, function, [owner, *positional], named)

        method = functools.partial(Builtin, is_method=True)
        bound = {name: functools.partial(method, name, functools.partial(call, body)) for name, body in self.methods}
        computed = {name: functools.partial(call, body) for name, body in self.properties}
        return Record(dict(self.constants)).attributes() | bound | own | computed


class Instance(Record):
    """An object that never changes. `fixed` is its `Class`."""

    noun = "an object"
    has_methods = True

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return self.fixed.members(self, super().attributes())

    def called(self) -> Value:
        return self.attributes().get("__call__", lambda: self)()

    def keep_identity(self) -> None:
        if self.fixed.name is None:
            raise UserError("`is` cannot compare objects from outside the function", help="compare their indices")
        self.fixed.keep_identities()

    def sequence(self) -> SequenceValue:
        """A named tuple has its items as the property `__iter__`."""
        if not (items := self.attributes().get("__iter__")):
            raise UserError("cannot go through the items of an object")
        return as_sequence(items())

    def subscript(self, key: Value) -> Value:
        return (
            attribute(self, key) if isinstance(key, str) else indexing.subscript(tuple(items_of(self, "a length")), key)
        )


class MutableInstance(Identity):
    """An assignment in the block where it was made only gives a name another value, as for a variable."""

    noun = "an object that changes"
    has_methods = True

    def __init__(self, kind: Class) -> None:
        self.kind, self.tracer = kind, kind.tracer
        self.home, self.allocation = ir.InsertionPoint.current.block, self.tracer.allocate("the object")
        self.sites: dict[str, Hashable] = {}  # Of the last assignment to each name in that block.
        self.is_finished = False
        site = self.allocation.site
        known = known_types(self.tracer, site)
        self.values: dict[str, Value] = {name: AttributeStorage(self.tracer, site, known[name]) for name in known}
        for name, value in kind.constants:
            if name in known:
                self.values[name].put(value)

    def get(self, name: str) -> Value:
        self.tracer.aliasing.uses.append(self.allocation)
        value = self.values[name]
        return self.tracer.current(value.get() if isinstance(value, AttributeStorage) else value)

    def is_none(self, name: str) -> Scalar | None:
        """If only the run can tell."""
        return value.is_none() if isinstance(value := self.values.get(name), AttributeStorage) else None

    def set(self, name: str, value: Value) -> None:
        tracer, context = self.tracer, self.tracer.context
        if name in dict(self.kind.properties):
            raise UserError(f"the property `{name}` cannot be assigned in compiled code", help="call a method")
        tracer.aliasing.note_change(self.allocation, context.operator, context.generation is not None)
        if ir.InsertionPoint.current.block == self.home:
            site = self.sites[name] = (self.allocation.site, tracer.allocation_site(name))
            if not (held := known_types(tracer, site).get(name)):
                dicts.note_shared(value)
                self.values[name] = tracer.named(name, value)
                return
            self.values[name] = AttributeStorage(tracer, site, held)
        old = self.values.get(name, dict(self.kind.constants).get(name))
        if isinstance(old, AttributeStorage):
            old.put(value)
        elif value is not old:
            held = AttributeType(name).holding(old).holding(value)
            tracer.aliasing.found.add((self.sites.get(name, self.allocation.site), held))

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return self.kind.members(self, {name: functools.partial(self.get, name) for name in self.values})

    def called(self) -> Value:
        return self.attributes().get("__call__", lambda: self)()

    def keep_identity(self) -> None:
        self.kind.keep_identities()

    def finished(self) -> Value:
        """As a record if it can be one, since records can meet at branches and be picked by genes."""
        self.is_finished = True
        is_stored = any(isinstance(value, AttributeStorage) for value in self.values.values())
        if is_stored or (self.kind.name, _CHANGES) in self.tracer.aliasing.known:
            return self
        return Instance(dict(self.values), self.kind)


def new_object(kind: Class, fields: Pairs) -> MutableInstance:
    made = MutableInstance(kind)
    for name, value in fields:
        made.set(name, value)
    return made


def set_attribute(owner: Value, name: str, value: Value) -> None:
    if isinstance(owner, MutableInstance):
        if owner.is_finished:
            owner.keep_identity()
        owner.set(name, value)
    elif not isinstance(owner, Instance):
        raise UserError("a field cannot be assigned to", help="make a changed copy: `r = r.replace(x=…)`")
    elif owner.fixed.name is None:
        message = f"it changes `{name}` of an object from outside the function"
        raise UserError(message, help="make the object in the function, or change a `copy.deepcopy` of it")
    else:
        owner.keep_identity()
