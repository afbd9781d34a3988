"""The operators of NEAT, which evolve a network's topology along with its weights."""

from evofuse_dialects.declare import Number, Word
from evofuse_dialects.ga.base import PopulationOperand
from evofuse_dialects.ga.crossover import Crossover
from evofuse_dialects.ga.mutation import Mutation

# disable_if_fitter, enable_if_fitter, disable_if_weaker, enable_if_weaker, enable_if_both
PRESETS = {
    "fitter": (1.0, 0.0, 0.0, 1.0, 0.0),
    "weight": (0.0, 0.0, 0.0, 0.0, 0.0),
    "paper": (0.75, 0.25, 0.75, 0.25, 0.25),
}


class NeatCrossover(Crossover, name="neat_crossover"):
    """The fitter parent's topology, with the weight of each shared gene from either parent.

    `disabled` chooses a preset for connections that a parent has disabled, and the five chances after it override it.

    children = ga.neat_crossover(mothers, fathers, probability=0.75)
    """

    suits = ("neat",)
    mothers = PopulationOperand(scored=True)
    fathers = PopulationOperand(scored=True)
    disabled = Word("fitter", choices=tuple(PRESETS))
    disable_if_fitter = Number(None, low=0, high=1)
    enable_if_fitter = Number(None, low=0, high=1)
    disable_if_weaker = Number(None, low=0, high=1)
    enable_if_weaker = Number(None, low=0, high=1)
    enable_if_both = Number(None, low=0, high=1)


class NeatMutateWeights(Mutation, name="neat_mutate_weights"):
    """Each weight and bias takes a step that all share, takes a step of its own, is drawn afresh, or stays.

    Steps are normal with `std`, and fresh weights with `reset_std`. The three rates may add up to less than 1.
    A changed weight is clipped to ±`limit`.

    children = ga.neat_mutate_weights(children, probability=0.8)
    """

    suits = ("neat",)
    shared_rate = Number(0.0, low=0, high=1)
    perturb_rate = Number(None, low=0, high=1)
    reset_rate = Number(None, low=0, high=1)
    std = Number(0.5, low=0)
    reset_std = Number(3.0, low=0)
    limit = Number(5.0, low=0)


class NeatMutateTopology(Mutation, name="neat_mutate_topology"):
    """Splits a connection with a new node, adds a connection and removes one, each with its chance for a genome.

    `enable_rate` and `disable_rate` are chances for each connection.

    children = ga.neat_mutate_topology(children, add_node=0.03, add_connection=0.05)
    """

    suits = ("neat",)
    add_node = Number(0.03, low=0, high=1)
    add_connection = Number(0.05, low=0, high=1)
    remove_connection = Number(0.0, low=0, high=1)
    enable_rate = Number(0.02, low=0, high=1)
    disable_rate = Number(0.0, low=0, high=1)
