"""Python's built-ins and `itertools`, where they depend on the kind of a value or must not copy it."""

import ast
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from evofuse.builder import collectives
from evofuse.builder.array import Array, as_dim, unravel
from evofuse.builder.control import Var
from evofuse.builder.ops import F64, I64
from evofuse.builder.scalar import Scalar, is_nan, lift, maximum, select
from evofuse.frontend.builtins.registry import INTRINSICS, intrinsic
from evofuse.frontend.tracing import arithmetic, expressions, loops
from evofuse.frontend.tracing.constants import MAX_LISTED, static_int
from evofuse.frontend.tracing.control_flow import RewindPoint
from evofuse.frontend.tracing.conversions import as_array, as_condition, as_scalar, elementwise
from evofuse.frontend.tracing.errors import NotConstant, require
from evofuse.frontend.tracing.scope import BUILTINS, PYTHON_FORMS
from evofuse.frontend.tracing.sequences import as_sequence, in_any_order, items_of, samples
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Builtin, ListTag, SequenceValue, Value, describe, is_list, leaves
from evofuse_runtime.errors import UserError

_ABSENT: Value = object()


def _provide(name: str, body: Callable[..., Value], *keywords: str) -> None:
    """It has the name of the language's own, so that it too takes a comprehension of any length."""
    INTRINSICS[f"_python_{name}"] = function = Builtin(name, body, traced=True)
    PYTHON_FORMS.update({(name, keyword): function for keyword in keywords})


def _numbers(iterable: Value) -> Array | None:
    """The items as an array, if they are numbers."""
    if isinstance(iterable, Array):
        return iterable if iterable.rank == 1 else None
    sequence = as_sequence(iterable)
    kinds = samples(sequence)
    if not all(isinstance(sample, Scalar) for sample in kinds):
        return None
    return replace(as_array(sequence) if kinds else Array.of_items([], dtype=I64), tag=ListTag.of(kinds))


def _sum(tracer: Tracer, iterable: Value, /, start: Value = None) -> Value:
    iterable = in_any_order(iterable)
    if (terms := iterable if isinstance(iterable, Array) else _numbers(iterable)) is None:
        add = functools.partial(arithmetic.binary, ast.Add())
        return functools.reduce(add, items_of(iterable, "the number of terms"), lift(0) if start is None else start)
    if is_list(start):
        raise UserError("`sum` cannot join lists", help="write `[x for row in rows for x in row]`")
    total = expressions.call(tracer, BUILTINS["sum"], [terms], {"axis": lift(0)})
    return total if start is None else arithmetic.binary(ast.Add(), start, total)


def _logic(name: str) -> None:
    def body(tracer: Tracer, iterable: Value, /) -> Value:
        if (truths := _numbers(in_any_order(iterable))) is None:
            raise UserError(f"`{name}` needs numbers or booleans, which {describe(iterable)} does not hold")
        return BUILTINS[name].body(truths)

    _provide(name, body)


def _ranks(key: Value) -> list[Scalar]:
    """The numbers by which a key is compared, the most important first."""
    if is_list(key):
        return [rank for item in items_of(key, "the length of what is compared") for rank in _ranks(item)]
    return [as_scalar(key, "what is compared")]


def _beats(is_max: bool, ranks: Sequence[Scalar], best: Sequence[Scalar]) -> Scalar:
    if len(ranks) != len(best):
        raise UserError("the tuples that are compared must have one length")
    beats = lift(False)
    for new, old in reversed(list(zip(ranks, best, strict=True))):
        beats = (new > old if is_max else new < old) | ((new == old) & beats)
    return beats


def _best_place(tracer: Tracer, is_max: bool, sequence: SequenceValue, key: Value) -> Scalar:
    def ranks_of(item: Value) -> list[Scalar]:
        return _ranks(item if key is None else expressions.call(tracer, key, [item], {}))

    mark, counters = RewindPoint(tracer), set[object]()
    try:
        if not sequence.unrolled:
            place = Var(Scalar(0, I64), (0, lift(sequence.length).high - 1), weak=True)
            with loops.iterations(tracer, sequence.length) as counter:
                counters.add(counter.ir)
                ranks = ranks_of(sequence.item(counter))
                with mark.before():
                    records = [Var(Scalar(0, rank.dtype)) for rank in ranks]
                wins = (counter == 0) | _beats(is_max, ranks, [record.get() for record in records])
                for variable, value in zip((place, *records), (counter, *ranks), strict=True):
                    variable.set(select(wins, value, variable.get()))
            return place.get()
    except NotConstant as error:
        if not counters & error.sources:
            raise
        mark.rewind()
    found, best, items = lift(0), list[Scalar](), items_of(sequence, "the number of items")
    for number, item in enumerate(items):
        with tracer.unrolled_iteration(number, len(items)):
            ranks = ranks_of(item)
        wins = _beats(is_max, ranks, best) if number else lift(True)
        found, best = (
            select(wins, number, found),
            [select(wins, *pair) for pair in zip(ranks, best or ranks, strict=True)],
        )
    return found


def _extreme_number(name: str, numbers: Array) -> Value:
    """No comparison with NaN holds, so Python keeps one that comes first and passes over the others."""
    if numbers.dtype.kind != "f":
        return BUILTINS[name].body(numbers)
    worst = -math.inf if name == "max" else math.inf
    extreme = BUILTINS[name].body(elementwise(lambda x: select(is_nan(x), worst, x), numbers))
    return select(is_nan(first := numbers[0]), first, extreme)


def _extreme(name: str) -> None:
    def body(tracer: Tracer, first: Value, /, *others: Value, key: Value = None, default: Value = _ABSENT) -> Value:
        iterable = (first, *others) if others else in_any_order(first) if key is None else first
        if others and key is None and all(isinstance(item, Scalar) for item in iterable):
            return BUILTINS[name].body(*iterable)

        def best() -> Value:
            if key is None and (numbers := _numbers(iterable)) is not None:
                return _extreme_number(name, numbers)
            sequence = as_sequence(iterable)
            return sequence.item(_best_place(tracer, name == "max", sequence, key))

        has_items = lift(iterable.shape[0] if isinstance(iterable, Array) else as_sequence(iterable).length) > 0
        if default is not _ABSENT:
            return expressions.either(tracer, has_items, best, lambda: default)
        require(has_items, f"`{name}` is given no items", advice="give it a `default=`")
        return lift(0) if has_items.constant is False else best()

    _provide(name, body, "key", "default")


INTRINSICS["_python_bool"] = Builtin("bool", lambda x=None, /: as_condition(x))
_provide("sum", _sum, "start")
_logic("any")
_logic("all")
_extreme("min")
_extreme("max")


@intrinsic
def _tuple(iterable: Value = ()) -> Value:
    """One whose length is known only at run time is a list."""
    if isinstance(iterable, Array) and not iterable.is_fixed and iterable.rank == 1:
        return replace(iterable.snapshot().detached(), tag=iterable.tag if is_list(iterable) else ListTag())
    return tuple(items_of(iterable, "the length of a tuple"))


@intrinsic
def _isinstance(value: Value, kinds: Value) -> Scalar:
    names = {str(getattr(kind, "name", "")).lstrip("_") for kind in leaves(kinds)}
    if not names <= {"int", "float", "bool", "list", "tuple", "dict", "set", "ndarray"}:
        raise UserError("`isinstance` cannot test for this")
    # Compiled code holds these alike. Only NumPy's float64 is one of Python's numbers too.
    if isinstance(value, Scalar):
        is_python = value.dtype == F64 or (value.weak and value.dtype == I64)
        candidates = {"int", "float"} if is_python else {"int", "float", "bool", "NumPy's"}
    elif is_list(value):
        candidates = {"list", "tuple"}
    else:
        candidates = {"ndarray" if isinstance(value, Array) else describe(value).removeprefix("a ")}
    if names & candidates and not candidates <= names:
        raise UserError(f"compiled code cannot tell Python's type of {describe(value)}", help="convert it instead")
    return lift(candidates <= names)


@intrinsic
def _ndarray(*arguments: Value, **keywords: Value) -> None:
    raise UserError("`ndarray` can only be tested for, with `isinstance`", help="make an array with `zeros` or `array`")


def _arranged(iterable: Value, size: Value, count: Callable[[int, int], int], places: Callable[..., Value]) -> Value:
    """Tuples of items, from a table of their places."""
    sequence = as_sequence(iterable)
    length = lift(sequence.length)
    width = static_int(length if size is None else size, "the length of each tuple", high=64)
    if (total := count(length.high, width)) * width > MAX_LISTED:
        raise NotConstant(f"these tuples would have over {MAX_LISTED:,} items in all", [length.ir], "write loops")
    rows: Iterable[tuple[int, ...]] = places(range(length.high), width)
    known = np.array(list(rows), I64).reshape(total, width)
    table = Array.of_constants(known)
    kept = None
    if not length.is_constant and total:
        last = Array.of_constants(known.max(axis=1, initial=-1))
        kept = collectives.nonzero(as_array(elementwise(lambda place: place < length, last)))

    def item(number: Scalar) -> Value:
        row = kept[number].within(0, total - 1) if kept else number
        return tuple(sequence.item(table[row, part].within(0, length.high - 1).weakened()) for part in range(width))

    return SequenceValue(kept.shape[0] if kept else total, item, reads=sequence.reads, is_iterator=True)


@intrinsic
def _combinations(iterable: Value, r: Value) -> Value:
    return _arranged(iterable, r, math.comb, itertools.combinations)


@intrinsic
def _combinations_with_replacement(iterable: Value, r: Value) -> Value:
    return _arranged(iterable, r, lambda n, k: math.comb(max(n + k - 1, 0), k), itertools.combinations_with_replacement)


@intrinsic
def _permutations(iterable: Value, r: Value = None) -> Value:
    return _arranged(iterable, r, math.perm, itertools.permutations)


@intrinsic
def _product(*iterables: Value, repeat: Value = 1) -> SequenceValue:
    sequences = [as_sequence(iterable) for iterable in iterables] * static_int(repeat, "`repeat`", high=64)
    lengths = [sequence.length for sequence in sequences]

    def item(number: Scalar) -> Value:
        places = zip(sequences, unravel(number, lengths), strict=True)
        return tuple(each.item(place.within(0, lift(each.length).high - 1).weakened()) for each, place in places)

    multiply = functools.partial(arithmetic.binary, ast.Mult())
    total = functools.reduce(multiply, (lift(length).weakened() for length in lengths), lift(1))
    reads = frozenset[object]().union(*(sequence.reads for sequence in sequences))
    return SequenceValue(as_dim(total), item, reads=reads, is_iterator=True)


@intrinsic
def _pairwise(iterable: Value) -> SequenceValue:
    sequence = as_sequence(iterable)

    def item(number: Scalar) -> Value:
        return sequence.item(number), sequence.item(number + 1)

    return replace(sequence, length=as_dim(maximum(lift(sequence.length) - 1, 0)), item=item, is_iterator=True)
