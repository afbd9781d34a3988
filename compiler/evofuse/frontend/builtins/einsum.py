"""Sums of products in Einstein's notation."""

import ast
import functools
import re

from evofuse.builder.array import Array, Dim
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.builtins.registry import intrinsic
from evofuse.frontend.tracing import arithmetic
from evofuse.frontend.tracing.constants import static_string
from evofuse.frontend.tracing.conversions import as_array
from evofuse.frontend.tracing.scope import BUILTINS
from evofuse.frontend.tracing.values import Value, describe
from evofuse_runtime.errors import UserError

_TERM = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"
_DOTS = "9876543210"  # The labels of the axes that `...` stands for, which line up on the right.


def _labels(term: str, operand: Scalar | Array) -> str:
    rank = operand.rank if isinstance(operand, Array) else 0
    labels = term.replace("...", _DOTS[len(_DOTS) - (rank - len(term) + 3) :])
    if len(labels) != rank:
        raise UserError(f"the subscripts {term!r} do not fit {describe(operand)}")
    return labels


def _aligned(operand: Scalar | Array, labels: str, order: str) -> Value:
    """With an axis for each label of `order`, of length 1 where it has no such label."""
    if isinstance(operand, Scalar):
        return operand
    lengths: dict[str, Dim] = {}
    for label, length in zip(labels, operand.shape, strict=True):
        if not (lift(lengths.setdefault(label, length)) == length).constant and lengths[label] is not length:
            raise UserError(f"the axes `{label}` of {describe(operand)} differ in length")
    shape = [lengths.get(label, 1) for label in order]
    return operand.stored().remap(shape, lambda index: [index[order.index(label)] for label in labels])


@intrinsic
def _einsum(subscripts: Value, *operands: Value, optimize: Value = False) -> Value:
    text = static_string(subscripts, "`subscripts`").replace(" ", "")
    left, arrow, right = text.partition("->")
    if not re.fullmatch(f"{_TERM}(,{_TERM})*(->{_TERM})?", text) or len(terms := left.split(",")) != len(operands):
        raise UserError(f"{subscripts!r} is not one group of letters for each of {len(operands)} operands")
    factors = [one if isinstance(one, Scalar) else as_array(one, "each operand") for one in operands]
    groups = [_labels(term, factor) for term, factor in zip(terms, factors, strict=True)]
    used = "".join(groups)
    dots = "".join(label for label in _DOTS if label in used)
    once = "".join(sorted(label for label in used if label.isalpha() and used.count(label) == 1))
    kept = right.replace("...", dots) if arrow else dots + once
    if len(set(kept)) != len(kept) or not set(dots) <= set(kept) <= set(used):
        raise UserError(f"the result of {subscripts!r} must name axes of the operands, each once, and keep any `...`")
    order = "".join(dict.fromkeys(kept + used))
    aligned = (_aligned(factor, labels, order) for factor, labels in zip(factors, groups, strict=True))
    result = functools.reduce(functools.partial(arithmetic.binary, ast.Mult()), aligned)
    if len(order) == len(kept):
        return result
    total = BUILTINS["sum"].body(result, tuple(map(lift, range(len(kept), len(order)))))
    return BUILTINS["bool"].body(total) if all(factor.dtype.kind == "b" for factor in factors) else total
