"""Small pieces of `vector` IR."""

from collections.abc import Sequence

import numpy as np

from evofuse.builder.ops import BOOL, I32, I64, U8, DType, constant, dtype_of, emit, to_index, type_of
from evofuse.builder.scalar import Scalar, clip
from evofuse_dialects.mlir import ir


def vector_type(element: ir.Type, width: int) -> ir.Type:
    return ir.VectorType.get([width], element)


def splat(value: ir.Value, width: int) -> ir.Value:
    return emit("vector.broadcast", [value], vector_type(value.type, width))


def filled(number: int, kind: ir.VectorType) -> ir.Value:
    return splat(constant(number, kind.element_type), kind.shape[0])


def ramp(element: ir.Type, width: int, stride: int = 1, repeats: int = 1) -> ir.Value:
    """Rises by `stride` after every `repeats` lanes."""
    steps = np.array([lane // repeats * stride % 2**64 for lane in range(width)], np.uint64).astype(dtype_of(element))
    kind = vector_type(element, width)
    return emit("arith.constant", (), kind, value=ir.DenseElementsAttr.get(steps, type=kind))


def binary(name: str, a: ir.Value, b: ir.Value) -> ir.Value:
    return emit(f"arith.{name}", [a, b], a.type)


def blend(mask: ir.Value | None, a: ir.Value, b: ir.Value) -> ir.Value:
    return a if mask is None else emit("arith.select", [mask, a, b], a.type)


def both(mask: ir.Value | None, other: ir.Value) -> ir.Value:
    return other if mask is None else binary("andi", mask, other)


def negated(mask: ir.Value) -> ir.Value:
    return binary("xori", mask, filled(1, mask.type))


def any_lane(mask: ir.Value) -> Scalar:
    return Scalar(emit("vector.reduction", [mask], type_of(BOOL), kind=ir.Attribute.parse("#vector.kind<or>")), BOOL)


def bits_of(mask: ir.Value) -> Scalar:
    """Bit i is lane i."""
    packed = emit("llvm.bitcast", [mask], ir.IntegerType.get_signless(mask.type.shape[0]))
    return Scalar(emit("arith.extui", [packed], type_of(I64)), I64)


def first_lanes(count: Scalar, width: int) -> ir.Value:
    """The mask of the lanes below `count`, which may be any integer."""
    limit = splat(clip(count, 0, width).to(I32).ir, width)
    return emit("arith.cmpi", [ramp(type_of(I32), width), limit], vector_type(type_of(BOOL), width), predicate=2)


def shuffle(a: ir.Value, b: ir.Value, lanes: Sequence[int]) -> ir.Value:
    kind = vector_type(a.type.element_type, len(lanes))
    return emit("vector.shuffle", [a, b], kind, mask=ir.DenseI64ArrayAttr.get(list(lanes)))


def tiled(vector: ir.Value, width: int) -> ir.Value:
    """The vector again and again, up to `width` lanes."""
    length = vector.type.shape[0]
    return vector if length == width else shuffle(vector, vector, [lane % length for lane in range(width)])


def reverse(vector: ir.Value) -> ir.Value:
    return shuffle(vector, vector, range(vector.type.shape[0] - 1, -1, -1))


def _position(lane: Scalar) -> tuple[list[ir.Value], ir.Attribute]:
    if lane.is_constant:
        return [], ir.DenseI64ArrayAttr.get([lane.constant])
    return [to_index(lane.ir)], ir.DenseI64ArrayAttr.get([ir.ShapedType.get_dynamic_size()])


def extract(vector: ir.Value, lane: Scalar) -> ir.Value:
    dynamic, static = _position(lane)
    return emit("vector.extract", [vector, *dynamic], vector.type.element_type, static_position=static)


def insert(value: ir.Value, vector: ir.Value, lane: Scalar) -> ir.Value:
    dynamic, static = _position(lane)
    return emit("vector.insert", [value, vector, *dynamic], vector.type, static_position=static)


def joined(parts: Sequence[ir.Value]) -> ir.Value:
    if len(parts) == 1:
        return parts[0]
    low, high = joined(parts[: len(parts) // 2]), joined(parts[len(parts) // 2 :])
    return shuffle(low, high, range(2 * low.type.shape[0]))


def _transposed_in_groups(vectors: Sequence[ir.Value]) -> list[ir.Value]:
    """Transposes each group of `len(vectors)` neighbouring lanes across the vectors, with the cheapest shuffles."""
    size, width = len(vectors), vectors[0].type.shape[0]
    halves = [
        [group + half + lane // 2 + lane % 2 * width for group in range(0, width, size) for lane in range(size)]
        for half in (0, size // 2)
    ]
    for _ in range(size.bit_length() - 1):
        vectors = [shuffle(vectors[i], vectors[i + size // 2], lanes) for i in range(size // 2) for lanes in halves]
    return list(vectors)


def to_lanes(pieces: Sequence[ir.Value]) -> list[ir.Value]:
    """From a short vector for each lane to a vector of lanes for each of their elements."""
    size = pieces[0].type.shape[0]
    return _transposed_in_groups([joined(pieces[first::size]) for first in range(size)])


def from_lanes(vectors: Sequence[ir.Value]) -> list[ir.Value]:
    """The inverse of `to_lanes`."""
    size, groups = len(vectors), _transposed_in_groups(vectors)
    starts = ((groups[lane % size], lane - lane % size) for lane in range(vectors[0].type.shape[0]))
    return [shuffle(group, group, range(start, start + size)) for group, start in starts]


def _reinterpreted(vector: ir.Value, dtype: DType) -> ir.Value:
    length = vector.type.shape[0] * vector.type.element_type.width // (8 * dtype.itemsize)
    return emit("vector.bitcast", [vector], vector_type(type_of(dtype), length))


def _transposed(matrix: ir.Value, rows: int) -> ir.Value:
    return shuffle(matrix, matrix, np.arange(matrix.type.shape[0]).reshape(rows, -1).T.ravel().tolist())


def bytes_to_lanes(pieces: Sequence[ir.Value]) -> list[ir.Value]:
    """As `to_lanes`, but bytes move four at a time, and each result holds the vectors of four elements."""
    words = to_lanes([_reinterpreted(piece, I32) for piece in pieces])
    return [_transposed(_reinterpreted(vector, U8), len(pieces)) for vector in words]


def bytes_from_lanes(vectors: Sequence[ir.Value]) -> list[ir.Value]:
    """The inverse of `bytes_to_lanes`."""
    words = from_lanes([_reinterpreted(_transposed(vector, 4), I32) for vector in vectors])
    return [_reinterpreted(piece, U8) for piece in words]


def looked_up(table: Sequence[ir.Value], positions: ir.Value) -> ir.Value:
    """Each lane's element of a few scalars. Each bit of the positions halves the candidates."""
    width, zero = positions.type.shape[0], filled(0, positions.type)
    left = [splat(element, width) for element in table]
    for bit in range((len(table) - 1).bit_length()):
        masked = binary("andi", positions, filled(1 << bit, positions.type))
        is_set = emit("arith.cmpi", [masked, zero], vector_type(type_of(BOOL), width), predicate=1)
        left = [blend(is_set, left[min(i + 1, len(left) - 1)], left[i]) for i in range(0, len(left), 2)]
    return left[0]


def saturated_gap(limit: Scalar, start: Scalar) -> Scalar:
    """`limit - start` for a loop counter `start`, with no overflow whatever the limit."""
    return clip(limit, -(2**62), 2**62) - start
