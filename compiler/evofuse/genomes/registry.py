"""The class of each kind of genome, by the name that a `Field` has for it."""

from evofuse.genomes.fixed import FIXED_KINDS
from evofuse.genomes.kind import Kind
from evofuse.genomes.lists import List
from evofuse.genomes.neat import Neat
from evofuse.genomes.tree import Tree
from evofuse_dialects.ga.types import Field

KINDS: dict[str, type[Kind]] = {
    **FIXED_KINDS,
    "list": List,
    "neat": Neat,
    "tree": Tree,
}


def kind_of(field: Field, number: int = 0) -> Kind:
    """For one field alone, which has this `number` in its genome."""
    return KINDS[field.kind]({number: field})
