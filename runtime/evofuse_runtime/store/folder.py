"""A run's folder: what made the run, and its checkpoints. Only the process that holds its lock writes to it."""

import errno
import fcntl
import json
import os
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.artifact import Artifact, Snapshot
from evofuse_runtime.data.files import read_bytes
from evofuse_runtime.errors import UserError, WrongSetting
from evofuse_runtime.params.settings import ARRAY_FILE, DATA
from evofuse_runtime.run.state import State
from evofuse_runtime.store import archive, python_copies
from evofuse_runtime.store.metadata import RUN, RunMetadata, Stage, checksum
from evofuse_runtime.store.paths import DRAFT, sync_folder, write_atomically

METADATA, SOURCES, DATA_FILES, CHECKPOINTS, _LOCK = "run.json", "source", "data", "checkpoints", ".lock"
CHECKPOINT = archive.Format("checkpoint", 1, "delete the folder `checkpoints` to run again from the start")
KEPT_CHECKPOINTS = 2


def _metadata(path: Path, artifact: Artifact, seed: int) -> tuple[RunMetadata, dict[str, bytes]]:
    described = artifact.manifest
    names = {file: name for name, file in described.imports.items()}
    sources = {
        f"{SOURCES}/{names.get(file, Path(file).name)}": text.encode() for file, text in described.sources.items()
    }
    data = {f"{DATA_FILES}/{number}/{kept.name}": kept.content for number, kept in enumerate(artifact.originals)}
    read = {wanted.param for wanted in described.inputs}
    params = {name: own.value for name, own in described.params.items() if own.value is not None and name not in read}
    # A function stays in its own file, where it finds its imports and data, and where it can be mended.
    params = {
        name: own.default for name, own in described.params.items() if own.kind == "function" and own.default
    } | params
    sums = {name: checksum(content) for name, content in (sources | data).items()}
    python = python_copies.described(path, artifact.snapshots)
    metadata = RunMetadata(
        next(iter(sources)), seed, params, list(data), sums, described.target, described.release, python
    )
    return metadata, sources | data


def _origin(path: Path) -> Path | np.ndarray:
    return np.load(path) if path.name == ARRAY_FILE else path


_held_locks: set[BinaryIO] = set()


def _close_inherited_locks() -> None:
    """A lock lasts while any process has its file open, and a forked child may outlive the run."""
    while _held_locks:
        _held_locks.pop().close()


os.register_at_fork(after_in_child=_close_inherited_locks)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, in whatever way."""
    with (path / _LOCK).open("ab") as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another run is writing to `{path}`", help="wait for it to end, or stop it") from None
        except OSError as error:
            reason = f"this file system has no locks ({error.strerror})"
            warnings.warn(f"{reason}, so take care that only one run writes to the folder", RuntimeWarning, 1)
        _held_locks.add(stream)
        try:
            yield
        finally:
            _held_locks.discard(stream)
            with suppress(OSError, ValueError):  # A child that has only just been forked still has the file.
                fcntl.flock(stream, fcntl.LOCK_UN)


class Taken(WrongSetting):
    def __init__(self, path: Path) -> None:
        advice = f"go on with `evofuse resume {path}`, or choose" if os.path.exists(path / METADATA) else "choose"
        super().__init__(
            f"`{path}` is there already, and a run never writes over anything", help=f"{advice} a new folder"
        )


def require_free(path: Path) -> None:
    if os.path.lexists(path) and not (path.is_dir() and not any(path.iterdir())):
        raise Taken(path)


@contextmanager
def _emptied_on_failure(path: Path) -> Iterator[None]:
    """A new run needs an empty folder, so a start that fails must leave nothing in it."""
    try:
        yield
    except BaseException:
        for name in (SOURCES, DATA_FILES, python_copies.PYTHON, CHECKPOINTS):
            shutil.rmtree(path / name, ignore_errors=True)
        for name in (METADATA, _LOCK):
            (path / name).unlink(missing_ok=True)
        raise


@dataclass
class RunFolder:
    """Unless it `is_written`, the folder still holds an earlier metadata, and no copy of these `snapshots`."""

    path: Path
    metadata: RunMetadata
    snapshots: Mapping[str, Snapshot] = field(default_factory=dict)
    is_written: bool = True

    @staticmethod
    @contextmanager
    def create(path: Path, artifact: Artifact, seed: int) -> Iterator["RunFolder"]:
        """It is filled under another name, so that it can be resumed from the moment that it exists."""
        metadata, files = _metadata(path, artifact, seed)
        with ExitStack() as held:
            try:
                require_free(path)
                # An empty folder may be a mount point or someone's working folder, and so must stay.
                draft = path if path.exists() else path.with_name(f".{path.name}.{os.urandom(6).hex()}{DRAFT}")
                if draft != path:
                    held.callback(shutil.rmtree, draft, ignore_errors=True)
                (draft / CHECKPOINTS).mkdir(parents=True)
                with _emptied_on_failure(draft):
                    held.enter_context(locked(draft))
                    for name, content in files.items():
                        (draft / name).parent.mkdir(parents=True, exist_ok=True)
                        write_atomically(draft / name, content, durable=True)
                    if metadata.data:
                        sync_folder(draft / DATA_FILES)
                    RunFolder(draft, metadata, artifact.snapshots).write_metadata()
                if draft != path:
                    draft.rename(path)
                    sync_folder(path.parent)
            except OSError as error:
                if error.errno in (errno.EEXIST, errno.ENOTEMPTY) and path.exists():
                    raise Taken(path) from None
                raise UserError(
                    f"cannot make the run's folder `{path}`: {error.strerror}", help="name another with `--out`"
                ) from None
            yield RunFolder(path.absolute(), metadata)

    @staticmethod
    def read(path: Path) -> "RunFolder":
        """For looking only: it takes no lock."""
        if not os.path.exists(file := path / METADATA):
            raise UserError(
                f"`{path}` is not a run's folder: it has no {METADATA}", help="give the folder that `evofuse run` named"
            )
        with RUN.reading(file):
            content = json.loads(read_bytes(file))
            RUN.require(content, file)
            return RunFolder(path.absolute(), RunMetadata.from_json(content))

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

    def write_metadata(self) -> None:
        python_copies.store(self.path, self.snapshots)
        text = json.dumps(self.metadata.to_json(), indent=2)
        write_atomically(self.path / METADATA, f"{text}\n".encode(), durable=True)

    @property
    def source(self) -> Path:
        return self.path / self.metadata.source

    def settings(self, stage: Stage | None = None) -> dict[str, Any]:
        """What to compile `source` with, to go on with the run or, for a `stage`, to get the program that ran then."""
        for name, expected in self.metadata.files.items():
            if checksum(read_bytes(self.path / name, 2**62)) != expected:
                raise UserError(
                    f"`{self.path / name}` has changed since the run began",
                    help="restore it; to go on with changes, start a new run with `start=` for the best genomes",
                )
        data = {f"{DATA}{number}": _origin(self.path / name) for number, name in enumerate(self.metadata.data)}
        python = python_copies.references(self.path, stage or self.metadata.latest, or_copies=stage is not None)
        return (stage or self.metadata).params | python | data

    def checkpoints(self) -> list[Path]:
        """The latest first."""
        return sorted((self.path / CHECKPOINTS).glob(f"{'[0-9]' * 12}.zip"), reverse=True)

    def save(self, state: State) -> None:
        path = self.path / CHECKPOINTS / f"{state[manifest.GENERATION][0]:012}.zip"
        archive.write(path, CHECKPOINT.header(run=self.metadata.identity), state, {})
        for old in [other for other in self.checkpoints() if other <= path][KEPT_CHECKPOINTS:]:
            old.unlink()

    def latest_state(self) -> State | None:
        """Of the latest checkpoint that is whole."""
        refusals: list[UserError] = []
        for path in self.checkpoints():
            try:
                with archive.opened(path, CHECKPOINT) as content:
                    if content.header["run"] != self.metadata.identity:
                        raise UserError(
                            f"`{path}` is a checkpoint of another run, with another seed, source or data",
                            help=f"put back this run's own checkpoints, or its {METADATA} if that was edited",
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
