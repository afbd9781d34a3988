"""Subscripts: checked indices, slices and index arrays, as NumPy has them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evofuse.builder import collectives
from evofuse.builder.array import Array, Dim, Index, as_dim, capacity, unravel
from evofuse.builder.control import loop
from evofuse.builder.ops import BOOL, F64, I64, constant_of, defining_op
from evofuse.builder.scalar import Scalar, clip, lift, maximum, select
from evofuse.frontend.tracing import string_lists, strings
from evofuse.frontend.tracing.aliasing import allocation_of, as_item
from evofuse.frontend.tracing.constants import static_int
from evofuse.frontend.tracing.conversions import (
    as_array,
    as_integer,
    as_scalar,
    broadcast,
    differ,
    elementwise,
    fit,
    sized,
)
from evofuse.frontend.tracing.errors import NotConstant, require
from evofuse.frontend.tracing.picking import can_be_settled, is_table, pick
from evofuse.frontend.tracing.values import (
    Complex,
    Label,
    ListTag,
    Record,
    SequenceValue,
    String,
    Value,
    arrays_in,
    describe,
    holds_letters,
    is_list,
    map_arrays,
    shape_text,
)
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError, suggest


@dataclass(frozen=True)
class Slice:
    start: Value
    stop: Value
    step: Value


WHOLE = Slice(None, None, None)


def checked_index(value: Value, length: Dim) -> Scalar:
    """An index from 0 up to `length`. One that is out of range is a fault, and gives 0."""
    index = as_integer(value, "an index")
    message = f"index {{}} is out of range for {f'length {length}' if isinstance(length, int) else 'this slice'}"
    if isinstance(length, int) and length == 0:
        raise UserError("an empty array has no elements to index")
    wrapped = select(index < 0, index + length, index)
    inside = (index >= -length) & (index < length)
    require(inside, message, index, "indices count from 0, and negative ones from the end")
    return select(inside, wrapped, 0).within(0, max(lift(length).high - 1, 0))


def insertion_index(value: Value, length: Dim) -> Scalar:
    """Where `insert` puts an item, or `index` starts or stops. One that is out of range is the nearer end."""
    index = as_integer(value, "an index")
    return clip(select(index < 0, index + length, index), 0, length)


def _terms(value: ir.Value) -> Counter[ir.Value | None]:
    """An integer as a sum of multiples of other values. The key None stands for 1."""
    op, terms = defining_op(value), Counter[ir.Value | None]()
    if (known := constant_of(value)) is not None:
        terms[None] = known
    elif op is not None and op.name in ("arith.addi", "arith.subi"):
        terms.update(_terms(op.operands[0]))
        (terms.update if op.name == "arith.addi" else terms.subtract)(_terms(op.operands[1]))
    elif op is not None and op.name == "arith.muli" and any(constant_of(side) is not None for side in op.operands):
        factor, other = sorted(op.operands, key=lambda side: constant_of(side) is None)
        terms.update({term: count * constant_of(factor) for term, count in _terms(other).items()})
    else:
        terms[value] = 1
    return terms


def difference(stop: Scalar, start: Scalar) -> Scalar:
    """`stop - start`, which is a constant for the likes of `i + 3` and `i`."""
    if stop.is_constant or start.is_constant:
        return stop - start
    terms = _terms(stop.ir)
    terms.subtract(_terms(start.ir))
    return stop - start if any(count for term, count in terms.items() if term is not None) else lift(terms[None])


def step_count(start: Scalar, stop: Scalar, step: int) -> Dim:
    """The length of `range(start, stop, step)`."""
    distance = difference(stop, start) if step > 0 else difference(start, stop)
    return as_dim((maximum(distance, 0) + (abs(step) - 1)) // abs(step))


def slice_range(part: Slice, length: Dim) -> tuple[Scalar, int, Dim]:
    step = 1 if part.step is None else static_int(part.step, "a slice's step", -(2**30))
    if step == 0:
        raise UserError("a slice's step cannot be 0")
    first, last = (lift(0), lift(length)) if step > 0 else (lift(-1), lift(length) - 1)

    def edge(value: Value, default: Scalar) -> Scalar:
        if value is None:
            return default
        index = as_integer(value, "a slice's bound")
        return clip(select(index < 0, index + length, index), first, last)

    if part.start is None and part.stop is None and abs(step) == 1:
        return (first if step > 0 else maximum(last, 0)), step, length
    start, stop = edge(part.start, first if step > 0 else last), edge(part.stop, last if step > 0 else first)
    count = step_count(start, stop, step)
    # Even an empty slice starts inside the array, so that a failed check has somewhere safe to read.
    return clip(start, 0, maximum(lift(length) - 1, 0)), step, count


def _picks(part: Value, length: Dim) -> Array:
    picks = as_array(part, "an index")
    if picks.dtype == BOOL:
        if picks.rank > 1 or differ(picks.shape[0], length):
            raise UserError(f"a mask of shape {shape_text(picks.shape)} does not fit {shape_text((length,))}")
        return collectives.nonzero(fit(picks, [length]))
    if not capacity(picks.shape):
        return picks.astype(I64)
    return as_array(elementwise(lambda index: checked_index(index, length), picks))


def _axes_taken(part: Value) -> int:
    return part.rank if isinstance(part, Array) and part.dtype == BOOL else int(part is not None)


def _mask_indices(mask: Array, shape: Sequence[Dim]) -> list[Array]:
    """For each axis of a mask, the indices at which it holds."""
    if any(map(differ, mask.shape, shape)):
        raise UserError(f"a mask of shape {shape_text(mask.shape)} does not fit {shape_text(tuple(shape))}")
    places = collectives.nonzero(fit(mask, shape).flattened())

    def along(axis: int) -> Array:
        return Array.generate(places.shape, lambda index: unravel(places.element(index), shape)[axis])

    return [along(axis) for axis in range(mask.rank)]


def view(array: Array, parts: Sequence[Value]) -> Array:
    """What `array[parts]` refers to, as an array that may have no axes."""
    if len(parts) == 1 and isinstance(mask := parts[0], Array) and mask.dtype == BOOL and mask.rank == array.rank > 1:
        return view(array.flattened(), [fit(mask, array.shape).flattened()])
    if (given := sum(map(_axes_taken, parts))) > array.rank:
        raise UserError(f"{describe(array)} cannot take {given} indices")
    for number, part in enumerate(parts):
        if (rank := _axes_taken(part)) > 1:
            first = sum(map(_axes_taken, parts[:number]))
            indices = _mask_indices(part, array.shape[first : first + rank])
            return view(array, [*parts[:number], *indices, *parts[number + 1 :]])
    if len(parts) == 1 and isinstance(parts[0], Scalar):
        return replace(array.row(checked_index(parts[0], array.shape[0])), tag=array.tag)
    parts = [*parts, *[WHOLE] * (array.rank - given)]
    lengths = iter(array.shape)
    shape: list[Dim] = []
    axes: list[Scalar | tuple[Scalar, int, int] | None] = []
    picks: list[Array] = []
    picked_at = 0
    for part in parts:
        if part is None:
            shape.append(1)
        elif isinstance(part, Slice):
            start, step, count = slice_range(part, next(lengths))
            axes.append((start, step, len(shape)))
            shape.append(count)
        elif isinstance(part, Scalar):
            axes.append(checked_index(part, next(lengths)))
        else:
            picked_at = len(shape)
            picks.append(_picks(part, next(lengths)))
            axes.append(None)
    # As in NumPy, the axes of index arrays stay in place if they stand together, and otherwise come first.
    advanced = [number for number, part in enumerate(parts) if not (part is None or isinstance(part, Slice))]
    if picks and advanced[-1] - advanced[0] >= len(advanced):
        picked_at = 0
    picks = broadcast(picks) if picks else []
    picked_shape = picks[0].shape if picks else ()

    def source(index: Index) -> Index:
        plain = [*index[:picked_at], *index[picked_at + len(picked_shape) :]]
        picked = (pick.element(index[picked_at : picked_at + len(picked_shape)]) for pick in picks)
        return [
            next(picked) if axis is None else axis if isinstance(axis, Scalar) else axis[0] + plain[axis[2]] * axis[1]
            for axis in axes
        ]

    result = array.remap(sized([*shape[:picked_at], *picked_shape, *shape[picked_at:]]), source)
    fixed = all(axis is None or (axis if isinstance(axis, Scalar) else axis[0]).is_constant for axis in axes)
    fixed = fixed and all(pick.constant for pick in picks)
    result = replace(result, constant=result.constant and fixed, unrolled=result.unrolled and fixed and not picks)
    return replace(result, cheap=False, reads=result.reads.union(*(pick.reads for pick in picks))) if picks else result


def _parts(key: Value, array: Array) -> tuple[Value, ...]:
    """The indices in a subscript, with `...` spelt out."""
    parts = key if isinstance(key, tuple) else (key,)
    if not (places := [number for number, part in enumerate(parts) if part is ...]):
        return parts
    if len(places) > 1:
        raise UserError("an index can have only one `...`")
    taken = sum(_axes_taken(part) for part in parts if part is not ...)
    return (*parts[: places[0]], *[WHOLE] * (array.rank - taken), *parts[places[0] + 1 :])


def _is_integer_column(rows: Array, tag: ListTag, column: Value) -> bool:
    """A list of tuples such as `(0.5, 3)` stores floats, and gives the integers back as they were."""
    is_known = bool(tag.integers) and rows.dtype == F64 and isinstance(column, Scalar) and column.is_constant
    return is_known and -len(tag.integers) <= column.constant < len(tag.integers) and tag.integers[column.low]


def _is_constant(key: Value) -> bool:
    parts = vars(key).values() if isinstance(key, Slice) else [key]
    return all(part.is_constant for part in parts if isinstance(part, Scalar))


def subscript(container: Value, key: Value) -> Value:
    match container:
        case Array():
            parts = _parts(key, container)
            part = view(container, parts)
            tag = container.tag if isinstance(container.tag, ListTag) else None
            if part.rank == 0:
                if tag and tag.letters:
                    return string_lists.decoded(part[()], tag)
                if tag and _is_integer_column(container, tag, parts[-1]):
                    return part[()].to(I64).weakened(tag.weak)
                return part[()].weakened() if tag and tag.weak and part.dtype == I64 else part[()]
            if not all(item is None or isinstance(item, Scalar | Slice) for item in parts):
                return part.detached()
            if tag and isinstance(key, Slice):  # A copy, where the slice of an array is a view.
                return replace(part.detached(), tag=tag if part.rank > 1 else replace(tag, integers=()))
            if tag and isinstance(key, Scalar):
                return as_item(replace(part, tag=replace(tag, depth=tag.depth - 1) if tag.depth > 1 else None))
            return part
        case Complex() if isinstance(container.real, Array):
            return map_arrays(lambda part: subscript(part, key), container)
        case String() | Label() | str() if not (isinstance(container, str) and _is_constant(key)):
            if not isinstance(key, Scalar | Slice):
                raise UserError(f"a string's index must be an integer or a slice, not {describe(key)}")
            codes = subscript(strings.codes_of(container), key)
            return strings.of_codes(codes) if isinstance(key, Slice) else strings.letter(codes)
        case tuple() | str() if isinstance(key, Slice):
            bounds = (
                None if part is None else static_int(part, "a slice's bound", -(2**30)) for part in vars(key).values()
            )
            start, stop, step = bounds
            if step == 0:
                raise UserError("a slice's step cannot be 0")
            return container[start:stop:step]
        case tuple() | str() if (index := as_integer(key, "an index")).is_constant:
            if not -len(container) <= index.constant < len(container):
                raise UserError(f"index {index.constant} is out of range for length {len(container)}")
            return container[index.constant]
        case tuple() if not all(isinstance(item, Scalar) for item in container):
            # Unrolling a loop or fixing a param lets the items differ in any way.
            unknown = NotConstant("an index into a tuple must be known when compiling", [key.ir], "use an array")
            owner = next(filter(None, map(allocation_of, arrays_in(container))), None)
            may_settle = can_be_settled(unknown) and not is_table(container)
            if may_settle and not (owner and owner.aliasing.falls_back(owner.site)):
                raise unknown
            return pick(container, checked_index(key, len(container)))
        case SequenceValue(unrolled=False) if isinstance(key, Scalar):
            return container.item(checked_index(key, container.length))
        case tuple() | str() | SequenceValue(unrolled=False) if not hasattr(container, "subscript"):
            return subscript(as_array(container), key)
    if hasattr(container, "subscript"):
        return container.subscript(key)
    if isinstance(container, Record) and isinstance(key, str):
        if key not in (fields := container.attributes()):
            raise UserError(f"{describe(container)} has no `{key}`", help=suggest(key, fields))
        return fields[key]()
    raise UserError(f"{describe(container)} cannot be indexed")


def store(container: Array, key: Value, value: Value) -> None:
    key = map_arrays(lambda picks: picks.snapshot() if picks.reads & container.reads else picks, key)
    parts = _parts(key, container)
    target = view(container, parts)
    if holds_letters(container) and not (string_lists.is_item(value) or holds_letters(value)):
        raise UserError(f"a list of letters cannot hold {describe(value)}")
    value = string_lists.encoded(value) if holds_letters(container) else strings.as_code(value)
    if target.rank == 0:
        number = as_scalar(value, "one element")
        require_storable(number, container)
        if container.dtype == BOOL and is_list(container):
            advice = "make it a list of integers, as in `[0, 0]`"
            require((number >= 0) & (number <= 1), "a list of booleans cannot hold {}", number, advice)
        target[()] = number
    else:
        picks = [part for part in parts if not (part is None or isinstance(part, Scalar | Slice))]
        only_masks = all(isinstance(part, Array) and part.dtype == BOOL for part in picks)
        overwrite(target, value, is_distinct=container.cheap and only_masks)


def overwrite(target: Array, value: Value, is_distinct: bool = False) -> None:
    """`is_distinct` promises that the target names no element twice."""
    if isinstance(value, Scalar):
        source = Array(target.shape, value.dtype, lambda _: value)
    else:
        source = as_array(value, "the right side")
        while source.rank > target.rank and isinstance(source.shape[0], int) and source.shape[0] == 1:
            source = source.row(lift(0))
        source = fit(source, target.shape)
    require_storable(value if isinstance(value, Scalar) else source, target)
    if target.cheap or is_distinct:
        target.assign(source)
        return
    # An index array may name one element twice, and then the last value stays.
    flat, values = target.flattened(), source.snapshot().flattened()
    with loop(flat.shape[0]) as j:
        flat[j] = values[j]


def require_storable(value: Scalar | Array, target: Array) -> None:
    if value.dtype.kind == "f" and target.dtype.kind != "f":
        kind = "booleans" if target.dtype == BOOL else "integers"
        advice = "make the array of floats, as in `[0.0, 0.0]` or `zeros(n)`, or convert the value with `int(…)`"
        raise UserError(f"storing a float in an array of {kind} would drop its fraction", help=advice)
