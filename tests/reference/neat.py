"""Exported NEAT networks in plain Python."""

import math

ACTIVATIONS = {
    "tanh": math.tanh,
    "relu": lambda x: max(x, 0.0),
    "sigmoid": lambda x: 1 / (1 + math.exp(min(-x, 700))),
    "steep_sigmoid": lambda x: 1 / (1 + math.exp(min(-4.9 * x, 700))),
    "identity": lambda x: x,
}


def forward(network, inputs, state=None):
    """A recurrent network's `state` is a dict, at first empty, which this updates."""
    values = {} if state is None else state
    values.update(enumerate(inputs))
    outputs = range(network["inputs"], network["inputs"] + network["outputs"])
    for node in network["nodes"]:
        feeding = [link for link in network["connections"] if link["enabled"] and link["target"] == node["id"]]
        read = (lambda source: values.get(source, 0.0)) if network["recurrent"] else values.__getitem__
        total = node["bias"] + sum(link["weight"] * read(link["source"]) for link in feeding)
        values[node["id"]] = ACTIVATIONS[network["output" if node["id"] in outputs else "activation"]](total)
    return [values[node] for node in outputs]


def links(network):
    return {(link["source"], link["target"]): link for link in network["connections"]}


def weights(network):
    """By (source, target), where the source of a bias is -1."""
    biases = {(-1, node["id"]): node["bias"] for node in network["nodes"]}
    return biases | {ends: link["weight"] for ends, link in links(network).items()}


def distance(first, second, c1=1.0, c2=1.0, c3=0.4, normalize=False):
    ours, theirs = weights(first), weights(second)
    last = min(max(ends[::-1] for ends in genes) for genes in (ours, theirs))
    unmatched = links(first).keys() ^ links(second).keys()
    excess = sum(ends[::-1] > last for ends in unmatched)
    size = max(len(first["connections"]), len(second["connections"]))
    gaps = [abs(ours[ends] - theirs[ends]) for ends in ours.keys() & theirs.keys()]
    return (c1 * excess + c2 * (len(unmatched) - excess)) / (size if normalize and size >= 20 else 1) + c3 * sum(
        gaps
    ) / len(gaps)


def flaws(network):
    """What is wrong with a network's structure."""
    order = [*range(network["inputs"]), *(node["id"] for node in network["nodes"])]
    ends = [(link["source"], link["target"]) for link in network["connections"]]
    innovations = [link["innovation"] for link in network["connections"]]
    checks = {
        "a reused node id": len(set(order)) == len(order),
        "a lost output": set(order) >= set(range(network["inputs"] + network["outputs"])),
        "a repeated connection": len(set(ends)) == len(ends),
        "a loose end": all(source in order and target in order[network["inputs"] :] for source, target in ends),
        "unsorted innovations": innovations == sorted(set(innovations)),
        "a cycle": network["recurrent"] or all(order.index(source) < order.index(target) for source, target in ends),
    }
    return [flaw for flaw, holds in checks.items() if not holds]
