"""What a run gives back, and reading that out of a device."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from evofuse_runtime import neat
from evofuse_runtime.device import Device
from evofuse_runtime.manifest import Form, Roster


@dataclass(frozen=True)
class Individual:
    """`fitness` is a number, or a tuple with several objectives."""

    fitness: Any
    violation: float
    genome: Any


@dataclass(frozen=True)
class Result:
    generations: int
    evaluations: int
    stopped_by: str
    best: Individual | None
    front: list[Individual] | None
    outputs: dict[str, Any]
    history: dict[str, np.ndarray]
    digest: str
    seconds: float


def _decode(form: Form, values: np.ndarray) -> Any:
    if form.kind == "text":
        return "".join(map(chr, values)) if values.ndim == 1 else [_decode(form, row) for row in values]
    if form.kind == "neat":
        return neat.decode(values, form.network) if values.ndim == 1 else [_decode(form, row) for row in values]
    if form.kind == "choice":
        return np.array(form.labels)[values].tolist()
    return values.copy() if values.ndim else values.item()


def read_value(device: Device, form: Form) -> Any:
    if form.kind in ("record", "tuple"):
        parts = {name: read_value(device, part) for name, part in form.parts.items()}
        return parts if form.kind == "record" else tuple(parts.values())
    if form.kind == "constant":
        return form.constant
    lengths = (int(device.read(name)[0]) for name in form.lengths)
    shape = [next(lengths) if dim < 0 else dim for dim in form.shape]
    return _decode(form, device.read(form.buffer, 0, math.prod(shape)).view(form.dtype).reshape(shape))


def fields(genome: Form) -> list[Form]:
    return list(genome.parts.values()) if genome.kind == "record" else [genome]


def read_genes(device: Device, roster: Roster, field: Form, rows: np.ndarray) -> Iterator[np.ndarray]:
    """The genes of one field in each of these rows."""
    pool = device.read(field.buffer).view(field.dtype).reshape(roster.capacity, -1)
    return (pool[row, : math.prod(field.shape)].reshape(field.shape) for row in rows)


def read_individuals(device: Device, roster: Roster) -> list[Individual]:
    columns = {name: device.read(buffer, 0, roster.count) for name, buffer in roster.columns.items()}
    columns = (
        {name: column[columns["front"] == 1] for name, column in columns.items()} if "front" in columns else columns
    )
    parts = [
        [_decode(field, genes) for genes in read_genes(device, roster, field, columns["row"])]
        for field in fields(roster.genome)
    ]
    individuals = []
    for i, genes in enumerate(zip(*parts, strict=True)):
        scores = tuple(float(columns[f"objective{number}"][i]) for number in range(len(roster.directions)))
        genome = dict(zip(roster.genome.parts, genes, strict=True)) if roster.genome.kind == "record" else genes[0]
        violation = float(columns["violation"][i]) if "violation" in columns else 0.0
        individuals.append(Individual(scores if len(scores) > 1 else scores[0], violation, genome))
    return individuals


def _canonical(values: np.ndarray) -> bytes:
    """Targets may differ in the sign of a zero or of a NaN."""
    return (
        np.where(np.isnan(values), np.nan, values + 0).astype(values.dtype) if values.dtype.kind == "f" else values
    ).tobytes()


def digest(device: Device, roster: Roster | None) -> str:
    """The SHA-256 of a population's genomes and scores."""
    hashed = hashlib.sha256()
    if roster is not None:
        rows = device.read(roster.columns["row"], 0, roster.count)
        for field in fields(roster.genome):
            for genes in read_genes(device, roster, field, rows):
                hashed.update(_canonical(neat.used(genes) if field.kind == "neat" else genes))
        for name in sorted(roster.columns.keys() - {"row"}):
            hashed.update(_canonical(device.read(roster.columns[name], 0, roster.count)))
    return hashed.hexdigest()
