"""Strings that are known only at run time, as the codes of their letters. `stdlib/_strings.ga` has their methods."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evofuse.builder.array import Array, as_dim
from evofuse.builder.memory import Combine
from evofuse.builder.ops import BOOL, I64
from evofuse.builder.scalar import Scalar, lift, maximum
from evofuse.frontend.tracing.conversions import as_array, as_integer, concatenate, repeated
from evofuse.frontend.tracing.picking import place_among, strings_of
from evofuse.frontend.tracing.values import Label, ListTag, String, Text, Value, describe
from evofuse_runtime.errors import UserError

LETTERS = 0x110000


def is_string(value: Value) -> bool:
    return isinstance(value, str | Label | String)


def of_codes(codes: Array) -> String:
    return String({"codes": replace(codes.astype(I64).detached(), tag=ListTag(weak=True))})


def letter(code: Scalar) -> Value:
    if code.is_constant and 0 <= code.constant < LETTERS:
        return chr(code.constant)
    return of_codes(Array.of_items([code], dtype=I64))


def codes_of(value: Value) -> Array:
    if isinstance(value, String):
        return value.fields["codes"]
    if isinstance(value, str):
        return replace(as_array(value), tag=ListTag(weak=True))
    if not isinstance(value, Label):
        raise UserError(f"this must be a string, not {describe(value)}")
    index, lengths = value.fields["index"], [len(text) for text in value.fixed]
    if not isinstance(index, Scalar):
        raise UserError("these are the choices of many genes", help="take one of them")
    width = max(lengths)
    table = Array.of_constants(np.array([[*map(ord, text.ljust(width + 1))] for text in value.fixed], I64))
    length = width if min(lengths) == width else Array.of_constants(np.array(lengths))[index].within(0, width)
    row = table.remap([length], lambda at: [index, at[0]])
    return replace(row, constant=False, unrolled=False, tag=ListTag(weak=True))


def is_letter(value: Value) -> bool:
    """Whether it is certain to be a string of one letter."""
    if isinstance(value, String):
        return codes_of(value).is_single
    texts = (value,) if isinstance(value, str) else value.fixed if isinstance(value, Label) else ()
    return {len(text) for text in texts} == {1}


def as_code(value: Value) -> Value:
    """A letter as its code. Anything else stays as it is."""
    return codes_of(value)[0].weakened() if is_letter(value) else value


def stand_ins(texts: Sequence[Value]) -> list[Value]:
    """Strings of one form, such that a variable which can hold them all can hold each of `texts`."""
    built = [text for text in texts if isinstance(text, String)]
    choices = tuple(sorted({choice for text in texts if not isinstance(text, String) for choice in strings_of(text)}))
    if built:
        return [*built, *(of_codes(codes_of(choice)) for choice in choices)]
    return [Text({"index": lift(index)}, choices) for index in range(len(choices))]


def in_form_of(template: Value, text: Value) -> Value:
    if isinstance(template, String):
        return text if isinstance(text, String) else of_codes(codes_of(text))
    return Text({"index": place_among(text, template.fixed)}, template.fixed) if isinstance(template, Text) else text


def concatenated(parts: Sequence[Value]) -> Value:
    if all(isinstance(part, str) for part in parts):
        return "".join(parts)
    return of_codes(concatenate([codes_of(part) for part in parts]))


def multiplied(text: Value, count: Value) -> Value:
    times = as_integer(count, "the count")
    copies = repeated(codes_of(text).stored(), times)  # It refuses a string that is too long.
    return text * times.constant if isinstance(text, str) and times.is_constant else of_codes(copies)


def occurrences(text: Value, part: Value) -> Array:
    """For each place of `text` with room for `part`, whether that begins there."""
    codes, wanted = codes_of(text).stored(), codes_of(part).stored()
    length, width = lift(codes.shape[0]), lift(wanted.shape[0])
    places = [as_dim(maximum(length - width + 1, 0))]
    if length.high == 0 or width.high == 0 or width.low > length.high:
        return Array(tuple(places), BOOL, lambda _: lift(True))

    def begins(start: Scalar) -> Scalar:
        if wanted.is_single:
            return codes[start] == wanted[0]
        return Array.generate(wanted.shape, lambda at: codes[start + at[0]] == wanted[at[0]]).reduce(Combine.MIN)

    return Array.generate(places, lambda at: begins(at[0]), codes, wanted)


def contains(text: Value, part: Value) -> Scalar:
    return occurrences(text, part).reduce(Combine.MAX)


def equal(first: Value, second: Value) -> Scalar:
    if is_letter(first) and is_letter(second):
        return lift(as_code(first) == as_code(second))
    same_length = lift(codes_of(first).shape[0]) == codes_of(second).shape[0]
    return same_length if same_length.constant is False else same_length & contains(first, second)
