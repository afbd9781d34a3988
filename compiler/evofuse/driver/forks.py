"""The locks of a compile, kept fit for a fork. It copies only its own thread, and so no other may hold one."""

import functools
import os
import threading
from contextlib import AbstractContextManager, suppress

from llvmlite.binding import ffi

# A fork waits for a compile, which may be halfway through an import. It cannot wait for ever, since a long compile
# forks too, and then needs the locks that other libraries have taken for the first fork.
PATIENCE_SECONDS = 5

_compiling = threading.RLock()
_llvm = ffi.lib._lock._lock


def one_compile_at_a_time() -> AbstractContextManager[object]:
    _guard_forks()
    return _compiling


def _before_fork() -> None:
    _compiling.acquire(timeout=PATIENCE_SECONDS)


def _in_parent() -> None:
    with suppress(RuntimeError):  # The wait was given up.
        _compiling.release()


def _in_child() -> None:
    global _compiling
    _compiling = threading.RLock()


@functools.cache
def _guard_forks() -> None:
    """A fork first takes what was registered last. It must not hold the lock of `logging`, which a compile needs."""
    import logging  # noqa: F401

    os.register_at_fork(before=_llvm.acquire, after_in_parent=_llvm.release, after_in_child=_llvm.release)
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
