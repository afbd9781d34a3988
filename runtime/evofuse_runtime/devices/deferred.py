"""Arrays that stay on a device until they are read, or until it must change or give up its memory."""

import atexit
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from evofuse_runtime.errors import UserError

HELD_SECONDS = 10.0  # After the end of a run.

Read = Callable[[], list[np.ndarray]]

_lock = threading.Lock()
_open: set["DeferredReads"] = set()
_exiting = threading.Event()


class DeferredArrays(Sequence[np.ndarray]):
    def __init__(self, read: Read) -> None:
        self.read: Read | None = read
        self.outcome: list[np.ndarray] | Exception = []
        self.lock = threading.Lock()

    def settle(self) -> None:
        """A failure is kept for whoever wants the arrays."""
        with self.lock:
            if self.read:
                try:
                    self.outcome = self.read()
                except (UserError, MemoryError) as error:
                    self.outcome = error
                self.read = None

    def _arrays(self) -> list[np.ndarray]:
        if self.read:
            self.settle()
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome

    def __getitem__(self, index: Any) -> Any:
        return self._arrays()[index]

    def __len__(self) -> int:
        return len(self._arrays())

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._arrays(),)


class DeferredReads:
    """Those of one device."""

    def __init__(self) -> None:
        self.arrays: list[weakref.ref[DeferredArrays]] = []
        self.changes = queue.SimpleQueue[None]()  # Unlike an event, it is safe in a finalizer.
        self.keeper: threading.Thread | None = None

    def add(self, read: Read) -> DeferredArrays:
        arrays = DeferredArrays(read)
        self.arrays = [*map(weakref.ref, self._pending()), weakref.ref(arrays)]
        with _lock:
            _open.add(self)
        return arrays

    def _pending(self) -> list[DeferredArrays]:
        return [arrays for reference in self.arrays if (arrays := reference()) is not None and arrays.read]

    def settle(self) -> None:
        for arrays in self._pending():
            arrays.settle()

    def close(self, release: Callable[[], None]) -> None:
        """Calls `release` once all have been read or dropped. After `HELD_SECONDS`, it reads those that are left."""
        if self.keeper:
            return
        if _exiting.is_set():
            self.settle()
        if not self._wake_when_done():
            self._end(release)
            return
        self.keeper = threading.Thread(target=self._keep, args=[release], name="evofuse result", daemon=True)
        self.keeper.start()

    def _wake_when_done(self) -> bool:
        reads = [read for arrays in self._pending() if (read := arrays.read)]
        for read in reads:
            weakref.finalize(read, self.changes.put, None).atexit = False
        return bool(reads)

    def _keep(self, release: Callable[[], None]) -> None:
        deadline = time.monotonic() + HELD_SECONDS
        with suppress(queue.Empty):
            while self._pending() and not _exiting.is_set():
                self.changes.get(timeout=max(deadline - time.monotonic(), 0))
        if not _exiting.is_set():
            self.settle()
            self._end(release)

    def join(self) -> None:
        if self.keeper:
            self.changes.put(None)
            self.keeper.join()

    def _end(self, release: Callable[[], None]) -> None:
        release()
        with _lock:
            _open.discard(self)


def settle_all() -> None:
    """Afterwards, no run that has ended holds any of a device's memory."""
    for reads in _all_open():
        reads.settle()
        reads.join()


def _all_open() -> list[DeferredReads]:
    with _lock:
        return list(_open)


@atexit.register
def _before_exit() -> None:
    """No thread may be inside the driver while it shuts down. What is still held stays readable until the end."""
    _exiting.set()
    for reads in _all_open():
        reads.join()


def _after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    _open.clear()


os.register_at_fork(before=settle_all, after_in_child=_after_fork)  # A child cannot reach its parent's GPU.
