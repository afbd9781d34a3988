"""`output`: putting a value where the runtime can read it."""

from evofuse.builder.array import Array, capacity
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Scalar
from evofuse.frontend.tracing.dicts import Dict
from evofuse.frontend.tracing.hash_tables import HashTable
from evofuse.frontend.tracing.ragged import Ragged
from evofuse.frontend.tracing.record_lists import Labels, RecordList
from evofuse.frontend.tracing.sets import Set
from evofuse.frontend.tracing.tree_arithmetic import Formula
from evofuse.frontend.tracing.values import (
    Complex,
    Label,
    ListTag,
    PopulationValue,
    Record,
    String,
    Structure,
    Value,
    describe,
)
from evofuse.genomes.registry import kind_of
from evofuse_dialects.ga.types import Field
from evofuse_runtime.abi.manifest import ValueLayout
from evofuse_runtime.errors import UserError


def publish(name: str, value: Value) -> ValueLayout:
    """Stores a value in buffers whose names begin with `name`."""
    match value:
        case Scalar():
            Buffer.named(name, value.dtype, 1)[0] = value
            return ValueLayout("array", name, value.dtype.name)
        case Array(tag=ListTag(has_words=True)):
            raise UserError("a list of strings that changes cannot be an output", help="output their indices")
        case Array():
            Array.over(Buffer.named(name, value.dtype, max(capacity(value.shape), 1)), value.shape, True).assign(value)
            lengths = {f"{name}.length{axis}": dim for axis, dim in enumerate(value.shape) if isinstance(dim, Scalar)}
            for buffer, dim in lengths.items():
                Buffer.named(buffer, I64, 1)[0] = dim
            shape = tuple(dim if isinstance(dim, int) else -1 for dim in value.shape)
            stored = ValueLayout("array", name, value.dtype.name, shape, tuple(lengths))
            return kind_of(value.tag).layout(stored) if isinstance(value.tag, Field) else stored
        case Label() | Labels():
            index = publish(name, value.fields["index"])
            return ValueLayout("choice", name, index.dtype, index.shape, index.lengths, labels=value.fixed)
        case String():
            raise UserError("a string that is built at run time cannot be an output", help="output `array(…)` of it")
        case Formula():
            return value.layout(publish(name, value.words()))
        case Structure():
            return value.kind.layout(publish(name, value.fields["words"]))
        case Dict() if all(isinstance(key, str) for key in value.fixed):
            return publish(name, Record(value.fields))
        case Dict() | HashTable() | Set() | Ragged():
            raise UserError(f"{describe(value)} cannot be an output", help="output a list of its items")
        case RecordList():
            columns = {key: publish(f"{name}.{key}", column) for key, column in value.fields.items()}
            return ValueLayout("records", parts=columns)
        case Record() if hasattr(value, "as_output"):
            return publish(name, value.as_output())
        case Complex():
            return ValueLayout(
                "complex", parts={key: publish(f"{name}.{key}", part) for key, part in value.fields.items()}
            )
        case Record():
            return ValueLayout(
                "record", parts={key: publish(f"{name}.{key}", read()) for key, read in value.attributes().items()}
            )
        case tuple():
            return ValueLayout(
                "tuple", parts={str(key): publish(f"{name}.{key}", item) for key, item in enumerate(value)}
            )
        case str() | None:
            return ValueLayout("constant", constant=value)
    advice = "output `ga.genomes(…)` or `ga.fitness(…)`" if isinstance(value, PopulationValue) else None
    raise UserError(f"{describe(value)} cannot be an output", help=advice)
