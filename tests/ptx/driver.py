"""What `cuda.bindings.driver` would do with the stand-in GPU. Work waits in its stream until someone waits for it."""

import contextlib
import ctypes
import functools
import itertools
import threading
from collections import Counter
from unittest import mock

import cuda.bindings
import numpy as np
from cuda.bindings import driver as real

from evofuse_runtime.devices import deferred
from evofuse_runtime.devices.cuda_context import Context
from ptx.gpu import MEMORY_BYTES, the_gpu

SUCCESS = real.CUresult.CUDA_SUCCESS
NEEDS_NO_CONTEXT = ("cuInit", "cuDriver", "cuDevice", "cuCtxPush")


@functools.cache
def has_real_driver():
    try:
        real.cuDriverGetVersion()
    except RuntimeError:
        return False
    return True


_accepted = set()


def _check_types(name, arguments):
    """The real bindings convert the arguments before they look for the driver, and so judge them without one."""
    if name not in _accepted and not has_real_driver():
        with contextlib.suppress(RuntimeError):
            getattr(real, name)(*arguments)
        _accepted.add(name)


def _host(address, size):
    return np.frombuffer((ctypes.c_uint8 * size).from_address(address), np.uint8)


class StandIn:
    """`failures` are the statuses that some calls give. `slots` narrow the first allocation down to its buffers."""

    def __init__(self, version=12_080, capability=(9, 0), failures=(), slots=None):
        self.version, self.capability, self.failures, self.slots = version, capability, dict(failures), slots
        self.gpu = the_gpu()
        self.calls = Counter()
        self.numbers = itertools.count(1)
        self.objects, self.functions, self.function_numbers, self.captures = {}, {}, {}, {}
        self.contexts = Counter()
        self.retained = 0
        self.grids, self.copied_to_host = [], 0
        self.allocating, self.computing = threading.Lock(), threading.Lock()

    @contextlib.contextmanager
    def installed(self):
        with mock.patch.object(cuda.bindings, "driver", self), mock.patch.dict(self.gpu.allocations):
            try:
                yield self
            finally:
                deferred.settle_all()
                Context.let_go()
            assert not (self.objects or self.gpu.allocations or self.retained or +self.contexts), "a leak"

    def __getattr__(self, name):
        if not name.startswith("cu"):
            return getattr(real, name)

        def call(*arguments):
            _check_types(name, arguments)
            self.calls[name] += 1
            assert name.startswith(NEEDS_NO_CONTEXT) or self.contexts[threading.get_ident()], f"{name} has no context"
            assert self.calls["cuInit"] or name == "cuDriverGetVersion"
            if name in self.failures:
                return getattr(real.CUresult, self.failures[name]), None
            result = getattr(type(self), "_" + name[2:])(self, *arguments)
            return SUCCESS, *(() if result is None else result if isinstance(result, tuple) else (result,))

        return call

    def _new(self, kind, content):
        self.objects[kind, number := next(self.numbers)] = content
        return kind(number)

    def _find(self, kind, handle):
        assert isinstance(handle, kind)
        return self.objects[kind, int(handle)]

    def _destroy(self, handle, kind):
        del self.objects[kind, int(handle)]

    _StreamDestroy = functools.partialmethod(_destroy, kind=real.CUstream)
    _ModuleUnload = functools.partialmethod(_destroy, kind=real.CUmodule)
    _GraphDestroy = functools.partialmethod(_destroy, kind=real.CUgraph)
    _GraphExecDestroy = functools.partialmethod(_destroy, kind=real.CUgraphExec)

    def _Init(self, flags):
        assert flags == 0

    def _DriverGetVersion(self):
        return self.version

    def _DeviceGet(self, ordinal):
        return real.CUdevice(ordinal)

    def _DeviceGetAttribute(self, attribute, device):
        return self.capability[["MAJOR", "MINOR"].index(attribute.name.rpartition("COMPUTE_CAPABILITY_")[2])]

    def _DevicePrimaryCtxRetain(self, device):
        self.retained += 1
        return real.CUcontext(1)

    def _DevicePrimaryCtxRelease(self, device):
        self.retained -= 1

    def _CtxPushCurrent(self, context):
        assert self.retained
        self.contexts[threading.get_ident()] += 1

    def _CtxPopCurrent(self):
        self.contexts[threading.get_ident()] -= 1
        return real.CUcontext(1)

    def _MemGetInfo(self):
        return MEMORY_BYTES - self.gpu.top, MEMORY_BYTES

    def _MemAlloc(self, size):
        assert size > 0
        with self.allocating:
            is_arena, start = not self.gpu.allocations, self.gpu.allocate(size)
        if is_arena and self.slots:
            valid = self.gpu.spaces[start : start + size]
            valid[:] = 0
            for slot in self.slots.values():
                used = slot.length * np.dtype(slot.dtype).itemsize
                valid[slot.offset :][: used + (used % 4 == 3)] = 1  # LLVM loads three aligned bytes as one word.
        return real.CUdeviceptr(start)

    def _MemFree(self, address):
        with self.allocating:
            self.gpu.free(int(address))

    def _StreamCreate(self, flags):
        assert flags == real.CUstream_flags.CU_STREAM_NON_BLOCKING
        return self._new(real.CUstream, [])

    def _queue(self, stream, work):
        self.captures.get(int(stream), self._find(real.CUstream, stream)).append(work)

    def _StreamSynchronize(self, stream):
        assert int(stream) not in self.captures
        waiting = self._find(real.CUstream, stream)
        while waiting:
            waiting.pop(0)()

    def _MemsetD8Async(self, address, value, size, stream):
        self._queue(stream, lambda: self.gpu.span(address, size).fill(value))

    def _MemcpyHtoDAsync(self, address, source, size, stream):
        self._queue(stream, lambda: np.copyto(self.gpu.span(address, size), _host(source, size)))

    def _MemcpyDtoHAsync(self, target, address, size, stream):
        self.copied_to_host += size
        self._queue(stream, lambda: np.copyto(_host(target, size), self.gpu.span(address, size)))

    def _ModuleLoadData(self, image):
        return self._new(real.CUmodule, self.gpu.load(ctypes.string_at(image).decode("ascii")))

    def _ModuleGetFunction(self, module, name):
        function = self._find(real.CUmodule, module), name.decode()
        number = self.function_numbers.setdefault((int(module), name), next(self.numbers))
        self.functions[number] = function
        return real.CUfunction(number)

    def _LaunchKernel(self, function, blocks, y, z, threads, thread_y, thread_z, shared, stream, parameters, extra):
        assert (y, z, thread_y, thread_z, shared, extra) == (1, 1, 1, 1, 0, 0)
        module, name = self.functions[int(function)]
        pointers = (ctypes.c_void_p * len(module[0].entries[name].parameters)).from_address(parameters)
        arguments = [ctypes.c_uint64.from_address(pointer).value for pointer in pointers]

        def work():
            with self.computing:
                self.grids.append((name, blocks))
                self.gpu.launch(module, name, blocks, threads, arguments)

        self._queue(stream, work)

    def _StreamBeginCapture(self, stream, mode):
        self.captures[int(stream)] = []

    def _StreamEndCapture(self, stream):
        return self._new(real.CUgraph, self.captures.pop(int(stream)))

    def _GraphInstantiate(self, graph, flags):
        return self._new(real.CUgraphExec, self._find(real.CUgraph, graph))

    def _GraphLaunch(self, graph, stream):
        for work in self._find(real.CUgraphExec, graph):
            self._queue(stream, work)
