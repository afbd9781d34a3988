"""Where a population's scores come from, and whether they can be compared with one another."""

from collections.abc import Iterable, Iterator, Mapping

from evofuse.analysis.dependences import Slice
from evofuse.builder.ops import defining_op, terminator
from evofuse_dialects.declare import PACK, users
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.populations import EvaluatePopulation
from evofuse_dialects.ga.replacement import GenerationalReplacement
from evofuse_dialects.ga.types import is_population
from evofuse_dialects.mlir import ir

_ONLY_CONSULTED = ("unlike", "watch")  # No individual of these arguments is in an operator's result.


def carried_at(value: ir.Value) -> tuple[structure.Evolve, int] | None:
    """The loop and the place among its carried values, if this is one as a generation begins or after the last."""
    if (op := defining_op(value)) is None:
        return value.owner.owner.opview, value.arg_number
    if op.name == PACK:
        op = defining_op(op.operands[0])
    return (op, value.result_number) if isinstance(op, structure.Evolve) else None


def parents(population: ir.Value) -> list[ir.Value]:
    """The populations from which this one takes its individuals, or breeds them."""
    if carried := carried_at(population):
        loop, place = carried
        ops = loop.body.operations  # While the loop is being traced, it yields nothing yet.
        is_whole = len(ops) and isinstance(terminator(loop.body), structure.Yield)
        return [loop.initial[place], *([terminator(loop.body).yielded[place]] if is_whole else [])]
    op = defining_op(population)
    assert op is not None
    if isinstance(op, structure.Current):
        return [user.population for user in users(op.variable) if isinstance(user, structure.Assign)]
    given = [getattr(op, group.name) for group in op.operand_groups if group.name not in _ONLY_CONSULTED]
    values = (value for part in given if part is not None for value in (part if isinstance(part, list) else [part]))
    return list(filter(is_population, values))


def _scored_parents(population: ir.Value) -> list[ir.Value]:
    op = defining_op(population)
    if isinstance(op, GenerationalReplacement) and not op.elitism:
        return [op.new]
    return [] if isinstance(op, EvaluatePopulation) else parents(population)


def lineage(population: ir.Value, same_scores: bool = False) -> Iterator[ir.Value]:
    """The population and all that it descends from or, with `same_scores`, all that it may have its scores from."""
    seen, pending = {population}, [population]
    while pending:
        yield (value := pending.pop())
        pending += (new := [one for one in (_scored_parents if same_scores else parents)(value) if one not in seen])
        seen.update(new)


def evaluations(population: ir.Value) -> list[EvaluatePopulation]:
    """Those whose scores the population may hold."""
    return [op for op in map(defining_op, lineage(population, same_scores=True)) if isinstance(op, EvaluatePopulation)]


def keeps_old_scores(population: ir.Value) -> bool:
    """Whether an individual may hold a score from an earlier generation, as an elite does."""
    return any(isinstance(value, ir.BlockArgument) for value in lineage(population, same_scores=True))


class Slices:
    """The slice of each evaluation, found once."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        self.aliases = dict(aliases)
        self._found: dict[EvaluatePopulation, Slice] = {}

    def __getitem__(self, evaluation: EvaluatePopulation) -> Slice:
        if evaluation not in self._found:
            self._found[evaluation] = Slice(evaluation, self.aliases)
        return self._found[evaluation]

    def are_alike(self, ops: Iterable[EvaluatePopulation]) -> bool:
        codes = [self[op].code for op in ops]
        return all(code == codes[0] for code in codes[1:])

    def are_comparable(self, ops: list[EvaluatePopulation]) -> bool:
        """Whether all of these, whenever they run, give one genome one score."""
        return not any(self[op].changes for op in ops) and self.are_alike(ops)

    def buffers(self, ops: list[EvaluatePopulation]) -> set[str]:
        """The globals on which the scores depend."""
        alike = self.are_alike(ops)
        return {
            name for op in ops for name in (self[op].buffers if alike else Slice(op, self.aliases).with_conditions())
        }
