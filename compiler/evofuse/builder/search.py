"""Bisection."""

from collections.abc import Callable

from evofuse.builder.control import Var, loop_while
from evofuse.builder.scalar import Like, Scalar, lift, select


def bisect(first: Like, last: Like, is_past: Callable[[Scalar], Scalar]) -> Scalar:
    """The least index from `first` on that is not past, or else `last`, which is never tried.

    The number of steps depends on the length alone, so that neither branches nor lanes depend on the data.
    """
    first, last = lift(first), lift(last)
    low, left = Var(first, (first.low, last.high)), Var(last - first + 1)
    with loop_while(lambda: left.get() > 1, trips=(last.high - first.low).bit_length()):
        half = left.get() >> 1
        middle = (low.get() + half).within(first.low + 1, max(last.high, first.low + 1))
        low.set(select(is_past(middle - 1), middle, low.get()))
        left.set(left.get() - half)
    return low.get()
