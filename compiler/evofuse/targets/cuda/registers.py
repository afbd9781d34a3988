"""Spread loops that keep their arrays in registers, pass values by shuffles, and have several loads in flight."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from evofuse.analysis.costs import ITEMS
from evofuse.analysis.tree import Block, Node
from evofuse.builder.control import Var, loop, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import alloca, create, dtype_of, emit
from evofuse.builder.scalar import Scalar, clip, lift, minimum, select
from evofuse.targets.cuda.register_plan import Access, Merge, Reach, RegisterPlan, SpreadLoop, stores_in
from evofuse.targets.cuda.threads import WARP, Group
from evofuse.targets.cuda.warps import WarpEmitter
from evofuse.targets.emitter import Signature, Site
from evofuse_dialects.mlir import ir

BATCH = 4  # Iterations of a short loop that all load before any stores.
ROLLOUT_BATCH = 16  # While a group copies a genome, the others in its warp wait too.
BATCHED_OPS = 48


def _set_unrolling(how: str) -> None:
    """Of the loop whose body is being emitted."""
    annotation = ir.Attribute.parse(f"#llvm.loop_annotation<unroll = <{how} = true>>")
    ir.InsertionPoint.current.block.owner.attributes["loop_annotation"] = annotation


@contextmanager
def _unrolled_loop(count: int) -> Iterator[Scalar]:
    """LLVM copies a body much sooner than it could be emitted again."""
    with loop(count) as index:
        _set_unrolling("full")
        yield index


def _fenced(value: ir.Value) -> ir.Value:
    """LLVM would make a choice between two loads a choice between their addresses, which take twice the registers."""
    return emit("llvm.intr.arithmetic.fence", [value], value.type) if isinstance(value.type, ir.FloatType) else value


class RegisterEmitter(WarpEmitter):
    def __init__(self, source: ir.OpView, sites: dict[Site, int], items: int | None) -> None:
        super().__init__(source, sites, items)
        self.registers: dict[ir.Value, Buffer] = {}
        self.shuffled: dict[Node, Scalar] = {}
        self.item_loop: ir.OpView | None = None
        self.slot = lift(0)  # Of the current iteration of a spread loop.

    def emit(self, cold: bool = False) -> Signature:
        self.plan = RegisterPlan(self.body, self.mapping)
        return super().emit(cold)

    # Arrays

    def _declare(self, array: ir.Value) -> None:
        slots = self.plan.slots[array]
        with ir.InsertionPoint.at_block_begin(self.entry):
            cells = alloca(ir.MemRefType.get([slots], array.type.element_type))
        self.registers[array] = registers = Buffer(cells, dtype_of(array.type.element_type))
        with _unrolled_loop(slots) as slot:  # A shuffle may pass on a slot that nothing has written.
            registers[slot] = 0

    def local(self, node: Node) -> None:
        if node.results[0] in self.plan.slots:
            self._declare(node.results[0])
        else:
            super().local(node)

    def view(self, node: Node) -> None:
        if node.results[0] in self.plan.slots:
            self._declare(node.results[0])
        if node.operands[0] in self.places:  # Nothing uses a view of an array that is in registers alone.
            super().view(node)

    def _slot_of(self, access: Access) -> Scalar:
        width, index = self.group.width, access.index
        inner = (Scalar.of(self.values[counter]) * (factor // width) for counter, factor in index.terms.items())
        return sum(inner, (self.slot if access.loop else lift(0)) + index.constant // width)

    def load(self, node: Node) -> Sequence[ir.Value]:
        if not (access := self.plan.accesses.get(node)):
            (loaded,) = super().load(node)
            return [_fenced(loaded) if self.plan.unrolled and not self.in_unison else loaded]
        if access.reach is Reach.OWN:
            return [self.registers[access.array][self._slot_of(access)].ir]
        return [(self.shuffled[node] if access.loop else self._broadcast(access)).ir]

    def _broadcast(self, access: Access) -> Scalar:
        slot, lane = divmod(access.index.constant, self.group.width)
        registers = self.registers[access.array]
        return self.group.shuffle(registers[clip(lift(slot), 0, len(registers) - 1)], lane)

    def store(self, node: Node) -> None:
        if not (access := self.plan.accesses.get(node)):
            super().store(node)
            return
        is_fixed = access.reach is Reach.FIXED
        with when(self.group.lane() == access.index.constant % self.group.width) if is_fixed else nullcontext():
            self.registers[access.array][self._slot_of(access)] = Scalar.of(self.values[node.operands[0]])

    def _shuffle_in(self, access: Access) -> Scalar:
        """The lanes below the distance serve those whose element lies in the next slot."""
        registers, lane = self.registers[access.array], self.group.lane()
        slot, distance = self._slot_of(access), access.index.constant % self.group.width
        this, following = (registers[clip(slot + further, 0, len(registers) - 1)] for further in (0, 1))
        offered = select(lane < distance, following, this) if len(registers) > 1 else this
        return self.group.shuffle(offered, (lane + distance) & self.group.width - 1)

    # Loops

    def for_loop(self, node: Node) -> Sequence[ir.Value]:
        for merge in self.plan.merges:
            if node is merge.writer.node:
                return []
            if node is merge.inner:
                return self._merged(merge)
        spread = self.plan.loops.get(node)
        if spread and node in self.plan.unrolled:
            with self._apart(node):
                self._unrolled(spread, lift(0), self.plan.slots_for(spread.trips))
            return []
        return super().for_loop(node)

    def run(self, block: Block, arguments: Sequence[ir.Value] = ()) -> None:
        if any(block in node.blocks for node in self.plan.unrolled - self.plan.loops.keys()):
            _set_unrolling("full")
        super().run(block, arguments)

    @contextmanager
    def _apart(self, node: Node) -> Iterator[None]:
        """The threads go their own ways. A loop that writes only registers needs no barrier."""
        writes = node in self.plan.written_back or any(node is merge.reader for merge in self.plan.merges)
        writes |= any(store not in self.plan.accesses for store in stores_in(node))
        self.barrier(self.has_written or (writes and self.has_read))
        for inner in node.blocks[-1].walk():  # What all iterations read, such as a layer's inputs.
            if (access := self.plan.accesses.get(inner)) and access.reach is Reach.FIXED:
                self.shuffled[inner] = self._broadcast(access)
        self.in_unison = False
        yield
        self.in_unison = self.has_read = True
        self.barrier(writes)

    def _begin_slot(self, spread: SpreadLoop, slot: Scalar) -> None:
        """Shuffles come first, while the lanes that have no iteration still take part."""
        self.slot = slot
        for inner in spread.node.blocks[-1].walk():
            if (access := self.plan.accesses.get(inner)) and access.reach is Reach.SHIFTED:
                self.shuffled[inner] = self._shuffle_in(access)

    def _unrolled(self, spread: SpreadLoop, first: Scalar, slots: int) -> None:
        """A row is stored afterwards. A store among the loads might change what they read, so each would wait."""

        def counter(slot: Scalar) -> Scalar:
            return slot * self.group.width + self.group.lane()

        with _unrolled_loop(slots) as number:
            self._begin_slot(spread, number)
            with when((j := counter(first + number)) < spread.trips):
                self.run(spread.node.blocks[0], [j.ir])
        for row in self.plan.written_back.get(spread.node, ()):
            with _unrolled_loop(slots) as number, when((j := counter(first + number)) < spread.trips):
                create("memref.store", [self.registers[row][number].ir, *self.element(row, (), j)])

    def _merged(self, merge: Merge) -> Sequence[ir.Value]:
        (body,), slots, batch = merge.inner.blocks, merge.inner.trips, self.plan.slots[merge.row]
        carried = [Var(Scalar.of(self.values[first])) for first in merge.inner.operands[3:]]
        with loop(-(-slots // batch)) as number:
            _set_unrolling("disable")
            self._unrolled(merge.writer, number * batch, batch)
            self.slot = -(number * batch)  # Which the counter of `inner` makes up for.
            with _unrolled_loop(batch) as further, when((k := number * batch + further) < slots):
                super().run(body, [k.ir, *(value.get().ir for value in carried)])
                for value, yielded in zip(carried, body.yielded, strict=True):
                    value.set(Scalar.of(self.values[yielded]))
        self.slot = lift(0)
        return [value.get().ir for value in carried]

    def strided(self, node: Node, first: Scalar, step: Scalar) -> Sequence[ir.Value]:
        """The stores of a batch of iterations wait for all of its loads, which are then in flight together."""
        if ITEMS in node.op.attributes:
            super().strided(node, first, step)
            self.item_loop = self.values[node.blocks[0].arguments[0]].owner.owner
            return []
        spread, width = self.plan.loops.get(node), self.group.width
        if not (spread and spread.trips >= BATCH * width and _loads_then_stores(node)):
            return super().strided(node, first, step)
        sizes = range(BATCH, 1 + (ROLLOUT_BATCH if self.mapping.is_rollout else BATCH))
        size = min(sizes, key=lambda size: sum(divmod(spread.trips // width, size)))  # The fewest waits.
        nodes, span = node.blocks[0].nodes, size * width
        stores = [inner for inner in nodes if inner.name == "memref.store"]
        with loop(spread.trips // span) as batch:
            waiting = []
            for number in range(size):
                self.values[spread.counter] = (first + (batch * size + number) * step).ir
                for inner in nodes:
                    if inner not in stores:
                        self.visit(inner)
                waiting.append(
                    {value: self.values[value] for s in stores for value in (s.operands[0], *s.operands[2:])}
                )
            for operands in waiting:
                self.values |= operands
                for store in stores:
                    self.visit(store)
        return super().strided(node, first + spread.trips // span * span, step) if spread.trips % span else []

    def while_loop(self, node: Node) -> Sequence[ir.Value]:
        """A loop over running sums is spread too, by a scan. In a block, each warp scans and one does the rest."""
        if not (spread := self.plan.loops.get(node)):
            return super().while_loop(node)
        addition, body = spread.addition, node.blocks[1]
        assert addition
        scanners = Group(min(self.group.width, WARP))
        (total,) = (Scalar.of(self.values[first]) for first in node.operands if first.type == addition.results[0].type)
        (amount,) = (value for value in addition.operands if value not in body.arguments)
        position = body.nodes.index(addition)
        with self._apart(node):
            for slot in range(-(-spread.trips // scanners.width)):
                self._begin_slot(spread, lift(slot))
                k = slot * scanners.width + scanners.lane()
                self.values[spread.counter] = minimum(k, spread.trips - 1).ir
                for inner in body.nodes[:position]:
                    self.visit(inner)
                sums = total + _scan(scanners, select(k < spread.trips, Scalar.of(self.values[amount]), 0))
                total, self.values[addition.results[0]] = scanners.shuffle(sums, scanners.width - 1), sums.ir
                with when((k < spread.trips) & (self.group.lane() < scanners.width)):
                    for inner in body.nodes[position + 1 :]:
                        self.visit(inner)
        return [total.ir if result.type == total.ir.type else lift(spread.trips).ir for result in node.results]


def _scan(group: Group, value: Scalar) -> Scalar:
    """The sum of the values in this lane and in those below it."""
    for distance in (1 << bit for bit in range(group.width.bit_length() - 1)):
        value += select(group.lane() >= distance, group.shuffle(value, distance, "up"), 0)
    return value


def _loads_then_stores(loop: Node) -> bool:
    """Whether a loop's body is short and straight, and ends with all its stores."""
    names = [node.name for node in loop.blocks[0].nodes]
    accesses = [name for name in names if not name.startswith(("arith.", "math."))]
    stores = ["memref.store"] * accesses.count("memref.store")
    return len(names) <= BATCHED_OPS and accesses == ["memref.load"] * (len(accesses) - len(stores)) + stores
