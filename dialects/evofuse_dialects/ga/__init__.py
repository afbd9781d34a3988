"""The `ga` dialect: populations and the operators on them."""

from evofuse_dialects.ga import (
    archive,
    crossover,
    islands,
    lists,
    mutation,
    neat,
    niches,
    populations,
    replacement,
    selection,
    structure,
    trees,
)
from evofuse_dialects.ga.types import GA

__all__ = [
    "GA",
    "archive",
    "crossover",
    "islands",
    "lists",
    "mutation",
    "neat",
    "niches",
    "populations",
    "replacement",
    "selection",
    "structure",
    "trees",
]
