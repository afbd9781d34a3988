"""The language's operators, on numbers and on arrays."""

import ast
import functools
import operator
from collections.abc import Callable
from dataclasses import replace

from evofuse.builder.array import FOLDED_SIZE, Array, Index, capacity
from evofuse.builder.control import Var, choose, loop_while
from evofuse.builder.math import calls as maths
from evofuse.builder.memory import Combine, accumulate
from evofuse.builder.ops import BOOL, I64
from evofuse.builder.scalar import Scalar, convert, copysign, floats, floor, fma, lift, minimum, numbers, select, sqrt
from evofuse.builder.summation import SEQUENTIAL_LENGTH, unrolled
from evofuse.frontend.tracing import list_comparisons, overflow, strings
from evofuse.frontend.tracing.conversions import (
    as_array,
    as_condition,
    broadcast,
    differ,
    elementwise,
    fit,
    sized,
    within_limit,
)
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.picking import place_among
from evofuse.frontend.tracing.products import matrix_product
from evofuse.frontend.tracing.values import (
    Label,
    SequenceValue,
    String,
    Text,
    Value,
    describe,
    holds_letters,
    is_empty_list,
    is_list,
    shape_text,
)
from evofuse_runtime.errors import UserError

MULTIPLIED_POWER = 4  # Up to this whole exponent, a float's power is a product.


def _divisor(divisor: Scalar) -> Scalar:
    require(divisor != 0, "integer division by zero", advice="test the divisor first")
    safe = select(divisor == 0, 1, divisor)
    return safe.within(1, safe.high) if divisor.low >= 0 else safe


def _float_divmod(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    remainder = maths.fmod(a, b)
    wraps = (remainder != 0) & ((b < 0) ^ (remainder < 0))
    quotient = (a - remainder) / b - wraps
    whole = floor(quotient)
    floored = select(quotient == 0, copysign(0.0, a / b), whole + (quotient - whole > 0.5))
    return select(b == 0, a / b, floored), select(
        wraps, remainder + b, select(remainder == 0, copysign(0.0, b), remainder)
    )


def floor_divide(first: Scalar, second: Scalar) -> Scalar:
    a, b = numbers(first, second)
    return _float_divmod(a, b)[0] if a.is_float else a // _divisor(b)


def modulo(first: Scalar, second: Scalar) -> Scalar:
    a, b = numbers(first, second)
    return _float_divmod(a, b)[1] if a.is_float else a % _divisor(b)


def _product(base: Scalar, exponent: int) -> Scalar:
    if exponent <= 1:
        return base if exponent else convert(1, base.dtype, base.weak)
    half = _product(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _float_power(base: Scalar, exponent: Scalar, may_be_fraction: bool) -> Scalar:
    """Common exponents have a shorter way, which is also taken if they are known only at run time."""
    ways: dict[float, Callable[[], Scalar]] = {
        **{whole: functools.partial(_product, base, whole) for whole in range(MULTIPLIED_POWER + 1)},
        -1: lambda: 1 / base,
        **({0.5: lambda: sqrt(base)} if may_be_fraction else {}),
    }
    if exponent.is_constant:
        return ways[exponent.constant]() if exponent.constant in ways else maths.power(base, exponent)
    general, cases = maths.power(base, exponent), {common: exponent == common for common in ways}

    def shorter() -> list[Scalar]:
        return [functools.reduce(lambda other, common: select(cases[common], ways[common](), other), ways, general)]

    return choose(functools.reduce(operator.or_, cases.values()), shorter, lambda: [general])[0]


def power(first: Scalar, second: Scalar) -> Scalar:
    base, exponent = numbers(first, second)
    if not base.is_float and exponent.is_constant and exponent.constant < 0 and base.weak:
        base, exponent = floats(base, exponent)
    if base.is_float:
        return _float_power(base, exponent, second.is_float)
    if exponent.is_constant and exponent.constant >= 0:
        return _product(base, exponent.constant)
    require(exponent >= 0, "an integer cannot be raised to the negative power {}", exponent, "make the base a float")
    result, square, left = Var(1, weak=base.weak), Var(base), Var(exponent)
    with loop_while(lambda: left.get() > 0, trips=4):
        result.set(select(left.get() & 1 == 1, result.get() * square.get(), result.get()))
        square.set(square.get() * square.get())
        left.set(left.get() >> 1)
    return result.get()


def _bitwise(function: Callable[[Scalar, Scalar], Scalar]) -> Callable[[Scalar, Scalar], Scalar]:
    def on_integers(a: Scalar, b: Scalar) -> Scalar:
        if a.is_float or b.is_float:
            raise UserError(
                "this operator needs integers or booleans", help="put comparisons in brackets; `**` is the power"
            )
        return function(a, b)

    return on_integers


def _shift(left: bool, first: Scalar, second: Scalar) -> Scalar:
    a, count = numbers(first, second)
    require(count >= 0, "cannot shift by the negative count {}", count)
    safe = minimum(count, 63) & 63
    return select(count > 63, 0, a << safe) if left else a >> safe


BINARY: dict[type[ast.AST], Callable[[Scalar, Scalar], Scalar]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: floor_divide,
    ast.Mod: modulo,
    ast.Pow: power,
    ast.BitAnd: _bitwise(operator.and_),
    ast.BitOr: _bitwise(operator.or_),
    ast.BitXor: _bitwise(operator.xor),
    ast.LShift: _bitwise(functools.partial(_shift, True)),
    ast.RShift: _bitwise(functools.partial(_shift, False)),
}
RELATIONS: dict[type[ast.AST], Callable[[Value, Value], Value]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def binary(op: ast.operator, left: Value, right: Value) -> Value:
    result = wrapping(op, left, right)
    overflow.require_fit(overflow.fits(op, left, right, result))
    return result


def wrapping(op: ast.operator, left: Value, right: Value) -> Value:
    """What an operator gives if all integers wrap."""
    if hasattr(left, "combine"):
        return left.combine(op, right)
    if isinstance(op, ast.MatMult):
        return matmul(left, right)
    if isinstance(op, ast.Add) and isinstance(left, str | tuple) and type(left) is type(right):
        return within_limit(operator.add(left, right))
    if strings.is_string(left) or strings.is_string(right):
        if isinstance(op, ast.Add) and strings.is_string(left) and strings.is_string(right):
            return strings.concatenated([left, right])
        if isinstance(op, ast.Mult):
            return strings.multiplied(left, right) if strings.is_string(left) else strings.multiplied(right, left)
        left, right = (strings.as_code(side) if isinstance(side, String) else side for side in (left, right))
    for operand in (left, right):
        if not isinstance(operand, Scalar | Array | tuple):
            raise UserError(f"cannot do arithmetic with {describe(operand)}")
    if isinstance(op, ast.Div) and all(isinstance(side, Scalar) and not side.is_float for side in (left, right)):
        require(right != 0, "integer division by zero", advice="test the divisor first, or make one side a float")
    return elementwise(BINARY[type(op)], left, right)


def unary(op: ast.unaryop, value: Value) -> Value:
    if isinstance(op, ast.Not):
        return ~as_condition(value)
    if isinstance(op, ast.Invert):
        return elementwise(lambda x: _bitwise(lambda a, _: ~a)(x, x), value)
    if isinstance(op, ast.USub):
        return elementwise(lambda x: -overflow.negatable(numbers(x)[0]), value)
    return elementwise(lambda x: numbers(x)[0], value)


def compare(op: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(op, ast.In | ast.NotIn):
        return _contains(right, left) ^ isinstance(op, ast.NotIn)
    if isinstance(op, ast.Is | ast.IsNot):
        if hasattr(left, "keep_identity") and hasattr(right, "keep_identity"):
            left.keep_identity()
            right.keep_identity()
        elif left is not None and right is not None:
            raise UserError("`is` can only test for None", help="use `==`")
        return lift((left is right) == isinstance(op, ast.Is))
    if hasattr(left, "compare"):
        return left.compare(op, right)
    relation = RELATIONS[type(op)]
    if isinstance(left, str) and isinstance(right, str):
        return lift(relation(left, right))
    if isinstance(op, ast.Eq | ast.NotEq) and (equal := _whole_equality(left, right)) is not None:
        return equal ^ isinstance(op, ast.NotEq)
    if strings.is_string(left) and strings.is_string(right):
        return list_comparisons.compare(op, strings.codes_of(left), strings.codes_of(right))
    letters = [strings.as_code(side) for side in (left, right)]
    if is_list(left) and is_list(right):
        return list_comparisons.compare(op, left, right)
    return elementwise(relation, *letters)


def _whole_equality(left: Value, right: Value) -> Scalar | None:
    """Whether two values are equal, if they are not compared element by element."""
    if left is None or right is None:
        return lift(left is right)
    if isinstance(left, tuple) and isinstance(right, tuple):
        pairs = (as_condition(compare(ast.Eq(), a, b)) for a, b in zip(left, right, strict=False))
        return functools.reduce(operator.and_, pairs, lift(len(left) == len(right)))
    for label, other in ((left, right), (right, left)):
        if isinstance(label, String) and strings.is_string(other):
            return strings.equal(label, other)
        if strings.is_string(label) and (holds_letters(other) or isinstance(other, tuple)):
            return lift(False)
        if isinstance(label, Text) and isinstance(other, str | Label):
            return label.fields["index"] == place_among(other, label.fixed)
        if isinstance(label, Label) and isinstance(other, str):
            if other not in label.fixed:
                raise UserError(f"{other!r} is none of this gene's choices: {', '.join(map(repr, label.fixed))}")
            return label.fields["index"] == label.fixed.index(other)
        if isinstance(label, Label) and isinstance(other, Label) and label.fixed == other.fixed:
            return label.fields["index"] == other.fields["index"]
    return None


def _contains(container: Value, item: Value) -> Scalar:
    if hasattr(container, "contains"):
        return container.contains(item)
    if isinstance(container, str) and isinstance(item, str):
        return lift(item in container)
    if strings.is_string(container) and strings.is_string(item):
        return strings.contains(container, item)
    if (holds_letters(container) and container.tag.has_words) or (is_empty_list(container) and strings.is_string(item)):
        return list_comparisons.contains(container, item)
    if holds_letters(container) and container.rank == 1 and strings.is_string(item):
        return strings.contains(strings.of_codes(container), item) & (lift(strings.codes_of(item).shape[0]) == 1)
    if isinstance(container, tuple):
        return functools.reduce(
            operator.or_, (as_condition(compare(ast.Eq(), item, one)) for one in container), lift(False)
        )
    if is_list(container) and is_list(item):
        return list_comparisons.contains(container, item)
    if not isinstance(item := strings.as_code(item), Scalar | str) or not isinstance(
        container, Array | str | SequenceValue
    ):
        raise UserError(f"cannot look for {describe(item)} in {describe(container)}")
    return compare(ast.Eq(), as_array(container), item).reduce(Combine.MAX)


def total(array: Array) -> Scalar:
    return array.reduce(Combine.SUM, I64 if array.dtype == BOOL else array.dtype)


def _inner_product(a: Array, b: Array) -> Scalar:
    terms = replace(Array.generate(a.shape, lambda k: a.element(k) * b.element(k)), constant=a.constant and b.constant)
    if terms.dtype.kind != "f" or capacity(a.shape) <= SEQUENTIAL_LENGTH:
        return total(replace(terms, unrolled=a.unrolled and b.unrolled))
    is_long = lift(a.shape[0]) > SEQUENTIAL_LENGTH

    def step(so_far: Scalar, k: Scalar) -> Scalar:
        fused = fma(a[k], b[k], so_far)
        return fused if is_long.constant else select(is_long, fused, so_far + terms[k])

    folds = terms.constant and terms.is_fixed and capacity(a.shape) <= FOLDED_SIZE
    return (unrolled if folds else accumulate)(Combine.SUM, a.shape[0], terms.dtype, step)


def matmul(left: Value, right: Value) -> Scalar | Array:
    a, b = as_array(left, "each side of `@`"), as_array(right, "each side of `@`")
    depth = b.shape[max(b.rank - 2, 0)]
    if differ(a.shape[-1], depth):
        raise UserError(f"the shapes {shape_text(a.shape)} and {shape_text(b.shape)} do not match for `@`")
    if a.rank == b.rank == 1:
        return _inner_product(*broadcast([a, b]))
    if b.rank > 1:
        return matrix_product(a, b)
    a, b = a.stored(), b.stored()
    first, second = broadcast([a, fit(b, a.shape[-1:])])

    def element(index: Index) -> Scalar:
        lines = [side.remap(side.shape[-1:], lambda k: [*index, k[0]]) for side in (first, second)]
        constant = a.constant and b.constant and all(part.is_constant for part in index)
        return _inner_product(*(replace(line, constant=constant, unrolled=False) for line in lines))

    product = Array.generate(sized(first.shape[:-1]), element, a, b)
    return replace(
        product,
        unrolled=a.unrolled and b.unrolled,
        constant=a.constant and b.constant and capacity(first.shape) <= FOLDED_SIZE,
    ).snapshot()
