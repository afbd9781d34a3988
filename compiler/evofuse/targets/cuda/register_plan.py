"""Choosing the arrays that a group of threads keeps in its registers.

Element e of such an array is in lane `e % width`, in that thread's slot `e // width`. Registers cannot be indexed, so
the loops that use it are unrolled until each slot is a constant.
"""

import enum
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from evofuse.analysis.size import is_long_kernel
from evofuse.analysis.tree import Block, Node
from evofuse.analysis.uniformity import VIEWS
from evofuse.builder.ops import constant_of
from evofuse.builder.running_sum import RUNNING_SUM
from evofuse.targets.arena import size_of
from evofuse.targets.cuda.mapping import ON_CHIP, Mapping
from evofuse_dialects.mlir import ir

MOST_REGISTERS = 72  # That one thread gives to arrays.
UNROLLED_OPS = 2_500  # A loop that would grow past this waits for arithmetic and not for memory.
MERGED_REGISTERS = 16  # That a row takes at once in merged loops.

_STORES = ("memref.store", "kernel.atomic")
_WITHOUT_EFFECT = ("arith.", "math.", "kernel.local", "memref.get_global", *VIEWS)


@dataclass(frozen=True)
class Affine:
    """A constant plus multiples of values."""

    constant: int = 0
    terms: dict[ir.Value, int] = field(default_factory=dict)

    def __add__(self, other: "Affine") -> "Affine":
        sums = {value: self.terms.get(value, 0) + other.terms.get(value, 0) for value in self.terms | other.terms}
        return Affine(self.constant + other.constant, {value: factor for value, factor in sums.items() if factor})

    def __mul__(self, factor: int) -> "Affine":
        return Affine(self.constant * factor, {value: own * factor for value, own in self.terms.items()})


@dataclass(frozen=True, eq=False)
class SpreadLoop:
    """A loop whose `counter` goes from 0 to a known end, and whose iteration j runs in lane `j % width`."""

    node: Node
    counter: ir.Value
    trips: int
    addition: Node | None = None  # In a loop over running sums, the op that makes each.

    @staticmethod
    def counted(node: Node) -> "SpreadLoop | None":
        trips, (first, _, step) = node.exact_trips, map(constant_of, node.operands[:3])
        return SpreadLoop(node, node.blocks[0].arguments[0], trips) if trips and (first, step) == (0, 1) else None

    @staticmethod
    def over_running_sums(node: Node) -> "SpreadLoop | None":
        if node.name != "scf.while" or RUNNING_SUM not in node.op.attributes:
            return None
        body = node.blocks[1]
        if len(body.arguments) != 2 or len(node.operands) != 2:  # Folding has changed its form.
            return None
        total, counter = sorted(body.arguments, key=lambda value: value.type.width)
        (addition,) = (inner for inner in body.walk() if total in inner.operands)
        return SpreadLoop(node, counter, node.op.attributes[RUNNING_SUM].value, addition)


class Reach(enum.Enum):
    OWN = enum.auto()  # In a spread loop, an element of the thread's own lane.
    SHIFTED = enum.auto()  # In a spread loop, a load at a constant distance from the counter.
    FIXED = enum.auto()  # A constant index. In a spread loop, only for a load.
    ANY = enum.auto()


@dataclass(frozen=True)
class Access:
    """In a spread loop, `index` is counted from the loop's counter."""

    node: Node
    reach: Reach
    loop: SpreadLoop | None = None
    index: Affine = field(default_factory=Affine)

    @property
    def array(self) -> ir.Value:
        return self.node.operands[self.node.name == "memref.store"]

    @property
    def writes(self) -> bool:
        return self.node.name in _STORES


@dataclass(frozen=True)
class Merge:
    """The `writer` of a row runs within the loop that sums it. It and `inner` take turns at the slots."""

    row: ir.Value
    writer: SpreadLoop
    reader: Node
    inner: Node


class RegisterPlan:
    """`slots` has the chosen arrays, and `accesses` the loads and stores that go to registers.

    A local array is in registers alone. A row is also stored after each loop that writes it, and `written_back` has
    those. `unrolled` are the loops that must be.
    """

    def __init__(self, body: Block, mapping: Mapping) -> None:
        self.mapping = mapping
        self.loops: dict[Node, SpreadLoop] = {}
        self.slots: dict[ir.Value, int] = {}
        self.accesses: dict[Node, Access] = {}
        self.written_back = defaultdict[Node, list[ir.Value]](list)
        self.unrolled: set[Node] = set()
        self.merges: list[Merge] = []
        self.registers: dict[ir.Value, int] = {}  # That each array takes at once.
        self._arrays: dict[ir.Value, Node] = {}
        self._viewed: dict[ir.Value, ir.Value] = {}
        self._uses = defaultdict[ir.Value, list[Access]](list)
        self._indices: dict[ir.Value, Affine] = {}
        self._inner_loops: dict[ir.Value, Node] = {}
        if mapping.width > 1 and not is_long_kernel(body):
            self._visit(body, None, is_spread=False)
        for array in sorted(self._arrays, key=lambda array: size_of(array.type)[1]):
            self._consider(array)
        for block in (inner for node in body.walk() for inner in node.blocks if self.written_back):
            effects = [node for node in block.nodes if not node.name.startswith(_WITHOUT_EFFECT)]
            for writer, reader in pairwise(effects):
                self._try_merge(writer, reader)

    def slots_for(self, length: int) -> int:
        return -(-length // self.mapping.width)

    def _visit(self, block: Block, loop: SpreadLoop | None, is_spread: bool) -> None:
        for node in block.nodes:
            self._note(node, loop, is_spread)
            if not node.blocks:
                continue
            found = None
            if node in self.mapping.spread:
                found = SpreadLoop.counted(node)
            elif not is_spread:
                found = SpreadLoop.over_running_sums(node)
            elif node.exact_trips is not None:
                self._inner_loops[node.blocks[0].arguments[0]] = node
            if found:
                self.loops[node] = found
            for inner in node.blocks:
                self._visit(inner, found or loop, is_spread or bool(found) or node in self.mapping.spread)

    def _note(self, node: Node, loop: SpreadLoop | None, is_spread: bool) -> None:
        if node.name in ("arith.constant", "arith.index_cast", "arith.addi", "arith.subi", "arith.muli"):
            if (index := self._affine(node)) is not None:
                self._indices[node.results[0]] = index
        elif not is_spread and _may_be_in_registers(node):
            self._arrays[node.results[0]] = node
        if node.name in VIEWS:
            self._viewed[node.results[0]] = node.operands[0]
        elif not node.name.startswith(("arith.", "math.")):
            for operand in node.operands:
                if operand in self._arrays:
                    self._uses[operand].append(self._access(node, loop, is_spread))
                while operand in self._viewed:
                    operand = self._viewed[operand]
                    self._uses[operand].append(Access(node, Reach.ANY, loop))

    def _index(self, value: ir.Value) -> Affine:
        if value in self._indices:
            return self._indices[value]
        return Affine(0, {value: 1})

    def _affine(self, node: Node) -> Affine | None:
        """Only for 64 bits, in which an index does not wrap."""
        if any(str(value.type) not in ("i64", "index") for value in (*node.results, *node.operands[:1])):
            return None
        if node.name == "arith.constant":
            return Affine(constant_of(node.results[0]))
        first, second = self._index(node.operands[0]), self._index(node.operands[-1])
        if node.name == "arith.muli":
            return None if second.terms else first * second.constant
        return first + second * {"arith.index_cast": 0, "arith.addi": 1, "arith.subi": -1}[node.name]

    def _access(self, node: Node, loop: SpreadLoop | None, is_spread: bool) -> Access:
        if node.name not in ("memref.load", "memref.store") or (is_spread and not loop):
            return Access(node, Reach.ANY, loop)
        index, width, shuffles = self._index(node.operands[-1]), self.mapping.width, not self.mapping.group.is_block
        if not loop:
            return Access(node, Reach.FIXED if shuffles and not index.terms else Reach.ANY, None, index)
        if loop.addition and not shuffles:  # One warp of the block takes all its iterations.
            return Access(node, Reach.ANY, loop)
        if shuffles and not index.terms and node.name == "memref.load":
            return Access(node, Reach.FIXED, loop, index)
        index += Affine(0, {loop.counter: -1})
        steps_by_slots = all(value in self._inner_loops and not factor % width for value, factor in index.terms.items())
        if steps_by_slots and not index.constant % width:
            return Access(node, Reach.OWN, loop, index)
        is_shifted = shuffles and not index.terms and node.name == "memref.load"
        return Access(node, Reach.SHIFTED if is_shifted else Reach.ANY, loop, index)

    def _consider(self, array: ir.Value) -> None:
        uses, is_row = self._uses[array], self._arrays[array].name == "kernel.row"
        own = [use for use in uses if use.reach is Reach.OWN]
        if not own or not (_can_be_forwarded(uses) if is_row else all(use.reach is not Reach.ANY for use in uses)):
            return
        writers = {use.loop for use in uses if use.writes and use.loop}
        if any(use.reach is Reach.FIXED and use.loop in writers for use in uses):  # It would be read too early.
            return
        served = own if is_row else uses
        length = size_of(array.type)[1]
        registers = self.slots_for(length) * words_of(array.type.element_type)
        loops = {use.loop.node for use in served if use.loop}
        unrolled = self.unrolled | loops | {self._inner_loops[value] for use in own for value in use.index.terms}
        is_too_long = any(self._size(loop, unrolled) > max(UNROLLED_OPS, self._size(loop, set())) for loop in loops)
        if is_too_long or sum(self.registers.values()) + registers > MOST_REGISTERS:
            return
        self.registers[array] = registers
        self.slots[array], self.unrolled = self.slots_for(length), unrolled
        self.accesses |= {use.node: use for use in served}
        for loop in dict.fromkeys(use.loop.node for use in own if is_row and use.writes and use.loop):
            self.written_back[loop].append(array)

    def _try_merge(self, writer: Node, reader: Node) -> None:
        if len(self.written_back.get(writer, ())) != 1 or reader not in self.unrolled & self.mapping.spread:
            return
        (row,), width = self.written_back[writer], self.mapping.width
        inner = next((node for node in reader.blocks[0].nodes if node in self.unrolled), None)
        if not inner or self.loops[reader].trips != width or self.registers[row] <= MERGED_REGISTERS:
            return
        slots, in_step = self.slots[row], Affine(0, {inner.blocks[0].arguments[0]: width})
        written, read = (
            [self.accesses[n] for n in loop.blocks[0].walk() if n in self.accesses] for loop in (writer, inner)
        )
        within = {use.node for use in (*written, *read)}
        others = [use for use in self._uses[row] if use.node not in within]
        if (
            [constant_of(bound) for bound in inner.operands[:3]] == [0, slots, 1]
            and all(use.array == row for use in (*written, *read))
            and all(use.index == in_step for use in read)
            and not any(use.reach is Reach.OWN or use.loop is self.loops[reader] for use in others)
            and all(store in self.accesses for store in (*stores_in(writer), *stores_in(reader)))
        ):
            batches = -(-self.registers[row] // MERGED_REGISTERS)
            self.slots[row], self.registers[row] = -(-slots // batches), MERGED_REGISTERS
            self.merges.append(Merge(row, self.loops[writer], reader, inner))

    def _size(self, node: Node, unrolled: set[Node]) -> int:
        inside = sum(self._size(inner, unrolled) for block in node.blocks for inner in block.nodes)
        if node not in unrolled:
            return 1 + inside
        return 1 + inside * (self.slots_for(self.loops[node].trips) if node in self.loops else node.trips)


def _may_be_in_registers(node: Node) -> bool:
    if node.name == "kernel.row":
        return node.op.written
    return node.name == "kernel.local" and ON_CHIP not in node.op.attributes


def words_of(kind: ir.Type) -> int:
    return max(getattr(kind, "width", 64) // 32, 1)


def stores_in(loop: Node) -> list[Node]:
    return [node for node in loop.blocks[-1].walk() if node.name in _STORES]


def _can_be_forwarded(uses: list[Access]) -> bool:
    """Whether a row is read where it was written, and storing it can wait for the end of each loop that writes it."""
    stores = [use for use in uses if use.writes]
    writers = {use.loop for use in stores}
    return (
        all(use.loop and use.index == Affine() and use.node in use.loop.node.blocks[-1].nodes for use in stores)
        and all(use.reach is Reach.OWN for use in uses if use.loop in writers)
        and any(use.reach is Reach.OWN and not use.writes for use in uses)
    )
