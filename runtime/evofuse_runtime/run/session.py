"""One run, step by step: `setup`, then `advance` as often as wanted, then `finish`."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

import numpy as np

from evofuse_runtime.abi import manifest, thread_pool
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.manifest import CHAMPION, EVALUATION_COUNT, FRONT, HISTORY, HISTORY_ROWS, ROW, current_value
from evofuse_runtime.abi.thread_pool import MAX_THREADS
from evofuse_runtime.devices.device import Device
from evofuse_runtime.errors import WrongSetting, require_whole
from evofuse_runtime.results.archive import read_archive
from evofuse_runtime.results.history import History
from evofuse_runtime.results.populations import Individual, Population, read_population, read_value
from evofuse_runtime.results.ranking import best_of
from evofuse_runtime.results.result import KernelTime, Result
from evofuse_runtime.run import state
from evofuse_runtime.run.diagnosis import kernel_fault, require_a_number

if TYPE_CHECKING:
    from evofuse_runtime.callbacks.evaluators import Evaluator
    from evofuse_runtime.callbacks.host import Host

_UNWRITTEN = -1


def open_device(artifact: Artifact, threads: int | None) -> Device:
    if artifact.manifest.target == "cuda":
        from evofuse_runtime.devices.cuda import CudaDevice

        return CudaDevice(artifact)
    from evofuse_runtime.devices.cpu import CpuDevice
    from evofuse_runtime.devices.processor import core_count

    return CpuDevice(artifact, threads or core_count())


def _open_host(artifact: Artifact, workers: "int | Evaluator | None") -> "Host | None":
    if workers is not None and not hasattr(workers, "evaluate"):
        workers = require_whole("the number of workers", workers, 1, MAX_THREADS)
    if not artifact.manifest.calls:
        return None
    from evofuse_runtime.callbacks.host import Host

    return Host(artifact, workers)


class Session:
    """Use it in a `with` block. Between two calls the state is that of a whole generation, even after a fault.

    `generation` is the last one completed, or -1 while there is no first population.
    """

    def __init__(
        self,
        artifact: Artifact,
        seed: int = 0,
        threads: int | None = None,
        profile: bool = False,
        compile_seconds: float = 0.0,
        workers: "int | Evaluator | None" = None,
    ) -> None:
        self.artifact, self.threads = artifact, threads
        self.capacity_factor = 1  # On the capacity of genomes that can grow, in the code that runs now.
        self.interrupted = self.finishing = False
        self.watch_seconds = 0.1  # How often observers should see the run.
        self.compile_seconds = compile_seconds
        self.max_evaluations: int | None = None  # A limit that the check for noise must keep to as well.
        self.manifest = artifact.manifest
        self.seed = require_whole("the seed", seed, 0, 2**63 - 1)
        threads = None if threads is None else require_whole("the number of threads", threads, 1, MAX_THREADS)
        self.host = _open_host(artifact, workers)
        self.device = device = open_device(artifact, threads)
        self.history = History(self.manifest.columns)
        self.generation, self.limit, self.stopped = -1, 0, False
        self.profiled = profile and thread_pool.PROFILED in self.manifest.buffers
        for name, values in artifact.arrays.items():
            if name in self.manifest.buffers:
                device.write(name, values)
        for param in self.manifest.params.values():
            if param.buffer and param.buffer in self.manifest.buffers:
                device.write(param.buffer, current_value(param))
        device.write(manifest.SEED, self.seed)
        if self.profiled:
            device.write(thread_pool.PROFILED, 1)
        self.began = time.perf_counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.device.close()
        if self.host:
            self.host.close()

    @property
    def done(self) -> bool:
        """Whether the pipeline has run its generations, or stopped itself."""
        return self.stopped or 0 <= self.limit <= self.generation

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    @property
    def population(self) -> Population:
        """A copy of the population that the loop evolves."""
        return self.carried_population(next(iter(self.manifest.populations)))

    @property
    def best(self) -> Individual:
        """The best individual so far or, if the fitness changes during the run, the best of now."""
        return self._winner().individuals()[0]

    def _winner(self) -> Population:
        return best_of(self.population) if self.manifest.fitness_changes else self.carried_population(CHAMPION)

    def carried_population(self, name: str) -> Population:
        return read_population(self.device, self.manifest, self.manifest.populations[name], self.generation % 2)

    def setup(self) -> bool:
        """Makes the first population. Like `advance`, it gives False if the device was interrupted."""
        self.began = time.perf_counter()
        self.device.run("setup", answer=self._answer)
        while self._recovered():
            self.device.run("setup", answer=self._answer)
        if not self._is_healthy("before the loop" if self.manifest.populations else None):
            return False
        self.limit = self._number(manifest.LIMIT)
        self._collect(0)
        return True

    def advance(self, generation: int | None = None) -> bool:
        """Runs up to this generation, or until it is `done`."""
        while not self.done and (generation is None or self.generation < generation):
            last = min(self.generation + HISTORY_ROWS, generation or 2**62, self.limit if self.limit >= 0 else 2**62)
            self._step(last)
            if not self._recovered() and not self._is_healthy(f"in generation {self.generation + 1}"):
                return False
        return True

    def export_state(self) -> state.State:
        return state.export_state(self.device, self.manifest) | {HISTORY: self.history.rows().copy()}

    def import_state(self, saved: state.State) -> None:
        """After `setup`, takes over what a session of the same pipeline exported, on any target."""
        if HISTORY not in saved or saved[HISTORY].shape[1:] != (len(self.history.columns),):
            raise state.ForeignState("its history has other columns")
        state.import_state(self.device, self.manifest, saved)
        self.history.restore(saved[HISTORY])
        self.generation, self.stopped = self._number(manifest.GENERATION), bool(self._number(manifest.STOPPED))
        if 0 <= self.limit < self.generation:
            raise WrongSetting(
                f"the run is at generation {self.generation}, and so cannot end at {self.limit}",
                help="the number of generations counts from the start of the run",
            )

    @contextmanager
    def sibling(self, artifact: Artifact) -> Iterator["Session"]:
        """A session of other code for the same pipeline, with this run's seed, data and Python functions."""
        with Session(artifact.with_data_of(self.artifact), self.seed, self.threads, self.profiled) as sibling:
            sibling.host = self.host
            try:
                yield sibling
            finally:
                sibling.host = None

    @contextmanager
    def untimed(self, compiling: bool = False) -> Iterator[None]:
        """What happens in this block is no part of the run's `seconds`."""
        began = time.perf_counter()
        try:
            yield
        finally:
            self.began += (elapsed := time.perf_counter() - began)
            self.compile_seconds += elapsed if compiling else 0.0

    def interrupt(self) -> None:
        self.interrupted = True
        self.device.interrupt()

    def clear_fault(self) -> None:
        self.interrupted = False
        self.device.write(manifest.FAULT, manifest.HEALTHY)

    def finish(self, stopped_by: str | None = None) -> Result:
        """Runs what follows the loop. If that is interrupted, the result has no outputs."""
        if self.generation < 0:
            return Result(0, 0, stopped_by or "interrupt", {}, self.seconds, self.history.table(), None, None)
        self.finishing = True
        while True:
            described, device = self.manifest, self.device
            marks = self._mark_unwritten() if described.populations else []
            device.run("finish", answer=self._answer)
            if not self._recovered():
                break
        whole = self._is_healthy("after the loop")
        published = whole or all((device.read(buffer) != _UNWRITTEN).all() for buffer in marks)
        if published:
            winners = self._published(described.winners)
        else:
            winners = self._winner() if len(self.population.directions) == 1 else None
        outputs = {name: read_value(device, layout) for name, layout in described.outputs.items()} if whole else {}
        seconds = self.seconds
        if described.outputs and not whole:
            warnings.warn(
                "the outputs are left out, since the run was stopped before they were ready", RuntimeWarning, 1
            )
        result = Result(
            generations=self.generation,
            evaluations=self._number(manifest.EVALUATIONS) if whole else self.evaluations,
            stopped_by=stopped_by or ("interrupt" if not whole else self._reason()),
            outputs=outputs,
            seconds=seconds,
            history=self.history.table(),
            winners=winners,
            population=self._published(described.last) if published else self.population,
            profile=self._profile() if self.profiled else [],
            compile_seconds=self.compile_seconds,
        )
        result.archive = read_archive(device, described, result.population)
        if self.host and described.fitness_call is not None:
            from evofuse_runtime.run.noise import settle_best

            call = described.calls[described.fitness_call]
            settle_best(result, self.host, call, lambda: self.interrupted, self.max_evaluations)
        if result.stopped_by != "interrupt":
            require_a_number(result, described)
        return result

    def _reason(self) -> str:
        reasons = dict(enumerate(self.manifest.stop_reasons, 1))
        return reasons.get(self._number(manifest.STOPPED), manifest.CONDITION) if self.stopped else "generations"

    def _step(self, last: int) -> None:
        """Runs towards this generation, and may end before it."""
        try:
            self.device.run("step", last, self._answer)
        finally:
            self._collect(self._number(manifest.GENERATION))

    def _answer(self) -> None:
        assert self.host
        generation = self._number(manifest.GENERATION)
        moment = "before the loop" if self.generation < 0 else "after the loop" if self.finishing else None
        moment = f"{moment or f'in generation {generation + 1}'}, with seed {self.seed}"
        self.host.answer(self.device, self.manifest.calls, lambda: self.interrupted, moment)

    def _recovered(self) -> bool:
        """Whether a fault has been mended, so that the phase that had it must be run again."""
        return False

    def _published(self, layout: manifest.PopulationLayout | None) -> Population | None:
        state.release_dead_rows(self.device, self.manifest)
        return read_population(self.device, self.manifest, layout) if layout else None

    def _mark_unwritten(self) -> list[str]:
        """Lets `finish` tell whether the result was stored before an interruption."""
        layouts = [layout for layout in (self.manifest.last, self.manifest.winners) if layout]
        marks = {layout.columns[name]: layout.count for layout in layouts for name in {ROW, FRONT} & {*layout.columns}}
        for buffer, count in marks.items():
            self.device.write(buffer, np.full(count, _UNWRITTEN, self.manifest.buffers[buffer].dtype))
        return list(marks)

    @property
    def evaluations(self) -> int:
        if buffer := self.manifest.carried.get(EVALUATION_COUNT):
            return int(self.device.read(buffer)[self.generation % 2])
        return self._number(manifest.EVALUATIONS)

    def _number(self, buffer: str) -> int:
        return int(self.device.read(buffer)[0])

    def _collect(self, generation: int) -> None:
        """Takes the new rows out of the device's ring."""
        first, self.generation = self.generation + 1, generation
        self.stopped = bool(self._number(manifest.STOPPED))
        width = len(self.manifest.columns)
        while width and first <= generation:
            start = first % HISTORY_ROWS
            count = min(generation + 1 - first, HISTORY_ROWS - start)
            rows = self.device.read(manifest.HISTORY, start * width, (start + count) * width)
            self.history.extend(first, rows.reshape(count, width))
            first += count

    def _is_healthy(self, moment: str | None) -> bool:
        fault = self.device.read(manifest.FAULT)
        if fault[0] <= manifest.HEALTHY:
            return bool(fault[0] == manifest.HEALTHY)
        raise kernel_fault(fault, self.manifest, moment, self.seed)

    def _profile(self) -> list[KernelTime]:
        launches = [(phase, launch) for phase in manifest.PHASES for launch in self.manifest.launches[phase]]
        elapsed = self.device.read(thread_pool.ELAPSED).tolist()
        return [KernelTime(phase, launch, elapsed[number] / 1e9) for number, (phase, launch) in enumerate(launches)]
