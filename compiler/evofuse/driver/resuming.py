"""Going on with a run: from its last checkpoint, through the changes recorded since, to those that are new."""

import itertools
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evofuse.driver.options import Options
from evofuse.driver.program import Program
from evofuse.frontend.syntax.nodes import read_source
from evofuse.installation import release
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.manifest import UNRECORDED, current_value
from evofuse_runtime.callbacks import functions
from evofuse_runtime.errors import UserError, WrongSetting
from evofuse_runtime.params.settings import callables
from evofuse_runtime.results.result import Result
from evofuse_runtime.run.loop import Observer, run_to_end
from evofuse_runtime.run.session import Session
from evofuse_runtime.run.state import State
from evofuse_runtime.store import python_copies
from evofuse_runtime.store.folder import METADATA, RunFolder
from evofuse_runtime.store.metadata import RunMetadata, Stage
from evofuse_runtime.store.writer import HISTORY, CheckpointWriter

LEAST_SECONDS = 1e-3


def _generation(state: State | None) -> int:
    return -1 if state is None else int(state[manifest.GENERATION][0])


@dataclass
class _Restore(Observer):
    state: State | None
    rescoring: Program | None
    news: str

    def begin(self, session: Session) -> None:
        if self.state is not None:
            session.import_state(self.state)
            self.state = None
        if self.news:
            warnings.warn(self.news, RuntimeWarning, stacklevel=1)
        if self.rescoring:
            from evofuse.driver.rescoring import rescore

            rescore(session, self.rescoring)


class _Reached(Exception):
    """Leaves a stage without running what follows the loop."""


@dataclass
class _Until(Observer):
    generation: int

    def begin(self, session: Session) -> None:
        self.look(session)

    def due(self, session: Session) -> int:
        return self.generation

    def look(self, session: Session) -> bool:
        if (session.generation >= self.generation or session.done) and not session.interrupted:
            raise _Reached
        return False


@dataclass
class Resumption:
    kept: RunFolder
    options: Options
    open_session: Callable[[Program], Session]
    observers: Sequence[Observer]
    checkpoint_every: int | None
    time_limit: float | None
    state: State | None = None  # Where the next stage begins.

    def run(self, given: Mapping[str, Any]) -> Result:
        kept = self.kept
        settings = {**kept.settings(), **given}
        for name in kept.metadata.python.keys() - given.keys():
            if not (file := functions.parts(settings[name])[0]).is_file():
                copies = kept.path / python_copies.PYTHON
                advice = f"put it back (`{copies}` has a copy), or name its new place with `--set {name}=file.py:name`"
                raise UserError(f"there is no file `{file}`", help=advice)
        program = self._program(settings).frozen()
        self.state = kept.latest_state()
        metadata, news = _amended(kept, program, given, self.state)
        stages = metadata.stages()
        for stage, following in itertools.pairwise(stages):
            if _generation(self.state) < following.after_generation:
                try:
                    return self._replay(stage, following.after_generation, callables(given), metadata)
                except _Reached:
                    pass
        if kept.metadata.release == UNRECORDED:
            metadata = metadata.with_first_python()
        amended = RunFolder(kept.path, metadata, program.artifact.snapshots, is_written=metadata == kept.metadata)
        with self.open_session(program) as session:
            return self._conduct(session, program, stages[-1], amended, news=news)

    def _program(self, settings: Mapping[str, Any]) -> Program:
        return Program(read_source(self.kept.source), settings, self.options)

    def _replay(self, stage: Stage, until: int, given: Mapping[str, Any], goal: RunMetadata) -> Result:
        """Gives a result only if the run is stopped on the way. Nothing is written on the strength of a guess."""
        again = {name: function for name, function in given.items() if stage.params.get(name) == functions.PASSED}
        program = self._program(self.kept.settings(stage) | again)
        program.artifact = replace(program.artifact, snapshots=python_copies.snapshots(self.kept.path, stage))
        with self.open_session(program) as session:
            began = time.monotonic()
            try:
                result = self._conduct(session, program, stage, None if stage.guessed else self.kept, _Until(until))
            except _Reached:
                if stage.guessed:
                    _require_history(self.kept.path, session, stage, until)
                self.state = session.export_state()
                if self.time_limit:
                    self.time_limit = max(self.time_limit - (time.monotonic() - began), LEAST_SECONDS)
                raise
        if goal.params != self.kept.metadata.params:
            warnings.warn(f"the run stopped before generation {until}, so set the params again", RuntimeWarning, 1)
        return result

    def _conduct(
        self,
        session: Session,
        program: Program,
        stage: Stage,
        folder: RunFolder | None,
        *more: Observer,
        news: str = "",
    ) -> Result:
        is_restored, rescores = self.state is not None, stage.rescores(_generation(self.state))
        if self.state is not None and stage.reopens(_generation(self.state)):
            self.state = self.state | {manifest.STOPPED: self.state[manifest.STOPPED] * 0}
        restore, self.state = _Restore(self.state, program if rescores else None, news), None
        if folder is None:
            return run_to_end(session, [restore, *self.observers, *more], self.time_limit)
        with CheckpointWriter(folder, self.checkpoint_every, is_restored) as writer:
            return run_to_end(session, [restore, writer, *self.observers, *more], self.time_limit)


def _require_history(folder: Path, session: Session, stage: Stage, until: int) -> None:
    from evofuse.driver.stored_run import StoredRun

    record = StoredRun.read(folder)
    if not (session.generation == until <= record.last and record.agrees_with(session.history.latest())):
        names = ", ".join(f"`{name}`" for name in sorted(stage.guessed))
        raise UserError(
            f"the run cannot be replayed: its folder does not say what {names} was up to generation {until}, "
            f"and the likeliest value does not give the numbers in {HISTORY}",
            help=f"put back its checkpoints, or empty `changes` in {METADATA} to run anew with the latest params",
        )


def _amended(
    kept: RunFolder, program: Program, given: Mapping[str, Any], state: State | None
) -> tuple[RunMetadata, str]:
    """The metadata with all that is new since it was written, and what to tell the user about that."""
    described, old = program.manifest, kept.metadata
    saved, is_stopped = _generation(state), state is not None and state[manifest.STOPPED][0]
    for wanted in described.inputs:
        if wanted.param in given:
            raise WrongSetting(
                f"a run goes on with its own copy of the data, so `{wanted.param}` cannot be set",
                help="start a new run, with `start=` for the best genomes",
            )
    values = {name: described.params[name].value for name in given}
    moved = {name: snapshot.reference for name, snapshot in program.artifact.snapshots.items()}
    python = python_copies.described(kept.path, program.artifact.snapshots)
    new = replace(old, params=old.params | moved | values, python=python, release=release())
    generation = max([saved, *(change["after_generation"] for change in old.changes[-1:])])
    if generation < 0 or not described.populations:
        return replace(new, changes=[], first=None), ""
    differences = _differences(kept, program, new, given)
    is_new_release = old.release != new.release
    if not (values or differences or is_new_release):
        return new, ""
    reasons = [text for name, text in differences.items() if name in described.score_params]
    reasons += [f"the run was made with evofuse {old.release}, and this is {new.release}"] * is_new_release
    rescored = len(reasons) > (is_new_release and saved < 0)  # A replay has this release's scores already.
    change = {"after_generation": generation, "params": values, "rescored": rescored}
    if is_stopped and not differences.keys().isdisjoint(described.stop_params):
        change["reopened"] = True
    if python != old.python:
        change["python"] = python
    if is_new_release:
        change["release"] = new.release
    others = [text for name, text in differences.items() if name not in given]
    news = "; ".join(dict.fromkeys(reasons + others))
    if rescored:
        news += f": the population of generation {generation:,} is scored again"
    return replace(new, changes=[*old.changes, change], first=old.start), news


def _differences(kept: RunFolder, program: Program, new: RunMetadata, given: Mapping[str, Any]) -> dict[str, str]:
    """What has changed about each param, in words."""
    found, before = {}, kept.settings()
    for name, own in new.latest.python.items():
        if earlier := kept.metadata.latest.python.get(name):
            edited = [file for file, content in own.checksums.items() if earlier.checksums.get(file) != content]
            if edited or earlier.checksums != own.checksums:
                found[name] = f"{', '.join(f'`{file}`' for file in edited or earlier.checksums)} has changed"
    for name in given:
        param = program.manifest.params[name]
        if callable(given[name]):
            found[name] = f"`{name}` is a callable, which may differ from the earlier one"
        elif repr(before.get(name, param.default)) != repr(current_value(param)):
            found[name] = f"`{name}` has changed"
    return found
