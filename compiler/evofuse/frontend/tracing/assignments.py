"""Assignments to names, to items and to tuples of them."""

import ast
from collections.abc import Sequence

from evofuse.builder.array import Array
from evofuse.builder.scalar import Scalar, lift, select
from evofuse.frontend.tracing import (
    arithmetic,
    complex_numbers,
    dicts,
    expressions,
    indexing,
    iterators,
    list_methods,
    list_storage,
    lists,
    objects,
    ragged_methods,
    raising,
    set_updates,
    sets,
    string_lists,
    strings,
    unrolled_lists,
)
from evofuse.frontend.tracing.aliasing import allocation_of, is_nested_list, settled
from evofuse.frontend.tracing.attributes import attribute
from evofuse.frontend.tracing.constants import static_int
from evofuse.frontend.tracing.conversions import as_array, as_complex, differ, fit
from evofuse.frontend.tracing.errors import require
from evofuse.frontend.tracing.flat import Flat
from evofuse.frontend.tracing.ragged import IsRagged, Ragged
from evofuse.frontend.tracing.sequences import items_of
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import (
    Complex,
    ListTag,
    SequenceValue,
    Value,
    arrays_in,
    describe,
    holds_letters,
    is_list,
)
from evofuse_runtime.errors import UserError


def assign_all(tracer: Tracer, targets: Sequence[ast.expr], source: ast.expr) -> None:
    if _adds_to_set(tracer, targets, source):
        return
    keeps = not any(isinstance(part, ast.Subscript | ast.Attribute) for target in targets for part in ast.walk(target))
    value = (expressions.evaluate_lazily if keeps else expressions.evaluate)(tracer, source)
    if len(targets) > 1:
        value = tracer.named("the right side", value)
    elif _swaps_items(tracer, targets[0], source):
        value = tuple(item.snapshot() for item in value)
    for target in targets:
        assign(tracer, target, value)


def _adds_to_set(tracer: Tracer, targets: Sequence[ast.expr], source: ast.expr) -> bool:
    """Does `s = s | t` in place, if that means the same."""
    name, calls = getattr(targets[0], "id", ""), tracer.context.calls
    if not (len(targets) == 1 and calls and isinstance(tracer.frame.env.get(name), sets.Set)):
        return False
    if other := set_updates.added_in_place(calls[-1], name, source):
        members = expressions.evaluate(tracer, other)
        members = sets.as_set(tracer, members) if isinstance(source, ast.Call) else members
        tracer.lookup(name).combine_in_place(ast.BitOr(), members)
    return bool(other)


def _swaps_items(tracer: Tracer, target: ast.expr, source: ast.expr) -> bool:
    """Whether this is `m[i], m[j] = m[j], m[i]` for a nested list, which then holds the same arrays as before."""
    if not (isinstance(target, ast.Tuple) and isinstance(source, ast.Tuple)):
        return False
    items = [item for item in target.elts if isinstance(item, ast.Subscript) and not isinstance(item.slice, ast.Tuple)]
    owners = {item.value.id if isinstance(item.value, ast.Name) else "" for item in items}
    if len(items) < len(target.elts) or len(owners) > 1 or "" in owners:
        return False
    if len(items) > 2 and not all(isinstance(item.slice, ast.Constant) for item in items):
        return False  # If two of the indices are equal, the list ends up with one array twice.
    is_permutation = sorted(map(ast.unparse, target.elts)) == sorted(map(ast.unparse, source.elts))
    return is_permutation and bool(items) and is_nested_list(tracer.lookup(owners.pop()))


def assign(tracer: Tracer, target: ast.expr, value: Value) -> None:
    with tracer.at(target):
        match target:
            case ast.Name():
                tracer.bind(target.id, value)
            case ast.Subscript():
                value = expressions.before(tracer, value, [target])
                container, key = expressions.in_order(tracer, [target.value, target.slice])
                _store(tracer, container, key, value)
            case ast.Tuple() | ast.List():
                _assign_each(tracer, target.elts, _unpack(tracer, iterators.consumed(tracer, value, True), target.elts))
            case _:
                assert isinstance(target, ast.Attribute)
                value = expressions.before(tracer, value, [target])
                objects.set_attribute(expressions.evaluate(tracer, target.value), target.attr, value)


def _assign_each(tracer: Tracer, targets: Sequence[ast.expr], items: Sequence[Value]) -> None:
    if not all(isinstance(target, ast.Name) for target in targets):
        items = [settled(item) for item in items]
        dicts.note_shared(tuple(items))  # An earlier target may change a dict that a later one is given.
    aliasing, start = tracer.aliasing, len(tracer.aliasing.writes)
    for target, item in zip(targets, items, strict=True):
        viewed = {allocation_of(array) for array in arrays_in(item) if array.put}
        if isinstance(target, ast.Subscript) and viewed.intersection(aliasing.writes[start:]):
            message = "this is given a view of an array that the same line has just changed, so nothing is swapped"
            advice = "copy the right side, as in `m[i], m[j] = m[j].copy(), m[i].copy()`"
            raise UserError(message, tracer.frame.source.span(target), advice)
        assign(tracer, target.value if isinstance(target, ast.Starred) else target, item)


def _unpack(tracer: Tracer, value: Value, targets: Sequence[ast.expr]) -> list[Value]:
    star = next((number for number, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if isinstance(value, Array) and star is None and not differ(value.shape[0], len(targets)):
        value = fit(value, [len(targets), *value.shape[1:]])
    items = items_of(value, "the number of values to unpack")
    if len(items) != len(targets) if star is None else len(items) < len(targets) - 1:
        raise UserError(f"cannot unpack {len(items)} values into {len(targets)} names")
    if star is not None:
        end = len(items) - (len(targets) - 1 - star)
        items[star:end] = [lists.list_of(tracer, items[star:end])]
    return items


def augment(tracer: Tracer, node: ast.AugAssign) -> None:
    """An array changes in place. NumPy makes a new array of a list and an array, and that replaces the list."""
    target = node.target
    if isinstance(target, ast.Subscript):
        container, key = expressions.in_order(tracer, [target.value, target.slice])
        key = expressions.before(tracer, key, [node.value])
        old = indexing.subscript(container, key)
    elif isinstance(target, ast.Attribute):
        container = expressions.evaluate(tracer, target.value)
        old = attribute(container, target.attr)
    else:
        old = expressions.evaluate(tracer, target)
    old, writes = expressions.before(tracer, old, [node.value]), len(tracer.aliasing.writes)
    operand = expressions.evaluate(tracer, node.value)
    old = expressions.after(tracer, old, writes)
    if hasattr(old, "combine_in_place"):
        old.combine_in_place(node.op, operand)
        return
    if isinstance(old, Array) and is_list(old) and _resizes(tracer, node.op, old, operand):
        return
    if lists.is_list_operation(node.op, old, operand):
        new = lists.operate(tracer, node.op, old, operand)
    elif (new := expressions.special_binary(tracer, node.op, old, operand)) is None:
        new = arithmetic.binary(node.op, old, operand)
        raising.check_guarded(tracer, node.op, old, operand, new)
    array = old.real if isinstance(old, Complex) else old
    if isinstance(array, Array) and array.base and not (is_list(old) and isinstance(operand, Array | Complex)):
        _store(tracer, old, (), new)
    elif isinstance(target, ast.Subscript):
        _store(tracer, expressions.after(tracer, container, writes), key, new)
    elif isinstance(target, ast.Attribute):
        objects.set_attribute(container, target.attr, new)
    else:
        assign(tracer, target, new)


def delete(tracer: Tracer, target: ast.expr) -> None:
    with tracer.at(target):
        if not isinstance(target, ast.Subscript):
            raise UserError("`del` takes an item, as in `del a[i]`", help="leave it out: variables need not be deleted")
        container, key = expressions.in_order(tracer, [target.value, target.slice])
        if hasattr(container, "delete"):
            container.delete(tracer, key)
        else:
            string_lists.note_change(tracer.aliasing, container)
            list_methods.delete(tracer, container, key)


def _resizes(tracer: Tracer, op: ast.operator, old: Array, operand: Value) -> bool:
    """Does `+=` or `*=` if it changes the length of a list."""
    if isinstance(op, ast.Add) and (is_list(operand) or isinstance(operand, SequenceValue)):
        list_methods.extend(old, tracer, operand)
    elif lists.is_list_operation(op, old, operand):
        list_methods.extend(old, tracer, lists.operate(tracer, op, old, operand - 1))
        list_methods.splice(tracer, old, None, select(operand > 0, 0, old.shape[0]))
    elif list_storage.storage_of(old) and isinstance(operand, Array):
        raise UserError("this would make an array of a list that grows", help="write `a.extend(b)` or `a = a + b`")
    else:
        return False
    return True


def _holds(container: Array, key: Value, value: Value) -> bool:
    """Whether a list has the type for what is stored in it. If not, it will in the next trace."""
    if holds_letters(container) and (string_lists.is_item(value) or holds_letters(value)):
        given = value.tag if isinstance(value, Array) else string_lists.tag_of(value)
        return list_storage.note_contents(container, list_storage.Contents(None, container.dtype, given))
    if not (isinstance(value, Scalar | Array) or (isinstance(value, tuple) and lists.is_numeric(value))):
        return True
    dtype = value.dtype if isinstance(value, Scalar) else as_array(value).dtype
    integers = container.tag.integers
    if isinstance(key, Scalar) and container.rank > 1:
        integers = ListTag.of([value]).integers
    elif isinstance(key, indexing.Slice) and container.rank > 1 and not isinstance(value, Scalar):
        integers = lists.items_as_array(value).tag.integers
    elif dtype.kind == "f":
        column = key.low % len(integers) if integers and isinstance(key, Scalar) and key.is_constant else None
        integers = tuple(column is not None and is_integer and at != column for at, is_integer in enumerate(integers))
    is_among_lists = isinstance(key, Scalar) and container.tag.depth > 1
    tag = ListTag(integers=integers, has_arrays=is_among_lists and ListTag.of([value]).has_arrays)
    wide = dtype if dtype.kind == "f" and container.dtype.kind != "f" else container.dtype
    return list_storage.note_contents(container, list_storage.Contents(None, wide, tag))


def _changes_row_length(rows: Array, row: Value) -> bool:
    if not (list_storage.is_whole_list(rows) and rows.rank == 2 and isinstance(row, Array) and row.rank == 1):
        return False
    is_empty = lift(rows.shape[1]).high == 0
    return differ(rows.shape[1], row.shape[0]) or (not row.is_fixed and bool(is_empty or list_storage.storage_of(row)))


def _store(tracer: Tracer, container: Value, key: Value, value: Value) -> None:
    if isinstance(container, Flat):
        container = container.elements
    if isinstance(container, Ragged):
        ragged_methods.store(tracer, container, key, value)
        return
    if isinstance(container, Complex):
        key, value = settled((key, as_complex(value)))  # Either may read the part that is written first.
        _store(tracer, container.real, key, value.real)
        _store(tracer, container.imag, key, value.imag)
        return
    if isinstance(container, unrolled_lists.Items) and isinstance(key, Scalar):
        place = static_int(key, "an index into this list", -len(container), len(container) - 1)
        unrolled_lists.changed(container, tracer.context.counters)[place] = tracer.named("an item", value)
        return
    if hasattr(container, "columns_for"):
        for column, part in container.columns_for(value):
            _store(tracer, column, key, part)
        return
    if hasattr(container, "store"):
        container.store(key, value)
        return
    if not isinstance(container, Array):
        string_lists.note_change(tracer.aliasing, container)
        advice = "make it a list, with `[…]`" if isinstance(container, tuple) else None
        if complex_numbers.holds_complex(container):
            advice = "keep complex numbers in an array, such as `np.zeros(n, dtype=complex)`"
        raise UserError(f"cannot assign to an item of {describe(container)}", help=advice)
    by_item = is_list(container) and isinstance(key, Scalar | indexing.Slice)
    if replaces_rows := by_item and container.rank > 1:
        as_array(value, "an item of this list")
    if isinstance(key, Scalar) and _changes_row_length(container, value) and (own := allocation_of(container)):
        tracer.aliasing.last_resorts.add((own.site, IsRagged()))
    is_splice = isinstance(key, indexing.Slice) and key.step is None and isinstance(value, Array | tuple)
    if is_splice and list_storage.is_whole_list(container):
        start, _, count = indexing.slice_range(key, container.shape[0])
        if list_storage.storage_of(container) or differ(count, as_array(value, "the right side").shape[0]):
            length = lift(container.shape[0])
            is_past_end = key.start is not None and key.start >= length
            list_methods.replace_part(tracer, container, select(is_past_end, length, start), count, value)
            return
    if by_item and not (isinstance(value, Scalar) or strings.is_string(value)):
        _require_same_lengths(indexing.view(container, [key]), as_array(value, "the right side"))
    if (not is_list(container) or _holds(container, key, value)) and container.put:
        indexing.store(container, key, value)
    tracer.aliasing.write(container, tracer.context.operator, tracer.context.generation is not None, replaces_rows)
    if replaces_rows and (allocation := allocation_of(container)):
        tracer.aliasing.insert(allocation, value, spread=isinstance(key, indexing.Slice) and isinstance(value, Array))


def _require_same_lengths(part: Array, source: Array) -> None:
    """Python would make the list longer or shorter, where NumPy repeats a single item."""
    for old, new in zip(part.shape, source.shape, strict=False):
        require(lift(old) == new, "a list keeps its length, so this cannot be given {} items", new)
