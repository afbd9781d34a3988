"""The operators of genetic programming. Each keeps a tree within its `max_size` and `max_depth`."""

from evofuse_dialects.declare import Number
from evofuse_dialects.ga.crossover import Crossover
from evofuse_dialects.ga.mutation import Mutation

INTERNAL = 0.9
MUTATION_DEFAULTS = {
    "subtree": 1.0,
    "point": 2.0,
    "hoist": 0.5,
    "constant": 2.0,
    "insert": 1.0,
    "prune": 0.5,
    "std": 1.0,
}


class SubtreeCrossover(Crossover, name="subtree_crossover"):
    """A random subtree of the first parent gives way to one of the second that fits.

    Each of the two is sought among the functions with chance `internal`, and otherwise among the leaves.

    children = ga.subtree_crossover(mothers, fathers, internal=0.9)
    """

    suits = ("tree",)
    internal = Number(INTERNAL, low=0, high=1)


class SubtreeMutate(Mutation, name="subtree_mutate"):
    """Replaces a random subtree with a new one, of any size that fits.

    children = ga.subtree_mutate(children, probability=0.1)
    """

    suits = ("tree",)


class PointMutate(Mutation, name="point_mutate"):
    """Draws a random node afresh: a function as another of its arity, and a leaf as any leaf.

    A variable that becomes a variable keeps its weight.

    children = ga.point_mutate(children, probability=0.1)
    """

    suits = ("tree",)


class HoistMutate(Mutation, name="hoist_mutate"):
    """Replaces a random function's subtree with a smaller one from within it.

    children = ga.hoist_mutate(children, probability=0.05)
    """

    suits = ("tree",)


class ConstantMutate(Mutation, name="constant_mutate"):
    """Adds normal noise with standard deviation `std` to one random constant, or weight of a variable.

    children = ga.constant_mutate(children, std=0.1)
    """

    suits = ("tree",)
    std = Number(1.0, low=0)


class InsertMutate(Mutation, name="insert_mutate"):
    """Makes a random subtree an argument of a new function, whose others are new leaves, if there is room.

    children = ga.insert_mutate(children, probability=0.1)
    """

    suits = ("tree",)


class PruneMutate(Mutation, name="prune_mutate"):
    """Replaces a random function's subtree with a new leaf.

    children = ga.prune_mutate(children, probability=0.1)
    """

    suits = ("tree",)


class TreeMutate(Mutation, name="tree_mutate"):
    """One of the six mutations of trees, chosen for each individual in proportion to these weights.

    `std` is that of `ga.constant_mutate`. If all the weights are 0, nothing changes.

    children = ga.tree_mutate(children, probability=0.25, constant=4, hoist=0)
    """

    suits = ("tree",)
    subtree = Number(MUTATION_DEFAULTS["subtree"], low=0)
    point = Number(MUTATION_DEFAULTS["point"], low=0)
    hoist = Number(MUTATION_DEFAULTS["hoist"], low=0)
    constant = Number(MUTATION_DEFAULTS["constant"], low=0)
    insert = Number(MUTATION_DEFAULTS["insert"], low=0)
    prune = Number(MUTATION_DEFAULTS["prune"], low=0)
    std = Number(MUTATION_DEFAULTS["std"], low=0)
