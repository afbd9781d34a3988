"""A run's folder: what made the run, and its checkpoints. Only the process that holds its lock writes to it."""

import errno
import fcntl
import hashlib
import json
import os
import shutil
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from evofuse_runtime import archive, manifest
from evofuse_runtime.artifact import Artifact
from evofuse_runtime.data.files import read_bytes
from evofuse_runtime.errors import UserError
from evofuse_runtime.paths import DRAFT, write_atomically
from evofuse_runtime.settings import ARRAY_FILE, DATA, WrongSetting
from evofuse_runtime.state import State

RECIPE, SOURCES, DATA_FILES, CHECKPOINTS, _LOCK = "run.json", "source", "data", "checkpoints", ".lock"
RUN = archive.Format("run", 1, "restore it from a copy, or start a new run")
CHECKPOINT = archive.Format("checkpoint", 1, "delete the folder `checkpoints` to run again from the start")
KEPT_CHECKPOINTS = 2


@dataclass
class Recipe:
    """All that a run depends on. Paths are relative to its folder, and `files` has the SHA-256 of each.

    `params` are those that were set. `changes` lists the settings of each resume that had any.
    """

    source: str
    seed: int
    params: dict[str, Any]
    data: list[str]
    files: dict[str, str]
    target: str
    changes: list[dict[str, Any]] = field(default_factory=list)

    @property
    def identity(self) -> str:
        return _checksum(json.dumps([self.seed, self.files], sort_keys=True).encode())


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _recipe(artifact: Artifact, seed: int) -> tuple[Recipe, dict[str, bytes]]:
    described = artifact.manifest
    sources = {f"{SOURCES}/{Path(name).name}": text.encode() for name, text in described.sources.items()}
    data = {f"{DATA_FILES}/{number}/{kept.name}": kept.content for number, kept in enumerate(artifact.originals)}
    read = {wanted.param for wanted in described.inputs}
    params = {name: own.value for name, own in described.params.items() if own.value is not None and name not in read}
    # A function stays in its own file, where it finds its imports and data, and where it can be mended.
    params = {
        name: own.default for name, own in described.params.items() if own.kind == "function" and own.default
    } | params
    sums = {name: _checksum(content) for name, content in (sources | data).items()}
    return Recipe(next(iter(sources)), seed, params, list(data), sums, described.target), sources | data


def _origin(path: Path) -> Path | np.ndarray:
    return np.load(path) if path.name == ARRAY_FILE else path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, in whatever way."""
    with (path / _LOCK).open("ab") as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another run is writing to `{path}`", help="wait for it to end, or stop it") from None
        yield


class Taken(WrongSetting):
    def __init__(self, path: Path) -> None:
        advice = f"go on with `evofuse resume {path}`, or choose" if os.path.exists(path / RECIPE) else "choose"
        super().__init__(
            f"`{path}` is there already, and a run never writes over anything", help=f"{advice} a new folder"
        )


def require_free(path: Path) -> None:
    if os.path.lexists(path) and not (path.is_dir() and not any(path.iterdir())):
        raise Taken(path)


class RunFolder:
    def __init__(self, path: Path, recipe: Recipe, amendments: Mapping[str, Any] | None = None) -> None:
        self.path = path
        self.recipe = recipe
        self.amendments = amendments

    @staticmethod
    @contextmanager
    def create(path: Path, artifact: Artifact, seed: int) -> Iterator["RunFolder"]:
        """It is filled under another name, so that it can be resumed from the moment that it exists."""
        recipe, files = _recipe(artifact, seed)
        with ExitStack() as held:
            try:
                require_free(path)
                # An empty folder may be a mount point or someone's working folder, and so must stay.
                draft = path if path.exists() else path.with_name(f".{path.name}.{os.urandom(6).hex()}{DRAFT}")
                if draft != path:
                    held.callback(shutil.rmtree, draft, ignore_errors=True)
                (draft / CHECKPOINTS).mkdir(parents=True)
                held.enter_context(locked(draft))
                for name, content in files.items():
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(draft / name, content, durable=True)
                RunFolder(draft, recipe).write_recipe()
                if draft != path:
                    draft.rename(path)
            except OSError as error:
                if error.errno in (errno.EEXIST, errno.ENOTEMPTY) and path.exists():
                    raise Taken(path) from None
                raise UserError(
                    f"cannot make the run's folder `{path}`: {error.strerror}", help="name another with `--out`"
                ) from None
            yield RunFolder(path.absolute(), recipe)

    @staticmethod
    def read(path: Path) -> "RunFolder":
        """For looking only: it takes no lock."""
        if not os.path.exists(file := path / RECIPE):
            raise UserError(
                f"`{path}` is not a run's folder: it has no {RECIPE}", help="give the folder that `evofuse run` named"
            )
        with RUN.reading(file):
            content = json.loads(read_bytes(file))
            RUN.require(content, file)
            recipe = Recipe(**{name: value for name, value in content.items() if name not in RUN.header()})
            inside = all(not Path(name).is_absolute() and ".." not in Path(name).parts for name in recipe.files)
            shaped = tuple(map(type, (recipe.seed, recipe.params, recipe.changes))) == (int, dict, list)
            if not (inside and shaped and recipe.files.keys() >= {recipe.source, *recipe.data}):
                raise ValueError(file)
        return RunFolder(path.absolute(), recipe)

    @staticmethod
    @contextmanager
    def reopen(path: Path) -> Iterator["RunFolder"]:
        RunFolder.read(path)
        with ExitStack() as held:
            try:
                held.enter_context(locked(path))
                (path / CHECKPOINTS).mkdir(exist_ok=True)
                for draft in (*path.glob(f".*{DRAFT}"), *path.glob(f"{CHECKPOINTS}/.*{DRAFT}")):
                    draft.unlink()
            except OSError as error:
                raise UserError(f"cannot write to `{path}`: {error.strerror}", help="resume a copy of it") from None
            yield RunFolder.read(path)

    def write_recipe(self) -> None:
        text = json.dumps(RUN.header(**asdict(self.recipe)), indent=2)
        write_atomically(self.path / RECIPE, f"{text}\n".encode(), durable=True)

    def record_amendments(self, generation: int) -> None:
        if self.amendments:
            change = {"after_generation": generation, "params": dict(self.amendments)}
            RunFolder(self.path, replace(self.recipe, changes=[*self.recipe.changes, change])).write_recipe()

    @property
    def source(self) -> Path:
        return self.path / self.recipe.source

    def settings(self) -> dict[str, Any]:
        """What to compile `source` with, to get the program that ran."""
        for name, checksum in self.recipe.files.items():
            if _checksum(read_bytes(self.path / name, 2**62)) != checksum:
                raise UserError(
                    f"`{self.path / name}` has changed since the run began",
                    help="restore it; to go on with changes, start a new run with `start=` for the best genomes",
                )
        data = {f"{DATA}{number}": _origin(self.path / name) for number, name in enumerate(self.recipe.data)}
        return self.recipe.params | data

    def amended(self, described: manifest.Manifest, names: Collection[str]) -> "RunFolder":
        """With these params as `described` has them. Nothing is written yet."""
        for wanted in described.inputs:
            if wanted.param in names:
                raise WrongSetting(
                    f"a run goes on with its own copy of the data, so `{wanted.param}` cannot be set",
                    help="start a new run, with `start=` for the best genomes",
                )
        values = {name: described.params[name].value for name in names}
        return RunFolder(self.path, replace(self.recipe, params=self.recipe.params | values), values)

    def checkpoints(self) -> list[Path]:
        """The latest first."""
        return sorted((self.path / CHECKPOINTS).glob(f"{'[0-9]' * 12}.zip"), reverse=True)

    def save(self, state: State) -> None:
        path = self.path / CHECKPOINTS / f"{state[manifest.GENERATION][0]:012}.zip"
        archive.write(path, CHECKPOINT.header(run=self.recipe.identity), state, {})
        for old in [other for other in self.checkpoints() if other <= path][KEPT_CHECKPOINTS:]:
            old.unlink()

    def latest_state(self) -> State | None:
        """Of the latest checkpoint that is whole."""
        refusals: list[UserError] = []
        for path in self.checkpoints():
            try:
                with archive.opened(path, CHECKPOINT) as content:
                    if content.header["run"] != self.recipe.identity:
                        raise UserError(
                            f"`{path}` is a checkpoint of another run, with another seed, source or data",
                            help=f"put back this run's own checkpoints, or its {RECIPE} if that was edited",
                        )
                    state = content.arrays()
            except UserError as error:
                refusals.append(error)
                continue
            for refusal in refusals:
                warnings.warn(f"{refusal.message}; going on from {path.name}", RuntimeWarning, stacklevel=1)
            return state
        if refusals:
            raise refusals[0]
        return None
