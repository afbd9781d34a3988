"""Who works on the lines of a collective op. Each algorithm is written for one line, on either kind of workers."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from evofuse.builder.control import loop, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, DType
from evofuse.builder.scalar import Scalar, lift
from evofuse.lowering.core.parallel import Column, Parallel

NEVER = 2**62


@dataclass(frozen=True)
class Tuning:
    """A target's parameters, in elements. They change no result."""

    merge_chunk: int  # One thread's part of a merge.
    scan_block: int  # One thread's part of a scan of integers, or of a compaction. A power of two.
    line_per_thread: int  # A line of numbers up to this length is sorted by one thread.
    radix_length: int = NEVER  # From this length on, a sort goes by digits.
    has_blocks: bool = False  # Whether a block of threads can share a tile, in memory of its own.


class Workers(Parallel):
    """All threads, on all lines at once. A line is to them what an island is to a population operator."""

    def __init__(self, tuning: Tuning, lines: int, names: Iterator[int]) -> None:
        super().__init__(lines, names)
        self.tuning = tuning
        self.lengths: Column | None = None

    @property
    def line(self) -> Scalar:
        return self.island

    def lines_of(self, buffer: Buffer, lines: int) -> Column:
        return Column(self, "", buffer, len(buffer) // lines)

    def length(self, capacity: int) -> Scalar:
        """How many elements of the current line count."""
        return lift(capacity) if self.lengths is None else self.lengths[0].to(I64).within(0, capacity)

    @contextmanager
    def elements(self, capacity: int) -> Iterator[Scalar]:
        """A parallel loop over the elements that count."""
        with self.each(capacity) as i, when(i < self.length(capacity)):
            yield i


class OneThread(Workers):
    """Plain loops and local arrays, for one line."""

    def __init__(self, tuning: Tuning, line: Scalar) -> None:
        super().__init__(replace(tuning, merge_chunk=128, scan_block=NEVER, has_blocks=False), 1, itertools.count())
        self._line = line

    @property
    def line(self) -> Scalar:
        return self._line

    def lines_of(self, buffer: Buffer, lines: int) -> Column:
        length = len(buffer) // lines
        return Column(self, "", buffer, length, self.line * length)

    def column(self, dtype: DType, length: int) -> Column:
        return Column(self, "", Buffer.local(dtype, length), length)

    @contextmanager
    def rounds(self, rounds: int, count: int) -> Iterator[tuple[Scalar, Scalar]]:
        with loop(rounds) as number, loop(count) as item:
            yield number, item
