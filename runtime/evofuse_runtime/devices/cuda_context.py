"""What stays open between the runs of a process: the GPU's context, and the modules that were used last."""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from evofuse_runtime.devices import deferred
from evofuse_runtime.devices.cuda_driver import Driver

KEPT_MODULES = 8


class Context:
    """It is released once it is no longer `kept`, and its last user has left."""

    lock = threading.RLock()
    kept: "Context | None" = None

    def __init__(self, architecture: str) -> None:
        self.driver = Driver()
        self.gpu = self.driver.first_gpu(architecture)
        self.handle = self.driver("cuDevicePrimaryCtxRetain", self.gpu)
        self.process = os.getpid()
        self.modules: dict[bytes, Any] = {}  # By their code, the latest last.
        self.users = Counter[bytes]()

    @classmethod
    @contextmanager
    def using(cls, code: bytes, architecture: str) -> Iterator[tuple["Context", Any]]:
        """The process's context, and the module of this code. After a failure of the GPU, both are new."""
        with cls.lock:
            if cls.kept and cls.kept.driver.has_failed:
                cls.let_go()
            context = cls.kept = cls.kept or Context(architecture)
            module = context._module(code)
            context.users[code] += 1
        try:
            yield context, module
        finally:
            with cls.lock:
                context.users -= Counter([code])
                context._release_unused()

    @classmethod
    def let_go(cls) -> None:
        with cls.lock:
            context, cls.kept = cls.kept, None
            if context:
                context._release_unused()

    @classmethod
    def _after_fork(cls) -> None:
        cls.lock, cls.kept = threading.RLock(), None

    @contextmanager
    def current(self) -> Iterator[None]:
        """A context is current for one thread, and another library may have its own."""
        self.driver("cuCtxPushCurrent", self.handle)
        try:
            yield
        finally:
            self.driver.api.cuCtxPopCurrent()

    def release(self, handle: Any, call: str) -> None:
        """It ignores the status, which after a failure would only repeat it. A fork leaves its parent's alone."""
        if self.process == os.getpid():
            self.driver.api.cuCtxPushCurrent(self.handle)
            getattr(self.driver.api, call)(handle)
            self.driver.api.cuCtxPopCurrent()

    def free_bytes(self, wanted: int) -> int:
        """If there are fewer than `wanted`, earlier results first give up the memory that they hold."""
        with self.current():
            if self.driver("cuMemGetInfo")[0] < wanted:
                deferred.settle_all()
            return int(self.driver("cuMemGetInfo")[0])

    def _module(self, code: bytes) -> Any:
        if (module := self.modules.pop(code, None)) is None:
            text = np.frombuffer(code + b"\0", np.uint8)
            with self.current():
                module = self.driver("cuModuleLoadData", text.ctypes.data)
        self.modules[code] = module
        return module

    def _release_unused(self) -> None:
        is_kept = self is Context.kept
        for code in list(self.modules)[: -KEPT_MODULES if is_kept else None]:
            if code not in self.users:
                self.release(self.modules.pop(code), "cuModuleUnload")
        if not (is_kept or self.users) and self.process == os.getpid():
            self.driver.api.cuDevicePrimaryCtxRelease(self.gpu)


os.register_at_fork(after_in_child=Context._after_fork)
