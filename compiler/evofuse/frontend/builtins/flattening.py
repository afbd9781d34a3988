"""Populations of numeric genomes as matrices, and back."""

from evofuse.builder.array import Array
from evofuse.builder.ops import F32, F64, I64, add_block, type_of
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.builtins.genomes import as_genome
from evofuse.frontend.builtins.operators import as_population, begin, finish, require_top_level
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.builtins.scores import read_genes
from evofuse.frontend.tracing.constants import static_shape
from evofuse.frontend.tracing.conversions import as_array
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import PopulationValue, Value, describe
from evofuse.genomes import numeric
from evofuse.genomes.groups import FieldGroup, groups_of
from evofuse_dialects.ga import populations, structure
from evofuse_dialects.ga.types import Genome, Population
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError


def _columns(matrix: Array, genome: Genome, group: FieldGroup) -> Array:
    """A view of the genes of one group."""
    starts, length = Array.of_constants(numeric.starts(genome, group)), group.kind.length

    def column(j: Scalar) -> Scalar:
        return starts[0] + j if len(group.fields) == 1 else starts[j // length] + j % length

    return matrix.remap([matrix.shape[0], group.length], lambda index: [index[0], column(index[1])])


@builtin("ga.flatten", traced=True)
def _flatten(tracer: Tracer, population: Value) -> Array:
    """The numeric genomes of a population as a matrix of floats, with a row for each and a column for each gene.

    A record's fields follow one another. It is `float32` if all the genes are, and integers are exact.

    A kind of genome tells its `kind`, `shape` and `size`, and whether it `is_record`, `is_numeric` or `has_bounds`.
    A numeric one has the `dtype` of this matrix, and for each column `low`, `high`, `is_integer` and `scale`: the width
    of the bounds, or without two the `std` of the first genes, or for a network 1.
    It `is_float_vector` if functions see it as just such a row.

    centre = mean(ga.flatten(pop), axis=0)
    """
    kind = as_population(population, "the argument").type
    numeric.require_numeric(genome := kind.genome, "`ga.flatten`")
    groups, floats = groups_of(genome), numeric.float_type(genome)
    buffers = read_genes(tracer, population)
    parts = [
        Array.over(buffer, [kind.total, group.length]).astype(floats)
        for group, buffer in zip(groups, buffers, strict=True)
    ]
    if len(parts) == 1:
        return parts[0]
    matrix = Array.empty([kind.total, numeric.size(genome)], floats)
    for group, part in zip(groups, parts, strict=True):
        _columns(matrix, genome, group).assign(part)
    return Array.over(matrix.buffer(), matrix.shape)


@builtin("ga.unflatten", traced=True)
def _unflatten(tracer: Tracer, genome: Value, matrix: Value) -> PopulationValue:
    """The matrix is read inside the op, so one that is not computed yet is never stored whole."""
    require_top_level(tracer)
    numeric.require_numeric(kind := as_genome(genome), "`ga.unflatten`")
    rows, size = as_array(matrix, "`matrix`"), numeric.size(kind)
    shape = static_shape(rows, "`matrix`")
    if len(shape) > 2 or shape[-1] != size or not shape[0]:
        raise UserError(f"`matrix` must have rows of {size} gene{'s' * (size > 1)}, but is {describe(matrix)}")
    count = shape[0] if len(shape) == 2 else 1
    rows = rows if len(shape) == 2 else rows.remap([1, size], lambda index: index[1:])
    rows = rows.astype(F32 if rows.dtype == numeric.float_type(kind) == F32 else F64)
    op = begin(tracer, populations.Unflatten, Population(1, kind).type, count=lift(count))
    with ir.InsertionPoint(block := add_block(op, [type_of(I64)])):
        number = Scalar(block.arguments[0], I64).within(0, count - 1)
        is_stored = len(groups_of(kind)) == 1 and rows.flat
        parts = [rows] if is_stored else [_columns(rows, kind, group) for group in groups_of(kind)]
        structure.Yield.build(yielded=[part.row(number).buffer().memref for part in parts])
    return finish(tracer, op)
