"""Moving to code with more capacity, when a genome outgrows its row."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.faults import FaultCode
from evofuse_runtime.run.session import Session
from evofuse_runtime.run.state import CapacityOverflow, ForeignState, State

SAVED_CAPACITY_FACTOR = 16  # Code in a file cannot be compiled again, so it gets more capacity from the start.


class GrowingCode(NamedTuple):
    """The `builds` of one pipeline, which are what `compile(capacity_factor)` gives."""

    compile: Callable[[int], Sequence[Artifact]]
    builds: Sequence[Artifact]
    capacity_factor: int = 1

    def grown(self) -> "GrowingCode | None":
        """With twice the capacity. It is None if no more can be had, or if the source files have changed."""
        factor = 2 * self.capacity_factor
        builds = self.compile(factor)
        old, new = self.builds[0].manifest, builds[0].manifest
        has_grown = new.arena_bytes != old.arena_bytes or new.sites != old.sites  # A list's fault names its capacity.
        if not has_grown or list(new.sources.values()) != list(old.sources.values()):
            return None
        return GrowingCode(self.compile, builds, factor)


class GrowingSession(Session):
    """When a genome outgrows its row, it goes on in the code that `grown(factor)` gives, and repeats the generation."""

    def __init__(self, artifact: Artifact, grown: Callable[[int], Artifact], *options: Any, **named: Any) -> None:
        super().__init__(artifact, *options, **named)
        self._code = GrowingCode(lambda factor: [grown(factor)], [artifact])

    def import_state(self, saved: State) -> None:
        try:
            super().import_state(saved)
        except CapacityOverflow:
            if not self._grow(None):
                raise
            self.import_state(saved)

    def _recovered(self) -> bool:
        fault = self._number(manifest.FAULT)
        if fault <= manifest.HEALTHY or self.manifest.sites[fault - 1].code != FaultCode.CAPACITY:
            return False
        try:
            return self._grow(self.export_state() if self.generation >= 0 else None)
        except ForeignState:  # A carried array holds many genomes, or a network's recurrent state.
            return False

    def _grow(self, saved: State | None) -> bool:
        with self.untimed(compiling=True):
            code = self._code.grown()
        if code is None:
            return False
        with self.sibling(code.builds[0]) as successor:
            if self.generation >= 0:
                successor.setup()
            if saved is not None:
                successor.import_state(saved)
            self.device, successor.device = successor.device, self.device
        self._code, self.manifest, self.capacity_factor = code, successor.manifest, code.capacity_factor
        if self.interrupted:
            self.device.interrupt()
        return True
