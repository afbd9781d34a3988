"""The nodes of one tree in compiled code, and the symbols that they may hold. `abi/tree.py` describes the row."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.control import Var, loop, loop_while
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F32, I64, U32, U64
from evofuse.builder.random import Words, below, units
from evofuse.builder.scalar import Like, Scalar, fma, lift, maximum, minimum, select
from evofuse.genomes.kind import USUAL_SIZE, short_loop
from evofuse_dialects.ga.types import Field
from evofuse_runtime.abi import tree

# Knuth's multiplier and increment for 64 bits.
MULTIPLIER, INCREMENT = 6364136223846793005, 1442695040888963407
WEIGHTS = (-1.0, 1.0)  # The range of new ones.


class Lcg:
    """A linear congruential generator, seeded by one call of Philox. An edit needs few draws."""

    def __init__(self, seed: Words) -> None:
        self.state = Var(seed[0].to(U64) << 32 | seed[1].to(U64))

    def __next__(self) -> Scalar:
        state = self.state.get() * Scalar(MULTIPLIER, U64) + Scalar(INCREMENT, U64)
        self.state.set(state)
        return (state >> 32).to(U32)

    def __iter__(self) -> "Lcg":
        return self

    def below(self, bound: Like) -> Scalar:
        return below(self, lift(bound).within(0, tree.MAX_SYMBOLS))

    def unit(self) -> Scalar:
        return units([next(self)], F32)[0]


def value_of(word: Scalar) -> Scalar:
    return word.to(U32).bits_as(F32)


def bits_of(value: Like) -> Scalar:
    return lift(value).to(F32).bits_as(U32).to(I64)


@dataclass(frozen=True, eq=False)
class Nodes:
    words: Buffer | Array
    capacity: int

    @staticmethod
    def local(capacity: int) -> "Nodes":
        return Nodes(Buffer.local(I64, tree.used_words(capacity)), capacity)

    @property
    def buffer(self) -> Buffer:
        assert isinstance(self.words, Buffer)
        return self.words

    @property
    def count(self) -> Scalar:
        return self.words[tree.COUNT].within(0, self.capacity)

    def set_count(self, count: Like) -> None:
        self.buffer[tree.COUNT] = count

    def __getitem__(self, position: Like) -> Scalar:
        return self.words[tree.node_word(lift(position))]

    def __setitem__(self, position: Like, word: Like) -> None:
        self.buffer[tree.node_word(position)] = word

    def symbol(self, position: Like) -> Scalar:
        return tree.symbol_of(self[position]).within(0, tree.MAX_SYMBOLS - 1)

    def value(self, position: Like) -> Scalar:
        return value_of(self[position])

    def size(self, position: Like) -> Scalar:
        return tree.size_of(self[position]).within(0, self.capacity)

    def level(self, position: Like) -> Scalar:
        return tree.level_of(self[position])

    def depth(self, root: Scalar) -> Scalar:
        """Of the subtree at this position."""
        deepest = Var(0, (0, tree.MAX_DEPTH))
        with short_loop(self.size(root)) as back:
            deepest.set(maximum(deepest.get(), self.level(root - back)))
        return deepest.get() - self.level(root) + 1


class Symbols:
    """What the trees of a field are made of. A new node has the level 0 and the size 0."""

    def __init__(self, field: Field) -> None:
        self.field, self.constant = field, len(field.functions)
        self.widest = max(field.arities)
        self.nullary = field.arities.count(0)

    def arity(self, symbol: Scalar) -> Scalar:
        return Array.of_constants(np.array([*self.field.arities, 0]))[minimum(symbol, self.constant)]

    def up_to(self, arity: Scalar) -> Scalar:
        """How many functions take at most this many arguments, which may be -1."""
        counts = [bisect_right(self.field.arities, each) for each in range(-1, self.widest + 1)]
        return Array.of_constants(np.array(counts))[(minimum(arity, self.widest) + 1).within(0, self.widest + 1)]

    def has_number(self, symbol: Scalar) -> Scalar:
        return symbol >= self.constant if self.field.weighted else symbol == self.constant

    def function(self, symbol: Scalar) -> Scalar:
        return tree.node(symbol, 0, 0, 0)

    def leaf(self, rng: Lcg) -> Scalar:
        """A constant is as likely as one variable, but makes at least a quarter of the leaves."""
        field = self.field
        others = self.nullary + len(field.variables)
        drawn, chance = rng.below(max(others, 1)), max(1 / (others + 1), 0.25)
        symbol = select(drawn < self.nullary, drawn, drawn - self.nullary + self.constant + 1)
        unit = rng.unit()
        value = select(drawn < self.nullary, 0.0, _between(unit, *WEIGHTS) if field.weighted else 1.0)
        if field.constants:
            is_constant = rng.unit() < chance
            symbol = select(is_constant, self.constant, symbol)
            value = select(is_constant, _between(unit, *field.constants), value)
        return tree.node(symbol, 0, 0, bits_of(value))


def _between(unit: Scalar, low: float, high: float) -> Scalar:
    return fma(unit, high - low, low)


def placed(word: Scalar, level: Like, size: Like) -> Scalar:
    """A node that is `level` further from the root, and whose subtree is larger by `size`. Either may be negative."""
    return word + ((lift(level) << tree.LEVEL_SHIFT) + (lift(size) << tree.SIZE_SHIFT))


def grow(into: Nodes, symbols: Symbols, rng: Lcg, size: Scalar, depth: Like, leaf_chance: Like = 0.0) -> None:
    """A random tree within these limits. Below the root, a node that could be a function is a leaf with that chance.

    A function shares its nodes evenly between its arguments, and what one of them leaves goes to the next.
    """
    levels, budgets, backwards = (Buffer.local(I64, into.capacity) for _ in range(3))
    pending, count, unused = Var(1, (0, into.capacity)), Var(0, (0, into.capacity)), Var(0)
    levels[0], budgets[0] = 0, size
    with loop_while(lambda: pending.get() > 0, trips=USUAL_SIZE):
        top = pending.get() - 1
        level, budget = levels[top], budgets[top] + unused.get()
        choices = symbols.up_to(budget - 1) - symbols.nullary
        is_leaf = (choices == 0) | (level + 1 >= depth) | ((level > 0) & (rng.unit() < leaf_chance))
        symbol = symbols.nullary + rng.below(choices)
        arity = select(is_leaf, 0, symbols.arity(symbol))
        backwards[count.get()] = placed(select(is_leaf, symbols.leaf(rng), symbols.function(symbol)), level, 0)
        first = rng.below(arity)
        with loop(arity) as argument:
            levels[top + argument] = level + 1
            turn = (argument + first) % maximum(arity, 1)
            budgets[top + argument] = (budget - 1 + turn).within(0, 2 * into.capacity) // maximum(arity, 1)
        unused.set(select(is_leaf, budget - 1, 0))
        pending.set(top + arity)
        count.set(count.get() + 1)
    total, sizes = count.get(), Buffer.local(I64, into.capacity + 1)  # Of the finished subtrees at each level.
    with short_loop(total + 1, parallel=True) as level:
        sizes[level] = 0
    with short_loop(total) as position:
        word = backwards[total - 1 - position]
        level = tree.level_of(word)
        own = sizes[level + 1] + 1
        sizes[level + 1], sizes[level] = 0, sizes[level] + own
        into[position] = placed(word, 0, own)
    into.set_count(total)
