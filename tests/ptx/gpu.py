"""The stand-in GPU: its memory, and launching a kernel on it."""

import ctypes
import functools
import mmap
import re
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np

from ptx.instructions import SPACES, PtxError
from ptx.program import HELPERS, SPECIAL, Program

MEMORY_BYTES = 288 << 20
MOST_THREADS, MOST_REGISTERS, MOST_SHARED_BYTES = 1024, 64 << 10, 48 << 10  # Of a block.
SHARED_BYTES, STACK_BYTES = 1 << 20, 32 << 10
HEAP = SHARED_BYTES + MOST_THREADS * STACK_BYTES
GARBAGE = 0x6B
FAILURES = {
    1: "an access out of bounds",
    2: "a misaligned access",
    3: "a race between two threads",
    4: "the threads that it names do not all reach one barrier or exchange",
    5: "a shuffle from a lane outside its mask",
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


def _check_limits(entry, blocks, threads):
    limits = entry.directives
    most = min(limits.get("maxntid", MOST_THREADS), MOST_THREADS)
    if not (0 < blocks < 2**31 and 0 < threads <= most and threads == limits.get("reqntid", threads)):
        raise PtxError(f"{entry.name} cannot run in {blocks} blocks of {threads} threads")
    if limits.get("maxnreg", 0) * threads > MOST_REGISTERS:
        raise PtxError(f"{entry.name} may take too many registers for {threads} threads")
    if entry.shared_bytes > MOST_SHARED_BYTES:
        raise PtxError(f"{entry.name} has too much shared memory: {entry.shared_bytes} bytes")


class Gpu:
    def __init__(self):
        sources = (Path(__file__).with_name(name).read_text() for name in ("machine.ll", "scheduler.ll"))
        self.engine = _compile("".join(sources), 2)
        for name in re.findall(r"@ptx_(\w+)", HELPERS):
            llvm.add_symbol(f"ptx_{name}", self.engine.get_function_address(f"ptx_{name}"))
        kind = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
        self.run_block = kind(self.engine.get_function_address("run_block"))
        self.memory, self.spaces, self.registers = map(_untouched, ("u1", "u1", "u8"))
        self.readers, self.far_readers, self.writers = map(_untouched, ("u8", "u8", "u8"))
        for name in ("memory", "spaces", "readers", "far_readers", "writers"):
            self[name].value = getattr(self, name).ctypes.data
        self["memory_bytes"].value = MEMORY_BYTES
        self.allocations = {}
        self.load = functools.lru_cache(maxsize=8)(self._load)

    def __getitem__(self, name):
        return ctypes.c_int64.from_address(self.engine.get_global_value_address(name))

    @property
    def top(self):
        return max((start + size + 511 & -256 for start, size in self.allocations.copy().items()), default=HEAP)

    def allocate(self, size):
        start = self.top
        self.allocations[start] = size
        self.memory[start : start + size], self.spaces[start : start + size] = GARBAGE, SPACES["global"]
        return start

    def free(self, start):
        self.spaces[start : start + self.allocations.pop(start)] = 0

    def span(self, start, size):
        if not any(base <= start and start + size <= base + length for base, length in self.allocations.copy().items()):
            raise PtxError("a copy out of bounds")
        return self.memory[start : start + size]

    def _load(self, text):
        program = Program(text)
        return program, _compile(program.llvm, 0)

    def _mark_arrays(self, entry, threads, is_valid):
        for start, end in entry.shared:
            self.spaces[:SHARED_BYTES][start:end] = SPACES["shared"] * is_valid
        for start, end in entry.local:
            self.spaces[SHARED_BYTES:HEAP].reshape(MOST_THREADS, -1)[:threads, start:end] = SPACES["local"] * is_valid
            self.memory[SHARED_BYTES:HEAP].reshape(MOST_THREADS, -1)[:threads, start:end] = GARBAGE

    def launch(self, module, name, blocks, threads, arguments):
        program, engine = module
        entry, kernel = program.entries[name], engine.get_function_address(name)
        _check_limits(entry, blocks, threads)
        registers = self.registers[: threads * len(program.slots)].reshape(threads, -1)
        thread, lane, block_size, block_id, block_count, stack, *parameters = registers.T[: len(SPECIAL)]
        thread[:], block_size[:], block_count[:] = np.arange(threads), threads, blocks
        lane[:], stack[:] = thread % 32, SHARED_BYTES + thread * STACK_BYTES
        for parameter, argument in zip(parameters[: len(entry.parameters)], arguments, strict=True):
            parameter[:] = argument
        self["epoch"].value += 1
        self["launch_epoch"].value = self["epoch"].value
        self._mark_arrays(entry, threads, True)
        try:
            for block in reversed(range(blocks)):
                for start, end in entry.shared:
                    self.memory[start:end] = GARBAGE
                    self.readers[start:end] = self.far_readers[start:end] = self.writers[start:end] = 0
                block_id[:] = block
                self.run_block(kernel, registers.ctypes.data, registers.shape[1], threads)
                if failure := self["failure"].value:
                    self["failure"].value, line = 0, self["failed_line"].value
                    raise PtxError(f"{FAILURES[failure]} in {name}, on line {line}: {program.lines[line - 1].strip()}")
        finally:
            self._mark_arrays(entry, threads, False)


@functools.cache
def the_gpu():
    return Gpu()
