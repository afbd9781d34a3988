"""The stand-in GPU: its memory, and launching a kernel on it."""

import ctypes
import functools
import mmap
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np

from ptx.instructions import SPACES, PtxError
from ptx.program import SPECIAL, Program

MEMORY_BYTES = 256 << 20
SHARED_BYTES, STACK_BYTES = 128 << 10, 32 << 10
HEAP = SHARED_BYTES + 32 * STACK_BYTES
GARBAGE = 0x6B
FAILURES = {
    1: "an access out of bounds",
    2: "a misaligned access",
    3: "a race between two threads",
    4: "the threads of a warp do not all reach one barrier",
}


def _compile(text, level):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_default_triple().create_target_machine(features=features, opt=level, jit=True)
    module = llvm.parse_assembly(text)
    if level:
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=level))
        passes.getModulePassManager().run(module, passes)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine


def _untouched(dtype):
    return np.frombuffer(mmap.mmap(-1, (MEMORY_BYTES + 64) * np.dtype(dtype).itemsize, flags=mmap.MAP_PRIVATE), dtype)


class Gpu:
    def __init__(self):
        self.engine = _compile((Path(__file__).parent / "machine.ll").read_text(), 2)
        for name in ("failed", "check", "place", "read", "write", "offer", "offered", "all_offered"):
            llvm.add_symbol(f"ptx_{name}", self.engine.get_function_address(f"ptx_{name}"))
        kind = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
        self.run_warp = kind(self.engine.get_function_address("run_warp"))
        self.memory, self.spaces, self.readers, self.writers = map(_untouched, ("u1", "u1", "u8", "u8"))
        for name in ("memory", "spaces", "readers", "writers"):
            self[name].value = getattr(self, name).ctypes.data
        self["memory_bytes"].value = MEMORY_BYTES
        self.allocations = {}
        self.load = functools.lru_cache(maxsize=8)(self._load)

    def __getitem__(self, name):
        return ctypes.c_int64.from_address(self.engine.get_global_value_address(name))

    @property
    def top(self):
        return max((start + size + 511 & -256 for start, size in self.allocations.items()), default=HEAP)

    def allocate(self, size):
        start = self.top
        self.allocations[start] = size
        self.memory[start : start + size], self.spaces[start : start + size] = GARBAGE, SPACES["global"]
        return start

    def free(self, start):
        self.spaces[start : start + self.allocations.pop(start)] = 0

    def span(self, start, size):
        if not any(base <= start and start + size <= base + length for base, length in self.allocations.items()):
            raise PtxError("a copy out of bounds")
        return self.memory[start : start + size]

    def _load(self, text):
        program = Program(text)
        return program, _compile(program.llvm, 0)

    def _next_epoch(self, name):
        self["epoch"].value += 1
        self[name].value = self["epoch"].value

    def launch(self, module, name, blocks, threads, arguments):
        program, engine = module
        entry, kernel = program.entries[name], engine.get_function_address(name)
        if not (blocks > 0 and 0 < threads <= entry.most_threads):
            raise PtxError(f"{name} cannot run in {blocks} blocks of {threads} threads")
        self.spaces[:HEAP] = 0
        for start, end in entry.shared:
            self.spaces[:SHARED_BYTES][start:end] = SPACES["shared"]
        for start, end in entry.local:
            self.spaces[SHARED_BYTES:HEAP].reshape(32, -1)[:, start:end] = SPACES["local"]
            self.memory[SHARED_BYTES:HEAP].reshape(32, -1)[:, start:end] = GARBAGE
        registers = np.empty((32, len(program.slots)), np.uint64)
        tid, block_id, block_count, stack, *parameters = registers.T[: len(SPECIAL)]
        block_count[:], stack[:] = blocks, range(SHARED_BYTES, HEAP, STACK_BYTES)
        for parameter, argument in zip(parameters, arguments, strict=True):
            parameter[:] = argument
        self._next_epoch("launch_epoch")
        for block in reversed(range(blocks)):
            for start, end in entry.shared:
                self.memory[start:end], self.readers[start:end], self.writers[start:end] = GARBAGE, 0, 0
            for first in range(0, threads, 32):
                tid[:], block_id[:] = range(first, first + 32), block
                self._next_epoch("warp_epoch")
                self.run_warp(kernel, registers.ctypes.data, registers.shape[1], min(threads - first, 32))
                if failure := self["failure"].value:
                    self["failure"].value, line = 0, self["failed_line"].value
                    raise PtxError(f"{FAILURES[failure]} in {name}, on line {line}: {program.lines[line - 1].strip()}")


@functools.cache
def the_gpu():
    return Gpu()
