"""Genes as numbers with names, and how they are spread over the population as the run goes on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evofuse.tools.report.sampling import evenly
from evofuse_dialects.ga.types import Field, Genome
from evofuse_runtime.abi import neat
from evofuse_runtime.results.populations import Population

MAX_GENES, MAX_INDIVIDUALS, MAX_NETWORKS, BINS = 48, 2048, 256, 40


def gene_name(field: Field, j: int) -> str:
    return field.name if field.scalar and field.name else f"{field.name or 'gene'}[{j}]"


def spelt(field: Field, value: float) -> str:
    """A gene as the pipeline's author knows it."""
    if field.kind == "text":
        return chr(int(value)).replace(" ", "␣")
    if field.labels:
        return field.labels[int(value)]
    return f"{value:.6g}" if np.dtype(field.dtype).kind == "f" else str(int(value))


def weights_by_name(field: Field, row: np.ndarray) -> dict[str, float]:
    """The genes of a NEAT network. A connection that is disabled has the weight NaN."""
    network = neat.decode(row, {"inputs": field.layers[0]})
    links = {
        f"{link['source']}→{link['target']}": link["weight"] if link["enabled"] else np.nan
        for link in network["connections"]
    }
    return {f"bias {node['id']}": node["bias"] for node in network["nodes"]} | links


class Distributions:
    """A long genome is sampled evenly. Of NEAT networks, which have no fixed genes, it is their size and weights."""

    def __init__(self, genome: Genome) -> None:
        self.genome = genome
        self.samples: dict[int, dict[str, np.ndarray]] = {}
        self.fields: dict[str, Field | None] = {}

    def add(self, generation: int, population: Population) -> None:
        sample = self.samples[generation] = {}
        everyone = evenly(np.arange(len(population)), MAX_INDIVIDUALS)
        for field, genes in zip(self.genome.fields, population.genes, strict=True):
            rows = genes[everyone].reshape(len(everyone), -1)
            if field.kind == "neat":
                own = {f"{field.name} {name}".strip(): values for name, values in _of_networks(field, rows).items()}
            else:
                shown = evenly(np.arange(field.length), MAX_GENES)
                own = {gene_name(field, j): rows[:, j].astype(float) for j in shown}
            sample |= own
            self.fields |= dict.fromkeys(own, None if field.kind == "neat" else field)

    def describe(self) -> dict[str, Any]:
        generations = sorted(self.samples)
        genes = [
            {"name": name} | _histograms(field, [self.samples[generation][name] for generation in generations])
            for name, field in self.fields.items()
        ]
        return {"generations": generations, "genes": genes}


def _of_networks(field: Field, rows: np.ndarray) -> dict[str, np.ndarray]:
    networks = [neat.decode(row, {"inputs": field.layers[0]}) for row in evenly(rows, MAX_NETWORKS)]
    enabled = [[link["weight"] for link in network["connections"] if link["enabled"]] for network in networks]
    return {
        "weights": np.concatenate(enabled, dtype=float),
        "connections": np.array([len(weights) for weights in enabled], float),
        "hidden nodes": np.array([len(network["nodes"]) - field.layers[1] for network in networks], float),
    }


def _histograms(field: Field | None, samples: Sequence[np.ndarray]) -> dict[str, Any]:
    """`shares` are in thousandths, by level and then by generation. `spread` is from 0 to 1 in each generation."""
    seen = np.unique(np.concatenate(samples))
    unordered = field is not None and (bool(field.values) or field.kind == "permutation")
    is_listed = len(seen) <= 2 * BINS if unordered else len(seen) <= BINS and (seen == seen.round()).all()
    if is_listed or len(seen) < 2:
        levels = [spelt(field, value) for value in seen] if field and unordered else seen
        places = [np.searchsorted(seen, sample) for sample in samples]
    else:
        fractions = np.linspace(0, 1, 2 * BINS + 1)
        marks = seen[0] * (1 - fractions) + seen[-1] * fractions  # The width itself may overflow.
        levels, places = marks[1::2], [np.searchsorted(marks[2:-1:2], sample, "right") for sample in samples]
    shares = np.array([np.bincount(own, minlength=len(levels)) / max(len(own), 1) for own in places])
    if unordered:
        spread = 1 - (shares * shares).sum(axis=1)
    else:
        ranks = np.linspace(0, 1, len(levels))
        spread = 2 * np.sqrt(np.maximum(shares @ ranks**2 - (shares @ ranks) ** 2, 0))
    return {"levels": levels, "shares": (1000 * shares.T).round().astype(int), "spread": spread.round(3)}
