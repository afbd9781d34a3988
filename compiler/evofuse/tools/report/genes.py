"""Genes as numbers with names, and how they are spread over the population as the run goes on."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from evofuse.genomes.registry import kind_of
from evofuse.tools.genomes import view_of
from evofuse.tools.sampling import evenly
from evofuse_dialects.ga.types import Field, Genome
from evofuse_runtime.results.populations import Population

MAX_INDIVIDUALS, BINS = 2048, 40

Bins = tuple[np.ndarray, np.ndarray, list[str]]  # Where each starts, its middle, and its range in words.


def spelt(field: Field | None, value: float) -> str:
    """A gene as the pipeline's author knows it. A number has all its digits, so that no two read alike."""
    if field is None or (np.dtype(field.dtype).kind == "f" and not field.labels):
        return str(np.dtype(field.dtype if field else float).type(value)).removesuffix(".0")
    return kind_of(field).spelt(value)


class Distributions:
    def __init__(self, genome: Genome) -> None:
        self.genome = genome
        self.samples: dict[int, dict[str, np.ndarray]] = {}
        self.fields: dict[str, Field | None] = {}
        self.left_out: dict[Field, int] = {}

    def add(self, generation: int, population: Population) -> None:
        sample = self.samples[generation] = {}
        everyone = evenly(np.arange(len(population)), MAX_INDIVIDUALS)
        for field, genes in zip(self.genome.fields, population.genes, strict=True):
            rows = genes[everyone].reshape(len(everyone), -1)
            samples = (view := view_of(field.kind)).samples(field, rows)
            self.left_out[field] = max(view.fixed_length(field) - len(samples), 0)
            for name, (own, values) in samples.items():
                self.fields[name], sample[name] = own, values

    def describe(self) -> dict[str, Any]:
        generations = sorted(self.samples)
        genes = [
            {"name": name} | _histograms(field, [self.samples[generation][name] for generation in generations])
            for name, field in self.fields.items()
        ]
        return {"generations": generations, "genes": genes, "total": len(genes) + sum(self.left_out.values())}


def _whole_bins(least: float, most: float) -> Bins:
    low, high = int(least), int(most)
    width = (high - low) // BINS + 1
    starts = np.arange(low, high + 1, width)
    ends = np.minimum(starts + width - 1, high)
    labels = [f"{start} to {end}" if end > start else f"{start}" for start, end in zip(starts, ends, strict=True)]
    return starts, starts + (width - 1) / 2, labels


def _real_bins(least: float, most: float) -> Bins:
    fractions = np.linspace(0, 1, 2 * BINS + 1)
    marks = least * (1 - fractions) + most * fractions  # The width itself may overflow.
    edges = marks[::2]
    digits = next((n for n in range(3, 17) if len({f"{edge:.{n - 1}g}" for edge in edges}) == len(edges)), 17)
    return edges[:-1], marks[1::2], [f"{start:.{digits}g} to {end:.{digits}g}" for start, end in pairwise(edges)]


def _histograms(field: Field | None, samples: Sequence[np.ndarray]) -> dict[str, Any]:
    """`shares` are in thousandths, by level and then by generation. `spread` is from 0 to 1 in each generation."""
    seen = np.unique(np.concatenate(samples))
    unordered = field is not None and not kind_of(field).is_ordered
    is_whole = ((seen == seen.round()) & (abs(seen) < 2**53)).all()
    if len(seen) < 2 or (len(seen) <= 2 * BINS if unordered else is_whole and len(seen) <= BINS):
        starts, labels = seen, [spelt(field, value) for value in seen]
        levels: Any = labels if unordered else seen
    else:
        starts, levels, labels = (_whole_bins if is_whole else _real_bins)(seen[0], seen[-1])
    places = [np.searchsorted(starts[1:], sample, "right") for sample in samples]
    shares = np.array([np.bincount(own, minlength=len(levels)) / max(len(own), 1) for own in places])
    if unordered:
        spread = 1 - (shares * shares).sum(axis=1)
    else:
        ranks = np.linspace(0, 1, len(levels))
        spread = 2 * np.sqrt(np.maximum(shares @ ranks**2 - (shares @ ranks) ** 2, 0))
    thousandths = (1000 * shares.T).round().astype(int)
    return {"levels": levels, "labels": labels, "shares": thousandths, "spread": spread.round(3)}
