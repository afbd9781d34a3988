"""What `run.json` holds: all that a run depends on, and how that changed on the way."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from evofuse_runtime.abi.manifest import UNRECORDED
from evofuse_runtime.callbacks.functions import PASSED
from evofuse_runtime.store import archive

RUN = archive.Format("run", 2, "restore it from a copy, or start a new run", oldest=1)
GENERATIONS = "generations"  # By custom, the param that says how long a run is.


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class PythonFiles:
    """Where a function's file was, as seen from the run's folder, and the SHA-256 of it and of its neighbours."""

    path: str
    checksums: dict[str, str]


@dataclass(frozen=True)
class Stage:
    """What holds after a generation, until the next change. With `rescored`, it begins by scoring everyone again.

    With `reopened`, a `stop when` that has held before counts no more.
    The params in `guessed` had values that the folder does not know.
    """

    after_generation: int
    params: dict[str, Any]
    python: dict[str, PythonFiles]
    rescored: bool = False
    guessed: frozenset[str] = frozenset()
    reopened: bool = False

    def rescores(self, saved: int) -> bool:
        """A checkpoint comes before the changes of its generation, so those are made again each time it is loaded."""
        return self.rescored and saved <= self.after_generation

    def reopens(self, saved: int) -> bool:
        return self.reopened and saved <= self.after_generation


@dataclass(frozen=True)
class RunMetadata:
    """Paths are relative to the run's folder, and `files` has the SHA-256 of each.

    `params` (those that were set), `python` and `release` are the latest. `changes` has an entry for each resume that
    changed any of them, and `first` then has what the run began with.
    """

    source: str
    seed: int
    params: dict[str, Any]
    data: list[str]
    files: dict[str, str]
    target: str
    release: str = UNRECORDED
    python: dict[str, dict[str, Any]] = field(default_factory=dict)
    changes: list[dict[str, Any]] = field(default_factory=list)
    first: dict[str, Any] | None = None

    @property
    def identity(self) -> str:
        return checksum(json.dumps([self.seed, self.files], sort_keys=True).encode())

    @property
    def start(self) -> dict[str, Any]:
        return self.first or {"params": self.params, "python": self.python, "release": self.release}

    @staticmethod
    def from_json(content: dict[str, Any]) -> "RunMetadata":
        """Raises what `RUN.reading` catches."""
        metadata = RunMetadata(**{name: value for name, value in content.items() if name not in RUN.header()})
        if content["version"] == 1 and metadata.changes:
            metadata = replace(metadata, first=_guessed_start(metadata))
        stages = [metadata.latest, *metadata.stages()]
        names = [
            *metadata.files,
            *(name for stage in stages for own in stage.python.values() for name in own.checksums),
        ]
        inside = all(not Path(name).is_absolute() and ".." not in Path(name).parts for name in names)
        shaped = (
            (type(metadata.seed), type(metadata.changes)) == (int, list)
            and all((type(stage.after_generation), type(stage.params)) == (int, dict) for stage in stages)
            and all(type(own.path) is str for stage in stages for own in stage.python.values())
        )
        if not (inside and shaped and metadata.files.keys() >= {metadata.source, *metadata.data}):
            raise ValueError(content)
        return metadata

    def with_first_python(self) -> "RunMetadata":
        """Version 1 has no word on the Python files, so the earliest that are seen stand in for those of the start."""
        if self.first is None:
            return self
        python = {name: own for name, own in self.python.items() if self.first["params"].get(name) == self.params[name]}
        guessed = sorted({*self.first.get("guessed", ()), *python})
        return replace(self, first=self.first | {"python": python, "guessed": guessed})

    def to_json(self) -> dict[str, Any]:
        return RUN.header(**asdict(self))

    @property
    def latest(self) -> Stage:
        return Stage(-1, self.params, _python(self.python))

    def stages(self) -> list[Stage]:
        """From the start of the run. Of several changes after one generation, only their sum ever took effect."""
        start = self.start
        stages = [Stage(-1, start["params"], _python(start["python"]), guessed=frozenset(start.get("guessed", ())))]
        for change in self.changes:
            before, generation = stages[-1], change["after_generation"]
            stage = Stage(
                generation,
                before.params | change["params"],
                _python(change["python"]) if "python" in change else before.python,
                change.get("rescored", False),
                before.guessed.difference(change["params"], change.get("python", ())),
                change.get("reopened", False),
            )
            while len(stages) > 1 and stages[-1].after_generation >= generation:
                last = stages.pop()
                stage = replace(
                    stage, rescored=last.rescored or stage.rescored, reopened=last.reopened or stage.reopened
                )
            stages.append(stage)
        return stages


def _python(entries: dict[str, dict[str, Any]]) -> dict[str, PythonFiles]:
    return {name: PythonFiles(**entry) for name, entry in entries.items()}


def _guessed_start(metadata: RunMetadata) -> dict[str, Any]:
    """Version 1 wrote over a param's first value. Most likely that was its default, or the length of the run so far."""
    changed = {name for change in metadata.changes for name, value in change["params"].items() if value != PASSED}
    params = {name: value for name, value in metadata.params.items() if name not in changed}
    if extension := next((change for change in metadata.changes if GENERATIONS in change["params"]), None):
        params[GENERATIONS] = extension["after_generation"]
    return metadata.start | {"params": params, "guessed": sorted(changed)}
