"""What the compiler asks of a kind of genome."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.control import TRIPS, check, loop, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64, DType
from evofuse.builder.random import Draws
from evofuse.builder.scalar import Bounds, Like, Scalar, lift, select
from evofuse_dialects.attributes import to_attribute
from evofuse_dialects.ga.crossover import Crossover
from evofuse_dialects.ga.mutation import Mutation
from evofuse_dialects.ga.types import Field
from evofuse_runtime.abi.manifest import ValueLayout

CACHE_LINE = 64
USUAL_SIZE = 16  # How many parts to expect in a structure, whatever its capacity.
SMALL_STRUCTURE = 20  # With fewer parts than this in both genomes, mismatches are not divided by the size.


@contextmanager
def short_loop(count: Like, parallel: bool = False) -> Iterator[Scalar]:
    """A loop over about as many things as a structure has parts."""
    with loop(count, parallel=parallel) as counter:
        counter.ir.owner.owner.attributes[TRIPS] = to_attribute(USUAL_SIZE)
        yield counter


@dataclass(frozen=True)
class Coefficients:
    """In a distance between structures, what an excess part, a disjoint one and differing weights count for."""

    excess: Like = 1.0
    disjoint: Like = 1.0
    weights: Like = 0.4
    normalize: bool = False

    def scaled(self, mismatch: Scalar, size: Scalar) -> Scalar:
        return mismatch / select(size < SMALL_STRUCTURE, 1, size) if self.normalize else mismatch


class Kind(ABC):
    """Builds the code for one field of a genome.

    That is the field at `position` among `fields`, which are alike and are keyed by their numbers in the genome. In a
    loop over them the position is known only at run time, so whatever may differ between them goes through `per_field`.
    """

    # What `ga.crossover` and `ga.mutate` do.
    crossover: ClassVar[type[Crossover]]
    mutations: ClassVar[tuple[type[Mutation], ...]]

    plural: ClassVar[str] = "genes"
    has_fixed_size: ClassVar[bool] = True
    is_ordered: ClassVar[bool] = True  # Otherwise two genes differ by 0 or 1.
    is_numeric: ClassVar[bool] = False  # Any numbers, once clipped, are valid genes, and near ones are alike.

    def __init__(self, fields: Mapping[int, Field], position: Like = 0) -> None:
        self.fields, self.position = fields, lift(position)
        self.field = next(iter(fields.values()))  # For what they have in common.
        self.length, self.dtype = self.field.length, np.dtype(self.field.dtype)

    @property
    def likeness(self) -> Hashable:
        """Fields for which this is equal may share a loop and a buffer."""
        return self.field

    def per_field(self, values: Sequence[object], dtype: DType = I64, j: Like = 0) -> Scalar:
        """This field's entry in `values`, which has a number for each field or a row with one for each gene `j`."""
        table = np.array(values, dtype).reshape(len(self.fields), -1)
        column = j if table.shape[1] > 1 else 0
        if (table == table[0]).all():
            return Array.of_constants(table[0])[column]
        return Array.of_constants(table)[self.position, column]

    @property
    def number(self) -> Scalar:
        """The field's number in the genome, which picks its random streams."""
        return self.per_field(list(self.fields))

    def require(self, holds: Scalar, message: Callable[[str], str], value: Scalar) -> None:
        """A check whose message depends on the field's name."""
        with when(~holds) if len(self.fields) > 1 else nullcontext():
            for position, field in enumerate(self.fields.values()):
                check(holds | (self.position != position), message(field.name), value)

    # Storage

    @property
    def value_range(self) -> Bounds | None:
        """The least and the greatest integer that valid genes can hold, in any of the fields."""
        return None

    @abstractmethod
    def stride(self, length: int) -> int:
        """How far apart to put rows of `length` elements."""

    @abstractmethod
    def row(self, pool: Buffer, start: Scalar, length: int, written: bool) -> Buffer:
        """A row that is only read, or else only gets a new genome."""

    @abstractmethod
    def store(self, row: Buffer, genes: Array) -> None:
        """Copies as much as is used."""

    def for_reading(self, rows: Buffer) -> Buffer:
        """Rows that one individual's function reads often. A copy of its own can be laid out to suit the lanes."""
        return Buffer.local(rows.dtype, len(rows)).fill(rows.__getitem__)

    # Making genes

    @property
    def mutation_share(self) -> int:
        """How many genes it counts as in the rate of `ga.mutate`."""
        return self.length

    @abstractmethod
    def random(self, draws: Draws) -> Array:
        """The genes that `ga.init` gives."""

    @abstractmethod
    def clip(self, genes: Array) -> Array:
        """Genes that are safe to store, from those that an operator has made."""

    @abstractmethod
    def validate(self, genes: Array, source: str, within_bounds: bool) -> Array:
        """Checks the genes that a user supplies. A kernel goes on after a fault, so these are safe to clip anyway."""

    # Distance

    @abstractmethod
    def distance(self, first: Buffer, second: Buffer, by: Coefficients) -> Scalar:
        """How far apart two genomes are."""

    def sampled_squared_distance(self, first: Buffer, second: Buffer, sample: Scalar, samples: int) -> Scalar:
        """An estimate for the history, which each of the `samples` may take from other genes."""
        distance = self.distance(first, second, Coefficients())
        return distance * distance

    # What functions and the runtime see

    @property
    def wide_dtype(self) -> DType:
        """The dtype in which users' functions see the genes."""
        return I64 if self.dtype.kind == "i" else self.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.field.scalar else self.field.shape or (self.length,)

    def spelt(self, gene: float) -> str:
        """A gene as the pipeline's author knows it."""
        if self.field.labels:
            return self.field.labels[int(gene)]
        return f"{gene:.6g}" if self.dtype.kind == "f" else str(int(gene))

    def layout(self, stored: ValueLayout) -> ValueLayout:
        """How the runtime decodes genes that it finds as the array `stored`."""
        return stored


class StructuredKind(Kind):
    """A genome whose size varies. It uses the beginning of a row, and the run makes the rows longer when it must.

    A function sees it as an object with `attributes`, and cannot reach its words, so it is always valid. Only operators
    of its own suit it.
    """

    noun: ClassVar[str]
    has_fixed_size = False
    constructor: ClassVar[str]  # How a pipeline writes one out.
    summary_dtypes: ClassVar[tuple[DType, ...]] = ()

    @abstractmethod
    def used_length(self, word: Callable[[Like], Scalar]) -> Scalar:
        """How many of the words hold the genome."""

    @abstractmethod
    def grown_length(self, factor: int) -> int:
        """The length of a row with that many times the capacity, as far as the kind allows."""

    @abstractmethod
    def attributes(self, words: Callable[[], Buffer]) -> dict[str, Callable[[], Scalar]]:
        """What a function can read after a dot."""

    def parse(self, text: str) -> Array | None:
        """The row that a string stands for, if the kind is written as one."""
        return None

    def summary(self, genes: Buffer) -> Sequence[Scalar]:
        """A few numbers of `summary_dtypes`, computed once for each genome, for `least_distance`."""
        return ()

    def least_distance(self, first: Sequence[Scalar], second: Sequence[Scalar], by: Coefficients) -> Scalar:
        """A lower bound from two summaries. It settles most comparisons without a look at the genes."""
        return lift(0.0)

    def stride(self, length: int) -> int:
        """Only the first cache lines of a row are used, so an odd number of them spreads those over the cache."""
        line = CACHE_LINE // self.dtype.itemsize
        return (-(-length // line) | 1) * line

    def row(self, pool: Buffer, start: Scalar, length: int, written: bool) -> Buffer:
        """Most of it is unused, so no target should work on a copy of it."""
        return pool.view(start, length)

    def store(self, row: Buffer, genes: Array) -> None:
        with short_loop(self.used_length(genes.__getitem__), parallel=True) as j:
            row[j] = genes[j]

    def for_reading(self, rows: Buffer) -> Buffer:
        return rows

    def copy(self, words: Buffer) -> Buffer:
        """One that may be edited."""
        self.store(fresh := Buffer.local(self.dtype, self.length), Array.over(words))
        return fresh

    def clip(self, genes: Array) -> Array:
        return genes

    def validate(self, genes: Array, source: str, within_bounds: bool) -> Array:
        return genes
