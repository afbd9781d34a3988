"""Sets. A small or constant one is only its items, until a trace finds that it changes. Others are hash tables."""

import ast
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from evofuse.builder.array import Array, capacity
from evofuse.builder.control import Var, check, choose, loop, when
from evofuse.builder.memory import Combine
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Scalar, count_ones, is_nan, lift, select
from evofuse.frontend.tracing import comprehensions, dicts
from evofuse.frontend.tracing.conversions import as_array, elementwise
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.hash_tables import HashTable, new_table
from evofuse.frontend.tracing.keys import UNKNOWN, Facts, as_key, constant_key, key_value, place_of
from evofuse.frontend.tracing.picking import MAX_UNROLLED
from evofuse.frontend.tracing.sequences import as_sequence, in_any_order, samples
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Record, SequenceValue, Value, describe
from evofuse_runtime.errors import UserError

SEARCHED_SIZE = 64  # Up to this many numbers are compared one by one, with no hash table.
_OPERATORS = {ast.BitOr: "union", ast.BitAnd: "intersection", ast.Sub: "difference", ast.BitXor: "symmetric_difference"}


class Set(Record):
    noun = "a set"
    tracer: Tracer

    def contains(self, item: Value) -> Scalar:
        raise NotImplementedError

    def count_items(self) -> Scalar:
        raise NotImplementedError

    def unordered(self) -> Value:
        """Each member once."""
        raise NotImplementedError

    def writable(self) -> "HashSet":
        raise NotImplementedError

    def sequence(self) -> SequenceValue:
        raise UserError("the order of a set's members is not defined", help="use `sorted(…)` of it")

    def _selected(self, other: Value, keeps: bool, into: "HashSet | None" = None) -> "HashSet":
        """The members that are in the other one, or else those that are not."""
        other, members = as_set(self.tracer, other), as_sequence(self.unordered())
        result = into or _empty(self.tracer, dicts.facts_here(self.tracer), lift(members.length).high)

        def add(item: Value) -> None:
            with when(other.contains(item) == keeps):
                result.insert(item)

        comprehensions.for_each(self.tracer, members, add)
        return result

    def union(self, *others: Value) -> "HashSet":
        return _hashed(self.tracer, dicts.facts_here(self.tracer), self, *others)

    def intersection(self, other: Value, /) -> "HashSet":
        return self._selected(other, True)

    def difference(self, other: Value, /) -> "HashSet":
        return self._selected(other, False)

    def symmetric_difference(self, other: Value, /) -> "HashSet":
        other = as_set(self.tracer, other)
        both = _empty(self.tracer, dicts.facts_here(self.tracer), self.count_items().high + other.count_items().high)
        return other._selected(self, False, self._selected(other, False, both))

    def _shared(self, other: "Set") -> Scalar:
        count = Var(Scalar(0, I64))
        comprehensions.for_each(
            self.tracer, self.unordered(), lambda item: count.set(count.get() + other.contains(item))
        )
        return count.get()

    def compare(self, op: ast.cmpop, other: Value) -> Scalar:
        if not isinstance(other, Set):
            raise UserError(f"a set cannot be compared with {describe(other)}")
        shared = self._shared(other)
        is_within, is_around = shared == self.count_items(), shared == other.count_items()
        relations = {
            ast.Eq: is_within & is_around,
            ast.NotEq: ~(is_within & is_around),
            ast.LtE: is_within,
            ast.Lt: is_within & ~is_around,
            ast.GtE: is_around,
            ast.Gt: is_around & ~is_within,
        }
        return relations[type(op)]

    def _operation(self, op: ast.operator, other: Value) -> str:
        if type(op) not in _OPERATORS or not isinstance(other, Set):
            raise UserError("a set takes `|`, `&`, `-` and `^`, with another set")
        return _OPERATORS[type(op)]

    def combine(self, op: ast.operator, other: Value) -> Value:
        return getattr(self, self._operation(op, other))(other)

    def combine_in_place(self, op: ast.operator, other: Value) -> None:
        if self._operation(op, other) == "union":
            self._update(other)
        else:
            result = self.combine(op, other)
            self.writable().clear()
            self._update(result)

    def _add(self, item: Value, /) -> None:
        (table := self.writable()).make_room()
        table.insert(item)

    def _update(self, *others: Value) -> None:
        for other in others:
            comprehensions.for_each(self.tracer, in_any_order(other), self._add)

    def _discard(self, item: Value, /) -> None:
        self.writable().discard(item)

    def _remove(self, item: Value, /) -> None:
        require(self.writable().discard(item)[0], "the set does not have what is removed", advice="use `discard`")

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return dicts.methods(
            **{name: getattr(self, name) for name in _OPERATORS.values()},
            add=self._add,
            update=self._update,
            discard=self._discard,
            remove=self._remove,
            clear=lambda: self.writable().clear(),
            copy=lambda: set_of(self.tracer, self),
            issubset=lambda other: self.compare(ast.LtE(), as_set(self.tracer, other)),
            issuperset=lambda other: self.compare(ast.GtE(), as_set(self.tracer, other)),
            isdisjoint=lambda other: self._shared(as_set(self.tracer, other)) == 0,
        )


class HashSet(HashTable, Set):  # type: ignore[override]
    def unordered(self) -> Value:
        return self.entries(self.key_at)

    def writable(self) -> "HashSet":
        return self


@dataclass(frozen=True, eq=False)
class _Unchanged(Set):
    tracer: Tracer = None  # type: ignore[assignment]
    facts: Facts = None  # type: ignore[assignment]

    def writable(self) -> HashSet:
        """A stand-in, until the next trace makes this a hash table."""
        if self.facts.is_old(dicts.CHANGES):
            raise UserError("this set cannot be changed here", help="change a copy: `s = set(s)`")
        self.facts.learn(dicts.CHANGES)
        return _empty(self.tracer, self.facts, 0)


class ConstantSet(_Unchanged):
    """`fixed` has its members, as Python has them."""

    def contains(self, item: Value) -> Scalar:
        return place_of(as_key(item), self.fixed) >= 0

    def count_items(self) -> Scalar:
        return lift(len(self.fixed))

    def as_numbers(self) -> Set:
        """The form in which one of several can be chosen at run time, if it holds numbers."""
        if not all(isinstance(member, int | float) for member in self.fixed):
            return self
        return NumberSet(
            {"numbers": Array.of_constants(np.array(self.fixed or np.zeros(0, I64)))}, None, self.tracer, self.facts
        )

    def unordered(self) -> Value:
        members = key_value(self.fixed)
        is_numbers = members and all(isinstance(member, Scalar) for member in members)
        return replace(as_sequence(members), unrolled=False) if is_numbers else members


class FixedSet(ConstantSet):
    """One of Python's own, which has told the order of its members."""

    def sequence(self) -> SequenceValue:
        return as_sequence(self.unordered())


class NumberSet(_Unchanged):
    """The field `numbers` may have a member more than once."""

    def contains(self, item: Value) -> Scalar:
        if not isinstance(as_key(item), Scalar):
            return lift(False)
        return as_array(elementwise(lambda number: number == item, self.fields["numbers"])).reduce(Combine.MAX)

    def count_items(self) -> Scalar:
        numbers = self.fields["numbers"]
        by_pairs = functools.partial(_count_by_pairs, numbers)
        if numbers.dtype.kind == "f":
            count = by_pairs()[0]
        else:
            numbers = numbers.astype(I64)
            span = numbers.reduce(Combine.MAX) - numbers.reduce(Combine.MIN)
            count = choose((span >= 0) & (span < 64), lambda: _count_by_bits(numbers), by_pairs)[0]
        return count.within(0, capacity(numbers.shape)).weakened()

    def unordered(self) -> Value:
        return _hashed(self.tracer, self.facts.about("members"), self.fields["numbers"]).unordered()


def _count_by_bits(numbers: Array) -> list[Scalar]:
    """Integers that are less than 64 apart differ in their last six bits."""
    seen = Var(Scalar(0, I64))
    with loop(numbers.shape[0]) as i:
        seen.set(seen.get() | Scalar(1, I64) << (numbers[i] & 63))
    return [count_ones(seen.get())]


def _count_by_pairs(numbers: Array) -> list[Scalar]:
    count = Var(Scalar(0, I64))
    with loop(numbers.shape[0]) as i:
        repeats = Array.generate([i], lambda j: numbers[j[0]] == numbers[i]).reduce(Combine.MAX)
        count.set(count.get() + select(repeats, 0, 1))
    return [count.get()]


def _empty(tracer: Tracer, facts: Facts, room: int) -> HashSet:
    return HashSet(*new_table(tracer, facts, room, has_values=False))


def _hashed(tracer: Tracer, facts: Facts, *sources: Value) -> HashSet:
    sequences = [as_sequence(in_any_order(source)) for source in sources]
    table = _empty(tracer, facts, sum(lift(sequence.length).high for sequence in sequences))
    for sequence in sequences:
        comprehensions.for_each(tracer, sequence, table.insert)
    return table


def as_set(tracer: Tracer, value: Value) -> Value:
    return value if isinstance(value, Set) else set_of(tracer, value, dicts.facts_here(tracer).about("argument"))


def set_of(tracer: Tracer, source: Value, facts: Facts | None = None) -> Set:
    source, facts = in_any_order(source), facts or dicts.facts_here(tracer)
    sequence = as_sequence(source)
    if facts.is_old(dicts.CHANGES):
        return _hashed(tracer, facts, sequence)
    length = lift(sequence.length)
    is_listed = isinstance(source, tuple) or (length.is_constant and length.high <= MAX_UNROLLED)
    if is_listed and (not isinstance(source, Array) or source.constant or not length.high):
        items = source if isinstance(source, tuple) else (sequence.item(lift(number)) for number in range(length.high))
        members = list(
            itertools.takewhile(lambda key: key is not UNKNOWN, (constant_key(as_key(one)) for one in items))
        )
        if len(members) == length.high:
            return ConstantSet({}, tuple(dict.fromkeys(members)), tracer, facts)
    if length.high > SEARCHED_SIZE or not all(isinstance(sample, Scalar) for sample in samples(sequence)):
        return _hashed(tracer, facts, sequence)
    numbers = as_array(source if isinstance(source, Array) else sequence)
    numbers = replace(numbers.snapshot() if numbers.reads else numbers.stored(), put=None, base=None, tag=None)
    if numbers.dtype.kind == "f":
        check(~as_array(elementwise(is_nan, numbers)).reduce(Combine.MAX), "NaN cannot be a key or a member of a set")
    return NumberSet({"numbers": numbers}, None, tracer, facts)


def comprehend(tracer: Tracer, node: ast.SetComp) -> Set:
    items = ast.copy_location(ast.ListComp(node.elt, node.generators), node)
    return set_of(tracer, comprehensions.generator(tracer, items, any_order=True)())
