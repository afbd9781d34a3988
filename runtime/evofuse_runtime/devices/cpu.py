"""Running an experiment on this machine's cores."""

import _thread
import ctypes
import functools
import mmap
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import llvmlite.binding as llvm
import numpy as np

from evofuse_runtime.abi import manifest, thread_pool
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.devices import memory
from evofuse_runtime.devices.processor import require_fitting
from evofuse_runtime.devices.symbols import undefined_symbols
from evofuse_runtime.errors import UserError

SPAWN_DELAY = 0.0002  # A shorter run is over before another thread could help it.
HUGE = 1 << 22


class _Code:
    """An object file, loaded."""

    def __init__(self, code: bytes) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_default_triple().create_target_machine()
        # LLVM's own memory manager may put code and constants more than 2 GiB apart, and then aborts the process.
        self.engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine, use_lmm=True)
        # The loader would accept these, and the code would crash at their first call.
        if missing := [name for name in undefined_symbols(code) if not llvm.address_of_symbol(name)]:
            raise UserError(
                f"this program calls {', '.join(missing)}, which this machine's C library lacks",
                help="compile it on this machine",
            )
        self.engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self.engine.finalize_object()
        address, number = ctypes.c_void_p, ctypes.c_int64
        self.run = ctypes.CFUNCTYPE(number, address, address, number, number)(
            self.engine.get_function_address(thread_pool.RUN)
        )
        self.work = ctypes.CFUNCTYPE(number, address, address)(self.engine.get_function_address(thread_pool.WORK))


_load = functools.lru_cache(maxsize=32)(_Code)


def _whole_pages(size: int) -> int:
    return -(-max(size, 1) // mmap.PAGESIZE) * mmap.PAGESIZE


class CpuDevice:
    """One mapping holds the arena and then each thread's scratch. It is only paid for where it is touched."""

    def __init__(self, artifact: Artifact, threads: int) -> None:
        described = artifact.manifest
        require_fitting(described, "this program")
        self.slots = described.buffers
        self.code = _load(artifact.code)
        arena, scratch = _whole_pages(described.arena_bytes), _whole_pages(described.scratch_bytes)
        size = arena + threads * scratch
        self.pages = memory.small_zeros(size) if size <= HUGE else memory.reserve(size, described)
        if isinstance(self.pages, mmap.mmap) and hasattr(mmap, "MADV_HUGEPAGE") and arena > HUGE:
            with suppress(OSError):
                self.pages.madvise(mmap.MADV_HUGEPAGE, 0, arena)
        self.arena = np.frombuffer(self.pages, np.uint8).ctypes.data
        self.scratch = range(self.arena + arena, self.arena + arena + threads * scratch, scratch)
        self.views: dict[str, np.ndarray] = {}
        self.write(thread_pool.THREADS, threads)
        self.workers: list[threading.Thread] = []
        self.spawning = threading.Lock()
        self.unspawned = self.scratch[1:]
        if self.unspawned:
            # Unlike `threading`, this does not wait for the thread to start.
            _thread.start_new_thread(self._spawn, ())

    def _spawn(self) -> None:
        """The code waits for work and never for a thread, so workers may join late, or not at all."""
        time.sleep(SPAWN_DELAY)
        with self.spawning, suppress(RuntimeError):
            for scratch in self.unspawned:
                worker = threading.Thread(target=self._work, args=(scratch,), daemon=True)
                worker.start()
                self.workers.append(worker)

    def _work(self, scratch: int) -> None:
        self.code.work(self.arena, scratch)

    def _view(self, buffer: str) -> np.ndarray:
        if (view := self.views.get(buffer)) is None:
            slot = self.slots[buffer]
            view = self.views[buffer] = np.frombuffer(self.pages, slot.dtype, slot.length, slot.offset)
        return view

    def read(self, buffer: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        return self._view(buffer)[start:stop]

    def write(self, buffer: str, values: np.ndarray | float, start: int = 0) -> None:
        if isinstance(values, np.ndarray):
            self._view(buffer)[start : start + values.size] = values.ravel()
        else:
            self._view(buffer)[start] = values

    def run(self, phase: str, last_generation: int = 0, answer: Callable[[], None] = lambda: None) -> None:
        self.write(thread_pool.PAUSED, 0)
        while self.code.run(self.arena, self.scratch[0], manifest.PHASES.index(phase), last_generation):
            answer()

    def read_later(self, size: int, read: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
        return read()

    def forget(self, buffer: str, start: int, stop: int) -> None:
        offset, size = self.slots[buffer].offset, self._view(buffer).itemsize
        first, end = _whole_pages(offset + start * size), (offset + stop * size) // mmap.PAGESIZE * mmap.PAGESIZE
        if first < end and isinstance(self.pages, mmap.mmap):
            self.pages.madvise(mmap.MADV_DONTNEED, first, end - first)

    def interrupt(self) -> None:
        if self.read(manifest.FAULT)[0] == manifest.HEALTHY:
            self.write(manifest.FAULT, manifest.INTERRUPTED)

    def close(self) -> None:
        self.unspawned = range(0)
        self.write(thread_pool.DISMISSED, 1)
        with self.spawning:
            for worker in self.workers:
                worker.join()
