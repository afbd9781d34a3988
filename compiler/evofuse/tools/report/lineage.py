"""One generation, child by child.

A genome's row is written once in a generation, so rows tell who was picked and what was made of whom. A gene is
credited to each parent that has it at that place.
"""

from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from evofuse.tools.genomes import view_of
from evofuse.tools.report.genes import spelt
from evofuse.tools.report.probes import ARMED, Probes, Stage, Tap
from evofuse_dialects.ga.types import Field
from evofuse_runtime.abi.manifest import ROW, fields, stride_of
from evofuse_runtime.results.populations import read_columns, read_genes
from evofuse_runtime.run.session import Session

MAX_GENES, MAX_STEPS = 24, 12
NOISE = 8  # Standard deviations.
CHANGED = 0  # A gene's origin is a set of parents, a bit for each.


@dataclass(frozen=True)
class Birth:
    stage: Stage
    sources: list[int]


def _members(session: Session) -> list[dict[str, Any]]:
    population = next(iter(session.manifest.populations.values()))
    rows = read_columns(session.device, population, session.generation % 2)[ROW].tolist()
    return [
        {"row": row, "fitness": one.fitness, "violation": one.violation}
        for row, one in zip(rows, session.population.individuals(), strict=True)
    ]


@dataclass(frozen=True)
class Before:
    capacity_factor: int
    members: list[dict[str, Any]]


def begin(session: Session, probed: Probes) -> Before:
    """Call it just before the generation."""
    for stage in (*probed.breeders, *probed.evaluations, *probed.selections):
        session.device.write(stage.result.reached, 0)
    if probed.selections:
        session.device.write(ARMED, 1)
    return Before(session.capacity_factor, _members(session))


def describe(session: Session, probed: Probes, before: Before) -> dict[str, Any] | None:
    """It gives None if the run has just moved to grown code, in which the rows are others."""
    if probed.selections:
        session.device.write(ARMED, 0)
    return (
        _Generation(session, probed, before.members).describe()
        if session.capacity_factor == before.capacity_factor
        else None
    )


class _Generation:
    def __init__(self, session: Session, probed: Probes, old: list[dict[str, Any]]) -> None:
        assert probed.population
        self.session, self.probed, self.old, self.fields = session, probed, old, probed.population.genome.fields
        self.islands = probed.population.islands
        self.places = {member["row"]: place for place, member in reversed(list(enumerate(old)))}
        self.births: dict[int, Birth] = {}
        for stage in self.reached(probed.breeders):
            made, inputs = self.rows(stage.result), [self.rows(tap) for tap in stage.inputs]
            for i, row in enumerate(made):
                self.births[row] = Birth(stage, [rows[i * len(rows) // len(made)] for rows in inputs])
        self.scores: dict[int, list[float]] = {}
        self.violations: dict[int, float] = {}
        for stage in self.reached(probed.evaluations):
            rows = self.rows(stage.result)
            scores = session.device.read(stage.result.fitness or "").reshape(len(rows), -1).tolist()
            self.scores |= dict(zip(rows, scores, strict=True))
            if stage.result.violation:
                self.violations |= dict(zip(rows, session.device.read(stage.result.violation).tolist(), strict=True))
        self.new = _members(session)
        used = {source for birth in self.births.values() for source in birth.sources}
        kept = self.scores.keys() | {member["row"] for member in self.new}
        self.children = [row for row in self.births if row in kept or row not in used]
        others = {*self.places, *self.births, *used, *(member["row"] for member in self.new)}
        self.genes = self.read(sorted(others))
        names = dict.fromkeys(name for row in (*self.places, *self.genes) for name in self.genes[row])
        self.names = list(names)[:MAX_GENES]
        self.length = max(len(names), sum(view_of(field.kind).fixed_length(field) for field in self.fields))

    def reached(self, stages: list[Stage]) -> list[Stage]:
        return [stage for stage in stages if self.session.device.read(stage.result.reached)[0]]

    def rows(self, tap: Tap) -> list[int]:
        return self.session.device.read(tap.rows).tolist()

    def read(self, rows: list[int]) -> dict[int, dict[str, tuple[Field | None, float]]]:
        described, found = self.session.manifest, {row: dict[str, tuple[Field | None, float]]() for row in rows}
        population = next(iter(described.populations.values()))
        for field, layout in zip(self.fields, fields(population.genome), strict=True):
            table = read_genes(self.session.device, layout, stride_of(described, population, layout), np.array(rows))
            for row, genes in zip(rows, table.reshape(len(rows), -1), strict=True):
                found[row] |= view_of(field.kind).genes(field, genes, MAX_GENES)
        return found

    def shown(self, row: int) -> list[str]:
        genes = (self.genes[row].get(name) for name in self.names)
        return ["" if gene is None else "off" if np.isnan(gene[1]) else spelt(*gene) for gene in genes]

    def agree(self, first: int, second: int, name: str) -> bool:
        """By their text, so that NaN equals itself. Two networks may agree in lacking a gene."""
        return len({repr(self.genes[row].get(name, (None,))[-1]) for row in (first, second)}) == 1

    def child(self, row: int) -> dict[str, Any]:
        parents: list[dict[str, Any]] = []
        steps: list[dict[str, Any]] = []

        def origins(row: int, picker: str | None) -> list[int]:
            if row not in self.births or len(steps) + len(parents) > MAX_STEPS:
                parents.append({"place": self.places.get(row), "picker": picker, "genes": self.shown(row)})
                return [1 << len(parents) - 1] * len(self.names)
            stage, sources = self.births[row].stage, self.births[row].sources
            inherited = [origins(source, by) for source, by in zip(sources, stage.pickers, strict=True)]
            own, fresh = [CHANGED] * len(self.names), []
            for j, name in enumerate(self.names):
                same = [k for k, source in enumerate(sources) if self.agree(source, row, name)]
                for k in same:
                    own[j] |= inherited[k][j]
                fresh += [] if same else [j]
            steps.append(
                {
                    "operator": stage.name,
                    "inputs": len(sources),
                    "genes": self.shown(row),
                    "origins": own,
                    "changed": fresh,
                }
            )
            return own

        origins(row, None)
        return {
            "parents": parents,
            "steps": steps,
            "fitness": self.scores.get(row),
            "violation": self.violations.get(row, 0),
        }

    def chances(self) -> list[dict[str, Any]]:
        """Of each selection that picks from the old population. They add up to 1 on each island.

        Copies of one genome share its picks.
        """
        rows, found = np.array([member["row"] for member in self.old]), list[dict[str, Any]]()
        scores = itemgetter("fitness", "violation")
        for stage in self.reached(self.probed.selections):
            picks = np.bincount(self.session.device.read(stage.result.rows), minlength=rows.max() + 1)
            shares = (picks / (each := picks.sum() / self.islands))[rows] / np.bincount(rows)[rows]
            for member in self.old:
                # Equals get one figure, unless they differ by more than chance, as where a tie goes to the first.
                equals = [scores(other) == scores(member) for other in self.old]
                if any(equals) and np.ptp(own := shares[equals]) <= NOISE * np.sqrt(own.mean() / each):
                    shares[equals] = own.mean()
            is_new = not any(
                stage.name == other["operator"] and np.allclose(shares, other["shares"], atol=0.01) for other in found
            )
            if np.isclose(shares.sum(), self.islands) and is_new:
                found.append({"operator": stage.name, "shares": shares})
        return found

    def describe(self) -> dict[str, Any]:
        children = {row: number for number, row in enumerate(self.children)}

        def member(row: int, **scores: Any) -> dict[str, Any]:
            return scores | {"genes": self.shown(row), "place": self.places.get(row), "child": children.get(row)}

        names = self.names
        for field in self.fields:
            names = view_of(field.kind).short_names(names)
        return {
            "generation": self.session.generation,
            "names": names,
            "length": self.length,
            "old": [member(**one) for one in self.old],
            "chances": self.chances(),
            "children": [self.child(row) for row in self.children],
            "new": [member(**one) for one in self.new],
        }
