"""Runs on several threads that share their launches on a GPU, with a block and an arena for each."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.cuda import MOST_RUNS, runs_in_one_block
from evofuse_runtime.devices.cuda import CudaDevice, run_generations
from evofuse_runtime.devices.cuda_context import Context
from evofuse_runtime.devices.device import Device

MEMORY_SHARE = 0.8


def runs_at_once(artifacts: Sequence[Artifact]) -> int:
    """How many runs of these a batch can hold."""
    if not all(runs_in_one_block(artifact.manifest) for artifact in artifacts):
        return 1
    size = max(artifact.manifest.arena_bytes + artifact.manifest.scratch_bytes for artifact in artifacts)
    with Context.using(artifacts[0].code, artifacts[0].manifest.cpu) as (context, _):
        free = context.free_bytes(size * MOST_RUNS)
    return min(max(int(free * MEMORY_SHARE) // size, 1), MOST_RUNS)


class Batch:
    """A launch begins when every member has asked for it, or is done."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.members: set[Future[Any]] = set()
        self.waiting: dict[Future[None], tuple[CudaDevice, int]] = {}

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """No launch begins within this block."""
        with self.changed:
            yield

    def expect(self, run: Future[Any]) -> None:
        """While `gathering`, makes it a member until it is done."""
        run.add_done_callback(self._wake)
        self.members.add(run)

    def _wake(self, _: object) -> None:
        with self.changed:
            self.changed.notify_all()

    def _are_all_there(self) -> bool:
        self.members = {run for run in self.members if not run.done()}
        return len(self.waiting) >= len(self.members)

    def admit(self, device: Device) -> None:
        assert isinstance(device, CudaDevice)
        device.run_generations = self._run

    def _run(self, runs: Sequence[tuple[CudaDevice, int]]) -> None:
        outcome = Future[None]()
        with self.changed:
            (self.waiting[outcome],) = runs
            self.changed.wait_for(lambda: outcome not in self.waiting or self._are_all_there())
            taken = {}
            if outcome in self.waiting:
                taken, self.waiting = self.waiting, {}
                self.changed.notify_all()
        try:
            run_generations(list(taken.values()))
        except BaseException as error:
            for each in taken:
                each.set_exception(error)
        else:
            for each in taken:
                each.set_result(None)
        outcome.result()
