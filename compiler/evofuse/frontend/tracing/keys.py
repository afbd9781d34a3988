"""The keys of dicts and sets: finding one among constants, and writing one as integers."""

import functools
import math
import operator
from collections.abc import Hashable, Sequence

import numpy as np

from evofuse.builder.array import Array, ravel
from evofuse.builder.control import check
from evofuse.builder.memory import Combine
from evofuse.builder.ops import BOOL, F64, I64
from evofuse.builder.scalar import Scalar, is_nan, lift, maximum, select
from evofuse.frontend.tracing import strings
from evofuse.frontend.tracing.aliasing import Aliasing
from evofuse.frontend.tracing.constants import MAX_LISTED
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.picking import place_among, strings_of
from evofuse.frontend.tracing.sequences import items_of
from evofuse.frontend.tracing.values import Label, String, Text, Value, describe, is_list
from evofuse_runtime.errors import UserError

UNKNOWN: Hashable = object()
ANY_LETTER = "\0any letter"
DENSE_RANGE = 1024  # Integers that lie this close together are found by subtraction.


def as_key(value: Value) -> Value:
    """A list of tuples is an array, so a row of one stands for a tuple."""
    if is_list(value):
        return tuple(map(as_key, items_of(value, "the length of a key")))
    if not (value is None or isinstance(value, Scalar) or strings.is_string(value)):
        raise UserError(
            f"{describe(value)} cannot be a key or a member of a set", help="use numbers, strings or tuples"
        )
    return value


def constant_key(key: Value) -> Hashable:
    """The key as Python has it, or `UNKNOWN`."""
    if isinstance(key, tuple):
        parts = tuple(map(constant_key, key))
        return UNKNOWN if UNKNOWN in parts else parts
    if isinstance(key, Scalar):
        return key.constant if key.is_constant else UNKNOWN
    return UNKNOWN if isinstance(key, Label | String) else key


def key_value(key: Hashable) -> Value:
    if isinstance(key, tuple):
        return tuple(map(key_value, key))
    return lift(key) if isinstance(key, int | float) else key


def _form(key: Value) -> Hashable:
    if isinstance(key, tuple):
        return tuple(map(_form, key))
    return None if key is None else str if strings.is_string(key) else float


def _flat(key: Value) -> list[Value]:
    return [part for item in key for part in _flat(item)] if isinstance(key, tuple) else [key]


def _code(part: Value, column: Sequence[Value]) -> tuple[Scalar, Sequence[Value]]:
    """Some values that include the column's, and the place of `part` among them, or -1."""
    known = list(dict.fromkeys(column))
    if not isinstance(part, Scalar):
        return lift(0) if part is None else place_among(part, known), known
    if not part.is_float and all(isinstance(one, int) for one in known) and max(known) - min(known) < DENSE_RANGE:
        low, high, number = int(min(known)), int(max(known)), part.to(I64)
        return select((number >= low) & (number <= high), number - low, -1), range(low, high + 1)
    values = Array.of_constants(np.array(known))
    hits = Array.generate(values.shape, lambda at: select(values[at[0]] == part, at[0], -1))
    return hits.reduce(Combine.MAX), known


def place_of(key: Value, keys: Sequence[Hashable]) -> Scalar:
    """Where a key stands among constant keys, or -1."""
    if (known := constant_key(key)) is not UNKNOWN:
        return lift(keys.index(known) if known in keys else -1)
    rows = {place: _flat(other) for place, other in enumerate(keys) if _form(other) == _form(key)}
    if not rows:
        return lift(-1)
    codes, axes = zip(*map(_code, _flat(key), zip(*rows.values(), strict=True)), strict=True)
    if math.prod(shape := [len(axis) for axis in axes]) > MAX_LISTED:
        raise NotConstant("these keys are too far apart to be looked up at run time", [code.ir for code in codes])
    places = np.full(shape, -1, I64)
    for place, row in rows.items():
        places[tuple(axis.index(part) for axis, part in zip(axes, row, strict=True))] = place
    inside = functools.reduce(operator.and_, (code >= 0 for code in codes))
    position = ravel([maximum(code, 0) for code in codes], shape)
    is_identity = np.array_equal(places.ravel(), np.arange(places.size))
    found = position if is_identity else Array.of_constants(places.ravel())[position]
    return select(inside, found, -1).within(-1, len(keys) - 1)


class Facts:
    """What traces have found out about the dicts or sets that are made at one place. News causes another trace."""

    def __init__(self, aliasing: Aliasing, *site: Hashable) -> None:
        self.aliasing, self.site = aliasing, site

    def about(self, topic: Hashable) -> "Facts":
        return Facts(self.aliasing, *self.site, topic)

    def learn(self, fact: Hashable) -> None:
        self.aliasing.found.add((self.site, fact))

    def known(self) -> set[Value]:
        return {fact for site, fact in self.aliasing.found if site == self.site}

    def is_old(self, fact: Hashable) -> bool:
        """Whether it was known when this trace began."""
        return (self.site, fact) in self.aliasing.known


class Encoding(Facts):
    """How a key or a value is held in integers. The facts are strings, lengths of tuples and types of numbers."""

    def _parts(self) -> list["Encoding"]:
        length = max((fact for fact in self.known() if isinstance(fact, int)), default=0)
        return [Encoding(self.aliasing, *self.site, number) for number in range(length)]

    def _strings(self) -> tuple[str, ...]:
        return tuple(sorted(fact for fact in self.known() if isinstance(fact, str)))

    def width(self) -> int:
        return sum(part.width() for part in self._parts()) or 1

    def encode(self, value: Value, is_key: bool) -> list[Scalar]:
        if isinstance(value, Scalar):
            self.learn({"b": bool, "i": int, "f": float}[value.dtype.kind])
        elif isinstance(value, tuple) and value:
            self.learn(len(value))
        elif isinstance(value, str | Label):
            for string in strings_of(value):
                self.learn(string)
        elif strings.is_letter(value):
            self.learn(ANY_LETTER)
        else:
            raise UserError(f"a dict or set that is built at run time cannot hold {describe(value)}")
        if len({fact if isinstance(fact, int) else type(fact) for fact in self.known()}) > 1:
            what = "keys" if is_key else "values"
            raise UserError(f"the {what} of a dict or set that is built at run time must be of one kind")
        if isinstance(value, tuple):
            return [word for part, item in zip(self._parts(), value, strict=True) for word in part.encode(item, is_key)]
        if ANY_LETTER in self.known() and not isinstance(value, Scalar):
            if not strings.is_letter(value):
                raise UserError("a dict or set of letters that is built at run time cannot hold longer strings")
            return [strings.as_code(value)]
        if not isinstance(value, Scalar):
            return [place_among(value, self._strings())]
        if float not in self.known():
            return [value.to(I64)]
        if is_key:
            check(~is_nan(value), "NaN cannot be a key or a member of a set")
        return [(select(value == 0, 0.0, value.to(F64)) if is_key else value.to(F64)).bits_as(I64)]

    def decode(self, words: list[Scalar]) -> Value:
        """Takes its words from the front. They run out only in a trace that will be repeated."""
        if parts := self._parts():
            return tuple(part.decode(words) for part in parts)
        word, known = words.pop(0) if words else lift(0), self.known()
        if ANY_LETTER in known:
            return strings.letter(word)
        if choices := self._strings():
            return Text({"index": word.within(0, len(choices) - 1)}, choices)
        return word.bits_as(F64).weakened() if float in known else word.to(BOOL) if known == {bool} else word.weakened()


def is_encodable(value: Value) -> bool:
    return (
        all(map(is_encodable, value))
        if isinstance(value, tuple)
        else isinstance(value, Scalar | str | Label) or strings.is_letter(value)
    )
