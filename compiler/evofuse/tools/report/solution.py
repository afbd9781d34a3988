"""What a run found: its best individual or its front, and its outputs."""

from typing import Any

import numpy as np

from evofuse.tools.genomes import view_of
from evofuse.tools.genomes.pictures import Picture, fields, picture_of
from evofuse.tools.sampling import evenly
from evofuse_dialects.ga.types import Genome
from evofuse_runtime.results.indicators import compromise, signs_of

MAX_FRONT = 2000
MAX_NUMBERS, MAX_FRONT_NUMBERS = 20_000, 400_000  # In one picture, and in those of a whole front.


def _genome_picture(genome: Genome | None, value: Any, limit: int) -> Picture:
    if genome is None:
        return picture_of(value, limit)
    parts = {
        field.name: view_of(field.kind).picture(field, value[field.name] if genome.is_record else value, limit)
        for field in genome.fields
    }
    return fields(parts) if genome.is_record else parts[""]


def describe(winners: list[dict[str, Any]], genome: Genome | None, directions: tuple[str, ...]) -> dict[str, Any]:
    """`winners` are as in result.json. A front is put in order of its first objective, and one of it is `picked`."""
    fitness = np.array([one["fitness"] for one in winners], float).reshape(len(winners), -1)
    shown = evenly(np.lexsort(fitness.T[::-1]), MAX_FRONT)
    limit = min(MAX_NUMBERS, MAX_FRONT_NUMBERS // len(shown))
    individuals = [
        {
            "fitness": fitness[place],
            "violation": float(winners[place]["violation"]),
            "genome": _genome_picture(genome, winners[place]["genome"], limit),
        }
        for place in shown
    ]
    picked = compromise(fitness[shown] * signs_of(directions), 1.0) if len(directions) > 1 else 0
    return {"individuals": individuals, "count": len(winners), "picked": picked}


def outputs(values: dict[str, Any]) -> list[tuple[str, Picture]]:
    return [(name, picture_of(value, MAX_NUMBERS)) for name, value in values.items()]
