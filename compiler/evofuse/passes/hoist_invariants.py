"""Moving work that is the same for all individuals out of their function, and out of the generation loop if it can go.

The ops are copied to just before the operator or the loop, where they leave their outcome in buffers: one entry for
each value of the counters that they depend on. A fault is only noted there. It is raised where the op stood, so the
same individual meets it, and only if it gets there.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from evofuse.analysis.effects import Memory
from evofuse.analysis.invariance import Counters, Invariance, Invariant, elements, work
from evofuse.analysis.tree import fixed_range
from evofuse.builder.control import CONTROL_FLOW, branches, loop, when
from evofuse.builder.linalg import GENERIC
from evofuse.builder.memory import Buffer, argument_names
from evofuse.builder.ops import (
    F64,
    I64,
    blocks_of,
    clone_here,
    create,
    dtype_of,
    emit,
    from_index,
    is_used,
    ops_of,
    replace,
    to_index,
    type_of,
)
from evofuse.builder.scalar import Scalar, lift
from evofuse_dialects import kernel
from evofuse_dialects.ga.base import Operator
from evofuse_dialects.ga.structure import Evolve
from evofuse_dialects.mlir import ir, nested_ops
from evofuse_runtime.abi import manifest

MOST_ENTRIES = 1 << 22  # Elements of the buffers that hold an outcome for each value of a counter.
MOST_SPECULATIVE_WORK = 1 << 26  # In simple instructions, of ops that the body may never reach.


def hoist_invariants(module: ir.Module) -> None:
    arguments = argument_names(module)
    arguments.discard(manifest.GENERATION)
    names = (f"hoisted.fault.{number}" for number in itertools.count())
    # Inner ops come first, so what leaves a function can then leave the loop.
    for op in [op.opview for op in nested_ops(module) if op.name.startswith("ga.")]:
        if isinstance(op, Evolve):
            invariance = Invariance(op.body, lambda memory: not isinstance(memory, str) or memory in arguments)
            _Hoister(op, invariance, names.__next__).visit(op.body, (), is_sure_to_run=False)
        elif isinstance(op, Operator) and op.per_individual:
            for body in blocks_of(op):
                _Hoister(op, Invariance(body, lambda memory: True), names.__next__).visit(body, (), is_sure_to_run=True)


@dataclass(frozen=True)
class _Guard:
    """A side of a branch on an invariant condition. What is hoisted from it stays under that condition."""

    order: int
    condition: ir.Value
    side: int


@dataclass
class _Hoister:
    owner: ir.OpView
    invariance: Invariance
    new_name: Callable[[], str]
    is_speculative: bool = False  # The block is in a branch or a loop that only some runs of the body enter.

    def visit(self, block: ir.Block, guards: tuple[_Guard, ...], is_sure_to_run: bool) -> None:
        invariant, varying = self.invariance.analyse(block, is_sure_to_run)
        while group := self.next_group(block, invariant, guards):
            group.hoist(self.owner, self.new_name)
            self.invariance.forget(block)
            invariant, varying = self.invariance.analyse(block, is_sure_to_run)
        for effects, is_reached in varying:
            if effects.op.name.startswith(CONTROL_FLOW) or (effects.op.name == GENERIC and effects.holders > 1):
                self.enter(effects.op, guards, is_reached and not effects.may_fault)

    def enter(self, op: ir.OpView, guards: tuple[_Guard, ...], is_sure_to_run: bool) -> None:
        invariance = self.invariance
        for side, block in enumerate(blocks_of(op)):
            invariance.varying.update(block.arguments)
            if op.name == "scf.if" and op.operands[0] not in invariance.varying:
                self.visit(block, (*guards, _Guard(next(invariance.order), op.operands[0], side)), is_sure_to_run)
            elif counted := fixed_range(op):
                invariance.varying.remove(block.arguments[0])
                invariance.ranges[block.arguments[0]] = counted
                self.visit(block, guards, is_sure_to_run)
            else:
                invariance.ranges |= _axes(op) if op.name == GENERIC else {}
                inner = _Hoister(self.owner, invariance, self.new_name, self.is_speculative or op.name != GENERIC)
                inner.visit(block, guards, is_sure_to_run=False)

    def next_group(self, block: ir.Block, invariant: list[Invariant], guards: tuple[_Guard, ...]) -> "_Group | None":
        """The ops that depend on the fewest counters go first, so that the others find their outcome ready."""
        roots: dict[Counters, list[Invariant]] = {}
        for part in sorted((part for part in invariant if part.is_worth_hoisting), key=lambda part: len(part.counters)):
            roots.setdefault(part.counters, []).append(part)
        attempts = (some for parts in roots.values() for some in (parts, *([part] for part in parts if parts[1:])))
        groups = (_Group(self.invariance, block, parts, guards) for parts in attempts)
        return next((group for group in groups if group.can_be_hoisted(self.is_speculative)), None)


def _axes(generic: ir.OpView) -> dict[ir.Value, range]:
    """The range of each `linalg.index` in the body, where it is fixed."""
    sizes = {
        ir.AffineDimExpr(axis).position: size
        for indexing, operand in zip(generic.attributes["indexing_maps"], generic.operands, strict=True)
        for axis, size in zip(indexing.value.results, operand.type.shape, strict=True)
    }
    indices = {op.result: sizes[op.attributes["dim"].value] for op in ops_of(blocks_of(generic)[0]) if _is_index(op)}
    return {index: range(size) for index, size in indices.items() if size > 0}


def _is_index(op: ir.OpView) -> bool:
    return op.name == "linalg.index"


class _Group:
    """Some ops of one block, and all that they need. Those that are `moved` go; the others are only copied."""

    def __init__(
        self, invariance: Invariance, block: ir.Block, roots: list[Invariant], guards: Sequence[_Guard]
    ) -> None:
        self.invariance, self.guards = invariance, guards
        self.moved, self.buffers = set(roots), list[Memory]()
        conditions = [guard.condition for guard in guards]
        pending = [*roots, *(invariance.sources[value] for value in conditions if value in invariance.sources)]
        needed, seen = set[Invariant](), set[Memory]()
        while pending:
            if (part := pending.pop()) in needed:
                continue
            needed.add(part)
            pending += part.captured
            for memory in part.effects.touches:
                if memory not in seen and (local := invariance.locals.get(memory)) and local.last_write:
                    seen.add(memory)
                    pending += local.accesses[: local.last_write]
                    if local.home == block:
                        self.moved.update(local.accesses[: local.last_write])
                        self.buffers.append(memory)
        self.parts = sorted(needed, key=lambda part: part.order)
        counters = invariance.counters(conditions).union(*(part.counters for part in needed))
        self.ranges = {counter: values for counter, values in invariance.ranges.items() if counter in counters}
        self.entries = math.prod(map(len, self.ranges.values()))

    def can_be_hoisted(self, is_speculative: bool) -> bool:
        effects = [part.effects for part in self.parts]
        return not (
            (self.entries > 1 and self.entries * (1 + sum(map(elements, self.buffers))) > MOST_ENTRIES)
            or (is_speculative and self.entries * sum(work(part.op) for part in effects) > MOST_SPECULATIVE_WORK)
            # A fault that is only noted would not end a loop.
            or (any(part.may_fault for part in effects) and any(part.may_not_end for part in effects))
            or any(part.is_worth_hoisting and part not in self.moved for part in self.parts)
        )

    def hoist(self, owner: ir.OpView, new_name: Callable[[], str]) -> None:
        moved = [part for part in self.parts if part in self.moved]
        with ir.InsertionPoint(owner), moved[-1].effects.op.location:
            kept = [*self.buffers, *(result for part in moved for result in part.effects.op.results)]
            tables = {value: self.table(value) for value in kept if self.is_used_later(value)}
            faults = {part: _Faults(new_name(), self.entries) for part in moved if part.effects.may_fault}
            self.compute(tables, faults)
        for part in moved:
            with ir.InsertionPoint(op := part.effects.op), op.location:
                if part in faults:
                    faults[part].raise_again(op, self.entry())
                for result in op.results:
                    if result in tables:
                        result.replace_all_uses_with(_load(tables[result], self.entry(), result.type))
        for memory in self.buffers:
            if memory in tables:
                self.deliver(memory, tables[memory])
        for part in reversed(moved):
            part.effects.op.erase()

    def is_used_later(self, value: ir.Value) -> bool:
        if local := self.invariance.locals.get(value):
            return local.is_read or len(local.accesses) > local.last_write
        return is_used(value)

    def table(self, value: ir.Value) -> Buffer:
        if isinstance(value.type, ir.MemRefType):
            return Buffer.local(dtype_of(value.type.element_type), self.entries * elements(value))
        return Buffer.local(dtype_of(value.type), self.entries)

    def entry(self) -> Scalar:
        """Where, in the body, the current outcome is."""
        entry = lift(0)
        for counter, values in self.ranges.items():
            word = counter if counter.type == type_of(I64) else from_index(counter)
            entry = entry * len(values) + ((Scalar(word, I64) - values.start).within(0, 2**62) // values.step)
        return entry.within(0, self.entries - 1)

    def compute(self, tables: dict[ir.Value, Buffer], faults: dict[Invariant, "_Faults"]) -> None:
        copies: dict[ir.Value, ir.Value] = {}
        with ExitStack() as nest:
            entry = rest = nest.enter_context(loop(self.entries, parallel=True)) if self.entries > 1 else lift(0)
            for counter, values in reversed(self.ranges.items()):
                word = (rest % len(values) * values.step + values.start).to(I64).ir
                copies[counter], rest = word if counter.type == word.type else to_index(word), rest // len(values)
            for noted in faults.values():
                noted.sites[entry] = 0
            steps: list[Invariant | _Guard] = [*self.parts, *self.guards]
            for step in sorted(steps, key=lambda step: step.order):
                if isinstance(step, _Guard):
                    nest.enter_context(branches(Scalar.of(copies.get(step.condition, step.condition)))[step.side])
                    continue
                op = step.effects.op
                if op.name == "kernel.local" and op.result in tables:
                    copies[op.result] = _entry_of(tables[op.result], op.result, entry).memref
                    continue
                copy = clone_here(op, copies)
                for number, fail in enumerate(_fails(copy) if step.effects.may_fault else ()):
                    if step in faults:
                        faults[step].note(fail, number, entry)
                    fail.erase()
            for value, table in tables.items():
                if not isinstance(value.type, ir.MemRefType):
                    table[entry] = Scalar.of(copies[value])
                elif not value.type.rank:
                    table[entry] = Scalar.of(emit("memref.load", [copies[value]], value.type.element_type))

    def deliver(self, memref: ir.Value, table: Buffer) -> None:
        """The body reads an array where it lies. It gets a copy of a variable, and of an array that it changes."""
        local = self.invariance.locals[memref]
        if memref.type.rank and not local.varies:
            with ir.InsertionPoint(home := memref.owner), home.location:
                replace(home, [_entry_of(table, memref, self.entry()).memref])
            return
        with ir.InsertionPoint(last := local.accesses[local.last_write - 1].effects.op), last.location:
            if memref.type.rank:
                Buffer.of(memref).fill(_entry_of(table, memref, self.entry()).__getitem__)
            else:
                create("memref.store", [_load(table, self.entry(), memref.type.element_type), memref])


def _entry_of(table: Buffer, like: ir.Value, entry: Scalar) -> Buffer:
    return table if len(table) == elements(like) else table.view(entry * elements(like), elements(like))


def _load(table: Buffer, entry: Scalar, kind: ir.Type) -> ir.Value:
    return to_index(table[entry].ir) if isinstance(kind, ir.IndexType) else table[entry].ir


def _fails(op: ir.OpView) -> list[kernel.Fail]:
    return [inner.opview for inner in nested_ops(op) if inner.name == "kernel.fail"]


class _Faults:
    """For each entry, the first check that failed in an op, counted from 1, and the value that it shows."""

    def __init__(self, name: str, entries: int) -> None:
        self.sites, self.values = Buffer.named(name, I64, entries), Buffer.named(f"{name}.value", F64, entries)

    def note(self, fail: kernel.Fail, number: int, entry: Scalar) -> None:
        with ir.InsertionPoint(fail), when(self.sites.atomic("compare_exchange", entry, 0, number + 1) == 0):
            self.values[entry] = Scalar.of(fail.value)

    def raise_again(self, op: ir.OpView, entry: Scalar) -> None:
        for number, fail in enumerate(_fails(op)):
            with when(self.sites[entry] == number + 1):
                clone_here(fail, {fail.value: self.values[entry].ir, fail.individual: lift(-1).ir})
