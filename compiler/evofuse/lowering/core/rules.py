"""The tables from op to rule. Importing a module of rules fills them."""

from collections.abc import Callable
from typing import Any, TypeVar

Rule = TypeVar("Rule", bound=Callable[..., Any])


class Rules(dict[type, Callable[..., Any]]):
    def __call__(self, op: type) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self[op] = rule
            return rule

        return register


# (op) -> the Scalars of its results, for an op within the code of one individual.
expansion = Rules()

# The same, with the same bits, in a form that a group of threads can share out.
group_expansion = Rules()

# (op, lowering) -> the PopulationColumns of its result, for an op on whole populations.
population_rule = Rules()

# (op, breeding, i) -> the genes of child i, for each group of like fields, for an op in a fused kernel.
breeding_rule = Rules()

# (op, Pair) -> a child's genes in one field.
crossover_rule = Rules()

# (op, kind, genes, draws) -> the mutated genes of one field.
mutation_rule = Rules()
