"""Loops and branches that are left out where they would decide nothing."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from evofuse.builder.array import unravel
from evofuse.builder.control import loop, when
from evofuse.builder.memory import as_index
from evofuse.builder.ops import replace
from evofuse.builder.scalar import Like, Scalar, lift
from evofuse_dialects import kernel
from evofuse_dialects.mlir import ir


def unless_certain(condition: Like) -> AbstractContextManager[object]:
    return nullcontext() if lift(condition).constant is True else when(condition)


def loop_unless_single(stop: Like, parallel: bool = False) -> AbstractContextManager[Scalar]:
    return nullcontext(lift(0)) if lift(stop).constant == 1 else loop(stop, parallel=parallel)


@contextmanager
def collapsed_loops(shape: Sequence[Like]) -> Iterator[list[Scalar]]:
    """One parallel loop over all indices. Its length is fixed, as that of a kernel must be."""
    most = [lift(dim).high for dim in shape]
    with loop_unless_single(math.prod(most), parallel=True) as position:
        index, is_inside = unravel(position, most), lift(True)
        for part, dim in zip(index, shape, strict=True):
            is_inside &= part < dim
        with unless_certain(is_inside):
            yield index


def pieces_in(length: Like, size: int) -> Scalar:
    """How many pieces of this size cover a length."""
    return (lift(length) + (size - 1)) // size


def row_as_view(row: ir.OpView) -> None:
    """For code that now uses only a part of a row, so that no target copies the whole."""
    with ir.InsertionPoint(row), row.location:
        kind = row.result.type
        view = kernel.View.build([kind], buffer=row.buffer, offset=row.offset, length=as_index(kind.shape[0]))
    replace(row, [view.result])
