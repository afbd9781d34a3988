"""What the library's functions on strings are made of."""

import re
from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.ops import BIT, BOOL
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.builtins.registry import intrinsic
from evofuse.frontend.tracing import strings
from evofuse.frontend.tracing.constants import static_string
from evofuse.frontend.tracing.conversions import as_array, as_integer
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.sequences import as_sequence, items_of
from evofuse.frontend.tracing.values import Value, describe, holds_letters
from evofuse_runtime.errors import UserError


@intrinsic
def _codes(text: Value) -> Array:
    return replace(strings.codes_of(text).detached(), tag=None)


@intrinsic
def _string(codes: Value) -> Value:
    return strings.of_codes(as_array(codes))


@intrinsic
def _occurrences(text: Value, part: Value) -> Array:
    return strings.occurrences(text, part)


@intrinsic
def _is_string(value: Value) -> Scalar:
    return lift(strings.is_string(value))


@intrinsic
def _expect_integer(number: Value) -> None:
    as_integer(number, "a number that is written as digits")


@intrinsic
def _integer_format(specification: Value) -> tuple[Scalar, ...]:
    """The base, the width, and whether zeros fill that."""
    if not (parts := re.fullmatch("(0?)([0-9]{0,4})([bodx])", static_string(specification, "the format"))):
        raise UserError("only formats of integers are compiled, such as `08b`, `3d` and `x`")
    return lift({"b": 2, "o": 8, "d": 10, "x": 16}[parts[3]]), lift(int(parts[2] or 0)), lift(bool(parts[1]))


@intrinsic
def _is_digit(number: Value) -> Scalar:
    """Whether that is certain while compiling."""
    if not isinstance(number, Scalar) or number.is_float or (number.dtype == BOOL and number.dtype is not BIT):
        raise UserError(f"`str` is only compiled for integers and strings, not {describe(number)}")
    return lift(number.low >= 0 and number.high <= 9)


@intrinsic
def _chr(i: Value, /) -> Value:
    code = as_integer(i, "the code")
    require((code >= 0) & (code < strings.LETTERS), "no letter has the code {}", code)
    return strings.letter(code)


@intrinsic
def _ord(c: Value, /) -> Scalar:
    codes = strings.codes_of(c)
    if lift(codes.shape[0]).high == 0:
        raise UserError("`ord` takes one letter, not an empty string")
    require(lift(codes.shape[0]) == 1, "`ord` takes one letter, not {}", codes.shape[0])
    return codes[0].weakened()


@intrinsic
def _joined(separator: Value, parts: Value) -> Value:
    if holds_letters(parts) and not parts.tag.has_words and separator == "":
        return strings.of_codes(parts)
    pieces = [piece for part in items_of(as_sequence(parts), "the number of strings") for piece in (separator, part)]
    return strings.concatenated(pieces[1:])
