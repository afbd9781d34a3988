"""Running an experiment on an NVIDIA GPU. A generation is a CUDA graph or a block's loop, and the GPU itself stops."""

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from evofuse_runtime.abi import manifest, thread_pool
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.cuda import (
    BEGIN,
    GENERATIONS,
    GOES_ON,
    RUNS,
    GpuLaunch,
    entry_of,
    gpu_launches,
    runs_in_one_block,
)
from evofuse_runtime.devices.cuda_context import Context
from evofuse_runtime.devices.cuda_driver import out_of_memory
from evofuse_runtime.devices.deferred import DeferredReads, Read
from evofuse_runtime.devices.memory import readable_size

DEFERRED_BYTES = 1 << 20  # Less is copied sooner than the memory could be held.
QUEUED_GENERATIONS = 64  # The most between two looks at whether the run has stopped.


class CudaDevice:
    def __init__(self, artifact: Artifact) -> None:
        self.manifest = artifact.manifest
        self.launches = {phase: gpu_launches(self.manifest, phase) for phase in manifest.PHASES}
        self.in_one_block = runs_in_one_block(self.manifest)
        self.run_generations: Callable[[Sequence[tuple[CudaDevice, int]]], None] = run_generations
        self.deferred = DeferredReads()
        self.interrupting = threading.Lock()
        self.is_open = True
        with ExitStack() as self.owned:
            self.context, module = self.owned.enter_context(Context.using(artifact.code, self.manifest.cpu))
            self.driver, self._current = self.context.driver, self.context.current
            with self._current():
                self._allocate()
                self._find_entries(module)
                # The host takes part in a generation that calls Python, or that repeats launches.
                is_led = any(each.launch.pauses or each.launch.loops for each in self.launches["step"])
                self.generation = None if is_led or self.in_one_block else self._record_generation()
            self._own(self.stream, "cuStreamSynchronize")  # Nothing is released while a kernel may use it.
            self.owned = self.owned.pop_all()

    def _own(self, handle: Any, release: str) -> Any:
        self.owned.callback(self.context.release, handle, release)
        return handle

    def _allocate(self) -> None:
        sizes = self.manifest.arena_bytes, max(self.manifest.scratch_bytes, 1)
        if sum(sizes) > (free := self.context.free_bytes(sum(sizes))):
            raise out_of_memory(f": this run needs {readable_size(sum(sizes))}, and {readable_size(free)} are free")
        self.arena, self.scratch = (int(self._own(self.driver("cuMemAlloc", size), "cuMemFree")) for size in sizes)
        # Neither stream waits for the other, so an interrupt reaches a kernel that is running.
        unblocked = int(self.driver.api.CUstream_flags.CU_STREAM_NON_BLOCKING)
        self.stream, self.side_stream = (
            self._own(self.driver("cuStreamCreate", unblocked), "cuStreamDestroy") for _ in range(2)
        )
        self.driver("cuMemsetD8Async", self.arena, 0, self.manifest.arena_bytes, self.stream)
        self.driver("cuStreamSynchronize", self.stream)

    def _find_entries(self, module: Any) -> None:
        kernels = (each.launch.kernel for phase in self.launches.values() for each in phase)
        self.entries = {
            name: self.driver("cuModuleGetFunction", module, entry_of(name).encode()) for name in (BEGIN, *kernels)
        }

    def _launch(
        self, entry: str, number: int = 0, grid: tuple[int, int] = (1, 1), memories: Sequence[int] = ()
    ) -> None:
        values = np.array([*(memories or (self.arena, self.scratch)), number], np.uint64)
        pointers = np.array([values[i:].ctypes.data for i in range(len(values))], np.uintp)
        shape = grid[0], 1, 1, grid[1], 1, 1
        self.driver("cuLaunchKernel", self.entries[entry], *shape, 0, self.stream, pointers.ctypes.data, 0)

    def _launch_phase(self, phase: str, timed: bool = False, answer: Callable[[], None] | None = None) -> None:
        """A block times the kernels that are merged in it, and the host times the others."""
        kernels = [launch.kernel for name in manifest.PHASES for launch in self.manifest.launches[name]]
        elapsed = np.zeros(len(kernels), np.int64)
        for each in self._in_order(self.launches[phase]):
            launch, began = each.launch, time.perf_counter_ns()
            for number in range(launch.rounds):
                self._launch(launch.kernel, number, launch.grid)
            if timed:
                self.driver("cuStreamSynchronize", self.stream)
                if launch.kernel in kernels:
                    elapsed[kernels.index(launch.kernel)] += time.perf_counter_ns() - began
            if answer and launch.pauses and self._is_set(launch.guard):
                answer()
        if timed:
            self.write(thread_pool.ELAPSED, self.read(thread_pool.ELAPSED, 0, len(kernels)) + elapsed)

    def _in_order(self, launches: list[GpuLaunch], depth: int = 0) -> Iterator[GpuLaunch]:
        """Each launch as often as its loops come to it. It must have been made before the next is asked for."""
        for flags, members in itertools.groupby(launches, lambda each: each.launch.loops[depth:][:1]):
            group = list(members)
            if not flags:
                yield from group
            while flags and self._is_set(flags[0]):
                yield from self._in_order(group, depth + 1)

    def _is_set(self, flag: str | None) -> bool:
        """Whether there is no fault, and the flag, if there is one, is not 0."""
        self.driver("cuStreamSynchronize", self.stream)
        return self.read(manifest.FAULT)[0] == manifest.HEALTHY and (not flag or self.read(flag)[0])

    def _record_generation(self) -> Any:
        mode = self.driver.api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        self.driver("cuStreamBeginCapture", self.stream, mode)
        self._launch_phase("step")
        graph = self._own(self.driver("cuStreamEndCapture", self.stream), "cuGraphDestroy")
        return self._own(self.driver("cuGraphInstantiate", graph, 0), "cuGraphExecDestroy")

    def _window(self, buffer: str, start: int, stop: int | None) -> tuple[int, np.ndarray]:
        """The address of some elements of a buffer, and an array that can hold them."""
        slot = self.manifest.buffers[buffer]
        elements = range(slot.length)[start:stop]
        values = np.empty(len(elements), slot.dtype)
        return self.arena + slot.offset + elements.start * values.itemsize, values

    def _read(self, stream: Any, buffer: str, start: int, stop: int | None) -> np.ndarray:
        address, values = self._window(buffer, start, stop)
        if values.size:
            with self._current():
                self.driver("cuMemcpyDtoHAsync", values.ctypes.data, address, values.nbytes, stream)
                self.driver("cuStreamSynchronize", stream)
        return values

    def _write(self, stream: Any, buffer: str, values: np.ndarray | float, start: int) -> None:
        address, staged = self._window(buffer, start, start + np.size(values))
        staged[:] = np.ravel(values)
        if staged.size:
            with self._current():
                self.driver("cuMemcpyHtoDAsync", address, staged.ctypes.data, staged.nbytes, stream)
                self.driver("cuStreamSynchronize", stream)

    def read(self, buffer: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        return self._read(self.stream, buffer, start, stop)

    def write(self, buffer: str, values: np.ndarray | float, start: int = 0) -> None:
        self.deferred.settle()
        self._write(self.stream, buffer, values, start)

    def read_later(self, size: int, read: Read) -> Sequence[np.ndarray]:
        return self.deferred.add(read) if size >= DEFERRED_BYTES else read()

    def run(self, phase: str, last_generation: int = 0, answer: Callable[[], None] = lambda: None) -> None:
        self.deferred.settle()
        if phase == "step" and self.in_one_block:
            self.run_generations([(self, last_generation)])
            return
        timed = bool(self.read(thread_pool.PROFILED)[0])
        with self._current():
            if phase != "step":
                self._launch_phase(phase, timed, answer)
                self.driver("cuStreamSynchronize", self.stream)
                return
            left = last_generation - int(self.read(manifest.GENERATION)[0])
            self._launch(BEGIN, last_generation)
            while self._goes_on():
                if timed or self.generation is None:
                    self._launch_phase(phase, timed, answer)
                    continue
                for _ in range(min(left, QUEUED_GENERATIONS)):
                    self.driver("cuGraphLaunch", self.generation, self.stream)
                left -= QUEUED_GENERATIONS

    def launch_blocks(self, runs: Sequence[tuple["CudaDevice", int]]) -> None:
        """Starts a block for each of these runs of its own code."""
        base = min(min(device.arena, device.scratch) for device, _ in runs)
        self.write(RUNS, np.array([(device.arena - base, device.scratch - base, last) for device, last in runs]))
        grid = len(runs), self.launches["step"][0].launch.grid[1]
        with self._current():
            self._launch(GENERATIONS, 0, grid, (base, self.arena + self.manifest.buffers[RUNS].offset))

    def wait(self) -> None:
        with self._current():
            self.driver("cuStreamSynchronize", self.stream)

    def _goes_on(self) -> bool:
        # The copy would wait too, but inside the driver, where it could hold up an interrupt.
        self.driver("cuStreamSynchronize", self.stream)
        return bool(self.read(GOES_ON)[0])

    def forget(self, buffer: str, start: int, stop: int) -> None:
        """Copies of populations are made on the host, so they need no room here."""

    def interrupt(self) -> None:
        with self.interrupting:
            if self.is_open and self._read(self.side_stream, manifest.FAULT, 0, 1)[0] == manifest.HEALTHY:
                self._write(self.side_stream, manifest.FAULT, manifest.INTERRUPTED, 0)

    def close(self) -> None:
        with self.interrupting:
            self.is_open = False
        self.deferred.close(self.owned.close)


def run_generations(runs: Sequence[tuple[CudaDevice, int]]) -> None:
    """Takes each device, whose generation fits one block, up to a generation. Those with one code share a launch."""
    alike = defaultdict(list)
    for run in runs:
        alike[int(run[0].entries[GENERATIONS])].append(run)
    for same in alike.values():
        same[0][0].launch_blocks(same)
    for same in alike.values():
        same[0][0].wait()
