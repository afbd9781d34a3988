"""A kept run in code with probes. It makes each recorded change at its generation, as a resume did."""

import threading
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
from evofuse_runtime.run.growth import GrowingSession
from evofuse_runtime.run.state import State
from evofuse_runtime.store import python_copies
from evofuse_runtime.store.folder import RunFolder


class Replay:
    """Use it in a `with` block. `session`, `probed` and `cars` are those of the stage that it is in."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.source, latest = folder, read_source(folder.source), folder.metadata.latest
        *earlier, last = folder.metadata.stages()
        self.stage, *self.ahead = [*earlier, replace(last, params=latest.params, python=latest.python)]
        self.lock = threading.RLock()  # A timer may interrupt while one session gives way to the next.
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
            self.stage = self.ahead.pop(0)
            state = self.session.export_state()
            if not self._start_anew():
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
            self.stage, self.ahead = [self.stage, *self.ahead][-1], []
            if not self._start_anew():
                return False
        self._take_up(state)
        return True

    def _open(self) -> GrowingSession:
        settings = self.folder.settings(self.stage)

        def compiled(factor: int, probed: Probes) -> Artifact:
            return pipeline.compile_source(self.source, settings, Options(capacity_factor=factor), probed)

        self.cars = CarRecorder()
        self.probed = Probes(self.cars)
        artifact = replace(compiled(1, self.probed), snapshots=python_copies.snapshots(self.folder.path, self.stage))
        seed = self.folder.metadata.seed
        return GrowingSession(artifact, lambda factor: compiled(factor, Probes(CarRecorder())), seed)

    def _start_anew(self) -> bool:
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
