"""Crossover and mutation for `ga.list`. Both keep a list's length within its limits."""

from evofuse_dialects.declare import Number
from evofuse_dialects.ga.crossover import Crossover
from evofuse_dialects.ga.mutation import Mutation

ALIGNED, INSERT, DELETE = 0.5, 0.15, 0.15


class SpliceCrossover(Crossover, name="splice_crossover"):
    """Cut and splice: the items before a cut in the first parent, and then those after a cut in the second.

    With chance `aligned`, the second cut is as near as it can be to the place of the first, so that items keep their
    places. Otherwise it is anywhere that leaves both children within the limits.

    children = ga.splice_crossover(mothers, fathers, children=2)
    """

    suits = ("list",)
    aligned = Number(ALIGNED, low=0, high=1)


class ListMutate(Mutation, name="list_mutate"):
    """Changes each item with chance `rate`, deletes one with chance `delete`, and inserts one with chance `insert`.

    Without `rate`, it is one over the number of items, and at most one half. An item changes by the mutation that
    `ga.mutate` has for its kind, at one over its number of genes. A new item is drawn as `ga.init` draws it.

    children = ga.list_mutate(children, insert=0.2, delete=0.2)
    """

    suits = ("list",)
    insert = Number(INSERT, low=0, high=1)
    delete = Number(DELETE, low=0, high=1)
    rate = Number(None, low=0, high=1)
