"""Genes as numbers with names, and how they are spread over the population as the run goes on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evofuse.genomes.registry import kind_of
from evofuse.tools.genomes import view_of
from evofuse.tools.sampling import evenly
from evofuse_dialects.ga.types import Field, Genome
from evofuse_runtime.results.populations import Population

MAX_INDIVIDUALS, BINS = 2048, 40


def spelt(field: Field | None, value: float) -> str:
    """A gene as the pipeline's author knows it."""
    return f"{value:.6g}" if field is None else kind_of(field).spelt(value)


class Distributions:
    def __init__(self, genome: Genome) -> None:
        self.genome = genome
        self.samples: dict[int, dict[str, np.ndarray]] = {}
        self.fields: dict[str, Field | None] = {}

    def add(self, generation: int, population: Population) -> None:
        sample = self.samples[generation] = {}
        everyone = evenly(np.arange(len(population)), MAX_INDIVIDUALS)
        for field, genes in zip(self.genome.fields, population.genes, strict=True):
            rows = genes[everyone].reshape(len(everyone), -1)
            for name, (own, values) in view_of(field.kind).samples(field, rows).items():
                self.fields[name], sample[name] = own, values

    def describe(self) -> dict[str, Any]:
        generations = sorted(self.samples)
        genes = [
            {"name": name} | _histograms(field, [self.samples[generation][name] for generation in generations])
            for name, field in self.fields.items()
        ]
        return {"generations": generations, "genes": genes}


def _histograms(field: Field | None, samples: Sequence[np.ndarray]) -> dict[str, Any]:
    """`shares` are in thousandths, by level and then by generation. `spread` is from 0 to 1 in each generation."""
    seen = np.unique(np.concatenate(samples))
    unordered = field is not None and not kind_of(field).is_ordered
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
