"""NEAT networks, which have no fixed genes."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from evofuse.tools.genomes.onnx_graph import OnnxGraph
from evofuse.tools.genomes.pictures import Picture, picture_of
from evofuse.tools.genomes.view import GenomeView, Named, named
from evofuse.tools.sampling import evenly
from evofuse_runtime.abi import neat
from evofuse_runtime.errors import UserError

if TYPE_CHECKING:
    from evofuse_dialects.ga.types import Field

MAX_NETWORKS = 256


class NeatView(GenomeView):
    def fixed_length(self, field: "Field") -> int:
        return 0

    def genes(self, field: "Field", row: np.ndarray, wanted: int) -> Named:
        """A connection that is disabled has the weight NaN."""
        network = neat.decode(row, {"inputs": field.layers[0]})
        inputs, outputs = field.layers[:2]

        def name(node: int) -> str:
            return f"in{node}" if node < inputs else f"out{node - inputs}" if node < inputs + outputs else f"#{node}"

        links = {
            f"{name(link['source'])}→{name(link['target'])}": link["weight"] if link["enabled"] else np.nan
            for link in network["connections"]
        }
        return named(field, {f"bias {name(node['id'])}": node["bias"] for node in network["nodes"]} | links)

    def short_names(self, names: list[str]) -> list[str]:
        """Hidden nodes are counted from 0, in place of their long ids."""
        numbers: dict[str, int] = {}
        return [re.sub(r"#\d+", lambda node: f"h{numbers.setdefault(node[0], len(numbers))}", name) for name in names]

    def samples(self, field: "Field", rows: np.ndarray) -> Named:
        networks = [neat.decode(row, {"inputs": field.layers[0]}) for row in evenly(rows, MAX_NETWORKS)]
        enabled = [[link["weight"] for link in network["connections"] if link["enabled"]] for network in networks]
        quantities = {
            "weights": np.concatenate(enabled, dtype=float),
            "connections": np.array([len(weights) for weights in enabled], float),
            "hidden nodes": np.array([len(network["nodes"]) - field.layers[1] for network in networks], float),
        }
        return named(field, quantities)

    def picture(self, field: "Field", genome: Any, limit: int) -> Picture:
        links = [{key: link[key] for key in link if key != "innovation"} for link in genome["connections"]]
        weights = picture_of({"connections": links, "nodes": genome["nodes"]}, limit)
        return {"form": "network", "summary": self.diagram(field, genome)["summary"], "weights": weights}

    def diagram(self, field: "Field", genome: Any) -> dict[str, Any]:
        inputs, outputs = genome["inputs"], genome["outputs"]
        links = [(link["source"], link["target"], link["weight"], link["enabled"]) for link in genome["connections"]]
        hidden = [node for node in genome["nodes"] if node["id"] >= inputs + outputs]
        depths = dict.fromkeys(range(inputs), 0)
        for node in hidden:
            depths[node["id"]] = 1 + max((depths.get(of, 0) for of, to, *_ in links if to == node["id"]), default=0)
        columns = [
            [node for node in hidden if depths[node["id"]] == depth] for depth in range(1, max(depths.values()) + 1)
        ]
        last = sorted((node for node in genome["nodes"] if node not in hidden), key=lambda node: node["id"])
        enabled = sum(on for *_, on in links)
        summary = f"Hidden nodes: {len(hidden)}. Connections: {len(links)}, of which {enabled} enabled."
        return {"columns": [[{"id": i} for i in range(inputs)], *columns, last], "links": links, "summary": summary}

    def onnx(self, genome: Any, network: Mapping[str, Any]) -> bytes:
        """Each node, in the order of evaluation, adds a column to the inputs."""
        if genome["recurrent"]:
            raise UserError("a recurrent network cannot be exported", help="result.json has its nodes and connections")
        inputs, outputs = genome["inputs"], range(genome["inputs"], genome["inputs"] + genome["outputs"])
        graph, columns, known, values = OnnxGraph(), {number: number for number in range(inputs)}, "inputs", {}
        for node in genome["nodes"]:
            weights = np.zeros((len(columns), 1))
            for link in genome["connections"]:
                if link["enabled"] and link["target"] == node["id"]:
                    weights[columns[link["source"]]] = link["weight"]
            activation = genome["output" if node["id"] in outputs else "activation"]
            values[node["id"]] = graph.layer(known, weights, [node["bias"]], activation)
            known, columns[node["id"]] = graph.node("Concat", known, values[node["id"]], axis=1), len(columns)
        last = graph.node("Concat", *(values[number] for number in outputs), axis=1)
        return graph.model(last, inputs, len(outputs))
