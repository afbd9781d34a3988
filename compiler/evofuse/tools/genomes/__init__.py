"""The kinds of genome, as the tools show them. A kind with no fixed genes needs a view of its own here."""

from evofuse.tools.genomes.lists import ListView
from evofuse.tools.genomes.neat import NeatView
from evofuse.tools.genomes.permutation import PermutationView
from evofuse.tools.genomes.text import TextView
from evofuse.tools.genomes.tree import TreeView
from evofuse.tools.genomes.view import GenomeView

_VIEWS = {
    "list": ListView(),
    "neat": NeatView(),
    "permutation": PermutationView(),
    "text": TextView(),
    "tree": TreeView(),
}


def view_of(kind: str) -> GenomeView:
    return _VIEWS.get(kind, GenomeView())
