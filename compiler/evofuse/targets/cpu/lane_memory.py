"""Memory accesses in lanes. An access is a gather or a scatter unless its stride proves something better.

An array that is private to each lane is interleaved: element e of lane l is at `e * width + l`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from evofuse.analysis.tree import Block, Node
from evofuse.builder.control import branches, loop
from evofuse.builder.ops import I32, I64, create, dtype_of, emit, to_index, type_of
from evofuse.builder.scalar import Scalar, lift, minimum
from evofuse.targets.arena import size_of
from evofuse.targets.atomics import pointer
from evofuse.targets.cpu import vectors
from evofuse.targets.cpu.lanes import LaneEmitter
from evofuse.targets.cpu.vectors import binary, blend, filled, vector_type
from evofuse.targets.emitter import BufferView
from evofuse_dialects.mlir import ir

PIECE_BITS = 128
PIECE_BYTES = PIECE_BITS // 8
SHORT_TABLE = 8  # Choosing among this many elements is quicker than a gather.


@dataclass(frozen=True)
class Private(BufferView):
    """`mask` held where it was made. The lanes outside that will never read it."""

    mask: ir.Value | None = None
    width: int = 1

    @property
    def alignment(self) -> int:
        return min(64, self.width * self.memref.type.element_type.width // 8)


class MemoryEmitter(LaneEmitter):
    spare_elements = 0  # After each private array.
    has_mask_registers = True

    def leave(self, block: Block) -> None:
        for node in block.nodes if self.strides else ():
            if self._is_staged(node) and node.op.written:
                self._write_back(node)

    def may_overrun(self, place: Private) -> bool:
        """Whether the lanes that are not active may lie outside this array, in a line of neighbouring elements."""
        return False

    def _is_staged(self, node: Node) -> bool:
        private = self.strides.private if self.strides else ()
        return node.name == "kernel.row" and node.results[0] in private and node.operands[0] not in private

    def local(self, node: Node) -> None:
        if self.strides is None:
            super().local(node)
        else:
            kind = node.results[0].type
            padded = ir.MemRefType.get([size_of(kind)[1] + self.spare_elements], kind.element_type)
            self.places[node.results[0]] = Private(self.allocate(padded, self.width), mask=self.mask, width=self.width)

    def view(self, node: Node) -> None:
        if not self._is_staged(node):
            super().view(node)
            return
        self.local(node)
        if not node.op.written:
            self._stage(node)

    def _access(self, memref: ir.Value, index: Sequence[ir.Value]) -> tuple[BufferView, Scalar, int | ir.Value]:
        """The place, lane 0's position in it, and either the stride or each lane's further offset."""
        assert self.strides is not None
        place = self.places[memref]
        parts, scale = [*place.offsets, *index], place.width if isinstance(place, Private) else 1
        stride = self.strides.address(memref, index)
        if stride == 0 or (stride and self.strides.is_contiguous(memref, stride)):
            return place, self.offset(parts) * scale, 1 if scale == self.width else stride
        base = self.offset([part for part in parts if self.strides[part] == 0]) * scale
        offsets, *others = (self.vector(part) for part in parts if self.strides[part] != 0)
        for other in others:
            offsets = binary("addi", offsets, other)
        if place.memref.type.shape[0] < 2**30:
            offsets = emit("arith.trunci", [offsets], vector_type(type_of(I32), self.width))
        if scale > 1:
            rows = binary("muli", offsets, filled(scale, offsets.type))
            offsets = binary("addi", rows, self._owners(place, offsets.type.element_type))
        return place, base, offsets

    def _owners(self, place: BufferView, element: ir.Type) -> ir.Value:
        """Which of the interleaved arrays is each lane's."""
        return vectors.tiled(vectors.ramp(element, place.width if isinstance(place, Private) else 1), self.width)

    def _kind(self, place: BufferView) -> ir.Type:
        return vector_type(place.memref.type.element_type, self.width)

    def _positions(self, base: Scalar, offsets: ir.Value) -> ir.Value:
        return binary("addi", offsets, vectors.splat(base.to(dtype_of(offsets.type.element_type)).ir, self.width))

    @property
    def _branches_by_lane(self) -> bool:
        """Whether LLVM would make a branch for each lane of a gather or a scatter here."""
        return self.mask is not None and not self.has_mask_registers

    def _gather(self, place: BufferView, base: Scalar, offsets: ir.Value) -> ir.Value:
        kind, length = self._kind(place), place.memref.type.shape[0]
        if 0 < length <= SHORT_TABLE:
            table = [
                emit("memref.load", [place.memref, to_index(lift(i).ir)], kind.element_type) for i in range(length)
            ]
            return vectors.looked_up(table, self._positions(base, offsets))
        if length and self._branches_by_lane:
            starts = self._starts(place, base, offsets, 1)
            loads = [emit("memref.load", [place.memref, to_index(start.ir)], kind.element_type) for start in starts]
            return emit("vector.from_elements", loads, kind)
        return emit(
            "vector.gather", [place.memref, to_index(base.ir), offsets, self.full_mask(), filled(0, kind)], kind
        )

    def _scatter(self, place: BufferView, base: Scalar, offsets: ir.Value, value: ir.Value) -> None:
        mask = self.full_mask()
        if self._branches_by_lane and isinstance(place, Private) and place.width == self.width:
            # A lane that is not active rewrites its own first element.
            owners = self._owners(place, offsets.type.element_type)
            base, offsets = lift(0), blend(mask, self._positions(base, offsets), owners)
            value, mask = blend(mask, value, self._read_private(place, base)), filled(1, mask.type)
        create("vector.scatter", [place.memref, to_index(base.ir), offsets, mask, value])

    def _read_private(self, place: Private, position: Scalar, width: int | None = None) -> ir.Value:
        kind = vector_type(place.memref.type.element_type, width or self.width)
        return emit("vector.load", [place.memref, to_index(position.ir)], kind, alignment=place.alignment)

    def _write_private(self, place: Private, position: Scalar, value: ir.Value) -> None:
        if self.mask is not place.mask:
            old = self._read_private(place, position)
            # LLVM would otherwise make a masked store of this, which AMD's processors before Zen 4 run in microcode.
            value = blend(self.mask, value, old if self.has_mask_registers else emit("llvm.freeze", [old], old.type))
        create("vector.store", [value, place.memref, to_index(position.ir)], alignment=place.alignment)

    def _line(self, place: BufferView, base: Scalar, stride: int) -> list[ir.Value]:
        """The memref, the lowest position and perhaps the mask of neighbouring elements."""
        masks = [] if self.mask is None else [self.mask if stride > 0 else vectors.reverse(self.mask)]
        return [place.memref, to_index((base if stride > 0 else base - (self.width - 1)).ir), *masks]

    def load(self, node: Node) -> Sequence[ir.Value]:
        if not self.is_varying(node.results[0]):
            return super().load(node)
        place, base, step = self._access(node.operands[0], node.operands[1:])
        kind = self._kind(place)
        if not isinstance(step, int):
            return [self._gather(place, base, step)]
        if isinstance(place, Private) and not (step and self.may_overrun(place)):
            return [vectors.tiled(self._read_private(place, base, self.width if step else place.width), self.width)]
        if step == 0:
            return [vectors.splat(super().load(node)[0], self.width)]
        if self.mask is None:
            loaded = emit("vector.load", self._line(place, base, step), kind)
        else:
            loaded = emit("vector.maskedload", [*self._line(place, base, step), filled(0, kind)], kind)
        return [loaded if step > 0 else vectors.reverse(loaded)]

    def store(self, node: Node) -> None:
        if self.strides is None or not (self.varies(node.operands) or node.operands[1] in self.strides.private):
            super().store(node)
            return
        place, base, step = self._access(node.operands[1], node.operands[2:])
        value = self.vector(node.operands[0])
        if not isinstance(step, int) or step == 0:
            offsets = self._owners(place, type_of(I32)) if isinstance(step, int) else step
            self._scatter(place, base, offsets, value)
        elif isinstance(place, Private) and not self.may_overrun(place):
            self._write_private(place, base, value)
        elif self.mask is None:
            create("vector.store", [value if step > 0 else vectors.reverse(value), *self._line(place, base, step)])
        else:
            create(
                "vector.maskedstore", [*self._line(place, base, step), value if step > 0 else vectors.reverse(value)]
            )

    def _scattered(self, node: Node) -> tuple[BufferView, Scalar, ir.Value]:
        place, base, step = self._access(node.operands[0], node.operands[1:2])
        return place, base, vectors.ramp(type_of(I32), self.width, step) if isinstance(step, int) else step

    def _starts(self, place: BufferView, base: Scalar, offsets: ir.Value, length: int) -> list[Scalar]:
        """Where each lane's `length` elements begin. Those of a lane that is not active are safe to read.

        They are clamped and not masked, as a loop could otherwise not read ahead of its own test.
        """
        safe = binary(
            "minui", self._positions(base, offsets), filled(place.memref.type.shape[0] - length, offsets.type)
        )
        if self.width <= 4:
            return [Scalar.of(vectors.extract(safe, lift(lane))).to(I64) for lane in range(self.width)]
        # Through memory, and volatile so that it stays there: taking many lanes out of a register is far dearer.
        element = safe.type.element_type
        spilled = self.allocate(ir.MemRefType.get([self.width], element))
        create("vector.store", [safe, spilled, to_index(lift(0).ir)])
        places = (pointer(spilled, lane * element.width // 8) for lane in range(self.width))
        return [Scalar.of(emit("llvm.load", [at], element, volatile_=None)).to(I64) for at in places]

    def _pieces(self, place: BufferView, starts: Sequence[Scalar], size: int) -> list[ir.Value]:
        """`size` elements from each start, as that many vectors. Plain loads and shuffles beat as many gathers."""
        kind = vector_type(place.memref.type.element_type, size)
        return vectors.to_lanes([emit("vector.load", [place.memref, to_index(start.ir)], kind) for start in starts])

    def load_record(self, node: Node) -> Sequence[ir.Value]:
        if not self.is_varying(node.results[0]):
            return super().load_record(node)
        place, base, offsets = self._scattered(node)
        length = len(node.results)
        if self.width < 4:
            return [self._gather(place, base + part, offsets) for part in range(length)]
        starts = self._starts(place, base, offsets, length)
        groups = ([start + first for start in starts] for first in range(0, length, 4))
        return [vector for group in groups for vector in self._pieces(place, group, 4)]

    def _row(self, node: Node) -> tuple[Private, int, int]:
        """A staged row's copy, its length, and how many of its elements are transposed at a time."""
        kind, copy = node.results[0].type, self.places[node.results[0]]
        assert isinstance(copy, Private)
        return copy, kind.shape[0], min(self.width, PIECE_BITS // kind.element_type.width, 4)

    def _is_long_row_of_bytes(self, node: Node) -> bool:
        kind = node.results[0].type
        return kind.element_type.width == 8 and kind.shape[0] >= PIECE_BYTES and self.width >= 4

    @contextmanager
    def _byte_pieces(self, length: int) -> Iterator[Scalar]:
        """Where each piece of a row begins. The last overlaps the one before it."""
        with loop(length, 0, PIECE_BYTES) as first:
            yield minimum(first, length - PIECE_BYTES)

    def _stage_bytes(self, place: BufferView, starts: Sequence[Scalar], copy: Private, length: int) -> None:
        kind = vector_type(place.memref.type.element_type, PIECE_BYTES)
        with self._byte_pieces(length) as first:
            pieces = [emit("vector.load", [place.memref, to_index((start + first).ir)], kind) for start in starts]
            for part, vector in enumerate(vectors.bytes_to_lanes(pieces)):
                self._write_private(copy, (first + 4 * part) * self.width, vector)

    def _stage(self, node: Node) -> None:
        (place, base, offsets), (copy, length, size) = self._scattered(node), self._row(node)
        starts = self._starts(place, base, offsets, length)
        if self._is_long_row_of_bytes(node):
            self._stage_bytes(place, starts, copy, length)
            return
        # The last piece may read past the row, into the next one or into the arena's padding.
        with loop(length - length % size, 0, size) as first:
            for element, vector in enumerate(self._pieces(place, [start + first for start in starts], size)):
                self._write_private(copy, (first + element) * self.width, vector)
        if tail := length % size:
            for element, vector in enumerate(
                self._pieces(place, [start + (length - tail) for start in starts], size)[:tail]
            ):
                self._write_private(copy, lift(length - tail + element) * self.width, vector)

    def _write_back(self, node: Node) -> None:
        (place, base, offsets), (copy, length, size) = self._scattered(node), self._row(node)
        whole = length if self._is_long_row_of_bytes(node) else length - length % size
        all_active = lift(True) if self.mask is None else ~vectors.any_lane(vectors.negated(self.mask))
        in_pieces, _ = branches(all_active)
        with in_pieces:
            starts = self._starts(place, base, offsets, length)
            is_bytes = self._is_long_row_of_bytes(node)
            with self._byte_pieces(length) if is_bytes else loop(whole, 0, size) as first:
                step = 4 if is_bytes else 1
                parts = [
                    self._read_private(copy, (first + part * step) * self.width, step * self.width)
                    for part in range(size)
                ]
                pieces = vectors.bytes_from_lanes(parts) if is_bytes else vectors.from_lanes(parts)
                for piece, start in zip(pieces, starts, strict=True):
                    create("vector.store", [piece, place.memref, to_index((start + first).ir)])
        with loop(length, all_active * whole) as element:
            self._scatter(place, base + element, offsets, self._read_private(copy, element * self.width))
