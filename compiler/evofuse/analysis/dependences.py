"""What a fitness function depends on: the backward slice of its evaluation, through values and through memory."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

from evofuse.analysis.effects import ALIASES, written_memrefs
from evofuse.builder.ops import ancestors, blocks_of, defining_op
from evofuse_dialects import kernel, rng
from evofuse_dialects.declare import PACK, users
from evofuse_dialects.ga import selection, structure
from evofuse_dialects.ga.populations import EvaluatePopulation
from evofuse_dialects.ga.types import is_population
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest


def _writers(memory: ir.Value) -> Iterator[ir.OpView]:
    for user in users(memory):
        if user.name in ALIASES:
            yield from _writers(user.result)
        elif memory in written_memrefs(user):
            yield user


def _precedes(first: ir.OpView, second: ir.OpView) -> bool:
    """Whether the one may run before the other, as it does in the next generation if the loop holds both."""
    for one, other in zip([first, *ancestors(first)][::-1], [second, *ancestors(second)][::-1], strict=False):
        if one != other:
            return one.operation.block == other.operation.block and one.is_before_in_block(other)
        if isinstance(one, structure.Evolve):
            break
    return True


def in_loop(op: ir.OpView) -> bool:
    return any(isinstance(outer, structure.Evolve) for outer in ancestors(op))


class Slice:
    """Two evaluations with equal `code` compute the same function, unless that `changes` as the run goes on.

    `buffers` are the globals that it reads. `aliases` rename those that stand for one thing under several names.
    """

    def __init__(self, evaluation: EvaluatePopulation, aliases: Mapping[str, str]) -> None:
        self.buffers: set[str] = set()
        self.changes = False
        self._evaluation, self._aliases = evaluation, aliases
        self._code: list[Hashable] = []
        self._numbers: dict[ir.Value, int] = {}
        self._pending: list[ir.Value] = []
        self._taken: set[ir.OpView] = set()
        self._take_block(evaluation.function, own=True)
        self._follow_pending()
        self.code = tuple(self._code)

    def with_conditions(self) -> set[str]:
        """`buffers`, and those that decide whether the evaluation takes place."""
        self._refer(outer.operands[0] for outer in ancestors(self._evaluation) if outer.name == "scf.if")
        self._follow_pending()
        return self.buffers

    def mask_depends_on(self, value: ir.Value) -> bool:
        """Whether the evaluation has a `where`, and this value has a part in it or in the function."""
        if self._evaluation.where is None:
            return False
        self._refer([self._evaluation.where])
        self._follow_pending()
        return value in self._numbers

    def _define(self, values: Iterable[ir.Value]) -> tuple[int, ...]:
        return tuple([self._numbers.setdefault(value, len(self._numbers)) for value in values])

    def _refer(self, operands: Iterable[ir.Value]) -> tuple[int, ...]:
        values = list(operands)
        self._pending += [value for value in values if value not in self._numbers]
        return self._define(values)

    def _take_block(self, block: ir.Block, own: bool) -> None:
        self._code.append(self._define(block.arguments))
        for op in block.operations:
            if not isinstance(op, kernel.Event):
                self._take(op, own)

    def _take(self, op: ir.OpView, own: bool = False) -> None:
        """An op and all that it holds. It is the function's `own`, or computes something that the function reads."""
        self._taken.add(op)
        name, results = op.name, list(op.results)
        if name == "memref.get_global":
            buffer = op.attributes["name"].value
            self.buffers.add(buffer := self._aliases.get(buffer, buffer))
            self.changes |= buffer == manifest.GENERATION
            self._code.append((buffer, self._define(results)))
        elif isinstance(op, selection.Best):  # It has a key, like every operator, but draws nothing.
            self._code.append((name, self._refer([op.population]), self._define(results)))
        elif own and isinstance(op, rng.RngOp):  # A loop folds a key whether or not anything in it draws.
            self.changes |= isinstance(op, rng.Draw)
            self._code.append(
                (name, self._refer([op.bound] if isinstance(op, rng.Integer) else []), self._define(results))
            )
        else:
            attributes = op.attributes
            fixed = tuple([attributes[number].attr for number in range(len(attributes))])
            types = tuple([value.type for value in results])
            self._code.append((name, fixed, types, self._refer(op.operands), self._define(results)))
            for block in blocks_of(op):
                self._take_block(block, own)

    def _follow_pending(self) -> None:
        while self._pending:
            value = self._pending.pop()
            op = defining_op(value)
            if op is None:
                self.changes |= isinstance(value.owner.owner.opview, structure.Evolve)
                self._code.append(value.arg_number)
            elif isinstance(op, structure.Evolve):
                self.changes = True
            elif is_population(value) and not isinstance(op, selection.Best) and op.name != PACK and in_loop(op):
                self.changes = True  # What bred it belongs to the past, like the carried values.
            elif op not in self._taken:
                self._take(op)
                if isinstance(op, structure.Variable):
                    self._take_writers(op, (user for user in users(value) if isinstance(user, structure.Assign)))
                elif isinstance(value.type, ir.MemRefType):
                    self._take_writers(op, _writers(value))

    def _take_writers(self, home: ir.OpView, writers: Iterable[ir.OpView]) -> None:
        around_home = set(ancestors(home))
        for writer in writers:
            if writer in self._taken or not _precedes(writer, self._evaluation):
                continue
            self._take(inner := writer)
            for outer in ancestors(writer):
                if outer in around_home:
                    break
                if isinstance(outer, structure.Evolve):
                    self.changes = True
                elif outer.name == "scf.while":
                    self._take(outer)
                else:
                    side = blocks_of(outer).index(inner.operation.block)
                    self._code.append((outer.name, side, self._refer(outer.operands)))
                inner = outer
