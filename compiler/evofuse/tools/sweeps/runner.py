"""Keeping the cores, or a cluster, busy with a sweep's runs."""

import functools
import math
import queue
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from evofuse.tools.sweeps.folder import SweepFolder
from evofuse.tools.sweeps.grid import Setting
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.cuda import runs_in_one_block
from evofuse_runtime.abi.faults import FaultCode, KernelFault
from evofuse_runtime.abi.thread_pool import MAX_THREADS
from evofuse_runtime.callbacks.evaluators import Processes
from evofuse_runtime.cluster.trial import Running, run_trial
from evofuse_runtime.devices.processor import core_count
from evofuse_runtime.errors import UserError, require_whole
from evofuse_runtime.run.growth import GrowingCode

if TYPE_CHECKING:
    from evofuse_runtime.cluster.connection import Cluster

QUEUED_PER_WORKER = 4  # So that no worker waits while a result is written.
MOST_SLOWDOWN = 30  # A pipeline that one block of a GPU would slow down more keeps much of it busy by itself.

Outcome = Future[dict[str, Any]]


@dataclass(frozen=True)
class _Pool:
    room: int  # For runs that are under way.
    builds: Callable[[Setting, int], Sequence[Artifact]]  # With this factor on the capacity of genomes that grow.
    share: Callable[[Sequence[Artifact]], Any]
    start: Callable[[Any, int, float | None], Outcome]
    # With this, runs start in waves: all that there is room for, within its `with` block, and no more until they end.
    wave: Callable[[], AbstractContextManager[None]] | None = None

    def code(self, setting: Setting) -> GrowingCode:
        def builds(factor: int) -> list[Artifact]:
            return [replace(build, snapshots=setting.snapshots) for build in self.builds(setting, factor)]

        return GrowingCode(builds, builds(1))


def _own_build(setting: Setting, factor: int) -> list[Artifact]:
    return [setting.experiment.grown(factor) if factor > 1 else setting.experiment.artifact]


@contextmanager
def _pool(workers: "int | Cluster | None", runs: Counter[Setting], is_timed: bool) -> Iterator[_Pool]:
    if workers is not None and hasattr(workers, "builds"):
        cluster: Any = workers
        try:
            yield _Pool(
                QUEUED_PER_WORKER * cluster.workers,
                lambda setting, factor: cluster.builds(setting.experiment, capacity_factor=factor),
                cluster.share,
                lambda *run: cluster.call(run_trial, *run),
            )
        finally:
            cluster.abandon()
        return
    size = core_count() if workers is None else require_whole("the number of workers", workers, 1, MAX_THREADS)
    manifests = [setting.experiment.manifest for setting in runs]
    if any(described.calls for described in manifests):
        processes = Processes(size)
        try:
            yield _Pool(QUEUED_PER_WORKER * size, _own_build, list, lambda *run: processes.call(run_trial, *run))
        finally:
            processes.close()
        return
    if any(described.target == "cuda" for described in manifests):
        # In a batch, quick runs would spend their time limit waiting for slow ones.
        with _gpu_pool(runs, 1 if is_timed else MAX_THREADS if workers is None else size) as pool:
            yield pool
        return
    with _threads(size, Running()) as start:
        yield _Pool(QUEUED_PER_WORKER * size, _own_build, list, start)


@contextmanager
def _threads(size: int, running: Running) -> Iterator[Callable[..., Outcome]]:
    """Compiled code runs without Python's lock, so threads are enough, and they share what is loaded."""
    threads = ThreadPoolExecutor(size)
    try:
        yield lambda code, seed, limit: threads.submit(run_trial, code, seed, limit, running)
    finally:
        running.stop()
        threads.shutdown(cancel_futures=True)


@contextmanager
def _gpu_pool(runs: Counter[Setting], most: int) -> Iterator[_Pool]:
    """Runs share launches, a block for each, if that is quicker than the whole GPU for one after another."""
    from evofuse_runtime.devices.cuda_batch import Batch, runs_at_once

    slowdowns = [setting.experiment.manifest.one_block_slowdown or math.inf for setting in runs]
    is_batched = max(slowdowns) <= min(runs.total(), most, MOST_SLOWDOWN)

    @functools.cache
    def builds(setting: Setting, factor: int) -> list[Artifact]:
        if is_batched and not (factor == 1 and runs_in_one_block(setting.experiment.manifest)):
            return [setting.experiment.in_one_block(factor)]
        return _own_build(setting, factor)

    size = min(runs_at_once([builds(setting, 1)[0] for setting in runs]), most)
    batch = Batch()
    with _threads(size, Running(admit=batch.admit)) as start_thread:

        def start(*run: Any) -> Outcome:
            batch.expect(outcome := start_thread(*run))
            return outcome

        yield _Pool(size, builds, list, start, batch.gathering)


def run_all(
    wanted: Sequence[tuple[Setting, int]],
    folder: SweepFolder,
    time_limit: float | None,
    workers: "int | Cluster | None",
    progress: Callable[[int, int], None],
) -> dict[Setting, UserError]:
    """Each result is stored as it comes. Gives the first fault of each setting that had one."""
    waiting, faults, done = deque(wanted), dict[Setting, UserError](), 0
    finished = queue.SimpleQueue[Outcome]()
    under_way: dict[Outcome, tuple[Setting, int, GrowingCode]] = {}
    runs = Counter(setting for setting, _ in wanted)
    with _pool(workers, runs, time_limit is not None) as pool:
        code = {setting: pool.code(setting) for setting in runs}
        shared = {setting: pool.share(own.builds) for setting, own in code.items()}

        def has_grown(setting: Setting, outgrown: GrowingCode) -> bool:
            if code[setting] is outgrown and (grown := outgrown.grown()):
                code[setting], shared[setting] = grown, pool.share(grown.builds)
            return code[setting] is not outgrown

        while True:
            room = 0 if pool.wave and under_way else pool.room
            with (pool.wave or nullcontext)():
                while waiting and len(under_way) < room:
                    setting, seed = waiting.popleft()
                    if setting in faults:
                        done += 1
                        continue
                    under_way[outcome := pool.start(shared[setting], seed, time_limit)] = setting, seed, code[setting]
                    outcome.add_done_callback(finished.put)
            progress(done, len(wanted))
            if not under_way:
                return faults
            setting, seed, used = under_way.pop(outcome := finished.get())
            try:
                folder.store(setting, seed, _result(outcome))
            except UserError as error:
                if error is not outcome.exception():
                    raise
                if isinstance(error, KernelFault) and error.code == FaultCode.CAPACITY and has_grown(setting, used):
                    waiting.appendleft((setting, seed))
                    continue
                error.notes.append(f"the setting was {setting.label}")
                faults.setdefault(setting, error)
            done += 1


def _result(outcome: Outcome) -> dict[str, Any]:
    try:
        return outcome.result()
    except BrokenExecutor as error:
        advice = "a Python function may have crashed or run out of memory; the same command goes on from here"
        raise UserError("a worker process ended in the middle of a run", help=advice) from error
