"""Writing a run to its folder as it goes: the history, checkpoints and the result."""

import csv
import errno
import io
import json
import os
import shutil
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import numpy as np
import orjson

from evofuse_runtime.abi.artifact import npy
from evofuse_runtime.errors import UserError, WrongSetting, require_whole
from evofuse_runtime.genomes import kind_of
from evofuse_runtime.genomes.kind import VariableLengthKind
from evofuse_runtime.results.populations import blocks
from evofuse_runtime.results.result import Result
from evofuse_runtime.run.loop import Observer
from evofuse_runtime.run.session import Session
from evofuse_runtime.store import archive
from evofuse_runtime.store.folder import METADATA, RunFolder
from evofuse_runtime.store.paths import atomically, write_atomically

HISTORY, RESULT, ARCHIVE, ERROR = "history.csv", "result.json", "archive.npz", "error.txt"
RESULT_FORMAT = archive.Format("result", 1, "resume the run to write it again")
LEAST_INTERVAL = 2.0
INTERVAL_PER_COST = 50  # Checkpoints take 2% of the time at most.
ARENA_BYTES_PER_SECOND = 5e8  # Gives the cost of the first checkpoint. Later ones are measured.


def require_interval(every: int | None) -> None:
    if every is not None:
        require_whole("the number of generations between checkpoints", every, 1, 2**62)


def _lines(rows: np.ndarray) -> bytes:
    """Python's own formatting of floats would take longer than a small run's generations."""
    values = np.ascontiguousarray(rows[:, 1:])
    text = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2]
    if len(unusual := values[~np.isfinite(values)]):
        text = text.replace(b"null", b"%r") % tuple(unusual.tolist())
    return b"".join(map(b"%d,%b\n".__mod__, zip(rows[:, 0].tolist(), text.split(b"],["), strict=False)))


def _genome_files(result: Result) -> dict[str, np.ndarray]:
    """What another pipeline can start from."""
    if not (winners := result.winners):
        return {}
    if not isinstance(kind := kind_of(winners.layout), VariableLengthKind):
        return {"best.npy": winners.table()[0]} if result.best else {"front.npy": winners.table()}
    return {
        f"{'best' if result.best else f'front.{number}'}.{name}.npy": table
        for number in range(len(winners))
        for name, table in kind.files(winners.genome(number)).items()
    }


def _write_result(path: Path, result: Result) -> None:
    for name, genes in _genome_files(result).items():
        write_atomically(path / name, npy(genes))
    if result.archive:
        with atomically(path / ARCHIVE) as stream:
            np.savez(stream, **result.archive.arrays())  # type: ignore[arg-type]
    text = json.dumps(RESULT_FORMAT.header(**result.to_json()), allow_nan=False)
    write_atomically(path / RESULT, f"{text}\n".encode())


def _rescue(result: Result) -> Path | None:
    import tempfile

    with suppress(OSError), ExitStack() as unless_whole:
        path = Path(tempfile.mkdtemp(prefix="evofuse-result-"))
        unless_whole.callback(shutil.rmtree, path, ignore_errors=True)
        _write_result(path, result)
        unless_whole.pop_all()
        return path
    return None


class NotStored(UserError):
    """The run's folder did not take its `result`. If a temporary folder did, that is `saved_in`."""

    def __init__(self, message: str, result: Result, saved_in: Path | None) -> None:
        super().__init__(message, help="once the folder can be written to, `evofuse resume` stores the result there")
        self.result, self.saved_in = result, saved_in
        self.notes.append(f"it is saved in `{saved_in}` instead" if saved_in else "no temporary folder took it either")


class CheckpointWriter(Observer):
    """A file that cannot be written is a warning: the run goes on, and tries again later.

    If the result could not be stored, its `with` block ends in `NotStored`. A run that `is_restored` has a checkpoint
    of the generation at which it begins, which must stay as it was before any change.
    """

    guards_against_sigterm = True

    def __init__(self, folder: RunFolder, every: int | None = None, is_restored: bool = False) -> None:
        self.folder, self.every, self.is_restored = folder, every, is_restored
        self.directory = os.stat(folder.path)
        self.loss: NotStored | None = None
        self.rows_written: int | None = None
        self.checkpointed = -1
        self.taken_up_at: int | None = None
        self.next_time = 0.0
        self.failing: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, UserError) and not isinstance(error, WrongSetting):
            with self._writing(ERROR):
                if not ((path := self._own_folder().path) / RESULT).exists():
                    write_atomically(path / ERROR, f"{error}\n".encode(errors="backslashreplace"))
        if self.loss:
            raise self.loss from None

    def begin(self, session: Session) -> None:
        if self.is_restored:
            self.checkpointed = session.generation
        self.taken_up_at = session.generation
        self._write_history(session, session.history.settled())
        self._plan(session.manifest.arena_bytes / ARENA_BYTES_PER_SECOND)

    def due(self, session: Session) -> int | None:
        return self.every and (session.generation // self.every + 1) * self.every

    def look(self, session: Session) -> bool:
        with self._writing(METADATA):
            self._commit()
        if self.every and session.generation % self.every == 0:
            self._checkpoint(session)
        self._checkpoint_in_time(session)
        self._write_history(session, session.history.settled())
        return False

    def end(self, session: Session) -> None:
        self._checkpoint(session)
        self._write_history(session, session.history.rows())

    def finished(self, result: Result) -> None:
        result.folder = self.folder.path
        if result.is_empty:
            return
        try:
            self._commit()
            _write_result(self._own_folder().path, result)
        except OSError as error:
            result.folder = None
            message = f"cannot store the result in `{self.folder.path}`: {error.strerror}"
            self.loss = NotStored(message, result, _rescue(result))

    def _own_folder(self) -> RunFolder:
        """After a rename, another run may have taken the path."""
        if not os.path.samestat(os.stat(self.folder.path), self.directory):
            raise OSError(errno.ESTALE, "another folder has taken its place")
        return self.folder

    def _commit(self) -> None:
        """New params replace the old, and the earlier result goes, only once they have proved to work."""
        if self.taken_up_at is not None:
            folder = self._own_folder()
            endings = (folder.path / name for name in (RESULT, ARCHIVE, ERROR))
            for earlier in (*endings, *folder.path.glob("front.[0-9]*.*.npy")):
                earlier.unlink(missing_ok=True)
            if not folder.is_written:
                folder.write_metadata()
            self.taken_up_at = None

    def _is_committed(self, session: Session) -> bool:
        """No checkpoint may be ahead of the params that are on record."""
        return self.taken_up_at is None or (self.taken_up_at == session.generation and self.folder.is_written)

    def _checkpoint_in_time(self, session: Session) -> None:
        if not self.every and (began := time.monotonic()) >= self.next_time:
            self._checkpoint(session)
            self._plan(time.monotonic() - began)

    def _plan(self, cost: float) -> None:
        self.next_time = time.monotonic() + max(LEAST_INTERVAL, INTERVAL_PER_COST * cost)

    def _checkpoint(self, session: Session) -> None:
        if session.manifest.populations and session.generation != self.checkpointed and self._is_committed(session):
            with self._writing("a checkpoint"):
                self._own_folder().save(session.export_state())
                self.checkpointed = session.generation

    def _write_history(self, session: Session, rows: np.ndarray) -> None:
        """Appends, unless the file is new, is an earlier attempt's, or may have been cut off by a failed write."""
        written, self.rows_written = self.rows_written, None
        with self._writing(HISTORY):
            if written is None:
                csv.writer(header := io.StringIO(), lineterminator="\n").writerow(session.history.columns)
                with atomically(self._own_folder().path / HISTORY) as stream:
                    stream.write(header.getvalue().encode())
                    stream.writelines(map(_lines, blocks(rows)))
            elif written < len(rows):
                with (self._own_folder().path / HISTORY).open("ab") as stream:
                    stream.writelines(map(_lines, blocks(rows[written:])))
            self.rows_written = len(rows)

    @contextmanager
    def _writing(self, what: str) -> Iterator[None]:
        try:
            yield
            self.failing.discard(what)
        except OSError as error:
            if what not in self.failing:
                warnings.warn(f"cannot write {what} in `{self.folder.path}`: {error.strerror}", RuntimeWarning, 1)
            self.failing.add(what)
