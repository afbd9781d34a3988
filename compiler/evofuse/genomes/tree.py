"""Trees as a kind of genome."""

from collections.abc import Callable
from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.control import Var
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64
from evofuse.builder.random import Draws
from evofuse.builder.scalar import Like, Scalar, lift, maximum, minimum, select
from evofuse.genomes import tree_text
from evofuse.genomes.kind import Coefficients, StructuredKind, short_loop
from evofuse.genomes.tree_nodes import Lcg, Nodes, Symbols, grow
from evofuse_dialects.ga.trees import SubtreeCrossover, TreeMutate
from evofuse_runtime.abi import tree
from evofuse_runtime.abi.manifest import ValueLayout

INITS = ("balanced", "ramped", "grow", "full")
LEAF_CHANCE = 1 / 3  # In a tree that is grown.


class Tree(StructuredKind):
    noun, plural = "a tree", "trees"
    constructor = 'ga.formula(kind, "x0 + 1")'
    crossover = SubtreeCrossover
    mutations = (TreeMutate,)

    @property
    def max_size(self) -> int:
        return tree.capacity_of(self.length)

    @property
    def mutation_share(self) -> int:
        return 1

    @property
    def symbols(self) -> Symbols:
        return Symbols(self.field)

    def nodes(self, words: Buffer | Array) -> Nodes:
        return Nodes(words, self.max_size)

    def used_length(self, word: Callable[[Like], Scalar]) -> Scalar:
        return tree.used_words(word(tree.COUNT).within(0, self.max_size))

    def parse(self, text: str) -> Array | None:
        return Array.of_constants(tree_text.parse(self.field, text))

    def grown_length(self, factor: int) -> int:
        return self.length

    def random(self, draws: Draws) -> Array:
        nodes, rng, method = Nodes.local(self.max_size), Lcg(draws.stream()(0)), self.field.init
        size, depth = map(lift, self.field.init_limits)
        leaf_chance = lift(LEAF_CHANCE if method == "grow" else 0.0)
        if method == "balanced":
            size = 1 + rng.below(size)
        elif method == "ramped":
            depth = minimum(2 + rng.below(depth - 1), depth)
            leaf_chance = select(rng.below(2) == 0, LEAF_CHANCE, 0.0)
        grow(nodes, self.symbols, rng, size, depth, leaf_chance)
        return Array.over(nodes.buffer)

    def distance(self, first: Buffer, second: Buffer, by: Coefficients) -> Scalar:
        """Nodes are paired from the root backwards. Those left over are excess, and unlike ones are disjoint."""
        one, other = self.nodes(first), self.nodes(second)
        paired, larger = minimum(one.count, other.count), maximum(one.count, other.count)
        unlike, gap = Var(0), Var(0.0)
        with short_loop(paired) as back:
            i, j = one.count - 1 - back, other.count - 1 - back
            differs = one.symbol(i) != other.symbol(j)
            unlike.set(unlike.get() + differs)
            gap.set(gap.get() + select(differs, 0.0, abs(one.value(i).to(F64) - other.value(j).to(F64))))
        mismatch = by.scaled(by.excess * (larger - paired) + by.disjoint * unlike.get(), larger)
        return mismatch + by.weights * gap.get() / maximum(paired - unlike.get(), 1)

    def attributes(self, words: Callable[[], Buffer]) -> dict[str, Callable[[], Scalar]]:
        return {
            "size": lambda: self.nodes(words()).count,
            "depth": lambda: (nodes := self.nodes(words())).depth(maximum(nodes.count - 1, 0)),
        }

    def layout(self, stored: ValueLayout) -> ValueLayout:
        settings = {name: list(getattr(self.field, name)) for name in ("functions", "arities", "variables")}
        return replace(stored, kind="tree", symbols=settings)
