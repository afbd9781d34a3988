"""Comparing lists and tuples as wholes: the first pair of items that differ decides."""

import ast

from evofuse.builder.array import Array, as_dim
from evofuse.builder.control import choose
from evofuse.builder.memory import Combine
from evofuse.builder.scalar import Scalar, lift, minimum, select
from evofuse.frontend.tracing import arithmetic
from evofuse.frontend.tracing.conversions import as_condition
from evofuse.frontend.tracing.sequences import as_sequence
from evofuse.frontend.tracing.values import Value

UNROLLED_LENGTH = 8


def _holds(op: ast.cmpop, left: Value, right: Value) -> Scalar:
    return as_condition(arithmetic.compare(op, left, right))


def compare(op: ast.cmpop, left: Value, right: Value) -> Scalar:
    if isinstance(op, ast.NotEq):
        return ~compare(ast.Eq(), left, right)
    a, b = as_sequence(left), as_sequence(right)
    by_length = arithmetic.RELATIONS[type(op)](lift(a.length), lift(b.length))
    common = as_dim(minimum(a.length, b.length))
    if isinstance(common, int) and (common <= UNROLLED_LENGTH or a.unrolled or b.unrolled):
        result = by_length
        for place in map(lift, reversed(range(common))):
            x, y = a.item(place), b.item(place)
            equal = _holds(ast.Eq(), x, y)
            result = equal & result if isinstance(op, ast.Eq) else select(equal, result, _holds(op, x, y))
        return result

    def unless_equal(place: Scalar) -> Scalar:
        return select(_holds(ast.Eq(), a.item(place), b.item(place)), common, place)

    first = Array.generate([common], lambda at: unless_equal(at[0])).reduce(Combine.MIN)
    return choose(first < common, lambda: [_holds(op, a.item(first), b.item(first))], lambda: [by_length])[0]


def contains(rows: Array, item: Value) -> Scalar:
    """Whether a list of lists or tuples has this one."""
    if lift(rows.shape[0]).high == 0:
        return lift(False)
    sequence = as_sequence(rows)
    return Array.generate(rows.shape[:1], lambda at: _holds(ast.Eq(), sequence.item(at[0]), item)).reduce(Combine.MAX)
