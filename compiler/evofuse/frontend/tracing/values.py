"""What an expression can stand for while a pipeline is traced.

Numbers are `Scalar`, arrays `Array`; strings, tuples and None are Python's own.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from evofuse.builder.array import Array, Dim
from evofuse.builder.memory import Buffer
from evofuse.builder.scalar import Scalar
from evofuse.frontend.syntax.nodes import LibrarySource
from evofuse.genomes.kind import StructuredKind
from evofuse.genomes.registry import kind_of
from evofuse_dialects.ga.types import Genome, Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

if TYPE_CHECKING:
    from evofuse.frontend.tracing.tracer import Frame

Value = Any


@dataclass(frozen=True)
class ListTag:
    """Marks an array that was written as a list, of which `depth` levels are lists or tuples."""

    depth: int = 1
    weak: bool = False  # It holds Python's integers, which do not wrap.
    is_small: bool = False  # Their sum is known to fit in 64 bits.
    integers: tuple[bool, ...] = ()  # Of tuples that it holds as rows: which of their items are integers.
    has_arrays: bool = False  # Some of its items, or of theirs, are arrays.
    maxlen: int | None = None  # Of a deque.
    letters: bool = False  # Its items are strings, which it holds as codes.
    strings: frozenset[str] = frozenset()  # Those that they can be. If there are none, they are any letters.

    @property
    def has_words(self) -> bool:
        return any(len(string) != 1 for string in self.strings)

    @staticmethod
    def of(items: Sequence[Value]) -> "ListTag":
        tags = [ListTag.of(item) if isinstance(item, tuple) else getattr(item, "tag", None) for item in items]
        inner = [tag for tag in tags if isinstance(tag, ListTag)]
        weak = [item.weak and item.dtype.kind == "i" for item in items if isinstance(item, Scalar)]
        depth, is_weak = 1 + max((tag.depth for tag in inner), default=0), any([*weak, *(tag.weak for tag in inner)])
        arrays = [isinstance(item, Array) and not is_list(item) for item in items] + [tag.has_arrays for tag in inner]
        integers = _in_all([_integers(item) for item in items])
        return ListTag(depth, is_weak, False, integers, any(arrays), None, *_strings_in(inner))

    @staticmethod
    def joined(tags: Sequence["ListTag"]) -> "ListTag":
        integers = _in_all([tag.integers for tag in tags])
        depth, is_weak = max(tag.depth for tag in tags), any(tag.weak for tag in tags)
        if len(limits := {tag.maxlen for tag in tags} - {None}) > 1:
            raise UserError("these deques differ in their `maxlen`")
        has_arrays = any(tag.has_arrays for tag in tags)
        return ListTag(depth, is_weak, False, integers, has_arrays, next(iter(limits), None), *_strings_in(tags))


def _strings_in(tags: Sequence[ListTag]) -> tuple[bool, frozenset[str]]:
    tags = [tag for tag in tags if tag.letters]
    if all(tag.strings for tag in tags):
        return bool(tags), frozenset[str]().union(*(tag.strings for tag in tags))
    if any(tag.has_words for tag in tags):
        raise UserError("a list that changes cannot hold both letters that are computed and longer strings")
    return True, frozenset()


JOINED = "joined"  # The tag of an array that was made of others, as by `np.append`, and so may grow in a loop.


def _integers(row: Value) -> tuple[bool, ...]:
    if isinstance(row, tuple) and all(isinstance(item, Scalar) for item in row):
        return tuple(item.dtype.kind in "ib" for item in row)
    return row.tag.integers if isinstance(row, Array) and isinstance(row.tag, ListTag) else ()


def _in_all(rows: Sequence[tuple[bool, ...]]) -> tuple[bool, ...]:
    common = tuple(map(all, zip(*rows, strict=True))) if len(set(map(len, rows))) == 1 else ()
    return common if any(common) else ()


class ObjectValue:
    """A value that is neither a number nor an array."""

    noun = ""
    has_methods = False  # Its attributes may be functions of the user's.

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return {}

    def called(self) -> Value:
        """What a call of this value calls."""
        return self


class Identity(ObjectValue):
    """A value that changes in place, and so cannot be copied to where paths meet."""


@dataclass(frozen=True, eq=False)
class Record(ObjectValue):
    """Named values. Two records can meet at a branch if they are of one class and have equal `fixed` parts."""

    noun = "a record"
    fields: dict[str, Value]
    fixed: Any = None

    def changeable(self) -> Sequence[str]:
        return list(self.fields)

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return self._readers

    @cached_property
    def _readers(self) -> dict[str, Callable[[], Value]]:
        return {name: partial(self.fields.__getitem__, name) for name in self.fields}


class Opaque(Record):
    """A value that is stored as fields, which a program can neither read nor replace."""

    def changeable(self) -> Sequence[str]:
        return ()

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return {}


class Complex(Record):
    """A complex number or array. Its fields `real` and `imag` are floats of one shape and dtype."""

    @property
    def real(self) -> Value:
        return self.fields["real"]

    @property
    def imag(self) -> Value:
        return self.fields["imag"]

    @property
    def noun(self) -> str:  # type: ignore[override]
        is_array = isinstance(self.real, Array)
        return f"a complex array of shape {shape_text(self.real.shape)}" if is_array else "a complex number"

    def changeable(self) -> Sequence[str]:
        return ()


class Label(Record):
    """A gene that chooses between the strings `fixed`, by its field `index`."""

    noun = "a choice of strings"


class Text(Label):
    """One of the strings `fixed`, which may be compared with any other."""

    noun = "a string that is chosen at run time"

    def count_items(self) -> Scalar:
        return Array.of_constants(np.array([len(string) for string in self.fixed]))[self.fields["index"]].weakened()

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return {}


class String(Opaque):
    """A string whose letters are known only at run time. The field `codes` lists them."""

    noun = "a string"


class MaybeNone(Record):
    """The field `value` if `is_present`, and otherwise None."""

    noun = "a value that may be None"


class Structure(Opaque):
    """A genome of a `StructuredKind`, or one in each row, in the field `words`. `fixed` is its `Field`."""

    calls: ClassVar[dict[type[StructuredKind], Callable[["Structure"], Value]]] = {}  # Of the kinds that can be called.

    def called(self) -> Value:
        return self.calls[type(self.kind)](self) if type(self.kind) in self.calls else self

    @property
    def kind(self) -> StructuredKind:
        kind = kind_of(self.fixed)
        assert isinstance(kind, StructuredKind)
        return kind

    @property
    def noun(self) -> str:  # type: ignore[override]
        return self.kind.noun

    def words(self) -> Buffer:
        if self.fields["words"].rank > 1:
            message = f"these are the {self.kind.plural} of a whole population"
            raise UserError(message, help="take one with `ga.best(…).genome`")
        return self.fields["words"].buffer()

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return self.kind.attributes(self.words)


@dataclass(frozen=True, eq=False)
class Function(ObjectValue):
    noun = "a function"
    node: ast.FunctionDef | ast.Lambda
    frame: "Frame"
    defaults: dict[str, Value]

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "lambda")


@dataclass(frozen=True, eq=False)
class Builtin(ObjectValue):
    noun = "a function"
    name: str
    body: Callable[..., Value]
    traced: bool = False  # Its first argument is the tracer.
    on_syntax: bool = False  # It takes the tracer and the call itself, with its arguments not yet evaluated.
    is_method: bool = False  # It calls a function of the user's.


@dataclass(frozen=True)
class PythonFunction(ObjectValue):
    """The run looks it up in the param of this name."""

    noun = "a Python function"
    param: str
    batch: bool
    cache: bool
    objectives: int
    constraints: int
    behaviours: int


class Namespace(ObjectValue):
    def __init__(self, name: str) -> None:
        self.noun = f"`{name}`"
        self.members: dict[str, Value] = {}

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return Record(self.members).attributes()


@dataclass(frozen=True)
class DataSource(ObjectValue):
    """Where data comes from: a file, or an array handed over from Python. A `param` may have chosen it."""

    noun = "a path"
    origin: Path | np.ndarray
    param: str | None = None


@dataclass(frozen=True, eq=False)
class SequenceValue(ObjectValue):
    """What `range`, `zip` and `enumerate` give."""

    noun = "a range"
    length: Dim
    item: Callable[[Scalar], Value]
    unrolled: bool = False  # Its items can only be told apart while compiling.
    reads: frozenset[object] = frozenset()  # As for an `Array`.
    is_iterator: bool = False  # It gives its items once.
    is_parallel: bool = False  # A loop may take its items in any order, or at once.


@dataclass(frozen=True, eq=False)
class DictView(SequenceValue):
    """What `keys`, `values` and `items` give. It follows its dict."""

    noun = "a view of a dict"
    current: Callable[[], SequenceValue] | None = None


@dataclass(eq=False)
class IteratorValue(ObjectValue):
    """A generator, `zip` or the like, kept in a variable. Its `items` are made when it is first used, in its `home`."""

    noun = "an iterator"
    items: Callable[[], Value]
    home: tuple[object, ...]  # The loops and the function around it.
    reads: frozenset[str] = frozenset()  # The variables that its items depend on.
    frame: "Frame | None" = None  # Where those variables are looked up.
    user: object = None
    exhausted_in: ir.Block | None = None


@dataclass(eq=False)
class UnrolledList(ObjectValue):
    """A list that grows while compiling, in the block `home`. An expression sees a tuple of its items."""

    noun = "a list whose items differ in shape"
    items: list[Value]
    home: ir.Block


@dataclass(frozen=True)
class GenomeValue(ObjectValue):
    noun = "a kind of genome"
    genome: Genome


@dataclass(frozen=True, eq=False)
class PopulationValue(ObjectValue):
    noun = "a population"
    value: ir.Value

    @property
    def type(self) -> Population:
        return Population.of(self.value)


@dataclass(frozen=True, eq=False)
class Unusable:
    """A variable that has no one value here. Reading it raises `error`."""

    error: UserError


@dataclass(frozen=True, eq=False)
class MaybeUnbound:
    """A variable that was assigned only on some paths."""

    value: Value
    bound: Scalar


def is_from_library(value: Value) -> bool:
    return isinstance(value, Function) and isinstance(value.frame.source, LibrarySource)


def is_list(value: Value) -> bool:
    """Whether Python would see a list or a tuple here."""
    return isinstance(value, tuple) or (isinstance(value, Array) and isinstance(value.tag, ListTag))


def is_empty_list(value: Value) -> bool:
    """Whether this is `[]`, whose items have no shape or type yet."""
    return isinstance(value, Array) and is_list(value) and value.rank == 1 and value.is_fixed and value.shape == (0,)


def holds_letters(value: Value) -> bool:
    return isinstance(value, Array) and isinstance(value.tag, ListTag) and value.tag.letters


def shape_text(shape: tuple[Dim, ...]) -> str:
    dims = [str(dim) if isinstance(dim, int) else "?" for dim in shape]
    return f"({', '.join(dims)}{',' * (len(dims) == 1)})"


def describe(value: Value) -> str:
    match value:
        case Scalar():
            return {"b": "a boolean", "f": "a float"}.get(value.dtype.kind, "an integer")
        case Array():
            return f"an array of shape {shape_text(value.shape)}"
        case PopulationValue():
            return f"{'a scored' if value.type.directions else 'an unscored'} population of {value.type.count}"
        case ObjectValue():
            return value.noun
        case tuple():
            return f"a tuple of {len(value)}"
    return "a string" if isinstance(value, str) else "None"


def map_leaves(function: Callable[[Value], Value], value: Value) -> Value:
    if isinstance(value, tuple):
        return tuple(map_leaves(function, item) for item in value)
    if isinstance(value, Record):
        return replace(value, fields={name: map_leaves(function, item) for name, item in value.fields.items()})
    if isinstance(value, MaybeUnbound):
        return replace(value, value=map_leaves(function, value.value))
    return function(value)


def map_arrays(function: Callable[[Array], Array], value: Value) -> Value:
    if not any(arrays_in(value)):
        return value
    return map_leaves(lambda leaf: function(leaf) if isinstance(leaf, Array) else leaf, value)


def leaves(value: Value) -> Iterator[Value]:
    if isinstance(value, tuple | Record) and (items := value if isinstance(value, tuple) else value.fields.values()):
        for item in items:
            yield from leaves(item)
    elif isinstance(value, MaybeUnbound):
        yield from leaves(value.value)
    else:
        yield value


def may_call_user(value: Value) -> bool:
    """Whether it is, or holds, a function or a method of the user's."""
    if isinstance(value, ObjectValue) and value.has_methods:
        return True
    if isinstance(value, tuple | Record):
        return any(map(may_call_user, value if isinstance(value, tuple) else value.fields.values()))
    if isinstance(value, Builtin):
        return value.is_method
    return may_call_user(value.value) if isinstance(value, MaybeUnbound) else isinstance(value, Function)


def is_tied(value: Value) -> bool:
    """Whether a value may hold numbers that no storage can take out of the branch or loop that made them."""
    return any(
        isinstance(leaf, Identity | SequenceValue | IteratorValue | UnrolledList)
        or (isinstance(leaf, Function) and bool(leaf.defaults))
        or (isinstance(leaf, Builtin) and isinstance(leaf.body, partial))
        for leaf in leaves(value)
    )


def arrays_in(value: Value) -> Iterator[Array]:
    return (leaf for leaf in leaves(value) if isinstance(leaf, Array))
