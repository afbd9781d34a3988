"""Running an experiment on this machine's cores."""

import ctypes
import functools
import mmap
import threading

import llvmlite.binding as llvm
import numpy as np

from evofuse_runtime import manifest, team
from evofuse_runtime.artifact import Artifact


class _Code:
    """An object file, loaded."""

    def __init__(self, code: bytes) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_default_triple().create_target_machine()
        self.engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self.engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self.engine.finalize_object()
        address, number = ctypes.c_void_p, ctypes.c_int64
        self.run = ctypes.CFUNCTYPE(number, address, address, number, number)(
            self.engine.get_function_address(team.RUN)
        )
        self.work = ctypes.CFUNCTYPE(number, address, address)(self.engine.get_function_address(team.WORK))


_load = functools.lru_cache(maxsize=32)(_Code)


def _zeros(size: int) -> np.ndarray:
    """Aligned to a page, and only paid for where it is touched."""
    pages = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE)
    if hasattr(mmap, "MADV_HUGEPAGE") and size > 1 << 22:
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.uint8)


class CpuDevice:
    def __init__(self, artifact: Artifact, threads: int) -> None:
        self.slots = artifact.manifest.buffers
        self.code = _load(artifact.code)
        self.arena = _zeros(artifact.manifest.arena_bytes)
        self.scratch = [_zeros(artifact.manifest.scratch_bytes) for _ in range(threads)]
        self.write(team.THREADS, threads)
        self.workers = [
            threading.Thread(target=self.code.work, args=(self.arena.ctypes.data, scratch.ctypes.data), daemon=True)
            for scratch in self.scratch[1:]
        ]
        for worker in self.workers:
            worker.start()

    def read(self, buffer: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        slot = self.slots[buffer]
        return np.frombuffer(self.arena, slot.dtype, slot.length, slot.offset)[start:stop]

    def write(self, buffer: str, values: np.ndarray | float, start: int = 0) -> None:
        self.read(buffer, start, start + np.size(values))[:] = np.ravel(values)

    def run(self, phase: str, last_generation: int = 0) -> None:
        self.code.run(
            self.arena.ctypes.data, self.scratch[0].ctypes.data, manifest.PHASES.index(phase), last_generation
        )

    def interrupt(self) -> None:
        if self.read(manifest.FAULT)[0] == manifest.HEALTHY:
            self.write(manifest.FAULT, manifest.INTERRUPTED)

    def close(self) -> None:
        self.write(team.DISMISSED, 1)
        for worker in self.workers:
            worker.join()
