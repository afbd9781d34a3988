"""The kinds of genome, as Python sees them. A new kind is a subclass of `GenomeKind`, and an entry here."""

from evofuse_runtime.abi.manifest import ValueLayout
from evofuse_runtime.genomes.kind import GenomeKind
from evofuse_runtime.genomes.labels import Choice, Text
from evofuse_runtime.genomes.lists import List
from evofuse_runtime.genomes.neat import Neat
from evofuse_runtime.genomes.tree import Arithmetic, Tree

_NUMBERS = GenomeKind()
_KINDS = {
    "text": Text(),
    "choice": Choice(),
    "list": List(lambda item: kind_of(item)),
    "neat": Neat(),
    "tree": Tree(),
    "formula": Arithmetic(),
}


def kind_of(layout: ValueLayout) -> GenomeKind:
    return _KINDS.get(layout.kind, _NUMBERS)
