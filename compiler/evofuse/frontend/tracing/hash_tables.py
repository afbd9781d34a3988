"""The storage of dicts and sets that are built at run time: entries in order of insertion, and a hash index."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field

from evofuse.builder import collectives
from evofuse.builder.array import Array
from evofuse.builder.control import Var, check, loop_while, when
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Like, Scalar, lift, maximum, select
from evofuse.frontend.tracing.aliasing import attach
from evofuse.frontend.tracing.conversions import sized
from evofuse.frontend.tracing.keys import Encoding, Facts, as_key
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Record, SequenceValue, Value
from evofuse_runtime.abi.faults import FaultCode

LEAST_ROOM, MOST_ROOM = 32, 1024  # For entries that are added later, until a fault asks for more.
MOST_INITIAL = 1 << 16
_GOLDEN_RATIO = 0x9E3779B97F4A7C15 - 2**64
_USED, _SIZE, _SLOTS = range(3)


def _iterations(tracer: Tracer) -> int:
    return max(math.prod(tracer.context.trips), 1) * tracer.context.copies


@dataclass(frozen=True)
class Layout:
    """The words are two counts, the slots and the entries. An entry is a flag that it is present, a key and a value."""

    capacity: int
    key_width: int
    value_width: int
    grows: bool
    tracer: Tracer = field(compare=False)
    facts: Facts = field(compare=False)
    iterations: int = field(compare=False)  # About how often the place where it is made is reached.

    @property
    def slot_bits(self) -> int:
        return (2 * self.capacity - 1).bit_length()

    def start(self, entry: Like) -> Scalar:
        return lift(entry) * (1 + self.key_width + self.value_width) + (_SLOTS + 2**self.slot_bits)


def new_table(tracer: Tracer, facts: Facts, initial: int, has_values: bool) -> tuple[dict[str, Value], Layout]:
    """The parts of an empty `HashTable`, with room for `initial` entries and for those that are added later."""
    room = max(facts.about("room").known(), default=0) + (MOST_INITIAL if initial > MOST_INITIAL else 0)
    capacity = max((initial if initial <= MOST_INITIAL else 0) + room * tracer.inputs.capacity_factor, 1)
    keys, values = (Encoding(facts.aliasing, *facts.site, part).width() for part in ("key", "value"))
    layout = Layout(capacity, keys, values * has_values, room > 0, tracer, facts, _iterations(tracer))
    words, context = Array.empty(sized([layout.start(capacity).low]), I64), tracer.context
    index = words.remap([layout.start(1).low], lambda at: at)  # A failed lookup reads the first entry.
    index.assign(Array(index.shape, I64, lambda _: lift(0)))
    site = tracer.allocation_site("the table")
    allocation = tracer.aliasing.allocate(site, True, context.operator, context.generation is not None)
    return {"words": attach(words, allocation)}, layout


class HashTable(Record):
    """All of it is one array, so it is shared and copied by the rules for arrays. `fixed` is its `Layout`."""

    @property
    def tracer(self) -> Tracer:
        return self.fixed.tracer

    @property
    def words(self) -> Array:
        return self.fields["words"]

    def _encoding(self, part: str) -> Encoding:
        return Encoding(self.fixed.facts.aliasing, *self.fixed.facts.site, part)

    def _put(self, place: Like, words: list[Scalar]) -> None:
        context = self.tracer.context
        self.tracer.aliasing.write(self.words, context.operator, context.generation is not None, False)
        for offset, word in enumerate(words if self.words.put else ()):
            self.words[place + offset] = word

    def _probe(self, key: Value) -> tuple[list[Scalar], Scalar, Scalar]:
        """The key's words, its slot, and its entry or -1."""
        layout, table = self.fixed, self.words
        words = self._encoding("key").encode(as_key(key), is_key=True)[: layout.key_width]
        mixed = functools.reduce(lambda so_far, word: (so_far ^ word) * _GOLDEN_RATIO, words, Scalar(0, I64))
        last = 2**layout.slot_bits - 1
        slot = Var(mixed >> 64 - layout.slot_bits & last, (0, last))

        def entry() -> Scalar:
            return table[_SLOTS + slot.get()].within(0, layout.capacity) - 1

        def is_taken_by_another() -> Scalar:
            start = layout.start(maximum(found := entry(), 0))
            others = (table[start + 1 + offset] != word for offset, word in enumerate(words))
            return (found >= 0) & functools.reduce(operator.or_, others)

        with loop_while(is_taken_by_another, trips=1):
            slot.set(slot.get() + 1 & last)
        return words, slot.get(), entry()

    def _is_present(self, entry: Scalar) -> Scalar:
        return (entry >= 0) & (self.words[self.fixed.start(maximum(entry, 0))] != 0)

    def find(self, key: Value) -> tuple[Scalar, Scalar]:
        """Whether the key is present, and an entry that is safe to read either way."""
        entry = self._probe(key)[2]
        return self._is_present(entry), maximum(entry, 0)

    def contains(self, key: Value) -> Scalar:
        return self.find(key)[0]

    def count_items(self) -> Scalar:
        return self.words[_SIZE].within(0, self.fixed.capacity).weakened()

    def make_room(self) -> None:
        """Before entries are added that the table was not made with."""
        likely = 2 * _iterations(self.tracer) // self.fixed.iterations
        self.fixed.facts.about("room").learn(min(max(likely, LEAST_ROOM), MOST_ROOM))

    def insert(self, key: Value, first_value: Value = None) -> Scalar:
        """The key's entry, which is added if need be."""
        layout = self.fixed
        words, slot, found = self._probe(key)
        entry = Var(maximum(found, 0), (0, layout.capacity - 1))
        with when(~self._is_present(found)):
            # A key that comes back to a dict goes to its end. In a set it can have its old place.
            used, is_new = self.words[_USED], (found < 0) | (layout.value_width > 0)
            fits = ~is_new | (used < layout.capacity)
            if layout.grows:
                message = f"a dict or set has outgrown its room for {layout.capacity:,} entries"
                check(fits, message, advice="does the loop end?", code=FaultCode.CAPACITY)
            with when(fits):
                entry.set(select(is_new, used, found))
                self._put(_USED, [used + is_new, self.words[_SIZE] + 1])
                self._put(_SLOTS + slot, [entry.get() + 1])
                self._put(layout.start(entry.get()), [lift(1), *words])
                if first_value is not None:
                    self.set_value(entry.get(), first_value)
        return entry.get()

    def discard(self, key: Value) -> tuple[Scalar, Scalar]:
        """Gives what `find` would have given."""
        self.fixed.facts.learn("shrinks")
        is_present, entry = self.find(key)
        with when(is_present):
            self._put(self.fixed.start(entry), [lift(0)])
            self._put(_SIZE, [self.words[_SIZE] - 1])
        return is_present, entry

    def clear(self) -> None:
        self._put(_USED, [lift(0)])
        if self.words.put:
            index = self.words.remap([self.fixed.start(0).low], lambda at: at)
            index.assign(Array(index.shape, I64, lambda _: lift(0)))

    def set_value(self, entry: Scalar, value: Value) -> None:
        words = self._encoding("value").encode(value, is_key=False)[: self.fixed.value_width]
        self._put(self.fixed.start(entry) + 1 + self.fixed.key_width, words)

    def key_at(self, entry: Scalar) -> Value:
        start = self.fixed.start(entry) + 1
        return self._encoding("key").decode([self.words[start + offset] for offset in range(self.fixed.key_width)])

    def value_at(self, entry: Scalar) -> Value:
        start = self.fixed.start(entry) + 1 + self.fixed.key_width
        return self._encoding("value").decode([self.words[start + offset] for offset in range(self.fixed.value_width)])

    def entries(self, read: Callable[[Scalar], Value]) -> SequenceValue:
        """What `read` gives for each entry that is present, in order."""
        used = self.words[_USED].within(0, self.fixed.capacity).weakened()
        if "shrinks" not in self.fixed.facts.known():
            return SequenceValue(used, read, reads=self.words.reads)
        kept = collectives.nonzero(Array.generate([used], lambda at: self._is_present(at[0]), self.words))
        return SequenceValue(kept.shape[0], lambda number: read(kept[number]), reads=self.words.reads)
