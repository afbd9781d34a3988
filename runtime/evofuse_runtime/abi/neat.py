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


def used_words(genes: Any) -> Any:
    return 2 * genes + 3


def capacity_of(words: int) -> int:
    return (words - used_words(0)) // 2


def decode(row: np.ndarray, settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` are those of `nn.neat`. The nodes come in the order in which they are evaluated."""
    pairs, inputs = row[2 : used_words(int(row[0])) - 1].reshape(-1, 2), settings["inputs"]
    keys, payloads = pairs.T.tolist()
    weights = pairs[:, 1].astype(np.uint32).view(np.float32).tolist()
    nodes, slot = [], int(row[1]) >> LINK_SHIFT
    while slot:
        nodes.append({"id": keys[slot - inputs] >> ID_BITS, "bias": weights[slot - inputs]})
        slot = payloads[slot - inputs] >> LINK_SHIFT
    connections = [
        {
            "innovation": key,
            "source": (key & SOURCE_MASK) - 1,
            "target": key >> ID_BITS,
            "weight": weight,
            "enabled": bool(payload >> ENABLED_SHIFT & 1),
        }
        for key, payload, weight in zip(keys, payloads, weights, strict=True)
        if key & SOURCE_MASK
    ]
    return {**settings, "nodes": nodes, "connections": connections}


def encode(inputs: int, biases: Mapping[int, float], connections: Sequence[tuple[int, int, float, bool]]) -> np.ndarray:
    """The used part of a row. `biases` has the nodes in the order of evaluation."""
    keys = sorted([*(node << ID_BITS for node in biases), *(to << ID_BITS | of + 1 for of, to, *_ in connections)])
    slots = {key >> ID_BITS: inputs + position for position, key in enumerate(keys) if not key & SOURCE_MASK}

    def payload(link: int, weight: float = 0, enabled: bool = True) -> int:
        return link << LINK_SHIFT | enabled << ENABLED_SHIFT | int(np.float32(weight + 0.0).view(np.uint32))

    first, *following = [*(slots[node] for node in biases), 0]
    payloads = {node << ID_BITS: payload(link, biases[node]) for node, link in zip(biases, following, strict=True)}
    payloads |= {to << ID_BITS | of + 1: payload(slots.get(of, of), *rest) for of, to, *rest in connections}  # type: ignore[arg-type]
    return np.array(
        [len(keys), payload(first) + len(connections), *(word for key in keys for word in (key, payloads[key])), END]
    )
