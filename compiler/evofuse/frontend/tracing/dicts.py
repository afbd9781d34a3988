"""Dicts. One with constant keys is a record, unless it changes at run time. Others are hash tables."""

import ast
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from evofuse.builder.array import Array
from evofuse.builder.control import when
from evofuse.builder.ops import ancestors
from evofuse.builder.scalar import Scalar, lift, maximum
from evofuse.frontend.tracing import comprehensions, dict_lists, expressions, lists, ragged_methods
from evofuse.frontend.tracing.errors import NotConstant, require
from evofuse.frontend.tracing.hash_tables import HashTable, new_table
from evofuse.frontend.tracing.keys import UNKNOWN, Facts, as_key, constant_key, is_encodable, key_value, place_of
from evofuse.frontend.tracing.maybe_none import required
from evofuse.frontend.tracing.picking import MAX_UNROLLED, can_be_settled, pick
from evofuse.frontend.tracing.sequences import as_sequence, items_of
from evofuse.frontend.tracing.tracer import STOPPED, Frame, Tracer
from evofuse.frontend.tracing.values import (
    Builtin,
    DictView,
    Function,
    IteratorValue,
    MaybeNone,
    Opaque,
    Record,
    SequenceValue,
    UnrolledList,
    Value,
    describe,
    is_from_library,
    leaves,
)
from evofuse_dialects.ga import structure
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError, suggest

CHANGES, CARRIED = "changes", "carried"
_ABSENT: Value = object()


def facts_here(tracer: Tracer) -> Facts:
    return Facts(tracer.aliasing, tracer.allocation_site())


def methods(**bodies: Callable[..., Value]) -> dict[str, Callable[[], Value]]:
    """They are partial applications, which marks them as tied to the place where they were taken."""
    return {name: functools.partial(Builtin, name, functools.partial(body)) for name, body in bodies.items()}


def _require_key(is_present: Scalar, key: Value) -> None:
    shown = f"{known!r}".replace("{}", "{ }") if (known := constant_key(as_key(key))) is not UNKNOWN else None
    text = f"the key {shown or '{}'}" if shown or isinstance(key, Scalar) else "this key"
    number = key if isinstance(key, Scalar) else 0
    require(is_present, f"the dict does not have {text}", number, "test with `in`, or use `.get(key, default)`")


def _or_default(tracer: Tracer, is_present: Scalar, value: Callable[[], Value], default: Value) -> Value:
    is_passed_on = getattr(getattr(tracer.node, "func", None), "attr", None) not in ("get", "pop")
    if default is None and not is_present.is_constant:
        found = MaybeNone({"is_present": is_present, "value": value()})
        if is_passed_on:  # As in `key=d.get`, where None is an error.
            return required(found)
        if is_encodable(found.fields["value"]):
            return found
    return expressions.either(tracer, is_present, value, lambda: default)


def _needs_table(unknown: NotConstant, values: Sequence[Value]) -> bool:
    """Lists keep their fixed lengths, if the keys can be made constants."""
    return all(map(dict_lists.is_inner_list, values)) and not can_be_settled(unknown)


def _allow_unknown_keys(keys: Value, values: Sequence[Value]) -> None:
    if not all(map(is_encodable, values)):
        causes = [part.ir for part in leaves(keys) if isinstance(part, Scalar)]
        unknown = NotConstant("the keys of a dict of arrays or lists must be known when compiling", causes)
        if not _needs_table(unknown, values):
            raise unknown


@dataclass(eq=False)
class Origin:
    tracer: Tracer
    facts: Facts
    frame: Frame
    block: ir.Block
    is_shared: bool = False  # A view or an object holds it.
    is_waiting: bool = False  # An expression has held it during a call.


@dataclass(frozen=True, eq=False)
class Dict(Opaque):
    """`fixed` has its keys, as Python has them."""

    noun = "a dict"
    origin: Origin | None = None

    @property
    def _origin(self) -> Origin:
        assert self.origin
        return self.origin

    def with_items(self, items: dict[Hashable, Value]) -> "Dict":
        fields = {key if isinstance(key, str) else f"<{key!r}>": value for key, value in items.items()}
        return replace(self, fields=fields, fixed=tuple(items))

    def _items(self) -> dict[Hashable, Value]:
        return dict(zip(self.fixed, self.fields.values(), strict=True))

    def count_items(self) -> int:
        return len(self.fixed)

    def sequence(self) -> SequenceValue:
        return as_sequence(key_value(self.fixed))

    def pairs(self) -> Value:
        return tuple((key_value(key), value) for key, value in self._items().items())

    def contains(self, key: Value) -> Scalar:
        return place_of(as_key(key), self.fixed) >= 0

    def _at(self, place: Scalar) -> Value:
        try:
            return pick(list(self.fields.values()), maximum(place, 0)) if self.fields else lift(0)
        except NotConstant as error:
            unknown = NotConstant("this key must be known when compiling", [place.ir], error.help)
            if _needs_table(unknown, list(self.fields.values())):
                self._changes()
            raise unknown from None

    def subscript(self, key: Value) -> Value:
        if isinstance(key, str) and key not in self.fixed and (advice := suggest(key, self.fields)):
            require(False, f"the dict does not have the key {key!r}", advice=advice)
        _require_key((place := place_of(as_key(key), self.fixed)) >= 0, key)
        return self._at(place)

    def choices(self, key: Value) -> tuple[Sequence[Value], Scalar] | None:
        """The values and the place of this key's, unless that is known now."""
        if (place := place_of(as_key(key), self.fixed)).is_constant:
            return None
        _require_key(place >= 0, key)
        return list(self.fields.values()), place

    def _get(self, key: Value, default: Value = None, /) -> Value:
        place = place_of(as_key(key), self.fixed)
        return _or_default(self._origin.tracer, place >= 0, lambda: self._at(place), default)

    def store(self, key: Value, value: Value) -> None:
        if (known := constant_key(as_key(key))) is UNKNOWN:
            _allow_unknown_keys(as_key(key), [value])
        if known is UNKNOWN or not (holders := self._holders(known)):
            self._changes()
        else:
            changed = self._origin.tracer.named(holders[0][1], self.with_items(self._items() | {known: value}))
            for frame, name in holders:
                frame.env[name] = changed

    def _changes(self, *_: Value) -> Value:
        """The next trace makes it a hash table."""
        if self._origin.facts.is_old(CHANGES):
            raise UserError("this dict cannot be changed here", help="change a copy: `d = dict(d)`")
        self._origin.facts.learn(CHANGES)
        return lift(0)

    def _viewed(self, items: Value) -> Value:
        self._origin.is_shared = True
        return items

    def _holders(self, key: Hashable) -> list[tuple[Frame, str]]:
        """The variables that can be given a changed dict, if nothing could tell that from a change in place."""
        origin, tracer = self._origin, self._origin.tracer
        frames = [tracer.frame, *(() if origin.is_waiting else tracer.callers)]
        if origin.is_shared or origin.frame not in frames:
            return []
        for frame in frames:
            frames += [frame.parent] if frame.parent and frame.parent not in frames else []
        variables = {(frame, name): value for frame in frames for name, value in frame.env.items()}
        values = [part for value in variables.values() for part in _parts(value, set(frames))]
        if any(map(_may_hide_a_dict, values)):
            return []
        held = (one for one in values if isinstance(one, Dict))
        copies = sum(one.origin is origin or (bool(one.fixed) and one.fixed == self.fixed) for one in held)
        holders = [place for place, value in variables.items() if isinstance(value, Dict) and value.origin is origin]
        if any(name in loop.sources for frame, name in holders for loop in frame.loops):
            return []
        is_one_each = len({frame for frame, _ in holders}) == len(holders) == copies
        if not (is_one_each and any(frame is tracer.frame for frame, _ in holders)):
            return []
        return holders if origin.block == ir.InsertionPoint.current.block or self._is_joined(key, holders) else []

    def _is_joined(self, key: Hashable, holders: Sequence[tuple[Frame, str]]) -> bool:
        """Whether branches and the `evolve` loop can pass on the changed dict, if no hash table could hold it."""
        origin, tracer, owner = self._origin, self._origin.tracer, ir.InsertionPoint.current.block.owner
        if key not in self.fixed or all(map(is_encodable, self.fields.values())):
            return False
        around = [owner, *ancestors(owner)]
        if origin.block.owner not in around:
            return False
        between = {op.name for op in around[: around.index(origin.block.owner)]}
        is_own = origin.frame is tracer.frame and len(holders) == 1
        if not between or between - {structure.Evolve.OPERATION_NAME, *["scf.if"] * is_own}:
            return False
        if structure.Evolve.OPERATION_NAME in between:
            origin.facts.learn(CARRIED)
            return any(STOPPED in loop.live for loop in origin.frame.loops[:1])
        return True

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return methods(
            get=self._get,
            keys=lambda: self._viewed(key_value(self.fixed)),
            values=lambda: self._viewed(tuple(self.fields.values())),
            items=lambda: self._viewed(self.pairs()),
            copy=lambda: dict_of(self._origin.tracer, self.pairs()),
            **dict.fromkeys(("pop", "setdefault", "update", "clear"), self._changes),
        )

    def delete(self, tracer: Tracer, key: Value) -> None:
        self._changes()


def _parts(value: Value, seen: set[Frame]) -> Iterator[Value]:
    """The value and all that it holds, but for the variables of the frames that have been `seen`."""
    yield value
    held: list[Value] = []
    match value:
        case tuple():
            held += value
        case Record():
            held += value.fields.values()
        case UnrolledList():
            held += value.items
        case Function() if not is_from_library(value):
            held += value.defaults.values()
            if value.frame not in seen:
                seen.add(value.frame)
                held += value.frame.env.values()
    for part in held:
        yield from _parts(part, seen)


def _may_hide_a_dict(value: Value) -> bool:
    is_method = isinstance(value, Builtin) and isinstance(value.body, functools.partial)
    is_reader = is_method and value.name in ("get", "keys", "values", "items", "copy")
    return is_reader or (isinstance(value, IteratorValue) and value.user is None)


def dicts_in(value: Value) -> list[Dict]:
    return [held for held in _parts(value, set()) if isinstance(held, Dict)]


def note_waiting(value: Value) -> None:
    for held in dicts_in(value):
        held._origin.is_waiting = True


def note_shared(value: Value) -> None:
    for held in dicts_in(value):
        held._origin.is_shared = True


def _view(current: Callable[[], SequenceValue]) -> DictView:
    return DictView(**vars(current()), current=current)


class HashDict(HashTable):
    noun = "a dict"

    def sequence(self) -> SequenceValue:
        return self.entries(self.key_at)

    def pairs(self) -> SequenceValue:
        return self.entries(lambda entry: (self.key_at(entry), self.value_at(entry)))

    def subscript(self, key: Value) -> Value:
        is_present, entry = self.find(key)
        _require_key(is_present, key)
        return self.value_at(entry)

    def store(self, key: Value, value: Value) -> None:
        self.make_room()
        self.set_value(self.insert(key), value)

    def fill(self, pair: Value) -> None:
        key, value = _pair(pair)
        self.set_value(self.insert(key), value)

    def _takes_list(self, value: Value) -> bool:
        """Whether the value is a list, and there is room for lists. If not, there is in the next trace."""
        if dict_lists.is_inner_list(value):
            self.fixed.facts.learn(dict_lists.HOLDS_LISTS)
        elif "lists" in self.fields:
            raise UserError(f"a dict of lists that is built at run time cannot also hold {describe(value)}")
        return "lists" in self.fields

    def set_value(self, entry: Scalar, value: Value) -> None:
        if self._takes_list(value):
            ragged_methods.store(self.tracer, self.fields["lists"], entry, value)
        elif not dict_lists.is_inner_list(value):
            super().set_value(entry, value)

    def value_at(self, entry: Scalar) -> Value:
        return self.fields["lists"].subscript(entry) if "lists" in self.fields else super().value_at(entry)

    def clear(self) -> None:
        super().clear()
        if "lists" in self.fields:
            dict_lists.clear(self.tracer, self.fields["lists"])

    def _value_or(self, is_present: Scalar, entry: Scalar, default: Value) -> Value:
        return _or_default(self.tracer, is_present, lambda: self.value_at(entry), default)

    def _get(self, key: Value, default: Value = None, /) -> Value:
        return self._value_or(*self.find(key), default)

    def _set_default(self, key: Value, default: Value, /) -> Value:
        self.make_room()
        if self._takes_list(default):
            is_present, entry = self.contains(key), self.insert(key)
            with when(~is_present):
                dict_lists.begin(self.tracer, self.fields["lists"], entry, default)
            return self.value_at(entry)
        if not is_encodable(default):
            raise UserError("a dict that is built at run time holds numbers, strings, tuples of them, or lists")
        return self.value_at(self.insert(key, default))

    def _pop(self, key: Value, default: Value = _ABSENT, /) -> Value:
        is_present, entry = self.discard(key)
        if default is not _ABSENT:
            return self._value_or(is_present, entry, default)
        _require_key(is_present, key)
        return self.value_at(entry)

    def delete(self, tracer: Tracer, key: Value) -> None:
        self._pop(key)

    def _update(self, other: Value, /) -> None:
        comprehensions.for_each(self.tracer, pairs_of(other), lambda pair: self.store(*_pair(pair)))

    def _copy(self) -> "HashDict":
        copy = replace(
            self, **dict(zip(("fields", "fixed"), dict_table(self.tracer, self.fixed.capacity), strict=True))
        )
        comprehensions.for_each(self.tracer, self.pairs(), copy.fill)
        return copy

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return methods(
            get=self._get,
            keys=lambda: _view(self.sequence),
            values=lambda: _view(lambda: self.entries(self.value_at)),
            items=lambda: _view(self.pairs),
            setdefault=self._set_default,
            pop=self._pop,
            update=self._update,
            clear=self.clear,
            copy=self._copy,
        )


def dict_table(tracer: Tracer, initial: int) -> tuple[dict[str, Value], Value]:
    fields, layout = new_table(tracer, facts := facts_here(tracer), initial, has_values=True)
    if dict_lists.HOLDS_LISTS in facts.known():
        fields["lists"] = dict_lists.empty_lists(tracer, layout.capacity)
    return fields, layout


def pairs_of(value: Value) -> Value:
    return value.pairs() if hasattr(value, "pairs") else value


def _pair(value: Value) -> list[Value]:
    if len(items := items_of(value, "the length of an item")) != 2:
        raise UserError(f"each item of a dict is a key and a value, not {len(items)} things")
    return items


def fixed_dict(tracer: Tracer, items: dict[Value, Value]) -> Dict:
    origin = Origin(tracer, facts_here(tracer), tracer.frame, ir.InsertionPoint.current.block)
    return Dict({}, (), origin).with_items(items)


def dict_of(tracer: Tracer, source: Value) -> Value:
    """From another dict, or from pairs."""
    pairs = pairs_of(source)
    sequence = as_sequence(pairs)
    if isinstance(pairs, tuple) or sequence.unrolled or (isinstance(pairs, Array) and pairs.constant):
        items = [_pair(pair) for pair in (pairs if isinstance(pairs, tuple) else items_of(pairs, "a dict's length"))]
        keys = [as_key(key) for key, _ in items]
        known = [constant_key(key) for key in keys]
        if UNKNOWN not in known and not facts_here(tracer).is_old(CHANGES):
            return fixed_dict(tracer, {key: value for key, (_, value) in zip(known, items, strict=True)})
        if UNKNOWN in known:
            _allow_unknown_keys(tuple(keys), [value for _, value in items])
    table = HashDict(*dict_table(tracer, lift(sequence.length).high))
    comprehensions.for_each(tracer, sequence, table.fill)
    return table


def display(tracer: Tracer, node: ast.Dict) -> Value:
    """A missing key stands for `**`."""
    nodes = [part for pair in zip(node.keys, node.values, strict=True) for part in pair if part]
    values, pairs = iter(expressions.in_order(tracer, nodes)), list[Value]()
    for key in node.keys:
        pairs += [(next(values), next(values))] if key else items_of(pairs_of(next(values)), "the length of this dict")
    return dict_of(tracer, tuple(pairs))


def comprehend(tracer: Tracer, node: ast.DictComp) -> Value:
    if isinstance(node.value, ast.List) and not node.value.elts:  # Then the number of keys need not be known.
        keys = as_sequence(
            comprehensions.comprehend(tracer, ast.copy_location(ast.ListComp(node.key, node.generators), node))
        )
        is_short = isinstance(keys.length, int) and keys.length <= MAX_UNROLLED
        empty = replace(keys, item=lambda number: (keys.item(number), lists.list_of(tracer, [])))
        return dict_of(tracer, replace(empty, unrolled=keys.unrolled or is_short))
    pair = ast.copy_location(ast.Tuple([node.key, node.value], ast.Load()), node.key)
    pairs = ast.copy_location(ast.ListComp(pair, node.generators), node)
    return dict_of(tracer, comprehensions.comprehend(tracer, pairs))
