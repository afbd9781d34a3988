"""The rules of the operators on trees. Each copies its parent once, with one subtree exchanged on the way."""

from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import cast

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.control import Var, choose, loop, loop_while, when
from evofuse.builder.ops import F32, F64
from evofuse.builder.random import Draws, Words, normals, units
from evofuse.builder.scalar import Like, Scalar, clip, fma, lift, maximum, minimum, select
from evofuse.genomes.kind import Kind, short_loop
from evofuse.genomes.tree import Tree
from evofuse.genomes.tree_nodes import Lcg, Nodes, bits_of, grow, placed
from evofuse.lowering.core.breeding import Breeding, Genes, Pair, pair_of, pick
from evofuse.lowering.core.rules import breeding_rule
from evofuse.lowering.operators import crossover, mutation
from evofuse_dialects.ga import trees
from evofuse_dialects.ga.base import Variation
from evofuse_dialects.ga.mutation import Mutation
from evofuse_runtime.abi import tree

ATTEMPTS = 32  # At finding a node of some sort, before any will do.
LARGEST = float(np.finfo(F32).max)
SINGLE_MUTATIONS: dict[type[Mutation], str] = {
    trees.SubtreeMutate: "subtree",
    trees.PointMutate: "point",
    trees.HoistMutate: "hoist",
    trees.ConstantMutate: "constant",
    trees.InsertMutate: "insert",
    trees.PruneMutate: "prune",
}


def _find(nodes: Nodes, rng: Lcg, suits: Callable[[Scalar], Scalar]) -> tuple[Scalar, Scalar]:
    """A random position that `suits`, and whether one was found."""
    position, found, attempts = Var(0, (0, nodes.capacity - 1)), Var(False), Var(0)
    with loop_while(lambda: ~found.get() & (attempts.get() < ATTEMPTS), trips=2):
        position.set(tried := rng.below(nodes.count))
        found.set(suits(tried))
        attempts.set(attempts.get() + 1)
    return position.get(), found.get()


def _room(kind: Tree, nodes: Nodes, position: Scalar) -> tuple[Scalar, Scalar]:
    """The greatest size and depth of a subtree in the place of this one."""
    return kind.max_size - nodes.count + nodes.size(position), kind.field.max_depth - nodes.level(position)


def _spliced(parent: Nodes, position: Scalar, donor: Nodes, root: Scalar, happens: Like) -> Nodes:
    """A copy of `parent`. If it `happens`, the donor's subtree at `root` replaces that at `position`."""
    child, count = Nodes.local(parent.capacity), parent.count
    end = select(happens, position + 1, count)
    removed, added = select(happens, parent.size(position), 0), select(happens, donor.size(root), 0)
    start, deeper = end - removed, parent.level(position) - donor.level(root)
    with short_loop(start.within(0, parent.capacity), parallel=True) as j:
        child[j] = parent[j]
    with short_loop(added, parallel=True) as j:
        child[start + j] = placed(donor[root + 1 - added + j], deeper, 0)
    with short_loop((count - end).within(0, parent.capacity), parallel=True) as j:
        word = parent[end + j]
        is_ancestor = tree.size_of(word) > j + 1
        child[start + added + j] = placed(word, 0, select(is_ancestor, added - removed, 0))
    child.set_count(count + added - removed)
    return child


def _update(op: Variation, breeding: Breeding, rule: Callable[..., Array], *genomes: Genes) -> Genes:
    return [group.update(op.field, rule, *genes) for group, *genes in zip(breeding.groups, *genomes, strict=True)]


def _happens(op: Variation, words: Words) -> Scalar:
    probability = Scalar.of(op.probability)
    return lift(probability.constant == 1 or units([words[2]], F32)[0].to(F64) < probability)


def _crossed(kind: Tree, first: Array, second: Array, draws: Draws, internal: Like, happens: Like = True) -> Array:
    parent, donor, rng = kind.nodes(first), kind.nodes(second), Lcg(draws.stream()(0))
    cuts_leaf, gives_leaf = (rng.unit() >= lift(internal).to(F32) for _ in range(2))
    cuts_leaf |= parent.count == 1
    position, _ = _find(parent, rng, lambda j: (parent.size(j) == 1) == cuts_leaf)
    size, depth = _room(kind, parent, position)
    gives_leaf |= (donor.count == 1) | (size == 1) | (depth == 1)

    def fits(j: Scalar) -> Scalar:
        own = donor.size(j)
        suits = ((own == 1) == gives_leaf) & (own <= size)
        return choose(suits & (own > depth), lambda: [donor.depth(j) <= depth], lambda: [suits])[0]

    root, found = _find(donor, rng, fits)
    first_leaf = root + 1 - donor.size(root)
    return Array.over(_spliced(parent, position, donor, select(found, root, first_leaf), happens).buffer)


@breeding_rule(trees.SubtreeCrossover)
def _crossover(op: trees.SubtreeCrossover, breeding: Breeding, i: Scalar) -> Genes:
    pair, is_second = pair_of(op, i)
    crossed = _happens(op, breeding.draws(op, pair * op.children).stream()(0))

    def cross(kind: Tree, first: Array, second: Array) -> Array:
        return _crossed(kind, first, second, breeding.draws(op, i, kind.number), Scalar.of(op.internal), crossed)

    mothers, fathers = ([genes.stored() for genes in breeding.genes(side, pair)] for side in (op.mothers, op.fathers))
    firsts = [pick(is_second, *both) for both in zip(mothers, fathers, strict=True)]
    seconds = [pick(is_second, *both) for both in zip(fathers, mothers, strict=True)]
    return _update(op, breeding, cross, firsts, seconds)


class _Mutator:
    """The mutations of one tree. Those that change its shape make a `donor` for the subtree at `position`."""

    def __init__(self, kind: Tree, parent: Nodes, rng: Lcg) -> None:
        self.kind, self.symbols, self.parent, self.rng = kind, kind.symbols, parent, rng
        self.donor, self.position, self.replaces = Nodes.local(kind.max_size), Var(0), Var(False)
        self.donor.set_count(1)
        self.donor[0] = 0

    def _replace(self, position: Scalar) -> None:
        self.position.set(position)
        self.replaces.set(True)

    def _function(self) -> Scalar:
        """The position of one, unless the tree is a leaf."""
        position, found = _find(self.parent, self.rng, lambda j: self.parent.size(j) > 1)
        return select(found, position, self.parent.count - 1)

    def _take(self, root: Scalar, start: Like, deeper: Like) -> None:
        """Copies a subtree of the parent into the donor."""
        size = self.parent.size(root)
        with short_loop(size, parallel=True) as j:
            self.donor[start + j] = placed(self.parent[root + 1 - size + j], deeper, 0)

    def subtree(self) -> None:
        self._replace(position := self.rng.below(self.parent.count))
        size, depth = _room(self.kind, self.parent, position)
        grow(self.donor, self.symbols, self.rng, 1 + self.rng.below(size), depth)

    def prune(self) -> None:
        self._replace(self._function())
        self.donor[0] = placed(self.symbols.leaf(self.rng), 0, 1)

    def hoist(self) -> None:
        self._replace(position := self._function())
        root = maximum(position - 1 - self.rng.below(self.parent.size(position) - 1), 0)
        self._take(root, 0, 0)
        self.donor.set_count(self.parent.size(root))

    def insert(self) -> None:
        parent, symbols, rng = self.parent, self.symbols, self.rng
        position = rng.below(parent.count)
        size, (room, depth) = parent.size(position), _room(self.kind, parent, position)
        choices = symbols.up_to(room - size) - symbols.nullary
        with when((choices > 0) & (parent.depth(position) < depth)):
            arity = symbols.arity(symbol := symbols.nullary + rng.below(choices))
            place = rng.below(arity)
            self._take(position, place, 1 - parent.level(position))
            with loop(arity - 1) as leaf:
                self.donor[select(leaf < place, leaf, leaf + size)] = placed(symbols.leaf(rng), 1, 1)
            self.donor[size + arity - 1] = placed(symbols.function(symbol), 0, size + arity)
            self.donor.set_count(size + arity)
            self._replace(position)

    def point(self, child: Nodes) -> None:
        symbols, position = self.symbols, self.rng.below(child.count)
        arity = symbols.arity(old := child.symbol(position))
        first = symbols.up_to(arity - 1)
        others = symbols.up_to(arity) - first - 1
        other = first + self.rng.below(maximum(others, 0))
        function = symbols.function(select(others > 0, other + (other >= old), old))
        leaf = symbols.leaf(self.rng)
        keeps_weight = (old > symbols.constant) & (tree.symbol_of(leaf) > symbols.constant)
        leaf = select(keeps_weight, _with_value(leaf, child.value(position)), leaf)
        child[position] = placed(select(arity == 0, leaf, function), child.level(position), child.size(position))

    def constant(self, child: Nodes, std: Scalar) -> None:
        count, position = Var(0), Var(0)
        with short_loop(child.count) as j:
            count.set(count.get() + self.symbols.has_number(child.symbol(j)))
        with when(count.get() > 0):
            left = Var(self.rng.below(count.get()))
            with short_loop(child.count) as j:
                position.set(select(left.get() >= 0, j, position.get()))
                left.set(left.get() - self.symbols.has_number(child.symbol(j)))
            noise = normals([next(self.rng), next(self.rng)], F32)[0]
            moved = fma(minimum(std, LARGEST).to(F32), noise, child.value(position.get()))
            child[position.get()] = _with_value(child[position.get()], clip(moved, -LARGEST, LARGEST))


def _with_value(word: Scalar, value: Scalar) -> Scalar:
    return word & ~tree.VALUE_MASK | bits_of(value)


def _mutated(kind: Tree, genes: Array, draws: Draws, settings: Mapping[str, Scalar], happens: Like = True) -> Array:
    """`settings` are those of `ga.tree_mutate`."""
    weights = {name: weight for name, weight in settings.items() if name != "std" and weight.constant != 0}
    ends, words = list(accumulate(weights.values(), initial=lift(0.0))), draws.stream()(0)
    mutator = _Mutator(kind, kind.nodes(genes.stored()), Lcg(words))
    fate = units([words[2]], F32)[0].to(F64) * ends[-1]
    chosen = {name: happens & (ends[k] <= fate) & (fate < ends[k + 1]) for k, name in enumerate(weights)}
    for name in ("subtree", "prune", "hoist", "insert"):
        if name in chosen:
            with when(chosen[name]):
                getattr(mutator, name)()
    donor = mutator.donor
    child = _spliced(mutator.parent, mutator.position.get(), donor, donor.count - 1, mutator.replaces.get())
    if "point" in chosen:
        with when(chosen["point"]):
            mutator.point(child)
    if "constant" in chosen:
        with when(chosen["constant"]):
            mutator.constant(child, settings["std"])
    return Array.over(child.buffer)


def _mutation(op: Mutation, breeding: Breeding, i: Scalar) -> Genes:
    settings = {name: Scalar.of(getattr(op, name)) for name in trees.MUTATION_DEFAULTS if name in op.arguments}
    if type(op) in SINGLE_MUTATIONS:
        settings[SINGLE_MUTATIONS[type(op)]] = lift(1.0)
    mutated = _happens(op, breeding.draws(op, i).stream()(0))

    def mutate(kind: Tree, genes: Array) -> Array:
        return _mutated(kind, genes, breeding.draws(op, i, kind.number), settings, mutated)

    return _update(op, breeding, mutate, breeding.genes(op.population, i))


def _default_crossover(pair: Pair, _: Scalar) -> Array:
    return _crossed(cast(Tree, pair.kind), pair.first, pair.second, pair.own_draws, trees.INTERNAL)


def _default_mutation(kind: Kind, genes: Array, draws: Draws, _: Scalar) -> Array:
    assert isinstance(kind, Tree)
    return _mutated(kind, genes, draws, {name: lift(value) for name, value in trees.MUTATION_DEFAULTS.items()})


for _op in (*SINGLE_MUTATIONS, trees.TreeMutate):
    breeding_rule(_op)(_mutation)

# For a tree among other fields of a record.
crossover.AS_DEFAULT[trees.SubtreeCrossover] = _default_crossover
mutation.AS_DEFAULT[trees.TreeMutate] = _default_mutation
