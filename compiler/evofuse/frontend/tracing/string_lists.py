"""Lists of strings that change. Each item is held as a code, which is a letter's own or a longer string's hash."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing import strings
from evofuse.frontend.tracing.aliasing import Aliasing
from evofuse.frontend.tracing.picking import looked_up, strings_of
from evofuse.frontend.tracing.values import Builtin, Label, ListTag, Text, Value, holds_letters
from evofuse_runtime.errors import UserError

_CHANGE = ("lists of strings", "change")
_FOR_ANY_ITEMS = ("len", "enumerate", "zip", "reversed")


def is_item(value: Value) -> bool:
    """Whether it is a letter, or one of some constant strings."""
    is_chosen = isinstance(value, Label) and isinstance(value.fields["index"], Scalar)
    return is_chosen or isinstance(value, str) or strings.is_letter(value)


def are_items(values: Value) -> bool:
    return isinstance(values, tuple) and bool(values) and all(map(is_item, values))


def note_change(aliasing: Aliasing, container: Value) -> None:
    """Lists of strings are tuples, until a trace finds that one changes."""
    if are_items(container):
        aliasing.found.add(_CHANGE)


def are_arrays(aliasing: Aliasing) -> bool:
    return _CHANGE in aliasing.known


def tag_of(item: Value) -> ListTag:
    return ListTag(letters=True, strings=frozenset(strings_of(item) if isinstance(item, str | Label) else ()))


def _code(string: str) -> int:
    if len(string) == 1:
        return ord(string)
    import hashlib

    return strings.LETTERS + int.from_bytes(hashlib.blake2b(ascii(string).encode(), digest_size=7).digest(), "big")


def encoded(item: Value) -> Value:
    """Anything that is no item stays as it is."""
    if strings.is_letter(item) or not is_item(item):
        return strings.as_code(item)
    return lift(_code(item)) if isinstance(item, str) else looked_up([*map(_code, item.fixed)], item.fields["index"])


def array_of(items: Sequence[Value]) -> Array:
    codes = Array.of_items([encoded(item) for item in items], dtype=I64)
    return replace(codes, tag=ListTag.joined([tag_of(item) for item in items]))


@functools.cache
def _places(choices: tuple[str, ...]) -> np.ndarray:
    """The place of each string, by the remainder of its code."""
    codes = np.array([*map(_code, choices)])
    sizes = (len(codes) + step + step**3 // 64 for step in itertools.count())
    size = next(size for size in sizes if len(np.unique(codes % size)) == len(codes))
    table = np.zeros(size, I64)
    table[codes % size] = range(len(codes))
    return table


def decoded(code: Scalar, tag: ListTag) -> Value:
    if not tag.has_words:
        return strings.letter(code)
    table = _places(choices := tuple(sorted(tag.strings)))
    if code.is_constant:
        return choices[table[code.constant % len(table)]]
    place = Array.of_constants(table)[code % len(table)]
    return Text({"index": place.within(0, len(choices) - 1).weakened()}, choices)


def require_no_words(callee: Builtin, positional: Sequence[Value], named: dict[str, Value]) -> None:
    """For a built-in that would take the codes for numbers."""
    if not any(holds_letters(one) and one.tag.has_words for one in (*positional, *named.values())):
        return
    name = callee.name.removeprefix("_python_")
    is_method = isinstance(callee.body, functools.partial)
    if not (is_method or name in _FOR_ANY_ITEMS or name.startswith("_") or named.get("key") is not None):
        raise UserError(f"`{name}` cannot take a list of strings that changes", help="list their indices instead")
