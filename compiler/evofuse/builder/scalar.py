"""One number, with Python's operators and NumPy's types."""

import functools
import operator
from collections.abc import Callable
from typing import Any, Union

import numpy as np

from evofuse.builder import folding
from evofuse.builder.folding import Constant, limits
from evofuse.builder.ops import BOOL, F64, I64, U32, DType, constant, constant_of, dtype_of, emit, type_of
from evofuse_dialects.mlir import ir

Like = Union["Scalar", Constant]
Bounds = tuple[int, int]

# The predicates of `arith.cmpf`, and of `arith.cmpi` signed and unsigned.
_PREDICATES = {
    operator.eq: {"f": 1, "i": 0, "u": 0},
    operator.ne: {"f": 13, "i": 1, "u": 1},
    operator.lt: {"f": 4, "i": 2, "u": 6},
    operator.le: {"f": 5, "i": 3, "u": 7},
    operator.gt: {"f": 2, "i": 4, "u": 8},
    operator.ge: {"f": 3, "i": 5, "u": 9},
}


def _reflected(method: Callable[["Scalar", Like], "Scalar"]) -> Callable[["Scalar", Like], "Scalar"]:
    return lambda self, other: method(lift(other), self)


class Scalar:
    """A constant, or a value in the IR.

    A `weak` one takes the type of what it meets, as a Python number does in NumPy. An integer knows its bounds, `low`
    and `high`, which is how most index checks and negative indices come to cost nothing.
    """

    __slots__ = ("constant", "dtype", "high", "low", "value", "weak")

    def __init__(self, value: Any, dtype: DType, weak: bool = False, bounds: Bounds | None = None) -> None:
        self.dtype = dtype
        self.weak = weak
        self.value = value if isinstance(value, ir.Value) else None
        known: Any = folding.narrow(value, dtype) if self.value is None else None
        self.constant = known
        self.low, self.high = limits(dtype)
        if dtype.kind != "f" and self.value is None:
            self.low = self.high = int(self.constant)
        elif dtype.kind != "f" and bounds and self.low <= bounds[0] and bounds[1] <= self.high:
            self.low, self.high = bounds

    @staticmethod
    def of(value: ir.Value, weak: bool = False) -> "Scalar":
        known = constant_of(value)
        return Scalar(value if known is None else known, dtype_of(value.type), weak)

    @property
    def ir(self) -> Any:
        return constant(self.constant, type_of(self.dtype)) if self.value is None else self.value

    @property
    def is_constant(self) -> bool:
        return self.value is None

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    def _retyped(self, dtype: DType, weak: bool, bounds: Bounds) -> "Scalar":
        return Scalar(self.constant if self.value is None else self.value, dtype, weak, bounds)

    def within(self, low: int, high: int) -> "Scalar":
        """The same integer, with a promise about its bounds."""
        return self._retyped(self.dtype, self.weak, (max(low, self.low), min(high, self.high)))

    def weakened(self, weak: bool = True) -> "Scalar":
        return self._retyped(self.dtype, weak, (self.low, self.high))

    def to(self, dtype: DType) -> "Scalar":
        """Converts as C does. A float that the integer type cannot hold gives any value, so clip it first."""
        source, bounds = self.dtype, None if self.is_float else (self.low, self.high)
        if self.value is None:
            return Scalar(self.constant, dtype)
        if dtype == BOOL and source != BOOL:
            return self != 0
        if type_of(dtype) == type_of(source):
            return Scalar(self.value, dtype, bounds=bounds)
        widens, signed = dtype.itemsize > source.itemsize or source == BOOL, source.kind == "i"
        if self.is_float:
            name = "fptosi" if dtype.kind != "f" else "extf" if widens else "truncf"
        elif dtype.kind == "f":
            name = "sitofp" if self.high <= limits(source)[1] // 2 or signed else "uitofp"
        else:
            name = "trunci" if not widens else "extsi" if signed else "extui"
        return Scalar(emit(f"arith.{name}", [self.value], type_of(dtype)), dtype, bounds=bounds)

    def bits_as(self, dtype: DType) -> "Scalar":
        """The same bits, read as another dtype of the same size."""
        if self.value is None:
            return Scalar(folding.reinterpret(self.constant, self.dtype, dtype), dtype)
        return Scalar(emit("arith.bitcast", [self.value], type_of(dtype)), dtype)

    def __bool__(self) -> bool:
        if self.value is not None:
            raise TypeError("this value is only known at run time: use `when` or `select`")
        return bool(self.constant)

    def __add__(self, other: Like) -> "Scalar":
        a, b = numbers(self, other)
        if a.is_float:
            return apply("arith.addf", a, b)
        if a.constant == 0 or b.constant == 0:
            return b if a.constant == 0 else a
        return apply("arith.addi", a, b, bounds=(a.low + b.low, a.high + b.high))

    def __sub__(self, other: Like) -> "Scalar":
        a, b = numbers(self, other)
        if a.is_float:
            return apply("arith.subf", a, b)
        return a if b.constant == 0 else apply("arith.subi", a, b, bounds=(a.low - b.high, a.high - b.low))

    def __mul__(self, other: Like) -> "Scalar":
        a, b = numbers(self, other)
        if a.is_float:
            return apply("arith.mulf", a, b)
        if a.constant == 1 or b.constant == 0:
            return b
        if b.constant == 1 or a.constant == 0:
            return a
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        return apply("arith.muli", a, b, bounds=(min(corners), max(corners)))

    def __truediv__(self, other: Like) -> "Scalar":
        return apply("arith.divf", *floats(self, other))

    def __floordiv__(self, other: Like) -> "Scalar":
        """Python's division of integers. The divisor must not be zero."""
        a, b = numbers(self, other)
        if b.constant == 1:
            return a
        if a.low >= 0 and b.low >= 0:
            return _unsigned("arith.divui", a, b).within(a.low // max(b.high, 1), a.high // max(b.low, 1))
        safe = select(b == -1, 1, b)  # The least integer over -1 would trap.
        quotient, remainder = apply("arith.divsi", a, safe), apply("arith.remsi", a, safe)
        floored = select(b == -1, -a, quotient - ((remainder != 0) & ((remainder ^ b) < 0)))
        return floored.within(min(a.low, 0), max(a.high, 0)) if b.low >= 0 else floored

    def __mod__(self, other: Like) -> "Scalar":
        """Python's remainder of integers. The divisor must not be zero."""
        a, b = numbers(self, other)
        if b.is_constant and b.low > 0 and b.low.bit_count() == 1 and a.low < 0:
            return a & b - 1
        if b.low > 0 and a.low >= -b.low and a.high < 2 * b.low:
            return select(a >= b, a - b, select(a < 0, a + b, a)).within(0, b.high - 1)
        if a.low >= 0 and b.low >= 0:
            return _unsigned("arith.remui", a, b).within(0, min(a.high, b.high - 1))
        remainder = apply("arith.remsi", a, select(b == -1, 1, b))
        signs_differ = remainder < 0 if b.low >= 0 else (remainder != 0) & ((remainder ^ b) < 0)
        wrapped = select(signs_differ, remainder + b, remainder)
        return wrapped.within(0, b.high - 1) if b.low >= 0 else wrapped

    def __and__(self, other: Like) -> "Scalar":
        a, b = promote(self, other)
        if a.dtype == BOOL and (a.is_constant or b.is_constant):
            return select(a, b, a) if a.is_constant else select(b, a, b)
        tops = [x.high for x in (a, b) if x.low >= 0]
        return apply("arith.andi", a, b, bounds=(0, min(tops)) if tops else None)

    def __or__(self, other: Like) -> "Scalar":
        a, b = promote(self, other)
        if a.dtype == BOOL and (a.is_constant or b.is_constant):
            return select(a, a, b) if a.is_constant else select(b, b, a)
        return apply("arith.ori", a, b)

    def __xor__(self, other: Like) -> "Scalar":
        return apply("arith.xori", *promote(self, other))

    def __lshift__(self, count: Like) -> "Scalar":
        """The count must be less than the number of bits."""
        return apply("arith.shli", self, lift(count).to(self.dtype).weakened())

    def __rshift__(self, count: Like) -> "Scalar":
        by = lift(count).to(self.dtype).weakened()
        bounds = (self.low >> by.low, self.high >> by.low) if by.is_constant and by.low >= 0 else None
        return apply("arith.shrsi" if self.dtype.kind == "i" else "arith.shrui", self, by, bounds=bounds)

    def __invert__(self) -> "Scalar":
        return self ^ Scalar(-1, self.dtype, weak=True)

    def __neg__(self) -> "Scalar":
        return apply("arith.negf", self) if self.is_float else 0 - self

    def __abs__(self) -> "Scalar":
        return apply("math.absf", self) if self.is_float else select(self < 0, -self, self)

    def __eq__(self, other: Like) -> "Scalar":  # type: ignore[override]
        return _compare(operator.eq, self, other)

    def __ne__(self, other: Like) -> "Scalar":  # type: ignore[override]
        return _compare(operator.ne, self, other)

    def __lt__(self, other: Like) -> "Scalar":
        return _compare(operator.lt, self, other)

    def __le__(self, other: Like) -> "Scalar":
        return _compare(operator.le, self, other)

    def __gt__(self, other: Like) -> "Scalar":
        return _compare(operator.gt, self, other)

    def __ge__(self, other: Like) -> "Scalar":
        return _compare(operator.ge, self, other)

    __radd__ = _reflected(__add__)
    __rsub__ = _reflected(__sub__)
    __rmul__ = _reflected(__mul__)
    __rtruediv__ = _reflected(__truediv__)
    __rfloordiv__ = _reflected(__floordiv__)
    __rmod__ = _reflected(__mod__)
    __rand__ = _reflected(__and__)
    __ror__ = _reflected(__or__)
    __rxor__ = _reflected(__xor__)


def lift(value: Like) -> Scalar:
    if isinstance(value, Scalar):
        return value
    return Scalar(value, BOOL if isinstance(value, bool) else I64 if isinstance(value, int) else F64, weak=True)


@functools.cache
def common_type(*kinds: tuple[DType, bool]) -> tuple[DType, bool]:
    """The dtype, and whether it is weak, in which values of these meet."""
    stand_ins = [dtype.type(0).item() if weak else dtype for dtype, weak in kinds]
    return np.dtype(np.result_type(*stand_ins).name), all(weak or dtype == BOOL for dtype, weak in kinds)


def convert(value: Like, dtype: DType, weak: bool) -> Scalar:
    value = lift(value)
    if value.dtype != dtype:
        value = value.to(dtype)
    return value if value.weak == weak else value.weakened(weak)


def promote(*values: Like) -> list[Scalar]:
    lifted = [lift(value) for value in values]
    dtype, weak = common_type(*((value.dtype, value.weak) for value in lifted))
    return [convert(value, dtype, weak) for value in lifted]


def numbers(*values: Like) -> list[Scalar]:
    """Like `promote`, but booleans count as 0 and 1."""
    promoted = promote(*values)
    return [convert(value, I64, True) for value in promoted] if promoted[0].dtype == BOOL else promoted


def floats(*values: Like) -> list[Scalar]:
    promoted = promote(*values)
    return promoted if promoted[0].is_float else [convert(value, F64, value.weak) for value in promoted]


def apply(name: str, *operands: Scalar, bounds: Bounds | None = None) -> Scalar:
    """An op whose operands and result have one type."""
    first = operands[0]
    if all(operand.value is None for operand in operands):
        return Scalar(folding.OPERATIONS[name](*(operand.constant for operand in operands)), first.dtype, first.weak)
    return Scalar(
        emit(name, [operand.ir for operand in operands], type_of(first.dtype)), first.dtype, first.weak, bounds
    )


def _unsigned(name: str, a: Scalar, b: Scalar) -> Scalar:
    """Lanes can divide 32 bits by a constant with a multiplication, but must take 64 bits one lane at a time."""
    if max(a.high, b.high) < 2**32 and a.dtype == I64 and not (b.is_constant and b.constant.bit_count() == 1):
        return convert(apply(name, a.to(U32), b.to(U32)), a.dtype, a.weak)
    return apply(name, a, b)


def decided(relation: Callable[[Any, Any], Any], first: Bounds, second: Bounds) -> bool | None:
    """The outcome of a comparison, if it is the same for all integers within these bounds."""
    least, most = first[0] - second[1], first[1] - second[0]
    outcomes = {relation(difference, 0) for difference in (least, most, min(max(0, least), most))}
    return outcomes.pop() if len(outcomes) == 1 else None


def _compare(relation: Callable[[Any, Any], Any], first: Like, second: Like) -> Scalar:
    a, b = numbers(first, second)
    if a.is_constant and b.is_constant:
        return lift(relation(a.constant, b.constant))
    if not a.is_float and (outcome := decided(relation, (a.low, a.high), (b.low, b.high))) is not None:
        return lift(outcome)
    predicate = _PREDICATES[relation][a.dtype.kind]
    return Scalar(
        emit("arith.cmpf" if a.is_float else "arith.cmpi", [a.ir, b.ir], type_of(BOOL), predicate=predicate), BOOL
    )


def select(condition: Like, if_true: Like, if_false: Like) -> Scalar:
    condition = lift(condition)
    a, b = promote(if_true, if_false)
    if condition.is_constant:
        return a if condition.constant else b
    chosen = emit("arith.select", [condition.ir, a.ir, b.ir], type_of(a.dtype))
    return Scalar(chosen, a.dtype, a.weak, (min(a.low, b.low), max(a.high, b.high)))


def minimum(first: Like, second: Like) -> Scalar:
    """As Python's `min`: the first, unless the second is less."""
    a, b = promote(first, second)
    least = select(b < a, b, a)
    return least if a.is_float else least.within(least.low, min(a.high, b.high))


def maximum(first: Like, second: Like) -> Scalar:
    """As Python's `max`: the first, unless the second is greater."""
    a, b = promote(first, second)
    most = select(b > a, b, a)
    return most if a.is_float else most.within(max(a.low, b.low), most.high)


def clip(value: Like, low: Like, high: Like) -> Scalar:
    """NaN stays NaN."""
    return minimum(maximum(value, low), high)


def fma(first: Like, second: Like, addend: Like) -> Scalar:
    """`first * second + addend`, rounded once."""
    a, b, c = floats(first, second, addend)
    if a.is_constant and b.is_constant and c.is_constant:
        return Scalar(folding.fma(a.constant, b.constant, c.constant, a.dtype), a.dtype, a.weak)
    return apply("math.fma", a, b, c)


def _float_function(name: str) -> Callable[..., Scalar]:
    return lambda *values: apply(name, *floats(*values))


sqrt = _float_function("math.sqrt")
floor = _float_function("math.floor")
ceil = _float_function("math.ceil")
trunc = _float_function("math.trunc")
round_even = _float_function("math.roundeven")
copysign = _float_function("math.copysign")


def is_nan(value: Scalar) -> Scalar:
    return value != value if value.is_float else lift(False)


def count_ones(value: Scalar) -> Scalar:
    """The number of set bits in an unsigned integer."""
    return apply("math.ctpop", value, bounds=(0, 64))
