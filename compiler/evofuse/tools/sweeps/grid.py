"""The settings of a sweep, each with its code."""

import hashlib
import itertools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evofuse.installation import release
from evofuse_runtime.abi.artifact import Snapshot
from evofuse_runtime.abi.manifest import best_columns
from evofuse_runtime.callbacks import functions
from evofuse_runtime.errors import UserError, WrongSetting
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.params.binding import NeedsCompile, rebind

MAX_SETTINGS, MAX_RUNS = 10_000, 1_000_000

Binder = Callable[[Mapping[str, Any]], Experiment]  # Gives the code for a point of the grid.


@dataclass(frozen=True, eq=False, repr=False)
class Setting:
    """`key` stands for all that its runs depend on, so that a run is only ever reused for the same experiment."""

    point: Mapping[str, Any]
    experiment: Experiment
    snapshots: dict[str, Snapshot]
    key: str

    def __repr__(self) -> str:
        return f"Setting({self.label})"

    @property
    def values(self) -> dict[str, str]:
        return {name: _text(value) for name, value in self.point.items()}

    @property
    def label(self) -> str:
        return _label(self.values)

    @property
    def objectives(self) -> dict[str, str]:
        """The direction of each, by its column in the history."""
        winners = self.experiment.manifest.winners
        directions = winners.directions if winners else ()
        return best_columns(directions)


def _text(value: object) -> str:
    return getattr(value, "__name__", str(value)) if callable(value) else str(value)


def _label(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={_text(value)}" for name, value in values.items()) or "defaults"


def shared_params(settings: Sequence[Setting]) -> dict[str, str]:
    """Those that are not on the grid, and that all settings have in common."""
    texts = [{name: _text(value) for name, value in own.experiment.params.items()} for own in settings]
    return {
        name: text
        for name, text in texts[0].items()
        if name not in settings[0].point and all(own.get(name) == text for own in texts)
    }


def combinations(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    for name, values in grid.items():
        if isinstance(values, str) or not len(values):
            raise WrongSetting(f"the grid needs a list of values for `{name}`", help="give it at least one")
    if (count := math.prod(map(len, grid.values()))) > MAX_SETTINGS:
        raise WrongSetting(
            f"the grid has {count:,} settings, and the limit is {MAX_SETTINGS:,}", help="use fewer values"
        )
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def binder(base: Experiment) -> Binder:
    shapes = [base]
    return lambda point: _bound(shapes, point)


def settings_of(bind: Binder, points: Sequence[Mapping[str, Any]], time_limit: float | None) -> list[Setting]:
    settings, taken = dict[str, Setting](), dict[str, Snapshot]()
    for point in points:
        try:
            experiment = bind(point)
            snapshots = _snapshots(experiment, taken)
        except UserError as error:
            error.notes.append(f"this is for {_label(point)}")
            raise
        setting = Setting(point, experiment, snapshots, _key(experiment, snapshots, time_limit))
        if (same := settings.setdefault(setting.key, setting)) is not setting:
            raise WrongSetting(f"{same.label} and {setting.label} are the same setting", help="leave one of them out")
    return list(settings.values())


def _bound(shapes: list[Experiment], point: Mapping[str, Any]) -> Experiment:
    """Compiles only if none of the code so far can take these values."""
    for shape in shapes:
        with suppress(NeedsCompile):
            rebind(shape.artifact, point)
            return shape.with_params(point)
    shapes.append(shapes[0].with_params(point))
    return shapes[-1]


def _snapshots(experiment: Experiment, taken: dict[str, Snapshot]) -> dict[str, Snapshot]:
    """Each function is read once for the whole sweep."""
    references = {call.param: experiment.params[call.param] for call in experiment.manifest.calls}
    for reference in set(references.values()) - {None, functions.PASSED, *taken}:
        taken[reference] = functions.snapshot(reference)
    return {name: taken[reference] for name, reference in references.items() if reference in taken}


def _key(experiment: Experiment, snapshots: Mapping[str, Snapshot], time_limit: float | None) -> str:
    python = {name: snapshot.checksums for name, snapshot in snapshots.items()}
    described = experiment.manifest  # A `.evx` file may hold the code of another release.
    parts = [release(), described.release, list(described.sources.values()), experiment.params, python, time_limit]
    hashed = hashlib.sha256(ascii(parts).encode())
    if experiment.artifact.functions:  # Nothing can tell later whether a callable is the same, so no run is reused.
        hashed.update(os.urandom(16))
    for original in experiment.artifact.originals:
        hashed.update(hashlib.sha256(original.content).digest())
    return hashed.hexdigest()[:16]
