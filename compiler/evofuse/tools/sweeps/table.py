"""What the runs of a sweep add up to."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evofuse.tools.sweeps.grid import Setting
from evofuse.tools.sweeps.hypervolumes import Reference, directions_of, has_hypervolume, references
from evofuse_runtime.abi.archive import COVERAGE, QD_SCORE
from evofuse_runtime.errors import UserError, WrongSetting, suggest
from evofuse_runtime.results.display import SHOWN_ITEMS, html_table
from evofuse_runtime.results.extras import data_frame
from evofuse_runtime.results.ranking import as_cost

Run = Mapping[str, Any]

COUNTS = ("evaluations", "generations")
FIGURES = ("best", "q1", "median", "q3", "worst")


@dataclass(frozen=True)
class Row:
    """`scored` of the `runs` have a number for the `measure`. The others count as worse than any that has."""

    setting: Setting
    measure: str
    direction: str
    runs: int
    scored: int
    figures: dict[str, float]
    reference: Reference | None = None  # Of a hypervolume.


@dataclass(frozen=True, repr=False)
class Table:
    """For each setting, `curves` has columns of one length, and `runs` a short record of each seed."""

    rows: list[Row]
    curves: dict[Setting, dict[str, np.ndarray]]
    runs: dict[Setting, list[dict[str, Any]]]
    faults: list[UserError]

    def __repr__(self) -> str:
        lines = [f"{row.setting.label}: {row.measure} has the median {row.figures['median']:.6g}" for row in self.rows]
        return "\n  ".join([self._caption, *lines[:SHOWN_ITEMS], *"…" * (len(lines) > SHOWN_ITEMS)])

    def _repr_html_(self) -> str:
        rows = ([row.setting.label, row.measure, row.runs, *row.figures.values()] for row in self.rows)
        return html_table(self._caption, ["setting", "measure", "runs", *FIGURES], rows)

    @property
    def _caption(self) -> str:
        faults = f", {len(self.faults):,} of them with a fault" if self.faults else ""
        return f"Sweep of {sum(map(len, self.runs.values())):,} runs in {len(self.runs):,} settings{faults}"

    def to_pandas(self, runs: bool = False) -> Any:
        """A row for each setting and measure or, with `runs`, for each run."""
        if runs:
            return data_frame([_with_point(setting, run) for setting, own in self.runs.items() for run in own])
        counts = ({"measure": row.measure, "runs": row.runs, "scored": row.scored} for row in self.rows)
        return data_frame(
            [_with_point(row.setting, own | row.figures) for row, own in zip(self.rows, counts, strict=True)]
        )


def _with_point(setting: Setting, record: dict[str, Any]) -> dict[str, Any]:
    """Where a param has a column's name, such as `generations`, the column is `result.generations`."""
    point = {name: value if np.isscalar(value) else setting.values[name] for name, value in setting.point.items()}
    return point | {f"result.{name}" if name in point else name: value for name, value in record.items()}


def quartiles(values: np.ndarray, direction: str) -> dict[str, np.ndarray]:
    """Along the first axis. NaN counts as the worst, and is the answer wherever it would weigh in."""
    ranked = np.sort(as_cost(values, direction), axis=0) if len(values) else np.full((1, *values.shape[1:]), np.nan)

    def at(share: float) -> np.ndarray:
        place = share * (len(ranked) - 1)
        low, high, weight = ranked[math.floor(place)], ranked[math.ceil(place)], place % 1
        with np.errstate(invalid="ignore"):
            return as_cost(np.where(low == high, low, (1 - weight) * low + weight * high), direction) + 0.0

    lower = 0.25 if direction == "min" else 0.75
    return dict(zip(FIGURES, map(at, (0, lower, 0.5, 1 - lower, 1)), strict=True))


def _numeric_outputs(setting: Setting) -> list[str]:
    return [
        name
        for name, layout in setting.experiment.manifest.outputs.items()
        if layout.kind == "array" and not layout.shape
    ]


def _directions(setting: Setting) -> dict[str, str]:
    """Of the measures that have one of their own."""
    wholes = [_hypervolume_name(setting)] if has_hypervolume(setting) else _archive_figures(setting)
    return dict.fromkeys(wholes, "max") | setting.objectives


def _archive_figures(setting: Setting) -> list[str]:
    """An output of the same name takes a figure's place."""
    last = setting.experiment.manifest.last
    return [name for name in (QD_SCORE, COVERAGE) if last and last.cells and name not in _numeric_outputs(setting)]


def _hypervolume_name(setting: Setting) -> str:
    return "front.hypervolume" if "hypervolume" in _numeric_outputs(setting) else "hypervolume"


def _measures(setting: Setting, measure: str | None) -> dict[str, str]:
    """Each one's direction. Less is better for a count or an output, unless its name follows `max:`."""
    if measure is None:
        return _directions(setting)
    way, _, name = measure.rpartition(":")
    return {name: way or _directions(setting).get(name, "min")}


def require_measure(setting: Setting, measure: str | None) -> None:
    directions = _directions(setting)
    known = [*directions, *_numeric_outputs(setting), *COUNTS]
    if not (measures := _measures(setting, measure)):
        raise WrongSetting("the pipeline scores no population", help="name one of its outputs with `--measure`")
    for name, direction in measures.items():
        if name not in known or direction != directions.get(name, direction) or direction not in ("min", "max"):
            advice = (name not in known and suggest(name, known)) or f"use one of {', '.join(known)}"
            raise WrongSetting(f"the pipeline has no number `{measure}` to compare", help=advice)


def _numbers(setting: Setting, run: Run) -> dict[str, float]:
    outputs = {name: float(run["outputs"].get(name, math.nan)) for name in _numeric_outputs(setting)}
    scores = {name: run.get("archive", {}).get(name, math.nan) for name in _archive_figures(setting)} | run["scores"]
    return {name: run[name] for name in COUNTS} | outputs | {name: float(x) for name, x in scores.items()}


def _curves(setting: Setting, runs: Sequence[Run]) -> dict[str, np.ndarray]:
    """At the generations of the longest run. One that has ended keeps its last value."""
    if not runs or not setting.objectives:
        return {}
    generations = np.array(max((run["curves"]["generation"] for run in runs), key=lambda own: own[-1]))
    places = [np.searchsorted(run["curves"]["generation"], generations, "right") - 1 for run in runs]
    columns = {"generation": generations}
    for name, direction in setting.objectives.items():
        values = np.array([np.array(run["curves"][name], float)[own] for run, own in zip(runs, places, strict=True)])
        columns |= {figure + name.removeprefix("best"): line for figure, line in quartiles(values, direction).items()}
    return columns


def summarise(
    settings: Sequence[Setting],
    runs_of: Callable[[Setting], dict[int, Run]],
    measure: str | None,
    reference_point: Any,
    faults: Mapping[Setting, UserError],
) -> Table:
    table = Table([], {}, {}, [faults[setting] for setting in settings if setting in faults])
    compared = [own for own in settings if has_hypervolume(own) and _hypervolume_name(own) in _measures(own, measure)]
    shared = references(((own, run) for own in compared for run in runs_of(own).values()), reference_point)
    for setting in settings:
        runs = runs_of(setting)
        numbers = {seed: _numbers(setting, run) for seed, run in runs.items()}
        if reference := shared.get(directions_of(setting)):
            for seed, run in runs.items():
                numbers[seed][_hypervolume_name(setting)] = reference.hypervolume(setting, run)
        table.curves[setting] = _curves(setting, list(runs.values()))
        table.runs[setting] = [
            {"seed": seed, "stopped_by": run["stopped_by"], "seconds": run["seconds"]["run"], "digest": run["digest"]}
            | {f"output.{name}" if name in run["outputs"] else name: x for name, x in numbers[seed].items()}
            for seed, run in runs.items()
        ]
        for name, direction in _measures(setting, measure).items():
            values = np.array([own[name] for own in numbers.values()], float)
            figures = {figure: float(value) for figure, value in quartiles(values, direction).items()}
            scored, used = int((~np.isnan(values)).sum()), reference if name == _hypervolume_name(setting) else None
            table.rows.append(Row(setting, name, direction, len(values), scored, figures, used))
    return table
