"""A kept run in code with probes. It makes each recorded change at its generation, as a resume did."""

import threading
from contextlib import suppress
from dataclasses import replace
from typing import Self

from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.driver.program import Program
from evofuse.driver.rescoring import rescore
from evofuse.frontend.syntax.nodes import read_source
from evofuse.tools.report.drives import CarRecorder
from evofuse.tools.report.probes import Probes
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.params.binding import NeedsCompile, rebind
from evofuse_runtime.run.growth import GrowingSession
from evofuse_runtime.run.state import State
from evofuse_runtime.store import python_copies
from evofuse_runtime.store.folder import RunFolder
from evofuse_runtime.store.metadata import Stage


class Replay:
    """Use it in a `with` block. `session` and `probed` are those of the stage that it is in."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.source, latest = folder, read_source(folder.source), folder.metadata.latest
        *earlier, last = folder.metadata.stages()
        self.stage, *self.ahead = [*earlier, replace(last, params=latest.params, python=latest.python)]
        self.lock = threading.RLock()  # A timer may interrupt while one session gives way to the next.
        self._compile()
        self.session = self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.session.close()

    def interrupt(self) -> None:
        with self.lock:
            self.session.interrupt()

    def reach(self, generation: int) -> bool:
        """Runs up to this generation, and makes the changes that followed it. It gives False if it is interrupted."""
        while self.ahead and (change := self.ahead[0].after_generation) <= generation:
            if not self.advance(change):
                return False
            state = self.session.export_state()
            if not self._enter(self.ahead.pop(0)):
                return False
            self._take_up(state)
        return self.advance(generation)

    def advance(self, generation: int) -> bool:
        """Within the stage."""
        return self.session.generation >= generation or self.session.advance(generation)

    def jump(self, state: State) -> bool:
        """To a checkpoint, under the latest params."""
        self.session.clear_fault()
        if self.ahead or self.session.generation < 0:
            last, self.ahead = [self.stage, *self.ahead][-1], []
            if not self._enter(last):
                return False
        self._take_up(state)
        return True

    def _build(self, factor: int, probed: Probes) -> Artifact:
        settings = self.folder.settings(self.stage)
        return pipeline.compile_source(self.source, settings, Options(capacity_factor=factor), probed)

    def _compile(self) -> None:
        self.probed = Probes(CarRecorder())
        self.artifact = self._build(1, self.probed)

    def _adapt_code(self, before: Stage) -> None:
        if self.stage.python == before.python:
            changed = {name: value for name, value in self.stage.params.items() if before.params.get(name) != value}
            with suppress(NeedsCompile):
                self.artifact = rebind(self.artifact, changed)
                return
        self._compile()

    def _open(self) -> GrowingSession:
        seed = self.folder.metadata.seed
        artifact = replace(self.artifact, snapshots=python_copies.snapshots(self.folder.path, self.stage))
        return GrowingSession(artifact, lambda factor: self._build(factor, Probes(CarRecorder())), seed)

    def _enter(self, stage: Stage) -> bool:
        before, self.stage = self.stage, stage
        self._adapt_code(before)
        successor = self._open()
        with self.lock, self.session as earlier:
            self.session = successor
            if earlier.interrupted:
                return False
        return successor.setup()

    def _take_up(self, state: State) -> None:
        generation = int(state[manifest.GENERATION][0])
        if self.stage.reopens(generation):
            state = state | {manifest.STOPPED: state[manifest.STOPPED] * 0}
        self.session.import_state(state)
        if self.stage.rescores(generation):
            rescore(self.session, Program(self.source, self.folder.settings(self.stage), Options()))
