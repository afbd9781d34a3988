"""How a tree is stored.

A tree is a row of int64: the number of its nodes, then a word for each in postfix order, so the root comes last. What
follows is unused. A node's last argument is the node just before it, and each other one lies before the subtree of the
next. From its lowest bit, a word holds:

- a float32: a constant's value, a variable's weight (1 unless they are weighted), or 0 for a function;
- the size of its subtree;
- its level, which is 0 at the root;
- its symbol. With F functions, those are 0 to F - 1 in order of arity, F is a constant, and F + 1 + k is variable k.
"""

from typing import Any

SIZE_SHIFT, LEVEL_SHIFT, SYMBOL_SHIFT = 32, 42, 50
VALUE_MASK = (1 << SIZE_SHIFT) - 1
MAX_SIZE = (1 << LEVEL_SHIFT - SIZE_SHIFT) - 1
MAX_DEPTH = (1 << SYMBOL_SHIFT - LEVEL_SHIFT) - 1
MAX_SYMBOLS = 1 << 63 - SYMBOL_SHIFT
COUNT = 0  # The word that holds the number of nodes.

# The built-in functions, and their arities. None is protected: `log(-1)` is NaN.
ARITIES = {
    **dict.fromkeys(("+", "-", "*", "/", "**", "min", "max"), 2),
    **dict.fromkeys(("neg", "square", "sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "abs"), 1),
}

# The functions of `Any` take Python's integers, or the compiler's, so both sides pack a row with the same code.


def node_word(position: Any) -> Any:
    return position + 1


def used_words(nodes: Any) -> Any:
    return nodes + 1


def capacity_of(words: int) -> int:
    return words - 1


def node(symbol: Any, level: Any, size: Any, value_bits: Any) -> Any:
    return (symbol << SYMBOL_SHIFT) | (level << LEVEL_SHIFT) | (size << SIZE_SHIFT) | value_bits


def symbol_of(word: Any) -> Any:
    return word >> SYMBOL_SHIFT


def level_of(word: Any) -> Any:
    return word >> LEVEL_SHIFT & MAX_DEPTH


def size_of(word: Any) -> Any:
    return word >> SIZE_SHIFT & MAX_SIZE
