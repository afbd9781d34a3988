"""Running the iterations of a parallel loop side by side, one in each SIMD lane, with masks for branches and loops.

A value with a stride is held as lane 0's scalar, and only a varying one as a vector. Code runs only while at least one
lane is active, so whatever is uniform stays plain scalar code.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from evofuse.analysis.costs import DIVISIONS, ITEMS, work
from evofuse.analysis.tree import Block, Node
from evofuse.analysis.uniformity import Uniformity
from evofuse.builder.control import loop
from evofuse.builder.ops import BOOL, I64, add_block, call, create, emit, function, type_of
from evofuse.builder.scalar import Scalar
from evofuse.targets.atomics import out_of_line
from evofuse.targets.cpu import vectors
from evofuse.targets.cpu.refill import REFILLS
from evofuse.targets.cpu.search_loops import Search, emit_search
from evofuse.targets.cpu.vectors import any_lane, binary, bits_of, blend, both, filled, first_lanes, splat, vector_type
from evofuse.targets.emitter import Emitter, Site, attributes_of, word_type
from evofuse_dialects.mlir import ir

_LESS_THAN = 2
SPECULATED_WORK = 12  # A side of a branch that costs no more runs without asking whether a lane needs it.
MIXED_OPS = 800  # The most ops in the iterations of an inner loop that are mixed.
MANY_RESULTS = 4  # Of a loop that lanes leave at different times.
PEELED_OPS = 60  # A loop with no more ops than this gets a second, masked copy for its last iteration.

SELDOM = "seldom"


def define_seldom() -> None:
    """A call of this tells LLVM that a branch is rare. It would otherwise spill registers on the usual path too."""
    with ir.InsertionPoint(add_block(function(SELDOM, (), **out_of_line(cold=True)))):
        create("func.return")


class LaneEmitter(Emitter):
    def __init__(self, source: ir.OpView, sites: dict[Site, int]) -> None:
        super().__init__(source, sites)
        self.chosen: dict[Node, Uniformity] = {}
        self.interleaves = False  # It takes time to compile, which code that runs once does not win back.
        self.strides: Uniformity | None = None  # None outside the loops that run in lanes.
        self.width = 1
        self.mask: ir.Value | None = None  # None when all lanes are active.
        for name in ("kernel.fail", "kernel.atomic", "func.call"):
            self.rules[name] = self._lane_by_lane(self.rules.get(name, super().plain))

    def is_varying(self, value: ir.Value) -> bool:
        return self.strides is not None and self.strides[value] is None

    def varies(self, values: Sequence[ir.Value]) -> bool:
        return self.strides is not None and self.strides.varies(values)

    def type_of(self, value: ir.Value) -> ir.Type:
        return vector_type(word_type(value.type), self.width) if self.is_varying(value) else word_type(value.type)

    def vector(self, value: ir.Value) -> ir.Value:
        assert self.strides is not None
        held, stride = self.values[value], self.strides[value]
        if stride is None:
            return held
        same = splat(held, self.width)
        return (
            binary("addi", same, vectors.ramp(held.type, self.width, stride, self.strides.repeats)) if stride else same
        )

    def like(self, value: ir.Value, target: ir.Value) -> ir.Value:
        return self.vector(value) if self.is_varying(target) else self.values[value]

    def full_mask(self) -> ir.Value:
        return filled(1, vector_type(type_of(BOOL), self.width)) if self.mask is None else self.mask

    @contextmanager
    def masked(self, mask: ir.Value | None) -> Iterator[None]:
        outer, self.mask = self.mask, mask
        yield
        self.mask = outer

    def plain(self, node: Node) -> Sequence[ir.Value]:
        if self.strides is None or self.strides[node.results[0]] is not None:
            return super().plain(node)
        compares_line = node.name == "arith.cmpi" and [self.strides[side] for side in node.operands] == [1, 0]
        if (
            compares_line
            and node.op.attributes["predicate"].value == _LESS_THAN
            and node.operands[0] in self.strides.aligned
        ):
            line, limit = (Scalar.of(self.values[side]).to(I64) for side in node.operands)
            return [first_lanes(vectors.saturated_gap(limit, line), self.width)]
        operands = [self.vector(operand) for operand in node.operands]
        if node.name in DIVISIONS and self.varies(node.operands[1:]):
            operands[1] = blend(self.mask, operands[1], filled(1, operands[1].type))
        return ir.Operation.create(node.name, self.types(node.results), operands, attributes_of(node)).results

    def _lane_by_lane(
        self, rule: Callable[[Node], Sequence[ir.Value] | None]
    ) -> Callable[[Node], Sequence[ir.Value] | None]:
        def in_turn(node: Node) -> Sequence[ir.Value] | None:
            if self.strides is None or (node.name == "func.call" and not self.varies(node.operands)):
                return rule(node)
            inputs = [value for value in node.operands if self.varies([value])]
            wide, types, mask = [self.vector(value) for value in inputs], self.types(node.results), self.full_mask()
            saved = self.values, self.strides
            carried = [type_of(I64), *types]
            op = create("scf.while", [bits_of(mask).ir, *(filled(0, kind) for kind in types)], carried, regions=2)
            with self.region(op, carried) as (bits, *so_far):
                create("scf.condition", [(Scalar(bits, I64) != 0).ir, bits, *so_far])
            with self.region(op, carried, 1) as (bits, *so_far):
                lane, left = Scalar(emit("math.cttz", [bits], bits.type), I64), Scalar(bits, I64)
                own = {value: vectors.extract(vector, lane) for value, vector in zip(inputs, wide, strict=True)}
                self.values, self.strides = self.values | own, None
                results = [vectors.insert(*pair, lane) for pair in zip(rule(node) or (), so_far, strict=True)]
                create("scf.yield", [(left & left - 1).ir, *results])
            self.values, self.strides = saved
            return list(op.results)[1:]

        return in_turn

    def branch(self, node: Node) -> Sequence[ir.Value]:
        if not self.varies(node.operands):
            return super().branch(node)
        holds = self.vector(node.operands[0])
        sides = zip(node.blocks, (holds, vectors.negated(holds)), strict=False)
        outcomes = [self._side(block, both(self.mask, taken), node.results) for block, taken in sides]
        return [blend(holds, *pair) for pair in zip(*outcomes, strict=True)]

    def _side(self, block: Block, mask: ir.Value, results: Sequence[ir.Value]) -> Sequence[ir.Value]:
        harmless = all(node.name.startswith(("arith.", "math.")) and node.name not in DIVISIONS for node in block.nodes)
        with self.masked(mask):
            if harmless and sum(map(work, block.nodes)) <= SPECULATED_WORK:
                return self.yielded(block, (), results)
            op = create("scf.if", [any_lane(mask).ir], self.types(results), regions=2)
            with self.region(op):
                if block.is_rare:
                    call(SELDOM, ())
                create("scf.yield", self.yielded(block, (), results))
        with self.region(op, number=1):
            create("scf.yield", [filled(0, kind) for kind in self.types(results)])
        return op.results

    def for_loop(self, node: Node) -> Sequence[ir.Value]:
        if self.strides is None:
            if node in self.chosen:
                return self._in_lanes(node)
            return emit_search(self, search) if (search := Search.of(node)) else super().for_loop(node)
        if (together := self.interleaving(node, node.exact_trips)) > 1:
            low, high = (Scalar.of(self.values[bound]) for bound in node.operands[:2])
            self.interleaved(node.blocks[0], low, high, together)
            return []
        if not self.strides.diverges(node):
            return super().for_loop(node)
        (body,), (first, end, step, *initial) = node.blocks, node.operands
        counter, *carried = body.arguments

        def test(arguments: Sequence[ir.Value]) -> tuple[ir.Value, Sequence[ir.Value]]:
            self.values.update(zip(body.arguments, arguments, strict=True))
            below = emit(
                "arith.cmpi", [self.vector(counter), self.vector(end)], self.full_mask().type, predicate=_LESS_THAN
            )
            return below, arguments

        def advance(arguments: Sequence[ir.Value]) -> Sequence[ir.Value]:
            following = self.yielded(body, arguments, carried)
            return [binary("addi", arguments[0], self.like(step, counter)), *following]

        start = self.all_like([first, *initial], body.arguments)
        return self._until_all_leave(node, start, self.types(body.arguments), carried, test, advance)

    def interleaving(self, node: Node, trips: int | None) -> int:
        """An iteration is mostly a chain of dependent ops, so a few are interleaved to keep the units busy."""
        if not (self.interleaves and node.is_parallel) or node.results or trips is None:
            return 1
        inside = list(node.blocks[0].walk())
        if any(inner.is_parallel for inner in inside):
            return 1
        size = sum(self.varies(inner.results) for inner in inside)
        return next(
            count for count in (8, 6, 5, 4, 3, 2, 1) if count == 1 or (trips % count == 0 and count * size <= MIXED_OPS)
        )

    def interleaved(self, body: Block, first: Scalar, end: Scalar, together: int, step: int = 1) -> None:
        with loop(end, first, together * step) as start:
            counters = [start + number * step for number in range(together)]
            iterations = [(self.values | {body.arguments[0]: counter.ir}, dict(self.places)) for counter in counters]
            for inner in body.nodes:
                for self.values, self.places in iterations:
                    self.visit(inner)
            for self.values, self.places in iterations:
                self.leave(body)

    def while_loop(self, node: Node) -> Sequence[ir.Value]:
        if self.strides is None or not self.strides.diverges(node):
            return super().while_loop(node)
        before, after = node.blocks
        condition, *passed = before.yielded

        def test(arguments: Sequence[ir.Value]) -> tuple[ir.Value, Sequence[ir.Value]]:
            self.run(before, arguments)
            return self.vector(condition), self.all_like(passed, after.arguments)

        start = self.all_like(node.operands, before.arguments)
        return self._until_all_leave(
            node,
            start,
            self.types(after.arguments),
            passed,
            test,
            lambda arguments: self.yielded(after, arguments, before.arguments),
        )

    def _until_all_leave(
        self,
        node: Node,
        start: Sequence[ir.Value],
        passed_types: Sequence[ir.Type],
        leaving: Sequence[ir.Value],
        test: Callable[[Sequence[ir.Value]], tuple[ir.Value, Sequence[ir.Value]]],
        advance: Callable[[Sequence[ir.Value]], Sequence[ir.Value]],
    ) -> Sequence[ir.Value]:
        """A lane that has left goes on computing nonsense under its mask. Only the results that are used are kept."""
        used = [number for number, result in enumerate(node.results) if any(result.uses)]
        state, skipped = node.blocks[0].arguments, len(passed_types) - len(leaving)
        # A copy of each of many results would crowd the registers, so those that are state stop changing instead.
        frozen = {n: state.index(leaving[n]) for n in used if leaving[n] in state and self.is_varying(leaving[n])}
        frozen = frozen if len(frozen) >= MANY_RESULTS else {}
        used = [number for number in used if number not in frozen]
        extra = [self.full_mask(), *(filled(0, self.type_of(node.results[number])) for number in used)]
        extra_types = [value.type for value in extra]
        op = create("scf.while", [*start, *extra], [*passed_types, *extra_types], regions=2)
        with self.region(op, [*(value.type for value in start), *extra_types]) as arguments:
            mask, *kept = arguments[len(start) :]
            with self.masked(mask):
                goes_on, passed = test(arguments[: len(start)])
            kept = [blend(mask, self.vector(leaving[number]), old) for number, old in zip(used, kept, strict=True)]
            staying = both(mask, goes_on)
            create("scf.condition", [any_lane(staying).ir, *passed, staying, *kept])
        with self.region(op, [*passed_types, *extra_types], 1) as arguments, self.masked(arguments[len(passed_types)]):
            following = list(advance(arguments[: len(passed_types)]))
            for number, place in frozen.items():
                following[place] = blend(self.mask, following[place], arguments[skipped + number])
            create("scf.yield", [*following, *arguments[len(passed_types) :]])
        results = dict(zip(used, list(op.results)[len(passed_types) + 1 :], strict=True))
        results |= {number: op.results[skipped + number] for number in frozen}
        return [results.get(number) for number in range(len(node.results))]

    def _in_lanes(self, node: Node) -> Sequence[ir.Value]:
        (body,), (first, end) = node.blocks, (Scalar.of(self.values[bound]) for bound in node.operands[:2])
        self.strides = self.chosen[node]
        width = self.width = self.strides.width
        count = node.exact_trips
        if ITEMS in node.op.attributes:
            count = node.op.attributes[ITEMS].value
        if REFILLS in self.source.attributes:  # The iterations are the lanes themselves.
            count = width

        def one_iteration(start: Scalar, mask: ir.Value | None) -> None:
            with self.masked(mask):
                self.run(body, [start.ir])

        whole = count is not None and count % width == 0
        peeled = not whole and node.exact_trips is not None and sum(1 for _ in body.walk()) <= PEELED_OPS
        if peeled or (node.exact_trips or width) < width:
            last = end - (end - first) % width
            with loop(last, first, width) as start:
                if last.constant != first.constant:
                    one_iteration(start, None)
            one_iteration(last, first_lanes(end - last, width))
        else:
            with loop(end, first, width) as start:
                one_iteration(start, None if whole else first_lanes(end - start, width))
        self.strides, self.width = None, 1
        return []
