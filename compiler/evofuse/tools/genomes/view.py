"""How the report and the ONNX export see a kind of genome."""

from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from evofuse.tools.genomes.onnx_graph import OnnxGraph
from evofuse.tools.genomes.pictures import Picture, picture_of
from evofuse.tools.sampling import evenly

if TYPE_CHECKING:
    from evofuse_dialects.ga.types import Field

MAX_SAMPLED_GENES = 48
MAX_NEURONS = 48  # Of a layer.

# By name: numbers, and the field that says how to spell them, or None if they are just numbers.
Named = dict[str, tuple["Field | None", Any]]


def named(field: "Field", values: Mapping[str, Any]) -> Named:
    return {f"{field.name} {name}".strip(): (None, value) for name, value in values.items()}


def _gene_name(field: "Field", j: int) -> str:
    return field.name if field.scalar and field.name else f"{field.name or 'gene'}[{j}]"


class GenomeView:
    """By itself, a fixed number of genes, which may be the weights of a layered network."""

    def fixed_length(self, field: "Field") -> int:
        """The number of genes that every individual has."""
        return field.length

    def genes(self, field: "Field", row: np.ndarray, wanted: int) -> Named:
        """Those of one individual. Past the first `wanted`, any that everyone has are left out."""
        return {_gene_name(field, j): (field, value) for j, value in enumerate(row[:wanted].tolist())}

    def short_names(self, names: list[str]) -> list[str]:
        """For genes that are shown together."""
        return names

    def samples(self, field: "Field", rows: np.ndarray) -> Named:
        """The quantities whose distribution over a population is worth showing."""
        shown = evenly(np.arange(field.length), MAX_SAMPLED_GENES)
        return {_gene_name(field, j): (field, rows[:, j].astype(float)) for j in shown}

    def picture(self, field: "Field", genome: Any, limit: int) -> Picture:
        """A genome as result.json has it, with about `limit` genes at most."""
        if field.layers:
            summary = self.diagram(field, np.array(genome, float))["summary"]
            return {"form": "network", "summary": summary, "weights": picture_of(genome, limit)}
        return picture_of(genome, limit)

    def diagram(self, field: "Field", genome: Any) -> dict[str, Any]:
        """A decoded network as `columns` of nodes, the `links` between them, and a `summary`."""
        columns: list[list[dict[str, Any]]] = [[{"id": f"0.{i}"} for i in range(min(field.layers[0], MAX_NEURONS))]]
        links, start = [], 0
        for layer, (inputs, outputs) in enumerate(pairwise(field.layers)):
            *weights, biases = (
                genome[start : start + (inputs + 1) * outputs].reshape(-1, outputs)[:, :MAX_NEURONS].tolist()
            )
            start += (inputs + 1) * outputs
            columns.append([{"id": f"{layer + 1}.{j}", "bias": bias} for j, bias in enumerate(biases)])
            for source, row in zip(columns[-2], weights, strict=False):
                links += [(source["id"], to["id"], weight, True) for to, weight in zip(columns[-1], row, strict=True)]
        summary = f"Layers of {', '.join(map(str, field.layers))}, with {field.length:,} weights and biases."
        if max(field.layers) > MAX_NEURONS:
            summary += f" The first {MAX_NEURONS} neurons of each are shown."
        return {"columns": columns, "links": links, "summary": summary}

    def onnx(self, genome: Any, network: Mapping[str, Any]) -> bytes:
        """A decoded network with these settings, as a model."""
        graph, values, left, layers = OnnxGraph(), "inputs", np.array(genome, np.float32), network["layers"]
        for inputs, outputs in pairwise(layers):
            weights, biases, left = np.split(left, [inputs * outputs, (inputs + 1) * outputs])
            activation = network["activation" if len(left) else "output"]
            values = graph.layer(values, weights.reshape(inputs, outputs), biases, activation)
        return graph.model(values, layers[0], layers[-1])
