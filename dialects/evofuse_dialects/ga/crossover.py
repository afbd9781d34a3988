"""Crossover: children from pairs of parents.

A crossover pairs `mothers[i]` with `fathers[i]`. A pair is crossed with `probability`, and otherwise copied. With
`children=2`, the second child follows the first, and has the parents the other way round. In a record, a crossover acts
on every field, or with `field="name"` on that one, and the rest come from the first parent. Genes stay in their bounds.
"""

from evofuse_dialects.declare import Count, InvalidOp, Number, Word
from evofuse_dialects.ga.base import (
    EVERY_KIND,
    NUMERIC,
    PopulationOperand,
    Variation,
    require_same_count,
    require_same_genome,
)
from evofuse_dialects.ga.types import Population


class Crossover(Variation):
    family = "crossover"
    mothers = PopulationOperand()
    fathers = PopulationOperand()
    probability = Number(1.0, low=0, high=1)
    children = Count(1, high=2)

    def infer(self) -> Population:
        mothers, fathers = Population.of(self.mothers), Population.of(self.fathers)
        require_same_genome(mothers, fathers, "fathers")
        require_same_count(mothers, fathers, "fathers")
        self.check_fields(mothers)
        return mothers.unscored().resized(mothers.count * self.children)


class UniformCrossover(Crossover, name="uniform_crossover"):
    """Each gene comes from the second parent with chance `rate`.

    children = ga.uniform_crossover(mothers, fathers, rate=0.5)
    """

    rate = Number(0.5, low=0, high=1)


class CuttingCrossover(Crossover):
    """A crossover that cuts. The fields of a record count as one run of genes."""

    @property
    def length(self) -> int:
        return sum(field.length for field in Population.of(self.mothers).genome.fields if self.acts_on(field))


class SinglePointCrossover(CuttingCrossover, name="single_point_crossover"):
    """The genes before `point` come from the first parent, and the rest from the second.

    Without `point`, each pair is cut at a random place between two genes. A genome of one gene is copied. The fields of
    a record count as one run of genes.

    children = ga.single_point_crossover(mothers, fathers, children=2)
    """

    point = Count(None, low=0)

    def infer(self) -> Population:
        children = super().infer()
        if self.point is not None and self.point > self.length:
            raise InvalidOp(
                f"`point` must be from 0 to {self.length}, the number of genes, but is {self.point}", "point"
            )
        return children


class TwoPointCrossover(CuttingCrossover, name="two_point_crossover"):
    """The genes between two different random cuts come from the second parent, and the rest from the first.

    A genome of two genes is cut once, and one of one gene is copied. The fields of a record count as one run of genes.

    children = ga.two_point_crossover(mothers, fathers)
    """


class LayerCrossover(Crossover, name="layer_crossover"):
    """Each layer of a network, with its biases, comes whole from one parent or the other, at even odds.

    children = ga.layer_crossover(mothers, fathers)
    """

    suits = ("mlp",)


class BlendCrossover(Crossover, name="blend_crossover"):
    """Each gene is uniform between the parents' genes, widened on both sides by `alpha` times their distance (BLX).

    children = ga.blend_crossover(mothers, fathers, alpha=0.5)
    """

    suits = NUMERIC
    may_leave_bounds = True
    alpha = Number(0.5, low=0)


class SbxCrossover(Crossover, name="sbx_crossover"):
    """Simulated binary crossover, in the bounded form of NSGA-II. A larger `eta` keeps children nearer their parents.

    Each gene is crossed with chance one half, and the two results go to the two children at random.

    children = ga.sbx_crossover(mothers, fathers, eta=20, probability=0.9, children=2)
    """

    suits = NUMERIC
    may_leave_bounds = True
    eta = Number(20.0, low=0)


class OrderCrossover(Crossover, name="order_crossover"):
    """A random stretch of the first parent stays in place, and the other items follow it in the second's order (OX).

    Both the reading of the second parent and the filling start at the end of the stretch, and wrap around.

    children = ga.order_crossover(mothers, fathers)
    """

    suits = ("permutation",)


class PmxCrossover(Crossover, name="pmx_crossover"):
    """A random stretch comes from the first parent, and the other items keep their places in the second where they can.

    This is the partially mapped crossover: an item that the stretch pushes out takes the place of the one that came in.

    children = ga.pmx_crossover(mothers, fathers)
    """

    suits = ("permutation",)


class DefaultCrossover(Crossover, name="crossover"):
    """A crossover that suits the genome, chosen field by field.

    Reals get `ga.sbx_crossover` with `eta`, and never move onto a bound. Permutations get `ga.order_crossover`, and
    the rest `ga.uniform_crossover`. A NEAT network gets `ga.neat_crossover`; in a record, it must be named with
    `field=`. A list gets `ga.splice_crossover`, and a tree `ga.subtree_crossover`.

    children = ga.crossover(mothers, fathers)
    """

    suits = (*EVERY_KIND, "list", "tree")
    may_leave_bounds = True
    # The family's settings are declared again, so that they precede `eta` in a call.
    probability = Number(1.0, low=0, high=1)
    children = Count(1, high=2)
    field = Word("")
    eta = Number(2.0, low=0)
