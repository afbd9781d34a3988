"""The best individual's network, as columns of nodes and the links between them."""

from itertools import pairwise
from typing import Any

import numpy as np

from evofuse_dialects.ga.types import Field, Genome

MAX_NEURONS = 48  # Of a layer.


def describe(genome: Genome, best: Any) -> dict[str, Any] | None:
    """Of the first field that is a network. A link is its source, its target, its weight and whether it is on."""
    for field in genome.fields:
        if field.layers:
            own = best[field.name] if genome.is_record else best
            return {"activation": field.activation} | (_neat(own) if field.kind == "neat" else _layered(field, own))
    return None


def _layered(field: Field, genes: np.ndarray) -> dict[str, Any]:
    columns: list[list[dict[str, Any]]] = [[{"id": f"0.{i}"} for i in range(min(field.layers[0], MAX_NEURONS))]]
    links, start = [], 0
    for layer, (inputs, outputs) in enumerate(pairwise(field.layers)):
        *weights, biases = genes[start : start + (inputs + 1) * outputs].reshape(-1, outputs)[:, :MAX_NEURONS].tolist()
        start += (inputs + 1) * outputs
        columns.append([{"id": f"{layer + 1}.{j}", "bias": bias} for j, bias in enumerate(biases)])
        for source, row in zip(columns[-2], weights, strict=False):
            links += [(source["id"], to["id"], weight, True) for to, weight in zip(columns[-1], row, strict=True)]
    summary = f"Layers of {', '.join(map(str, field.layers))}, with {field.length:,} weights and biases."
    if max(field.layers) > MAX_NEURONS:
        summary += f" The first {MAX_NEURONS} neurons of each are shown."
    return {"columns": columns, "links": links, "summary": summary}


def _neat(network: dict[str, Any]) -> dict[str, Any]:
    inputs, outputs = network["inputs"], network["outputs"]
    links = [(link["source"], link["target"], link["weight"], link["enabled"]) for link in network["connections"]]
    hidden = [node for node in network["nodes"] if node["id"] >= inputs + outputs]
    depths = dict.fromkeys(range(inputs), 0)
    for node in hidden:
        depths[node["id"]] = 1 + max((depths.get(of, 0) for of, to, *_ in links if to == node["id"]), default=0)
    columns = [[node for node in hidden if depths[node["id"]] == depth] for depth in range(1, max(depths.values()) + 1)]
    last = sorted((node for node in network["nodes"] if node not in hidden), key=lambda node: node["id"])
    summary = f"Hidden nodes: {len(hidden)}. Connections: {len(links)}, of which {sum(on for *_, on in links)} enabled."
    return {"columns": [[{"id": i} for i in range(inputs)], *columns, last], "links": links, "summary": summary}
