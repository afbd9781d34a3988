"""The kinds of genome that have a fixed size, and so can be the items of a list."""

from evofuse.genomes.arrays import ArrayKind, Binary, Choice, Integer, Mlp, Permutation, Text
from evofuse.genomes.reals import Real

FIXED_KINDS: dict[str, type[ArrayKind]] = {
    "real": Real,
    "integer": Integer,
    "binary": Binary,
    "permutation": Permutation,
    "choice": Choice,
    "text": Text,
    "mlp": Mlp,
}
