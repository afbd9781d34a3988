"""Binary genes in Python: booleans that mask as NumPy's do, and that count as 0 and 1 in arithmetic."""

import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

# Of booleans, these give the 0 or 1 that counting gives, so the result can stay a mask.
_CLOSED = {np.invert, np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.multiply, np.minimum, np.maximum, np.absolute}
_CLOSED |= {np.logical_not, np.logical_and, np.logical_or, np.logical_xor}
_SUMS_OF_PRODUCTS = {np.dot, np.vdot, np.inner, np.tensordot, np.einsum, np.convolve, np.correlate}
_REARRANGEMENTS = {np.concatenate, np.stack, np.hstack, np.vstack, np.append, np.copy, np.outer, np.where}
_REARRANGEMENTS |= {np.pad, np.diag, np.column_stack, np.triu, np.tril, np.resize}


def _arithmetic(function: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """An operator's method, and the reflected one."""
    return lambda bit, other: function(bit.value, other), lambda bit, other: function(other, bit.value)


def _logic(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def method(bit: "Bit", other: Any) -> Any:
        if isinstance(other, Bit | bool | np.bool_):
            return _BITS[function(bit.value, int(other))]
        return function(bool(bit), other)

    return method


class Bit:
    """One gene. Python's `~True` is -2, NumPy's `True + True` is True, and a list of a subclass of int is no mask."""

    __slots__ = ("value",)
    __array_priority__ = -1.0  # NumPy's numbers leave the arithmetic to a bit, and its arrays do their own.

    def __init__(self, value: int) -> None:
        self.value = value

    # The commonest are spelt out, which halves their cost.
    def __add__(self, other: Any) -> Any:
        return self.value + other

    def __radd__(self, other: Any) -> Any:
        return other + self.value

    def __mul__(self, other: Any) -> Any:
        return self.value * other

    def __rmul__(self, other: Any) -> Any:
        return other * self.value

    __sub__, __rsub__ = _arithmetic(operator.sub)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __divmod__, __rdivmod__ = _arithmetic(divmod)
    __pow__, __rpow__ = _arithmetic(operator.pow)
    __lshift__, __rlshift__ = _arithmetic(operator.lshift)
    __rshift__, __rrshift__ = _arithmetic(operator.rshift)
    __lt__, __gt__ = _arithmetic(operator.lt)
    __le__, __ge__ = _arithmetic(operator.le)
    __eq__, __ne__ = _arithmetic(operator.eq)[0], _arithmetic(operator.ne)[0]
    __and__ = __rand__ = _logic(operator.and_)
    __or__ = __ror__ = _logic(operator.or_)
    __xor__ = __rxor__ = _logic(operator.xor)

    def __invert__(self) -> "Bit":
        return _BITS[1 - self.value]

    def __neg__(self) -> int:
        return -self.value

    def __index__(self) -> int:
        return self.value

    __pos__ = __abs__ = __hash__ = __index__

    def __bool__(self) -> bool:
        return self.value == 1

    def __repr__(self) -> str:
        return repr(bool(self))

    def __str__(self) -> str:
        """A digit, as `int("".join(map(str, bits)), 2)` expects."""
        return str(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bit, (self.value,)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(bool(self), dtype)

    def __getattr__(self, name: str) -> Any:
        """`item`, `astype` and the rest are those of NumPy's boolean."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.bool_(self.value), name)


_BITS = _ZERO, _ONE = Bit(0), Bit(1)
_item, _FALSE, _TRUE = np.ndarray.__getitem__, np.False_, np.True_  # Looked up once, since every `x[i]` needs them.


class Bits(np.ndarray):
    """An array of genes. What is computed from it is a plain array, unless it is bits again."""

    def __getitem__(self, key: Any) -> Any:
        item = _item(self, key)
        return _ONE if item is _TRUE else _ZERO if item is _FALSE else item

    def __iter__(self) -> Iterator[Any]:
        if self.ndim == 1 and self.dtype.kind == "b":
            return map(operator.getitem, itertools.repeat(_BITS), self.data)
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        operands = [_plain(operand) for operand in inputs]
        if given := options.get("out"):
            options["out"] = tuple(map(_plain, given))
        if "where" in options:
            options["where"] = _plain(options["where"])
        if ufunc not in _CLOSED and method in ("__call__", "outer") and all(map(_is_boolean, operands)):
            operands = [np.asarray(operand, np.int64) for operand in operands]
        result = getattr(ufunc, method)(*operands, **options)
        if given and len(given) == 1:
            return given[0]
        return counting(result) if ufunc in _CLOSED else result

    def __array_function__(self, function: Callable[..., Any], types: Any, arguments: Any, options: Any) -> Any:
        if function in _SUMS_OF_PRODUCTS:
            return function(*map(_counted, arguments), **{name: _counted(value) for name, value in options.items()})
        result = super().__array_function__(function, types, arguments, options)
        if isinstance(result, Bits) and result.dtype.kind != "b":
            return np.asarray(result)
        return counting(result) if function in _REARRANGEMENTS else result

    def dot(self, other: Any, out: Any = None) -> Any:
        return np.dot(self, other, out)

    def astype(self, *arguments: Any, **options: Any) -> Any:
        return counting(np.asarray(self).astype(*arguments, **options))


def counting(values: Any) -> Any:
    """An array of booleans as bits, with no copy. Anything else stays as it is."""
    return values.view(Bits) if type(values) is np.ndarray and values.dtype.kind == "b" else values


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Bits) else value


def _is_boolean(value: Any) -> bool:
    return np.asarray(value).dtype.kind == "b"


def _counted(value: Any) -> Any:
    return np.asarray(value, np.int64 if _is_boolean(value) else None) if isinstance(value, Bits) else value
