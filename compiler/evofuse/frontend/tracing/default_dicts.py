"""`defaultdict` and `Counter`."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, replace

from evofuse.builder import collectives
from evofuse.builder.array import Array, as_dim
from evofuse.builder.scalar import Scalar, clip, lift
from evofuse.frontend.tracing import arithmetic, comprehensions, dict_lists
from evofuse.frontend.tracing.conversions import as_array, as_integer, as_scalar
from evofuse.frontend.tracing.dicts import HashDict, dict_table, facts_here, methods
from evofuse.frontend.tracing.sequences import as_sequence
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import SequenceValue, Value


@dataclass(frozen=True, eq=False)
class DefaultDict(HashDict):
    default: Value = None

    def subscript(self, key: Value) -> Value:
        return self._set_default(key, self.default)


class Counter(HashDict):
    def subscript(self, key: Value) -> Value:
        return self._get(key, lift(0))

    def delete(self, tracer: Tracer, key: Value) -> None:
        self.discard(key)

    def count(self, items: Value) -> None:
        def add(key: Value, amount: Value) -> None:
            entry = self.insert(key, lift(0))
            self.set_value(entry, arithmetic.binary(ast.Add(), self.value_at(entry), amount))

        if hasattr(items, "pairs"):
            comprehensions.for_each(self.tracer, items.pairs(), lambda pair: add(*pair))
        else:
            comprehensions.for_each(self.tracer, items, lambda key: add(key, lift(1)))

    def _update(self, other: Value, /) -> None:
        self.make_room()
        self.count(other)

    def _most_common(self, n: Value = None) -> SequenceValue:
        pairs = self.pairs()
        opposites = as_array(replace(pairs, item=lambda number: -as_scalar(pairs.item(number)[1])))
        order: Array = collectives.argsort(opposites)
        length = pairs.length if n is None else as_dim(clip(as_integer(n, "`n`"), 0, pairs.length))
        return replace(pairs, length=length, item=lambda number: pairs.item(order[number]))

    def attributes(self) -> dict[str, Callable[[], Value]]:
        def total() -> Scalar:
            return arithmetic.total(as_array(self.entries(self.value_at))).weakened()

        return super().attributes() | methods(most_common=self._most_common, total=total)


def default_dict(tracer: Tracer, default: Value) -> DefaultDict:
    if dict_lists.is_inner_list(default):
        facts_here(tracer).learn(dict_lists.HOLDS_LISTS)
    return DefaultDict(*dict_table(tracer, 0), default)


def counter_of(tracer: Tracer, items: Value) -> Counter:
    counter = Counter(*dict_table(tracer, lift(as_sequence(items).length).high))
    counter.count(items)
    return counter
