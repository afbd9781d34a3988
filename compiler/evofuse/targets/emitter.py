"""Rewriting a kernel into upstream dialects, with its memory in place. Each target adds how parallel loops run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from evofuse.analysis.tree import Block, Node
from evofuse.builder.ops import (
    I64,
    add_block,
    alloca,
    call,
    constant,
    create,
    emit,
    function,
    to_index,
    type_of,
)
from evofuse.builder.scalar import Scalar, lift
from evofuse.targets.arena import padded, size_of
from evofuse.targets.atomics import RECORD_FAULT, atomic, fault_type, is_healthy, out_of_line
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest

Site = tuple[ir.Location, str, str, str]

STACK_ARRAY_BYTES = 64 << 10
STACK_BYTES = 256 << 10


@dataclass(frozen=True)
class BufferView:
    """Where a memref of the source lies: in `memref`, after the sum of `offsets`, which are values of the source."""

    memref: ir.Value
    offsets: tuple[ir.Value, ...] = ()


@dataclass
class Signature:
    """What an emitted kernel takes after (first item, end item, round): globals by name, and scratch by offset."""

    buffers: list[tuple[str | int, ir.Type]] = field(default_factory=list)
    scratch_bytes: int = 0


def word_type(kind: ir.Type) -> ir.Type:
    return type_of(I64) if isinstance(kind, ir.IndexType) else kind


def attributes_of(node: Node) -> dict[str, ir.Attribute]:
    return {name: node.op.attributes[name] for name in node.op.attributes}


class Emitter:
    """Emits one function at the current insertion point. An `index` of the source becomes an int64."""

    def __init__(self, source: ir.OpView, sites: dict[Site, int]) -> None:
        self.source = source
        self.name: str = source.attributes["sym_name"].value
        self.body = Block.of(source.regions[0].blocks[0])
        self.sites = sites
        self.values: dict[ir.Value, ir.Value] = {}
        self.places: dict[ir.Value, BufferView] = {}
        self.signature = Signature()
        self.globals: dict[str, ir.Value] = {}
        self.stack_bytes = 0
        self.rules: dict[str, Callable[[Node], Sequence[ir.Value] | None]] = {
            "scf.if": self.branch,
            "scf.for": self.for_loop,
            "scf.while": self.while_loop,
            "memref.get_global": self.get_global,
            "memref.alloca": self.local,
            "kernel.local": self.local,
            "kernel.view": self.view,
            "kernel.row": self.view,
            "memref.load": self.load,
            "memref.store": self.store,
            "kernel.load_record": self.load_record,
            "kernel.atomic": self.atomic,
            "kernel.fail": self.fail,
            "kernel.alive": lambda _: [is_healthy(self.fault()).ir],
            "arith.index_cast": self.index_cast,
            "arith.constant": lambda node: [
                constant(node.op.attributes["value"].value, word_type(node.results[0].type))
            ],
            "ub.poison": lambda node: [constant(0, word_type(node.results[0].type))],
        }

    def emit(self, cold: bool = False) -> Signature:
        kind = self.source.attributes["function_type"].value
        with self.source.location:
            op = function(self.name, kind.inputs, kind.results, **out_of_line(cold))
            self.entry = add_block(op, kind.inputs)
            with ir.InsertionPoint(self.entry):
                create("func.return", self.yielded(self.body, list(self.entry.arguments), self.body.yielded))
        op.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(self.entry.arguments.types, kind.results))
        alone = [key != manifest.FAULT for key, _ in self.signature.buffers]
        marks = [{"llvm.noalias": ir.UnitAttr.get()} if flag else {} for flag in (*[False] * len(kind.inputs), *alone)]
        op.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(mark) for mark in marks])
        return self.signature

    # Values and blocks

    def type_of(self, value: ir.Value) -> ir.Type:
        return word_type(value.type)

    def like(self, value: ir.Value, target: ir.Value) -> ir.Value:
        """The new form of `value`, in the type of `target`'s new form."""
        return self.values[value]

    def run(self, block: Block, arguments: Sequence[ir.Value] = ()) -> None:
        self.values.update(zip(block.arguments, arguments, strict=True))
        for node in block.nodes:
            self.visit(node)
        self.leave(block)

    def visit(self, node: Node) -> None:
        if results := self.rules.get(node.name, self.plain)(node):
            self.values.update(zip(node.results, results, strict=True))

    def leave(self, block: Block) -> None:
        """What a target must do at the end of a block."""

    def yielded(self, block: Block, arguments: Sequence[ir.Value], targets: Sequence[ir.Value]) -> list[ir.Value]:
        self.run(block, arguments)
        return self.all_like(block.yielded, targets)

    def all_like(self, values: Sequence[ir.Value], targets: Sequence[ir.Value]) -> list[ir.Value]:
        return [self.like(value, target) for value, target in zip(values, targets, strict=True)]

    @contextmanager
    def region(self, op: ir.OpView, types: Sequence[ir.Type] = (), number: int = 0) -> Iterator[list[ir.Value]]:
        with ir.InsertionPoint(block := add_block(op, types, number)):
            yield list(block.arguments)

    def types(self, values: Sequence[ir.Value]) -> list[ir.Type]:
        return [self.type_of(value) for value in values]

    def plain(self, node: Node) -> Sequence[ir.Value]:
        operands = [self.values[operand] for operand in node.operands]
        return ir.Operation.create(node.name, self.types(node.results), operands, attributes_of(node)).results

    def index_cast(self, node: Node) -> Sequence[ir.Value]:
        value, wanted = self.values[node.operands[0]], self.type_of(node.results[0])
        return [value if value.type == wanted else emit("arith.extsi", [value], wanted)]

    # Control flow

    def branch(self, node: Node) -> Sequence[ir.Value]:
        op = create("scf.if", [self.values[node.operands[0]]], self.types(node.results), regions=2)
        for number, block in enumerate(node.blocks):
            with self.region(op, number=number):
                create("scf.yield", self.yielded(block, (), node.results))
        return op.results

    def for_loop(self, node: Node) -> Sequence[ir.Value]:
        (body,), bounds = node.blocks, [self.values[bound] for bound in node.operands[:3]]
        carried = body.arguments[1:]
        op = create("scf.for", [*bounds, *self.all_like(node.operands[3:], carried)], self.types(carried), regions=1)
        with self.region(op, self.types(body.arguments)) as arguments:
            create("scf.yield", self.yielded(body, arguments, carried))
        return op.results

    def while_loop(self, node: Node) -> Sequence[ir.Value]:
        before, after = node.blocks
        op = create("scf.while", self.all_like(node.operands, before.arguments), self.types(after.arguments), regions=2)
        with self.region(op, self.types(before.arguments)) as arguments:
            create("scf.condition", self.yielded(before, arguments, [before.yielded[0], *after.arguments]))
        with self.region(op, self.types(after.arguments), 1) as arguments:
            create("scf.yield", self.yielded(after, arguments, before.arguments))
        return op.results

    # Memory

    def parameter(self, key: str | int, kind: ir.Type) -> ir.Value:
        self.signature.buffers.append((key, kind))
        return self.entry.add_argument(kind, self.source.location)

    def named(self, name: str, kind: ir.MemRefType) -> ir.Value:
        if name not in self.globals:
            self.globals[name] = self.parameter(name, ir.MemRefType.get([size_of(kind)[1]], kind.element_type))
        return self.globals[name]

    def fault(self) -> ir.Value:
        return self.named(manifest.FAULT, fault_type())

    def get_global(self, node: Node) -> None:
        self.places[node.results[0]] = BufferView(self.named(node.op.attributes["name"].value, node.results[0].type))

    def allocate(self, like: ir.MemRefType, copies: int = 1) -> ir.Value:
        """A small array goes on the stack, where LLVM can keep it in registers, and a large one in planned scratch."""
        dtype, length = size_of(like)
        kind, size = ir.MemRefType.get([length * copies], like.element_type), padded(length * copies * dtype.itemsize)
        if size <= STACK_ARRAY_BYTES and self.stack_bytes + size <= STACK_BYTES:
            self.stack_bytes += size
            with ir.InsertionPoint.at_block_begin(self.entry):
                return alloca(kind, alignment=64)
        self.signature.scratch_bytes += size
        return self.parameter(self.signature.scratch_bytes - size, kind)

    def local(self, node: Node) -> None:
        self.places[node.results[0]] = BufferView(self.allocate(node.results[0].type))

    def view(self, node: Node) -> None:
        place = self.places[node.operands[0]]
        self.places[node.results[0]] = replace(place, offsets=(*place.offsets, node.operands[1]))

    def offset(self, parts: Sequence[ir.Value]) -> Scalar:
        return sum((Scalar.of(self.values[part]) for part in parts), lift(0))

    def address(self, memref: ir.Value, index: Sequence[ir.Value]) -> list[ir.Value]:
        """The memref and the index for an access."""
        place = self.places[memref]
        return [place.memref, to_index(self.offset([*place.offsets, *index]).ir)]

    def load(self, node: Node) -> Sequence[ir.Value]:
        return [emit("memref.load", self.address(node.operands[0], node.operands[1:]), node.results[0].type)]

    def store(self, node: Node) -> None:
        create("memref.store", [self.values[node.operands[0]], *self.address(node.operands[1], node.operands[2:])])

    def load_record(self, node: Node) -> Sequence[ir.Value]:
        element = node.results[0].type
        memref, first = self.address(node.operands[0], node.operands[1:])
        elements = []
        for start in range(0, len(node.results), 4):
            index = emit("arith.addi", [first, to_index(lift(start).ir)], first.type)
            group = emit("vector.load", [memref, index], ir.VectorType.get([4], element), alignment=element.width // 2)
            positions = (ir.DenseI64ArrayAttr.get([i]) for i in range(4))
            elements += [emit("vector.extract", [group], element, static_position=position) for position in positions]
        return elements

    def atomic(self, node: Node) -> Sequence[ir.Value]:
        place, inputs = self.places[node.operands[0]], [Scalar.of(self.values[value]) for value in node.operands[2:]]
        return [atomic(node.op.action, place.memref, self.offset([*place.offsets, node.operands[1]]), inputs).ir]

    def fail(self, node: Node) -> None:
        site = self.sites.setdefault((node.op.location, node.op.message, node.op.advice, node.op.code), len(self.sites))
        value, individual = (self.values[operand] for operand in node.operands)
        call(RECORD_FAULT, [self.fault(), lift(site).ir, individual, value])
