"""Finding which accesses in the body of a `linalg` op are affine in its indices."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evofuse.builder.ops import I64, constant_of, defining_op, move_here
from evofuse.builder.scalar import Scalar, lift
from evofuse_dialects.mlir import ir

# A factor is the number of an axis, a value that is the same in all iterations, or a `_Quotient`.
# A polynomial has a coefficient for each product of factors.
Polynomial = dict[tuple[Any, ...], int]

_MOVABLE = ("arith.", "memref.get_global", "kernel.view")
_MOST_TERMS = 16


@dataclass(frozen=True)
class _Quotient:
    """It cancels where an index is split into row and column, and put together again."""

    dividend: frozenset[tuple[tuple[Any, ...], int]]
    divisor: int


@dataclass(frozen=True)
class Access:
    """The element of `memref` at `offset`, plus each index times its stride. An axis with no stride is broadcast."""

    memref: ir.Value
    offset: Scalar
    strides: dict[int, Scalar]

    def position(self, index: Sequence[Scalar]) -> Scalar:
        return sum((index[axis] * stride for axis, stride in self.strides.items()), self.offset)


@dataclass(frozen=True)
class Address:
    """An access for which no op has been made or moved yet. Equal addresses compare equal."""

    memref: ir.Value
    terms: tuple[tuple[tuple[Any, ...], int], ...]


def _sum(first: Polynomial, second: Polynomial, scale: int = 1) -> Polynomial:
    total = defaultdict(int, first)
    for factors, coefficient in second.items():
        total[factors] += scale * coefficient
    return {factors: coefficient for factors, coefficient in total.items() if coefficient}


def _product(first: Polynomial, second: Polynomial) -> Polynomial:
    rows = ({a + b: x * y for b, y in second.items()} for a, x in first.items())
    return functools.reduce(_sum, rows, {})


class Body:
    """The block of a `linalg` op, in which the values of `index` stand for its axes."""

    def __init__(self, block: ir.Block, index: Sequence[Scalar]) -> None:
        self.block = block
        self._polynomials: dict[ir.Value, Polynomial | None] = {
            part.ir: {(axis,): 1} for axis, part in enumerate(index)
        }
        self._invariant: dict[ir.Value, bool] = dict.fromkeys([*block.arguments, *self._polynomials], False)

    def address(self, memref: ir.Value, position: ir.Value) -> Address | None:
        """None if the access is a gather or a scatter, or goes to an array of the body's own."""
        polynomial = self._polynomial(position.owner.operands[0] if constant_of(position) is None else position)
        while polynomial is not None and not self._is_invariant(memref):
            view = defining_op(memref)
            if view is None or view.name != "kernel.view":
                return None
            if (start := self.address(view.operands[0], view.operands[1])) is None:
                return None
            memref, polynomial = start.memref, _sum(dict(start.terms), polynomial)
        if polynomial is None or not all(map(_is_affine, polynomial.items())):
            return None
        return Address(memref, tuple(polynomial.items()))

    def access(self, address: Address) -> Access:
        """Computes the offset and the strides at the current insertion point, which is outside the body."""
        sums: dict[int | None, Scalar] = {}
        for factors, coefficient in address.terms:
            axis, term = None, lift(coefficient)
            for factor in factors:
                if isinstance(factor, int):
                    axis = factor
                else:
                    term = Scalar(self._hoist(factor), I64) * term
            sums[axis] = sums.get(axis, lift(0)) + term
        strides = {axis: stride for axis, stride in sums.items() if axis is not None}
        return Access(self._hoist(address.memref), sums.get(None, lift(0)), strides)

    def _own_op(self, value: ir.Value) -> ir.OpView | None:
        op = defining_op(value)
        return op if op is not None and op.operation.block == self.block else None

    def _is_invariant(self, value: ir.Value) -> bool:
        if value not in self._invariant:
            op = self._own_op(value)
            self._invariant[value] = op is None or (
                op.name.startswith(_MOVABLE) and all(map(self._is_invariant, op.operands))
            )
        return self._invariant[value]

    def _hoist(self, value: ir.Value) -> ir.Value:
        if (op := self._own_op(value)) is not None:
            for operand in op.operands:
                self._hoist(operand)
            move_here([op])
        return value

    def _polynomial(self, value: ir.Value) -> Polynomial | None:
        if value not in self._polynomials:
            found = self._expand(value)
            self._polynomials[value] = found if found is None or len(found) <= _MOST_TERMS else None
        return self._polynomials[value]

    def _expand(self, value: ir.Value) -> Polynomial | None:
        if (number := constant_of(value)) is not None:
            return {(): number} if number else {}
        if getattr(value.type, "width", 0) != 64:
            return None
        if self._is_invariant(value):
            return {(value,): 1}
        if (op := defining_op(value)) is None:
            return None
        if op.name in ("arith.addi", "arith.subi", "arith.muli"):
            a, b = map(self._polynomial, op.operands)
            if a is None or b is None:
                return None
            return _product(a, b) if op.name == "arith.muli" else _sum(a, b, 1 if op.name == "arith.addi" else -1)
        return self._division(op)

    def _division(self, op: ir.OpView) -> Polynomial | None:
        narrowed = op.name == "arith.extui"  # `Scalar` divides in 32 bits where the numbers fit.
        division = defining_op(op.operands[0]) if narrowed else op
        if division is None or division.name not in ("arith.divui", "arith.remui"):
            return None
        dividend, divisor = division.operands[0], constant_of(division.operands[1])
        if narrowed:
            if (cast := defining_op(dividend)) is None or cast.name != "arith.trunci":
                return None
            dividend = cast.operands[0]
        if divisor is None or divisor <= 0 or (whole := self._polynomial(dividend)) is None:
            return None
        quotient: Polynomial = {(_Quotient(frozenset(whole.items()), divisor),): 1}
        return quotient if division.name == "arith.divui" else _sum(whole, quotient, -divisor)


def _is_affine(term: tuple[tuple[Any, ...], int]) -> bool:
    factors, coefficient = term
    has_quotient = any(isinstance(factor, _Quotient) for factor in factors)
    return abs(coefficient) < 2**62 and not has_quotient and sum(isinstance(factor, int) for factor in factors) <= 1
