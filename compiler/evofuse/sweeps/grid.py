"""The settings of a sweep, each with its code."""

import hashlib
import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evofuse_runtime.binding import NeedsCompile, rebind
from evofuse_runtime.errors import UserError
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.settings import WrongSetting

MAX_SETTINGS, MAX_RUNS = 10_000, 1_000_000


@dataclass(frozen=True, eq=False)
class Setting:
    """`key` stands for all that its runs depend on, so that a run is only ever reused for the same experiment."""

    values: dict[str, str]
    experiment: Experiment
    key: str

    @property
    def label(self) -> str:
        return _label(self.values)

    @property
    def objectives(self) -> dict[str, str]:
        """The direction of each, by its column in the history."""
        winners = self.experiment.manifest.winners
        directions = winners.directions if winners else ()
        return {f"best{number if len(directions) > 1 else ''}": way for number, way in enumerate(directions)}


def _label(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items()) or "defaults"


def combinations(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    for name, values in grid.items():
        if isinstance(values, str) or not len(values):
            raise WrongSetting(f"the grid needs a list of values for `{name}`", help="give it at least one")
    if (count := math.prod(map(len, grid.values()))) > MAX_SETTINGS:
        raise WrongSetting(
            f"the grid has {count:,} settings, and the limit is {MAX_SETTINGS:,}", help="use fewer values"
        )
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def settings_of(base: Experiment, points: Sequence[Mapping[str, Any]], time_limit: float | None) -> list[Setting]:
    shapes, settings = [base], dict[str, Setting]()
    for point in points:
        try:
            experiment = _bound(shapes, point)
        except UserError as error:
            error.notes.append(f"this is for {_label(point)}")
            raise
        setting = Setting({name: str(value) for name, value in point.items()}, experiment, _key(experiment, time_limit))
        if (twin := settings.setdefault(setting.key, setting)) is not setting:
            raise WrongSetting(f"{twin.label} and {setting.label} are the same setting", help="leave one of them out")
    return list(settings.values())


def _bound(shapes: list[Experiment], point: Mapping[str, Any]) -> Experiment:
    """Compiles only if none of the code so far can take these values."""
    for shape in shapes:
        with suppress(NeedsCompile):
            rebind(shape.artifact, point)
            return shape.with_params(point)
    shapes.append(shapes[0].with_params(point))
    return shapes[-1]


def _key(experiment: Experiment, time_limit: float | None) -> str:
    described, artifact = experiment.manifest, experiment.artifact
    if artifact.functions:
        advice = 'put it in a file, and name it as `python("file.py:name")`'
        raise WrongSetting("a sweep cannot tell later whether a callable from Python is the same", help=advice)
    hashed = hashlib.sha256(ascii([list(described.sources.values()), experiment.params, time_limit]).encode())
    for original in artifact.originals:
        hashed.update(hashlib.sha256(original.content).digest())
    for call in described.calls:
        with suppress(OSError):  # The first run reports a missing file.
            hashed.update(Path(str(experiment.params[call.param]).rpartition(":")[0]).read_bytes())
    return hashed.hexdigest()[:16]
