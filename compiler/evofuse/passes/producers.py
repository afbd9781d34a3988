"""Computing each element of an array where it is read, so that the array is never stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evofuse.analysis.effects import ALIASES, Effects, Memory
from evofuse.builder.affine import Access, Body
from evofuse.builder.control import PARALLEL
from evofuse.builder.linalg import COMBINE, GENERIC, Index
from evofuse.builder.ops import I64, blocks_of, constant_of, defining_op, is_used, move_here, ops_of
from evofuse.builder.scalar import Like, Scalar, lift
from evofuse.passes.loop_nests import row_as_view
from evofuse.passes.loops import Structured, erase_structured
from evofuse_dialects.mlir import ir


def users_of(memref: ir.Value) -> list[ir.OpView]:
    """Those of its views included, and the views themselves left out."""
    users = [use.owner for use in memref.uses]
    return [later for user in users for later in (users_of(user.result) if user.name in ALIASES else [user])]


def erase_if_unused(memref: ir.Value) -> None:
    """An array or a view, with its views."""
    for view in [use.owner for use in memref.uses if use.owner.name in ALIASES]:
        erase_if_unused(view.result)
    if not is_used(memref):
        memref.owner.erase()


def is_map(op: ir.OpView) -> bool:
    return op.name == GENERIC and COMBINE not in op.attributes


def element_of(op: ir.OpView, index: Index, inputs: dict[int, ir.Value]) -> ir.Value:
    """Builds one element of a map here. Some `inputs` are given, and are not loaded. -1 is a reduction's so far."""
    copy = op.clone()
    arguments = list(blocks_of(copy)[0].arguments)
    for number, value in inputs.items():
        arguments[number].replace_all_uses_with(value)
    element = Structured(op).element(copy, index, arguments[-1])
    copy.erase()
    return element


def _long_axes(shape: Sequence[Like]) -> list[int]:
    return [axis for axis, size in enumerate(shape) if lift(size).constant != 1]


def _covers(access: Access, shape: Sequence[Like], lengths: Sequence[int]) -> bool:
    """Whether the long axes of a shape go along those of a row-major array, from its start."""
    axes = _long_axes(shape)
    return (
        access.offset.constant == 0
        and len(axes) == len(lengths)
        and all(
            lift(shape[axis]).high <= lengths[number]
            and access.strides.get(axis, lift(0)).constant == math.prod(lengths[number + 1 :])
            for number, axis in enumerate(axes)
        )
    )


@dataclass(frozen=True)
class Producer:
    """The one op that writes an array: a map, or a parallel loop with a map for each row."""

    op: ir.OpView
    reader_axes: list[int]

    @staticmethod
    def of(access: Access, shape: Sequence[Like], reader: ir.OpView, written: set[Memory]) -> "Producer | None":
        """If nothing else uses the array, and the reader, which changes `written`, could as well compute each
        element as it reads it, once."""
        array = access.memref
        home = defining_op(array)
        if home is None or home.name != "kernel.local" or len(users := users_of(array)) != 2:
            return None
        writer = next((user for user in users if user != reader), None)
        if writer is None or not is_map(writer) or not (found := _whole_writer(writer, array)):
            return None
        op, lengths = found
        if op.operation.block != reader.operation.block or not op.is_before_in_block(reader):
            return None
        ops, own = ops_of(op.operation.block), Effects.of(op)
        between = [Effects.of(other) for other in ops[ops.index(op) + 1 : ops.index(reader)]]
        is_whole = math.prod(lift(size).low for size in shape) == math.prod(lengths)
        if (
            not _covers(access, shape, lengths)
            or own.writes != {array}
            or own.may_not_end
            or own.touches.keys() & written.union(*(effects.writes for effects in between))
            or any(effects.is_pinned for effects in between)
            or (own.may_fault and (not is_whole or any(later.may_fault for later in (*between, Effects.of(reader)))))
        ):
            return None
        return Producer(op, _long_axes(shape))

    def element(self, reader_index: Sequence[Like]) -> ir.Value:
        index = [lift(reader_index[axis]) for axis in self.reader_axes]
        if self.op.name != PARALLEL:
            return _at_long_axes(self.op, index)
        copy = self.op.clone()
        (body,) = blocks_of(copy)
        body.arguments[0].replace_all_uses_with(index[0].ir)
        *before, of_row, _ = ops_of(body)
        move_here(before)
        element = _at_long_axes(of_row, index[1:])
        copy.erase()
        for view in [op for op in reversed(before) if op.name in ALIASES]:
            _simplify_view(view)
        return element

    def erase(self) -> None:
        if self.op.name == PARALLEL:
            self.op.erase()
        else:
            erase_structured(self.op)


def _simplify_view(view: ir.OpView) -> None:
    """A row of which one element is read must not be copied."""
    if not is_used(view.result):
        view.erase()
    elif view.name == "kernel.row":
        row_as_view(view)


def _at_long_axes(op: ir.OpView, parts: Index) -> ir.Value:
    shape = Structured(op).shape
    given = dict(zip(_long_axes(shape), parts, strict=True))
    return element_of(op, [given.get(axis, lift(0)) for axis in range(len(shape))], {})


def _whole_writer(writer: ir.OpView, array: ir.Value) -> tuple[ir.OpView, list[int]] | None:
    """The op that fills the array in row-major order through this map, and the lengths of the array's long axes."""
    structured = Structured(writer)
    lengths, output = [structured.shape[axis].constant for axis in _long_axes(structured.shape)], structured.output
    if None in lengths or not _covers(output, structured.shape, lengths):
        return None
    if output.memref == array:
        return writer, lengths
    view, loop = output.memref.owner, writer.operation.parent.opview
    if loop.name != PARALLEL or view.name != "kernel.view" or view.operands[0] != array:
        return None
    (body,), (first, rows, step) = blocks_of(loop), map(constant_of, loop.operands)
    start = Body(body, [Scalar(body.arguments[0], I64)]).address(array, view.operands[1])
    *before, last, _ = ops_of(body)
    is_row_major = start is not None and start.terms == (((0,), math.prod(lengths)),) and (first, step) == (0, 1)
    is_plain = last == writer and all(map(_is_repeatable, before))
    return (loop, [rows, *lengths]) if is_row_major and is_plain and rows else None


def _is_repeatable(op: ir.OpView) -> bool:
    """What precedes a row's map is repeated for each element, so it must be cheap or easily hoisted: not a draw."""
    return op.name.startswith("arith.") or op.name in (*ALIASES, "memref.get_global", "memref.load", "kernel.math")
