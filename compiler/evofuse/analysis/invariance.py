"""Which ops of a body do the same each time that it runs: for every individual, or in every generation.

Such an op may still depend on the counters of fixed loops within the body. It then has one outcome for each of them.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from evofuse.analysis.effects import Effects, Memory
from evofuse.analysis.tree import UNKNOWN_TRIPS, fixed_range
from evofuse.analysis.uniformity import LOCALS
from evofuse.builder.control import CONTROL_FLOW, TRIPS
from evofuse.builder.ops import blocks_of, ops_of
from evofuse_dialects.declare import PACK
from evofuse_dialects.mlir import ir

Counters = frozenset[ir.Value]

WORTH_HOISTING = 128  # In simple instructions. Less is left to the hoisting within a kernel.
COPY_COST = 4  # Of an element of an array that the body goes on to change, and so must copy.
_FREE = ("arith.constant", "arith.index_cast", "linalg.index", "linalg.yield", "scf.yield", "kernel.parallel_end")


@dataclass(eq=False)
class Invariant:
    """An invariant op. `order` is its place among all of them, and `captured` are the ops whose results it takes."""

    effects: Effects
    order: int
    counters: Counters
    captured: list["Invariant"]
    is_worth_hoisting: bool = False


@dataclass(eq=False)
class Local:
    """A buffer of the body. Its invariant accesses come first, up to the first write that `varies`."""

    home: ir.Block
    accesses: list[Invariant] = field(default_factory=list)
    last_write: int = 0  # How many of the accesses it takes to give it its contents.
    counters: Counters = frozenset()
    is_read: bool = False  # By an op that varies.
    varies: bool = False


class Invariance:
    """`is_steady` tells whether memory from outside the body holds the same each time."""

    def __init__(self, body: ir.Block, is_steady: Callable[[Memory], bool]) -> None:
        self.is_steady = is_steady
        self.varying: set[ir.Value] = set(body.arguments)
        self.ranges: dict[ir.Value, range] = {}  # Of the counters.
        self.sources: dict[ir.Value, Invariant] = {}
        self.locals: dict[Memory, Local] = {}
        self.overwritten: set[Memory] = set()
        self.defined: dict[ir.Block, list[ir.Value]] = {}
        self.order = itertools.count()

    def counters(self, values: Iterable[ir.Value]) -> Counters:
        found: set[ir.Value] = set()
        for value in values:
            if value in self.ranges:
                found.add(value)
            elif value in self.sources:
                found |= self.sources[value].counters
        return frozenset(found)

    def analyse(self, block: ir.Block, is_sure_to_run: bool) -> tuple[list[Invariant], list[tuple[Effects, bool]]]:
        """A block's invariant ops, and the others, each with whether it is sure to run with no fault before it."""
        invariant, varying = [], []
        everything = [Effects.of(op) for op in ops_of(block)]
        self.defined[block] = [result for effects in everything for result in effects.op.results]
        self.overwritten.update(memory for effects in everything for memory in effects.writes)
        for effects in everything:
            if (effects.may_not_end and not is_sure_to_run) or not self._is_invariant(effects, block):
                self._vary(effects)
                varying.append((effects, is_sure_to_run))
            else:
                invariant.append(self._keep(effects, block))
            is_sure_to_run &= not effects.may_fault
        for part in invariant:
            part.is_worth_hoisting = self._is_worth_hoisting(part.effects)
        return invariant, varying

    def forget(self, block: ir.Block) -> None:
        """Call this after changing a block. New values may have the identity of erased ones."""
        for value in self.defined.pop(block):
            self.varying.discard(value)
            self.overwritten.discard(value)
            self.sources.pop(value, None)
            self.locals.pop(value, None)

    def _is_invariant(self, effects: Effects, block: ir.Block) -> bool:
        op = effects.op
        if effects.is_pinned or not self.varying.isdisjoint(effects.captures):
            return False
        if op.name == "linalg.index":
            return op.result in self.ranges
        if op.name != PACK and any(isinstance(kind, ir.TupleType) for kind in op.results.types):
            return False
        for memory in effects.touches:
            if (local := self.locals.get(memory)) is None:
                if memory in self.overwritten or not self.is_steady(memory):
                    return False
            elif local.varies or (memory in effects.writes and (local.is_read or local.home != block)):
                return False
        return True

    def _vary(self, effects: Effects) -> None:
        self.varying.update(effects.op.results)
        for memory in effects.touches:
            if local := self.locals.get(memory):
                local.is_read = True
                local.varies |= memory in effects.writes

    def _keep(self, effects: Effects, block: ir.Block) -> Invariant:
        op, touched = effects.op, {memory: self.locals[memory] for memory in effects.touches if memory in self.locals}
        counters = self.counters(effects.captures).union(*(local.counters for local in touched.values()))
        captured = [self.sources[value] for value in effects.captures if value in self.sources]
        part = Invariant(effects, next(self.order), counters, captured)
        if op.name != "linalg.index":
            self.sources.update(dict.fromkeys(op.results, part))
        if op.name in LOCALS:
            self.locals[op.result] = Local(block)
        for memory, local in touched.items():
            if local.home != block:
                local.is_read = True
                continue
            local.accesses.append(part)
            if memory in effects.writes:
                local.last_write, local.counters = len(local.accesses), counters
        return part

    def _is_worth_hoisting(self, effects: Effects) -> bool:
        if not (effects.writes or len(effects.op.results)) or not (effects.holders or effects.touches):
            return False
        if effects.op.name == "linalg.fill":  # It begins a reduction or a product, and goes only with that.
            return False
        copied = sum(elements(memory) for memory in effects.writes if self.locals[memory].varies)
        return work(effects.op) - COPY_COST * copied >= WORTH_HOISTING


def elements(memref: ir.Value) -> int:
    return math.prod(size if size >= 0 else UNKNOWN_TRIPS for size in memref.type.shape)


def work(op: ir.OpView) -> float:
    if op.name in (*_FREE, "memref.load", "memref.store"):
        return op.name not in _FREE
    inside = sum(work(inner) for block in blocks_of(op) for inner in block.operations)
    if op.name == "scf.if":
        return inside
    if op.name.startswith(CONTROL_FLOW):
        trips = op.attributes[TRIPS].value if TRIPS in op.attributes else UNKNOWN_TRIPS
        return inside * (trips if (fixed := fixed_range(op)) is None else len(fixed))
    sizes = [elements(value) for value in op.operands if isinstance(value.type, ir.MemRefType)]
    if op.name in ("linalg.fill", "linalg.generic", "linalg.reduce"):
        return max(sizes) * (inside + 1)
    return 8 * sum(sizes) or (30 if op.name == "kernel.math" else 1)  # Such as a sort or a product.
