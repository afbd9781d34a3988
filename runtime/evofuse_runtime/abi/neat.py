"""How a NEAT network is stored, and the plain object that it is exported as.

A network is a row of int64 pairs: a header, the genes in the order of their keys, and an end mark. What follows is
unused, so a row means the same whatever its length.

A gene's key is its innovation number: the id of the node that it feeds, then one more than the id of its source. A
source of 0 makes it the node itself, with the bias for a weight, so each node is followed by its incoming connections.
The second word holds a link, whether the gene is enabled, and the float32 weight. A link is a slot: an input's number,
or the number of inputs plus a gene's position. A connection links to its source, a node to the next one to evaluate (0
after the last), and the header to the first. The header has the number of genes for its key, and that of the
connections for its weight.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

HASH_BITS = 20  # A hidden node's id is its depth, and then a hash of the connection that it split.
ID_BITS = HASH_BITS + 6
SOURCE_MASK = (1 << ID_BITS) - 1
ENABLED_SHIFT, LINK_SHIFT = 32, 33
END = 1 << 62
MAX_GENES = 1 << HASH_BITS - 1
HEADER = -1  # The position of the header, which is laid out as a gene.

# The functions of `Any` take Python's integers, or the compiler's, so both sides pack a row with the same code.


def key_word(position: Any) -> Any:
    return 2 * position + 2


def payload_word(position: Any) -> Any:
    return 2 * position + 3


def innovation(source: Any, target: Any) -> Any:
    """The key of a connection or, with a source of -1, of the node `target`."""
    return (target << ID_BITS) | (source + 1)


def source_of(key: Any) -> Any:
    return (key & SOURCE_MASK) - 1


def target_of(key: Any) -> Any:
    return key >> ID_BITS


def is_connection(key: Any) -> Any:
    return key & SOURCE_MASK != 0


def payload(link: Any, enabled: Any, weight_bits: Any) -> Any:
    return (link << LINK_SHIFT) | (enabled << ENABLED_SHIFT) | weight_bits


def link_of(word: Any) -> Any:
    return word >> LINK_SHIFT


def with_link(word: Any, link: Any) -> Any:
    return word & (1 << LINK_SHIFT) - 1 | link << LINK_SHIFT


def is_enabled(word: Any) -> Any:
    return word & (1 << ENABLED_SHIFT) != 0


def used_words(genes: Any) -> Any:
    return 2 * genes + 3


def capacity_of(words: int) -> int:
    return (words - used_words(0)) // 2


def decode(row: np.ndarray, settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` are those of `nn.neat`. The nodes come in the order in which they are evaluated."""
    pairs, inputs = row[key_word(0) : used_words(int(row[0])) - 1].reshape(-1, 2), settings["inputs"]
    keys, payloads = pairs.T.tolist()
    weights = pairs[:, 1].astype(np.uint32).view(np.float32).tolist()
    nodes, slot = [], link_of(int(row[payload_word(HEADER)]))
    while slot:
        nodes.append({"id": target_of(keys[slot - inputs]), "bias": weights[slot - inputs]})
        slot = link_of(payloads[slot - inputs])
    connections = [
        {
            "innovation": key,
            "source": source_of(key),
            "target": target_of(key),
            "weight": weight,
            "enabled": is_enabled(word),
        }
        for key, word, weight in zip(keys, payloads, weights, strict=True)
        if is_connection(key)
    ]
    return {**settings, "nodes": nodes, "connections": connections}


def encode(inputs: int, biases: Mapping[int, float], connections: Sequence[tuple[int, int, float, bool]]) -> np.ndarray:
    """The used part of a row. `biases` has the nodes in the order of evaluation."""
    keys = sorted([*(innovation(-1, node) for node in biases), *(innovation(of, to) for of, to, *_ in connections)])
    slots = {target_of(key): inputs + position for position, key in enumerate(keys) if not is_connection(key)}

    def pack(link: int, weight: float = 0, enabled: bool = True) -> int:
        return payload(link, enabled, int(np.float32(weight + 0.0).view(np.uint32)))

    first, *following = [*(slots[node] for node in biases), 0]
    payloads = {innovation(-1, node): pack(link, biases[node]) for node, link in zip(biases, following, strict=True)}
    payloads |= {innovation(of, to): pack(slots.get(of, of), weight, on) for of, to, weight, on in connections}
    return np.array(
        [len(keys), pack(first) + len(connections), *(word for key in keys for word in (key, payloads[key])), END]
    )
