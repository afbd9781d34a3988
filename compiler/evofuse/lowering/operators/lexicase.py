"""Lexicase selection (Helmuth et al., 2015), with the semi-dynamic epsilon of La Cava et al. (2019)."""

import math
from collections.abc import Callable

from evofuse.builder.control import Var, loop, loop_while
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I32, I64
from evofuse.builder.random import Draws, below
from evofuse.builder.scalar import Scalar, minimum, select
from evofuse.builder.sorting import order_key
from evofuse.lowering.core.graph import Lowering
from evofuse.lowering.core.parallel import Column, Parallel
from evofuse.lowering.core.populations import PopulationColumns
from evofuse.lowering.core.rules import population_rule
from evofuse.lowering.operators.selection import picks
from evofuse_dialects.ga import selection

Table = Callable[[Scalar, Scalar], Scalar]  # The number for a case and an individual.


def _medians(parallel: Parallel, cases: int, count: int, table: Table) -> Column:
    ranked = parallel.argsort(count, lambda i: [order_key(table(i // count, i % count))], lines=cases)

    def median(case: Scalar) -> Scalar:
        lower, upper = (table(case, ranked(case * count + place)) for place in ((count - 1) // 2, count // 2))
        return lower / 2 + upper / 2

    return parallel.tabulate(F64, cases, median)


def _median_deviations(parallel: Parallel, cases: int, count: int, error: Table) -> Column:
    """0 for a case on which half fail, since an infinite epsilon would let those pass."""
    centres = _medians(parallel, cases, count, error)
    deviations = _medians(parallel, cases, count, lambda case, i: abs(error(case, i) - centres[case]))
    return parallel.tabulate(F64, cases, lambda case: select(deviations[case] < math.inf, deviations[case], 0.0))


@population_rule(selection.LexicaseSelect)
def _lexicase(op: selection.LexicaseSelect, lowering: Lowering) -> PopulationColumns:
    source, matrix = lowering[op.population], Buffer.of(op.errors)
    parallel, count, cases = source.parallel, source.count, len(matrix) // source.type.total
    by_individual = Column(parallel, "errors", matrix, count * cases)

    def transposed(i: Scalar) -> Scalar:
        value = by_individual[i % count * cases + i // count]
        return select(value < math.inf, value, math.inf)

    by_case = parallel.tabulate(F64, cases * count, transposed)

    def error(case: Scalar, individual: Scalar) -> Scalar:
        return by_case[case * count + individual]

    deviations = _median_deviations(parallel, cases, count, error) if op.adapts_epsilon else None

    def pick(draws: Draws, barred: Scalar) -> Scalar:
        stream, left, used = draws.stream(), Var(count - (barred < count), (0, count)), Var(0, (0, cases))
        candidates = Buffer.local(I32, count).fill(lambda i: minimum(i + (i >= barred), count - 1))
        unused = Buffer.local(I32, cases).fill(lambda case: case)
        with loop_while(lambda: (left.get() > 1) & (used.get() < cases)):
            place = used.get() + below(iter(stream(used.get())), cases - used.get())
            case = unused[place].to(I64)
            unused[place] = unused[used.get()]
            used.set(used.get() + 1)
            least, kept = Var(Scalar(math.inf, F64)), Var(0, (0, count))
            with loop(left.get()) as i:
                least.set(minimum(least.get(), error(case, candidates[i].to(I64))))
            limit = least.get() + (Scalar.of(op.epsilon) if deviations is None else deviations[case])
            with loop(left.get()) as i:
                candidates[kept.get()] = candidate = candidates[i]
                kept.set(kept.get() + (error(case, candidate.to(I64)) <= limit))
            left.set(kept.get())
        return candidates[below(iter(stream(cases)), left.get())].to(I64)

    return picks(op, lowering, pick)
